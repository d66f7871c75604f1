/* The client's messages, and the loop that waits for them and for all else. */
#include "mcp/server.h"

#include "base/io.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    BLOCK = 65536,
    BACKLOG_MAX = 32 << 20, /* of answers: with more, no request is read */
    LAST_WORDS_MS = 500,
};

/* The newest first. */
static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

static cJSON *initialize(const struct server *server, const cJSON *params)
{
    cJSON *result = cJSON_Duplicate(json_get(server->profile, "initialize"), true);
    const char *version = versions[0];
    for (size_t i = 0; i < COUNT(versions); i++)
        if (text_is(versions[i], json_string(params, "protocolVersion", "")))
            version = versions[i];
    json_set_string(result, "protocolVersion", version);
    json_set_string(json_get(result, "serverInfo"), "version", BOX_VERSION);
    return result;
}

static struct call *find_call(const struct server *server, const cJSON *id)
{
    struct call *call = server->calls;
    while (call && (call->stage == CALL_OVER || !cJSON_Compare(call->id, id, true)))
        call = call->next;
    return call;
}

static void on_request(struct server *server, struct rpc_message *message)
{
    struct buf *out = &server->answers;
    const char *method = message->method;
    if (find_call(server, message->id)) {
        rpc_add_error(out, message->id, RPC_INVALID_REQUEST, "a call with this id is under way");
    } else if (text_is(method, "initialize")) {
        rpc_add_result(out, message->id, initialize(server, message->params));
    } else if (text_is(method, "ping")) {
        rpc_add_result(out, message->id, cJSON_CreateObject());
    } else if (text_is(method, "tools/list")) {
        cJSON *result = cJSON_CreateObject();
        json_set(result, "tools", cJSON_Duplicate(json_get(server->profile, "tools"), true));
        rpc_add_result(out, message->id, result);
    } else if (text_is(method, "tools/call")) {
        call_begin(server, message);
    } else {
        autofree char *text = xformat("unknown method \"%.100s\"; box has only tools", method);
        rpc_add_error(out, message->id, RPC_NO_METHOD, text);
    }
}

static void on_message(struct server *server, struct rpc_message *message)
{
    if (message->fault) {
        rpc_add_error(&server->answers, message->id, message->fault, message->err.text);
    } else if (message->method && message->id) {
        on_request(server, message);
    } else if (text_is(message->method, "notifications/cancelled")) {
        struct call *call = find_call(server, json_get(message->params, "requestId"));
        if (call)
            call_cancel(call);
    }
}

/* These two return false once the client is gone. */
static bool receive(struct server *server, struct rpc_reader *reader)
{
    char block[BLOCK];
    ssize_t n = read(STDIN_FILENO, block, sizeof(block));
    if (n <= 0)
        return n < 0 && (errno == EAGAIN || errno == EINTR);
    for (const char *at = block;;) {
        autorpc struct rpc_message message = {0};
        if (!rpc_next(reader, &at, block + n, &message))
            return true;
        on_message(server, &message);
    }
}

static bool deliver(struct buf *answers, size_t *sent)
{
    ssize_t n = write(STDOUT_FILENO, answers->data + *sent, answers->len - *sent);
    if (n < 0)
        return errno == EAGAIN || errno == EINTR;
    *sent += (size_t)n;
    if (*sent > answers->len / 2) {
        buf_drop(answers, *sent);
        *sent = 0;
    }
    if (!answers->len)
        buf_free(answers);
    return true;
}

enum {
    INPUT,
    OUTPUT,
    SIGNALS,
    OWN_COUNT,
    WATCHED_MAX = OWN_COUNT + 2 * MCP_CALLS_MAX + 4 * MCP_SESSIONS_MAX
};

/* Waits once, and attends to workers and sessions. */
static int attend(struct server *server, struct pollfd *watched, int timeout_ms)
{
    struct pollfd *at = watched + OWN_COUNT;
    for (struct call *call = server->calls; call; call = call->next, at += 2)
        worker_watch(&call->worker, at);
    for (struct session *session = server->sessions; session; session = session->next, at += 4)
        session_watch(session, at);
    if (poll(watched, (nfds_t)(at - watched), timeout_ms) < 0 && errno != EINTR)
        return fail_errno(&server->cli->err, "cannot wait for the client");
    at = watched + OWN_COUNT;
    for (struct call *call = server->calls; call; call = call->next, at += 2)
        worker_move(&call->worker, at);
    for (struct session *session = server->sessions; session; session = session->next, at += 4)
        session_move(session, at);
    return 0;
}

static int converse(struct server *server, int signals, size_t *sent)
{
    CLEANUP(rpc_reader_free) struct rpc_reader reader = {0};
    for (;;) {
        int timeout_ms = calls_review(server);
        struct pollfd watched[WATCHED_MAX] = {
            [INPUT] = {STDIN_FILENO, server->answers.len < BACKLOG_MAX ? POLLIN : POLLRDHUP, 0},
            [OUTPUT] = {STDOUT_FILENO, server->answers.len ? POLLOUT : 0, 0},
            [SIGNALS] = {signals, POLLIN, 0}};
        if (attend(server, watched, timeout_ms) < 0)
            return -1;
        if (watched[SIGNALS].revents || (watched[OUTPUT].revents & ~POLLOUT) ||
            (watched[OUTPUT].revents && !deliver(&server->answers, sent)) ||
            (watched[INPUT].revents &&
             (watched[INPUT].events != POLLIN || !receive(server, &reader))))
            return 0;
    }
}

/* Workers get a moment to withdraw their questions. */
static void end_all(struct server *server, size_t *sent)
{
    for (struct call *call = server->calls; call; call = call->next)
        call_cancel(call);
    sessions_sweep(server, true);
    for (int timeout_ms; timeout_ms = calls_review(server), server->calls;) {
        struct pollfd watched[WATCHED_MAX] = {{.fd = -1}, {.fd = -1}, {.fd = -1}};
        if (attend(server, watched, timeout_ms) < 0)
            break;
    }
    while (server->answers.len && io_wait(STDOUT_FILENO, POLLOUT, LAST_WORDS_MS) > 0 &&
           deliver(&server->answers, sent))
        continue;
}

int mcp_serve(struct server *server)
{
    sigset_t set;
    size_t sent = 0;
    sigemptyset(&set);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    autoclose int signals = signalfd(-1, &set, SFD_CLOEXEC);
    int flags = fcntl(STDOUT_FILENO, F_GETFL);
    if (signals < 0 || flags < 0 || io_set_blocking(STDOUT_FILENO, false) < 0)
        return fail_errno(&server->cli->err, "cannot prepare for the client");
    sigaddset(&set, SIGPIPE);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int status = converse(server, signals, &sent);
    end_all(server, &sent);
    fcntl(STDOUT_FILENO, F_SETFL, flags);
    return status;
}
