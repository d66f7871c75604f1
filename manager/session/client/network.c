#include "session/client/network.h"

#include "base/spawn.h"
#include "base/text.h"
#include "sandbox/policy/net_options.h"
#include "session/client/net_sealed.h"
#include "session/net/address.h"
#include "session/redact/known.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

int network_prepare(const struct layers_input *input, const struct layers *layers,
                    struct plan *plan, cJSON **config, struct error *err)
{
    const struct policy *policy = &layers->policy;
    if (!plan->filtered && sealed_prepare(input, layers, plan, NULL, err) < 0)
        return -1;
    if (!plan->filtered)
        network_withhold_secrets(policy, plan);
    if (!plan->has_proxy)
        return 0;
    autojson cJSON *made = cJSON_CreateObject();
    autostrv struct strv allowed = {0}, denied = {0};
    if (plan->filtered) {
        bool asks = policy_is_on(policy, OPT_ASK_NET) || policy_is_on(policy, OPT_SEALED);
        net_allowed_hosts(policy, &allowed);
        policy_each (rule, policy, OPT_DENY_NET)
            strv_add(&denied, rule->value);
        json_set_bool(made, "filter", true);
        json_set_strings(made, "allow", &allowed);
        json_set_strings(made, "deny", &denied);
        json_set_int(made, "ask_ms", asks ? (int64_t)policy_ms(policy, OPT_ASK_TIMEOUT) : 0);
        json_set_string(made, "allow_command", input->record ? "box allow" : "box run --allow-net");
        json_set_bool(made, "report_connections", input->record);
        if (network_add_upstream(made, err) < 0 ||
            network_read_secrets(input, policy, plan, made, err) < 0 ||
            sealed_prepare(input, layers, plan, made, err) < 0 ||
            network_add_authority(plan, made, err) < 0)
            return -1;
    }
    redact_remember_secrets(policy, made);
    *config = TAKE(made);
    return 0;
}

int network_spawn(struct proxy *proxy, struct error *err)
{
    int owner[2] = {-1, -1}, factory[2] = {-1, -1};
    bool made = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, owner) == 0 &&
                socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, factory) == 0;
    autoclose int ours = owner[0], its_owner = owner[1], for_init = factory[0],
                  its_factory = factory[1];
    if (!made)
        return fail_errno(err, "cannot connect to the proxy");
    autofree char *path = spawn_program_path("box-proxy");
    int fds[] = {-1, -1, -1, [PROXY_OWNER_FD] = its_owner, [PROXY_FACTORY_FD] = its_factory};
    pid_t pid = spawn_start(
        &(struct spawn){path, (char *[]){path, NULL}, NULL, fds, COUNT(fds), true}, err);
    if (pid < 0)
        return -1;
    *proxy = (struct proxy){pid, fd_take(&ours), fd_take(&for_init)};
    return 0;
}

int network_connect(struct client *box, struct client *proxy, struct error *err)
{
    struct message *answer = client_ask(box, MSG_NET_CONNECT, NULL, CLIENT_PATIENCE_MS, err);
    proxy->socket = answer ? fd_take(&answer->fds[0]) : -1;
    return answer ? 0 : -1;
}

cJSON *network_ask(struct client *proxy, const char *op, cJSON *request, int fd, struct error *err)
{
    autojson cJSON *empty = request ? NULL : cJSON_CreateObject();
    json_set_string(request ? request : empty, "op", op);
    autofree char *text = json_print(request ? request : empty, false);
    wire_send_fds(proxy->socket, MSG_NET_REQUEST, text, strlen(text), &fd, fd >= 0);
    explicit_bzero(text, strlen(text));
    struct message *answer;
    /* On the owner's socket, events come in between. */
    while ((answer = client_receive(proxy, CLIENT_PATIENCE_MS, err)) &&
           answer->type == MSG_NET_EVENT)
        continue;
    if (!answer && err->code == ECONNRESET)
        error_set(err, "the box's proxy has ended, so it has no network; start the box again");
    return answer ? json_parse(answer->data, answer->len, err) : NULL;
}

static cJSON *describe_port(const char *kind, uint16_t host_port, uint16_t box_port)
{
    cJSON *port = cJSON_CreateObject();
    json_set_string(port, "kind", kind);
    json_set_int(port, "host_port", host_port);
    json_set_int(port, "box_port", box_port);
    return port;
}

static cJSON *add_port(struct client *proxy, cJSON *port, int listener, struct error *err)
{
    autojson cJSON *owned = port, *request = cJSON_Duplicate(port, true);
    autojson cJSON *done = network_ask(proxy, "add_port", request, listener, err);
    return done ? TAKE(owned) : NULL;
}

cJSON *network_publish(struct client *proxy, const char *ports, bool shares_network,
                       struct error *err)
{
    uint16_t host_port, box_port;
    if (net_parse_ports(ports, true, &host_port, &box_port, err) < 0)
        return NULL;
    if (shares_network && host_port == box_port)
        return describe_port("publish", host_port, box_port);
    struct sockaddr_in address = {AF_INET, htons(host_port), {htonl(INADDR_LOOPBACK)}, {0}};
    autoclose int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, SOMAXCONN) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) < 0) {
        error_set_errno(err, "cannot listen on the host's port %u", host_port);
        error_append(err, "choose another with HOSTPORT:%u, or any free one with 0:%u", box_port,
                     box_port);
        return NULL;
    }
    return add_port(proxy, describe_port("publish", ntohs(address.sin_port), box_port), listener,
                    err);
}

cJSON *network_host_port(struct client *proxy, const char *port, bool shares_network,
                         struct error *err)
{
    uint16_t number;
    if (net_parse_ports(port, false, &number, &number, err) < 0)
        return NULL;
    cJSON *described = describe_port("host-port", number, number);
    return shares_network ? described : add_port(proxy, described, -1, err);
}

char *network_port_text(const cJSON *port)
{
    int64_t outer = json_int(port, "host_port", 0), inner = json_int(port, "box_port", 0);
    if (text_is(json_string(port, "kind", ""), "publish"))
        return xformat("http://127.0.0.1:%" PRId64 " leads to port %" PRId64 " in the box", outer,
                       inner);
    return xformat("localhost:%" PRId64 " in the box leads to that port on the host", outer);
}

int network_configure(struct client *proxy, cJSON *config, int listener,
                      const struct policy *policy, struct strv *notices, struct error *err)
{
    autojson cJSON *done = network_ask(proxy, "configure", config, listener, err);
    autostrv struct strv seen = {0};
    bool shares = net_mode_of(policy) == NET_HOST;
    if (!done)
        return -1;
    for (const struct rule *rule = policy->rules; rule < policy->rules + policy->count; rule++) {
        bool publishes = rule->option == OPT_PUBLISH;
        if ((!publishes && rule->option != OPT_HOST_PORTS) || strv_has(&seen, rule->value))
            continue;
        strv_add(&seen, rule->value);
        autojson cJSON *port =
            (publishes ? network_publish : network_host_port)(proxy, rule->value, shares, err);
        if (!port)
            return -1;
        if (publishes)
            strv_add_owned(notices, network_port_text(port));
    }
    return 0;
}
