/* box port: adds, removes and lists the forwarded ports of a running box. */
#include "cli/net.h"

#include "base/text.h"
#include "sandbox/policy/net_options.h"

#include <stdio.h>

static void show(const struct cli *cli, const cJSON *json, const cJSON *first)
{
    if (cli->flags[FLAG_JSON])
        print_json(json);
    for (const cJSON *port = first; port && !cli->flags[FLAG_JSON]; port = port->next) {
        autofree char *text = network_port_text(port);
        puts(text);
    }
}

int cmd_port(struct cli *cli)
{
    const char *verb = cli->words.count ? cli->words.items[0] : "ls";
    const char *given = cli->words.count > 1 ? cli->words.items[1] : NULL;
    bool adds = text_is(verb, "add"), to_host = cli->flags[FLAG_HOST];
    uint16_t host_port = 0, box_port = 0;
    autoclient struct client box = CLIENT_NONE, proxy = CLIENT_NONE;
    autopolicy struct policy policy = {0};
    if (given && net_parse_ports(given, !to_host, &host_port, &box_port, &cli->err) < 0)
        return MISUSED;
    if (target_connect(cli, &box) < 0 || network_connect(&box, &proxy, &cli->err) < 0)
        return FAILED;
    policy_extend(&policy, &box.box->policy);
    autojson cJSON *request = cJSON_CreateObject(), *result = NULL;
    json_set_int(request, "port", host_port ? host_port : box_port);
    if (adds)
        result = (to_host ? network_host_port : network_publish)(
            &proxy, given, net_mode_of(&policy) == NET_HOST, &cli->err);
    else
        result = network_ask(&proxy, given ? "remove_port" : "list", request, -1, &cli->err);
    const cJSON *ports = json_get(result, "ports");
    if (result && adds)
        show(cli, result, result);
    else if (ports)
        show(cli, ports, ports->child);
    return result ? 0 : FAILED;
}
