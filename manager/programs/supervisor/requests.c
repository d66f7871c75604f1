/* What a client may ask: the table of requests, and the answer to each. */
#include "programs/supervisor/supervisor.h"

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

#include <inttypes.h>
#include <signal.h>

static void ask_stop(struct peer *peer, struct message *message, const cJSON *request)
{
    (void)message, (void)request;
    peer->supervisor->stop_was_asked = true;
    life_stop(peer->supervisor);
}

static void ask_status(struct peer *peer, struct message *message, const cJSON *request)
{
    static const char *const activities[] = {"idle", "working", "attention"};
    struct supervisor *supervisor = peer->supervisor;
    autojson cJSON *status = cJSON_CreateObject();
    const struct running_box *box = &supervisor->box;
    (void)message, (void)request;
    json_set_int(status, "protocol", box->protocol);
    json_set_string(status, "agent", box->agent);
    json_set_string(status, "modes", box->modes);
    json_set_int(status, "started", box->started);
    json_set_bool(status, "home", policy_is_on(&box->policy, OPT_HOME));
    json_set_bool(status, "x11", policy_is_on(&box->policy, OPT_X11));
    if (supervisor->terminal) {
        struct terminal_state state = terminal_state(supervisor->terminal);
        json_set_string(status, "activity", activities[state.activity]);
        json_set_string(status, "title", state.title);
        redact_json(state.redactor, json_get(status, "title"));
        json_set_int(status, "viewers", state.viewers);
    } else if (supervisor->agent) {
        json_set_string(status, "activity", "working");
    }
    cJSON_AddItemReferenceToObject(status, "asks", supervisor->network.asks);
    cJSON_AddItemReferenceToObject(status, "refusals", supervisor->network.refusals);
    cJSON *jobs = cJSON_AddArrayToObject(status, "jobs");
    cJSON *lingering = cJSON_AddArrayToObject(status, "lingering");
    for (struct job *job = supervisor->jobs; job; job = job->next)
        if (!job->ended || job->lingering)
            cJSON_AddItemReferenceToArray(job->ended ? lingering : jobs, job->record);
    peer_reply(peer, MSG_STATUS, status);
}

/* The call's words and id stay out of the notification, as the box might come to read it. */
static void ask_call_waits(struct peer *peer, struct message *message, const cJSON *request)
{
    enum {
        QUIET_MS = 5000 /* so that a burst of calls rings once */
    };
    struct supervisor *supervisor = peer->supervisor;
    (void)message, (void)request;
    if (!supervisor->terminal || io_clock_ms() < supervisor->quiet_until)
        return;
    supervisor->quiet_until = io_clock_ms() + QUIET_MS;
    autofree char *name = text_escape(path_name(supervisor->box.path));
    autofree char *text = xformat(
        "box: a call in %s waits for approval. Answer in the menu or with `box asks`", name);
    terminal_notify(supervisor->terminal, text);
}

static void ask_job_start(struct peer *peer, struct message *message, const cJSON *request)
{
    cJSON_Delete(peer->announced);
    peer->announced = cJSON_Duplicate(request, true);
    json_set_bool(peer->announced, "agent", message->type == MSG_AGENT_START);
}

static void ask_output_rules(struct peer *peer, struct message *message, const cJSON *request)
{
    (void)message;
    if (peer->announced)
        json_set(peer->announced, "output", cJSON_Duplicate(request, true));
}

static void ask_spawn(struct peer *peer, struct message *message, const cJSON *request)
{
    const cJSON *announced = peer->announced;
    (void)request;
    /* Started at once, the agent could end before its client has attached to see how. */
    if (json_bool(announced, "agent") && json_bool(announced, "attach") && !peer->job) {
        buf_truncate(&peer->held_spawn, 0);
        buf_add(&peer->held_spawn, message->data, message->len);
        return;
    }
    peer->is_tied |= !peer->job && json_bool(announced, "tied");
    if (!announced || peer->job)
        peer_refuse(peer, "a job must be announced, and a connection owns one");
    else
        jobs_start(peer,
                   json_bool(announced, "agent")        ? JOB_AGENT
                   : json_bool(announced, "background") ? JOB_BACKGROUND
                   : json_bool(announced, "prompt")     ? JOB_PROMPT
                                                        : JOB_FOREGROUND,
                   message);
    json_free(&peer->announced);
}

static void ask_signal(struct peer *peer, struct message *message, const cJSON *request)
{
    int32_t number;
    (void)request;
    if (peer->job && (peer->interest == WANTS_ALL || peer->is_tied) &&
        message_read(message, &number, sizeof(number)))
        job_signal(peer->job, message->type, number);
}

static bool has_terminal(struct peer *peer)
{
    if (!peer->supervisor->terminal)
        peer_refuse(peer, "the box runs without its agent; `box` in the project starts that");
    return peer->supervisor->terminal != NULL;
}

static void ask_attach(struct peer *peer, struct message *message, const cJSON *request)
{
    (void)request;
    if (!has_terminal(peer))
        return;
    terminal_attach(peer->supervisor->terminal, peer->link, message->data, message->len);
    peer_drop(peer);
}

static void send_screen(void *data, const char *text, size_t len)
{
    struct peer *peer = data;
    struct supervisor *supervisor = peer->supervisor;
    size_t cut = len > WIRE_PAYLOAD_MAX ? len - WIRE_PAYLOAD_MAX : 0;
    peer->captures--;
    if (peer->link)
        link_send(peer->link, MSG_DATA, text + cut, len - cut);
    else
        peer_drop(peer);
    life_review(supervisor);
}

static void ask_screen(struct peer *peer, struct message *message, const cJSON *request)
{
    (void)message;
    if (!has_terminal(peer))
        return;
    if (peer->captures >= CAPTURES_MAX) {
        peer_refuse(peer, "bad request: read the earlier screens first");
        return;
    }
    peer->captures++;
    terminal_capture(peer->supervisor->terminal,
                     (json_bool(request, "color") ? CAPTURE_COLOR : 0) |
                         (json_bool(request, "scrollback") ? CAPTURE_SCROLLBACK : 0),
                     send_screen, peer);
}

static struct job *named_job(struct peer *peer, const cJSON *request)
{
    int64_t id = json_int(request, "job", 0);
    struct job *job = jobs_find(peer->supervisor, id);
    if (!job)
        peer_refuse(peer, "job %" PRId64 " is not running; `box ps` lists the jobs", id);
    return job;
}

static void ask_send(struct peer *peer, struct message *message, const cJSON *request)
{
    autobuf struct buf bytes = {0};
    struct error err;
    (void)message;
    text_unbase64(json_string(request, "base64", ""), &bytes);
    struct job *job = json_get(request, "job") ? named_job(peer, request) : peer->supervisor->agent;
    if (!job && json_get(request, "job"))
        return;
    if (!job || job->kind == JOB_AGENT) {
        if (!has_terminal(peer))
            return;
        if (terminal_type(peer->supervisor->terminal, buf_text(&bytes), bytes.len,
                          json_bool(request, "paste")))
            peer_reply(peer, MSG_OK, NULL);
        else
            peer_refuse(peer, "the agent has not read its earlier input yet; try again later");
    } else if (!job->streams) {
        peer_refuse(peer, "that job's input belongs to the command that started it");
    } else if (job_streams_send(job->streams, buf_text(&bytes), bytes.len,
                                json_bool(request, "close"), &err) < 0) {
        peer_refuse(peer, "%s", err.text);
    } else {
        peer_reply(peer, MSG_OK, NULL);
    }
}

static void ask_wait(struct peer *peer, struct message *message, const cJSON *request)
{
    if (peer->is_tied) {
        peer->interest = WANTS_NOTHING_LEFT;
        if (!peer->job)
            link_send(peer->link, MSG_EXITED, &(struct job_ending){0}, sizeof(struct job_ending));
        return;
    }
    if (peer->job && peer->interest == WANTS_ALL) {
        peer_refuse(peer, "bad request: this connection owns a job");
        return;
    }
    struct job *job = named_job(peer, request);
    bool killing = message->type == MSG_JOB_KILL;
    if (!job)
        return;
    if (job->ended && !killing) {
        link_send(peer->link, MSG_EXITED, &job->ending, sizeof(job->ending));
        return;
    }
    peer->job = job;
    peer->stage = PEER_SERVED;
    peer->interest = killing ? WANTS_NOTHING_LEFT : WANTS_END;
    int usual = json_bool(job->record, "terminal") ? SIGHUP : SIGTERM;
    if (killing)
        job_signal(job, MSG_TERMINATE, (int32_t)json_int(request, "signal", usual));
}

enum request_trait {
    IS_JSON = 1,
    NEEDS_GREETING = 2, /* the others are the same in every version */
    USES_TERMINAL = 4,
};

static const struct request {
    unsigned type, traits;
    void (*serve)(struct peer *, struct message *, const cJSON *);
} requests[] = {
    {MSG_HELLO, IS_JSON, peer_serve_hello},
    {MSG_STOP, 0, ask_stop},
    {MSG_STATUS, 0, ask_status},
    {MSG_CALL_WAITS, 0, ask_call_waits},
    {MSG_SCREEN, IS_JSON | USES_TERMINAL, ask_screen},
    {MSG_AGENT_START, IS_JSON | NEEDS_GREETING, ask_job_start},
    {MSG_JOB_START, IS_JSON | NEEDS_GREETING, ask_job_start},
    {MSG_OUTPUT_RULES, IS_JSON | NEEDS_GREETING, ask_output_rules},
    {MSG_SPAWN, NEEDS_GREETING, ask_spawn},
    {MSG_SIGNAL, NEEDS_GREETING, ask_signal},
    {MSG_TERMINATE, NEEDS_GREETING, ask_signal},
    {MSG_ATTACH, NEEDS_GREETING | USES_TERMINAL, ask_attach},
    {MSG_SEND, IS_JSON | NEEDS_GREETING | USES_TERMINAL, ask_send},
    {MSG_NET_CONNECT, NEEDS_GREETING, network_serve_connect},
    {MSG_NET_READY, NEEDS_GREETING, network_serve_ready},
    {MSG_JOB_WAIT, IS_JSON | NEEDS_GREETING, ask_wait},
    {MSG_JOB_KILL, IS_JSON | NEEDS_GREETING, ask_wait},
};

/* An agent that is starting has no terminal yet. One that has ended has none either, and a refusal
 * sends the client to its last screen, which must be saved by then. */
static bool terminal_is_changing(const struct supervisor *supervisor)
{
    return !supervisor->terminal && (supervisor->agent || supervisor->finishing);
}

static void defer(struct peer *peer, const struct message *message)
{
    peer->deferred_type = message->type;
    buf_add(&peer->deferred, message->data, message->len);
    link_pause(peer->link, true);
}

static void start_held_agent(struct peer *peer)
{
    autobuf struct buf payload = peer->held_spawn;
    struct message spawn = {.type = MSG_SPAWN, .data = payload.data, .len = payload.len};
    peer->held_spawn = (struct buf){0};
    jobs_start(peer, JOB_AGENT, &spawn);
    json_free(&peer->announced);
}

void requests_serve(struct peer *peer, struct message *message)
{
    const struct request *request = NULL;
    struct error err;
    if (peer->held_spawn.len)
        start_held_agent(peer);
    for (size_t i = 0; i < COUNT(requests); i++)
        if (requests[i].type == message->type)
            request = &requests[i];
    bool is_json = request && (request->traits & IS_JSON);
    autojson cJSON *json = is_json ? json_parse(message->data, message->len, &err) : NULL;
    if (!request)
        peer_refuse(peer, "an older release started this box, and cannot do that; restart the box");
    else if (is_json && !json)
        peer_refuse(peer, "bad request: %s", err.text);
    else if ((request->traits & NEEDS_GREETING) && peer->stage < PEER_GREETED)
        peer_refuse(peer, "bad request: the greeting comes first");
    else if ((request->traits & USES_TERMINAL) && terminal_is_changing(peer->supervisor))
        defer(peer, message);
    else
        request->serve(peer, message, json);
}

void requests_resume(struct supervisor *supervisor)
{
    for (struct peer *peer = supervisor->peers, *next; peer; peer = next) {
        next = peer->next;
        if (!peer->deferred_type)
            continue;
        autobuf struct buf payload = peer->deferred;
        struct message message = {
            .type = peer->deferred_type, .data = buf_text(&payload), .len = payload.len};
        peer->deferred = (struct buf){0};
        peer->deferred_type = 0;
        link_pause(peer->link, false);
        requests_serve(peer, &message);
    }
}
