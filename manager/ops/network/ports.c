#include "ops/network/ports.h"

#include "base/text.h"
#include "ops/lookup.h"
#include "sandbox/policy/net_options.h"
#include "session/client/network.h"

#include <stdlib.h>

/* The connection to the supervisor keeps the box up while we talk to its proxy. */
struct connections {
    struct client supervisor;
    struct client proxy;
};

#define CONNECTIONS_NONE ((struct connections){.supervisor = CLIENT_NONE, .proxy = CLIENT_NONE})
#define autoconnections CLEANUP(connections_close)

static void connections_close(struct connections *connections)
{
    client_close(&connections->proxy);
    client_close(&connections->supervisor);
}

static int connect_to_proxy(const struct op_context *op, const char *box,
                            struct connections *connections, struct error *err)
{
    autorecord struct record record = {0};
    if (lookup_box(op, box, &record, err) < 0)
        return -1;
    if (lookup_connect(op, &record, &connections->supervisor, err) < 0)
        return -1;
    return network_connect(&connections->supervisor, &connections->proxy, err);
}

static struct forwarded_port port_from_json(const cJSON *json)
{
    bool is_published = text_is(json_string(json, "kind", ""), "publish");
    return (struct forwarded_port){
        .direction = is_published ? FORWARD_INTO_BOX : FORWARD_TO_HOST,
        .host_port = (uint16_t)json_int(json, "host_port", 0),
        .box_port = (uint16_t)json_int(json, "box_port", 0),
    };
}

int op_add_port(struct op_context *op, const struct add_port_request *request,
                struct forwarded_port *result, struct error *err)
{
    autoconnections struct connections connections = CONNECTIONS_NONE;
    if (connect_to_proxy(op, request->box, &connections, err) < 0)
        return -1;

    /* Both functions take the ports in the form of the policy's options. */
    const struct forwarded_port *port = &request->port;
    bool shares_network = net_mode_of(&connections.supervisor.box->policy) == NET_HOST;
    autojson cJSON *added = NULL;
    if (port->direction == FORWARD_INTO_BOX) {
        autofree char *pair = xformat("%u:%u", port->host_port, port->box_port);
        added = network_publish(&connections.proxy, pair, shares_network, err);
    } else {
        autofree char *number = xformat("%u", port->box_port);
        added = network_host_port(&connections.proxy, number, shares_network, err);
    }
    if (!added)
        return -1;

    *result = port_from_json(added);
    return 0;
}

int op_remove_port(struct op_context *op, const struct remove_port_request *request,
                   struct error *err)
{
    autoconnections struct connections connections = CONNECTIONS_NONE;
    if (connect_to_proxy(op, request->box, &connections, err) < 0)
        return -1;

    autojson cJSON *message = cJSON_CreateObject();
    json_set_int(message, "port", request->host_port);

    autojson cJSON *reply = network_ask(&connections.proxy, "remove_port", message, -1, err);
    if (!reply)
        return -1;
    return 0;
}

void port_list_free(struct port_list *list)
{
    free(list->items);
}

int op_list_ports(struct op_context *op, const struct list_ports_request *request,
                  struct port_list *result, struct error *err)
{
    autoconnections struct connections connections = CONNECTIONS_NONE;
    if (connect_to_proxy(op, request->box, &connections, err) < 0)
        return -1;

    autojson cJSON *reply = network_ask(&connections.proxy, "list", NULL, -1, err);
    if (!reply)
        return -1;

    const cJSON *ports = json_get(reply, "ports");
    result->items = xresize(NULL, (size_t)cJSON_GetArraySize(ports), sizeof(*result->items));

    const cJSON *port;
    cJSON_ArrayForEach (port, ports)
        result->items[result->count++] = port_from_json(port);
    return 0;
}
