/* box port: adds, removes and lists the forwarded ports of a running box. */
#include "cli/commands/commands.h"

#include "base/text.h"
#include "ops/network/ports.h"
#include "sandbox/policy/net_options.h"
#include "session/client/network.h"

#include <stdio.h>

static cJSON *port_to_json(const struct forwarded_port *port)
{
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "kind", port->direction == FORWARD_INTO_BOX ? "publish" : "host-port");
    json_set_int(json, "host_port", port->host_port);
    json_set_int(json, "box_port", port->box_port);
    return json;
}

/* The line is the one that a start prints for the ports in its policy. */
static void print_as_text(const struct forwarded_port *port)
{
    autojson cJSON *json = port_to_json(port);
    autofree char *line = network_port_text(json);
    puts(line);
}

/* Parses the operand after the subcommand: [HOSTPORT:]PORT, or with --host just PORT. */
static int parse_port(struct cli *cli, struct forwarded_port *port)
{
    port->direction = cli->flags[FLAG_HOST] ? FORWARD_TO_HOST : FORWARD_INTO_BOX;

    const char *operand = cli->words.items[1];
    bool takes_pair = port->direction == FORWARD_INTO_BOX;
    if (net_parse_ports(operand, takes_pair, &port->host_port, &port->box_port, &cli->err) < 0)
        return cli_blame_usage(cli);
    return 0;
}

static int add_port(struct cli *cli)
{
    struct add_port_request request = {.box = cli->flags[FLAG_BOX]};
    if (parse_port(cli, &request.port) < 0)
        return -1;

    struct forwarded_port added;
    if (op_add_port(&cli->op, &request, &added, &cli->err) < 0)
        return -1;

    if (cli->flags[FLAG_JSON]) {
        autojson cJSON *json = port_to_json(&added);
        print_json(json);
    } else {
        print_as_text(&added);
    }
    return 0;
}

static int remove_port(struct cli *cli)
{
    struct forwarded_port port;
    if (parse_port(cli, &port) < 0)
        return -1;

    /* With 0:PORT, the only number that the user has given is the box's. */
    struct remove_port_request request = {
        .box = cli->flags[FLAG_BOX],
        .host_port = port.host_port ? port.host_port : port.box_port,
    };
    return op_remove_port(&cli->op, &request, &cli->err);
}

static int list_ports(struct cli *cli)
{
    struct list_ports_request request = {.box = cli->flags[FLAG_BOX]};
    autoportlist struct port_list ports = {0};
    if (op_list_ports(&cli->op, &request, &ports, &cli->err) < 0)
        return -1;

    if (!cli->flags[FLAG_JSON]) {
        for (size_t i = 0; i < ports.count; i++)
            print_as_text(&ports.items[i]);
        return 0;
    }

    autojson cJSON *list = cJSON_CreateArray();
    for (size_t i = 0; i < ports.count; i++)
        cJSON_AddItemToArray(list, port_to_json(&ports.items[i]));
    print_json(list);
    return 0;
}

int cmd_port(struct cli *cli)
{
    const char *subcommand = cli_operand(cli, 0);

    if (text_is(subcommand, "add"))
        return add_port(cli);
    if (text_is(subcommand, "rm"))
        return remove_port(cli);
    return list_ports(cli);
}
