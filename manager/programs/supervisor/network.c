/* The box's proxy, from the supervisor's side: it starts and ends it, gives clients a connection to
 * it, and keeps what it reports. Secrets and rules pass from a client straight to the proxy. */
#include "programs/supervisor/supervisor.h"

#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "session/client/network.h"
#include "session/log/events.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>

enum {
    REFUSALS_KEPT = 5,
    VALUES_KEPT = 1024, /* to redact; the oldest go */
    ANNOUNCED_MAX = 3   /* while more questions wait, a new one rings no bell */
};

void network_redact(struct supervisor *supervisor, const struct redact_rules *rules)
{
    struct network *network = &supervisor->network;
    struct redact_rules *all = &network->rules;
    size_t before = all->secrets + all->pii + all->values.count;
    all->secrets |= rules->secrets;
    all->pii |= rules->pii;
    for (size_t i = 0; i < rules->values.count && i < VALUES_KEPT; i++)
        strv_add_unique(&all->values, rules->values.items[i]);
    if (all->secrets + all->pii + all->values.count == before)
        return;
    while (all->values.count > VALUES_KEPT)
        strv_remove(&all->values, 0);
    redactor_free(&network->redactor);
    network->redactor = redactor_new(all);
}

/* Only these hold text from the box. A question keeps its host, which the user must judge. */
static void log_from_proxy(struct supervisor *supervisor, const cJSON *event)
{
    struct network *network = &supervisor->network;
    autojson cJSON *copy = cJSON_Duplicate(event, true);
    redact_json(network->redactor, json_get(copy, "host"));
    redact_json(network->redactor, json_get(copy, "reason"));
    redact_json(network->redactor, json_get(copy, "pattern"));
    events_append(supervisor->logs, &network->events, copy);
}

void network_log(struct supervisor *supervisor, const char *kind, cJSON *event)
{
    autojson cJSON *owned = event ? event : cJSON_CreateObject();
    json_set_string(owned, "event", kind);
    events_append(supervisor->logs, &supervisor->network.events, owned);
}

static void forget_question(cJSON *asks, const char *id)
{
    for (cJSON *each = asks->child, *next; each; each = next) {
        next = each->next;
        if (text_is(json_string(each, "id", ""), id))
            cJSON_Delete(cJSON_DetachItemViaPointer(asks, each));
    }
}

static void forget_refusals(cJSON *refusals, const char *text)
{
    struct host_pattern pattern;
    struct error unused;
    if (!refusals->child || host_pattern_parse(text, &pattern, &unused) < 0)
        return;
    for (cJSON *each = refusals->child, *next; each; each = next) {
        const char *host = json_string(each, "host", "");
        struct endpoint place = {.port = (uint16_t)json_int(each, "port", 0)};
        next = each->next;
        if (endpoint_set_host(&place, host, strlen(host)) && host_pattern_matches(&pattern, &place))
            cJSON_Delete(cJSON_DetachItemViaPointer(refusals, each));
    }
}

static void remove_text(cJSON *list, const char *text)
{
    for (cJSON *each = list ? list->child : NULL, *next; each; each = next) {
        next = each->next;
        if (text_is(each->valuestring, text))
            cJSON_Delete(cJSON_DetachItemViaPointer(list, each));
    }
}

/* So that the greeting goes on describing the box as it is. */
static void note_rule(struct supervisor *supervisor, const cJSON *event)
{
    autojson cJSON *policy = policy_to_json(&supervisor->box.policy);
    bool allows = text_is(json_string(event, "rule", ""), "allow");
    const char *key = allows ? "allow_net" : "deny_net",
               *pattern = json_string(event, "pattern", "");
    remove_text(json_get(policy, "deny_net"), pattern);
    /* A box that is filtered stays so, also when its last denial goes. */
    if (cJSON_IsTrue(json_get(policy, "allow_net")) && !json_bool(policy, "ask_net") &&
        !json_bool(policy, "sealed"))
        json_set(policy, "allow_net", cJSON_CreateStringArray((const char *[]){"*"}, 1));
    if (!cJSON_IsArray(json_get(policy, key)))
        json_set(policy, key, cJSON_CreateArray());
    remove_text(json_get(policy, key), pattern);
    cJSON_AddItemToArray(json_get(policy, key), cJSON_CreateString(pattern));

    struct policy changed = {0};
    struct error unused;
    if (policy_add_json(&changed, policy, "the running box", &unused) == 0) {
        policy_free(&supervisor->box.policy);
        supervisor->box.policy = changed;
    } else {
        policy_free(&changed);
    }

    if (allows)
        forget_refusals(supervisor->network.refusals, pattern);
}

/* The id stays out of the notification, which the box might come to read from the terminal. */
static void note_question(struct supervisor *supervisor, const cJSON *event,
                          const struct message *message)
{
    cJSON_AddItemToArray(supervisor->network.asks, cJSON_Duplicate(event, true));
    if (cJSON_GetArraySize(supervisor->network.asks) > ANNOUNCED_MAX)
        return;
    autofree char *name = text_escape(path_name(supervisor->box.path));
    autofree char *text =
        xformat("box: %s wants to reach %s. Answer in the menu or with `box asks`", name,
                events_place(event).text);
    if (supervisor->terminal)
        terminal_notify(supervisor->terminal, text);
    for (struct peer *peer = supervisor->peers; peer; peer = peer->next)
        if (peer->job && peer->interest == WANTS_ALL)
            link_send(peer->link, MSG_NET_EVENT, message->data, message->len);
}

static void on_event(void *owner, struct link *link, struct message *message)
{
    struct supervisor *supervisor = owner;
    struct network *network = &supervisor->network;
    struct error unused;
    (void)link;
    autojson cJSON *event =
        message->type == MSG_NET_EVENT ? json_parse(message->data, message->len, &unused) : NULL;
    const char *kind = json_string(event, "event", NULL);
    if (!kind)
        return;
    log_from_proxy(supervisor, event);
    if (text_is(kind, "ask")) {
        note_question(supervisor, event, message);
    } else if (text_is(kind, "decision")) {
        forget_question(network->asks, json_string(event, "id", ""));
    } else if (text_is(kind, "rule")) {
        note_rule(supervisor, event);
    } else if (text_is(kind, "refused")) {
        forget_refusals(network->refusals, events_place(event).text);
        cJSON_AddItemToArray(network->refusals, cJSON_Duplicate(event, true));
        if (cJSON_GetArraySize(network->refusals) > REFUSALS_KEPT)
            cJSON_DeleteItemFromArray(network->refusals, 0);
    }
}

void network_end(struct supervisor *supervisor)
{
    struct network *network = &supervisor->network;
    link_close(TAKE(network->proxy));
    if (network->pid > 0) {
        kill(network->pid, SIGKILL);
        spawn_wait(network->pid);
        network->pid = -1;
    }
    while (network->asks->child)
        cJSON_DeleteItemFromArray(network->asks, 0);
}

/* It is not started again: the secrets went with it. */
static void on_closed(void *owner, struct link *link)
{
    struct supervisor *supervisor = owner;
    cJSON *event = cJSON_CreateObject();
    (void)link;
    supervisor->network.proxy = NULL;
    network_end(supervisor);
    json_set_string(event, "reason",
                    "the proxy has ended, so the box has no network until it starts again");
    network_log(supervisor, "failed", event);
}

static int start_proxy(struct supervisor *supervisor, struct error *err)
{
    static const struct link_handler handler = {on_event, on_closed, NULL};
    static const char plain[] = "{\"op\":\"configure\"}";
    struct network *network = &supervisor->network;
    struct proxy proxy;
    if (network_spawn(&proxy, err) < 0)
        return -1;
    autoclose int factory = proxy.factory;
    link_send_fds(supervisor->init, MSG_NEW_FACTORY, NULL, 0, &factory, 1);
    network->pid = proxy.pid;
    network->proxy = link_open(supervisor->base, proxy.socket, &handler, supervisor);
    /* One that is only wanted for ports has nothing to be told. */
    if (!network->starter)
        link_send(network->proxy, MSG_NET_REQUEST, plain, strlen(plain));
    return 0;
}

void network_serve_connect(struct peer *peer, struct message *message, const cJSON *request)
{
    struct supervisor *supervisor = peer->supervisor;
    struct network *network = &supervisor->network;
    struct error err;
    int pair[2];
    (void)message, (void)request;
    if (supervisor->phase != PHASE_RUNNING)
        peer_refuse(peer, "the box is stopping");
    else if (network->pid == 0 && start_proxy(supervisor, &err) < 0)
        peer_refuse(peer, "%s", err.text);
    else if (!network->proxy)
        peer_refuse(peer, "the box's proxy has ended, so it has no network; start the box again");
    else if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        peer_refuse(peer, "cannot connect to the box's proxy");
    else {
        autoclose int for_proxy = pair[0], for_peer = pair[1];
        link_send_fds(network->proxy, MSG_NET_CONNECT, NULL, 0, &for_proxy, 1);
        link_send_fds(peer->link, MSG_OK, NULL, 0, &for_peer, 1);
    }
}

void network_serve_ready(struct peer *peer, struct message *message, const cJSON *request)
{
    struct supervisor *supervisor = peer->supervisor;
    (void)message, (void)request;
    if (supervisor->network.starter != peer)
        return;
    supervisor->network.starter = NULL;
    peers_box_is_ready(supervisor, NULL);
}

void network_begin(struct supervisor *supervisor, struct peer *starter)
{
    cJSON *event = cJSON_CreateObject();
    supervisor->network = (struct network){.events = -1,
                                           .asks = cJSON_CreateArray(),
                                           .refusals = cJSON_CreateArray(),
                                           .starter = supervisor->box.has_proxy ? starter : NULL};
    json_set_string(event, "agent", supervisor->box.agent);
    json_set_string(event, "modes", supervisor->box.modes);
    network_log(supervisor, "start", event);
}
