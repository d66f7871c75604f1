/* The jobs that the server owns: their streams, their end, and how a result tells of them. */
#include "mcp/server.h"

#include "base/io.h"
#include "session/protocol/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BLOCK = 65536,
    DRAIN_READS_MAX = 32, /* a process that was left behind may write for ever */
    ROWS = 40,
    COLUMNS = 120,
};

static void session_free(struct session *session)
{
    client_close(&session->client);
    fd_close(&session->input);
    fd_close(&session->output);
    fd_close(&session->replies);
    buf_free(&session->unsent);
    transcript_free(&session->transcript);
    free(session->failure);
    free(session);
}

static bool is_awaited(const struct server *server, const struct session *session)
{
    for (const struct call *call = server->calls; call; call = call->next)
        if (call->session == session)
            return true;
    return false;
}

void sessions_sweep(struct server *server, bool all)
{
    for (struct session **at = &server->sessions, *session; (session = *at);) {
        if (all ||
            (session->reported && session->client.socket < 0 && !is_awaited(server, session))) {
            *at = session->next;
            session_free(session);
        } else {
            at = &session->next;
        }
    }
}

/* The oldest session that has ended unread gives way. */
static int make_room(struct server *server, struct error *err)
{
    struct session *unread = NULL;
    size_t count = 0;
    for (struct session *session = server->sessions; session; session = session->next, count++)
        if (session->client.socket < 0 && !is_awaited(server, session))
            unread = session;
    if (count < MCP_SESSIONS_MAX)
        return 0;
    if (!unread)
        return fail(err,
                    "%d commands still run, or have left processes behind; end some with "
                    "write_stdin's \"kill\"",
                    MCP_SESSIONS_MAX);
    unread->reported = true;
    sessions_sweep(server, false);
    return 0;
}

/* MCP clients start their servers without TERM. */
static void describe_terminal(struct job_spec *spec)
{
    spec->settings.pty_streams = JOB_ALL_STREAMS;
    spec->settings.size = (struct winsize){.ws_row = ROWS, .ws_col = COLUMNS};
    if (!strv_get(&spec->env, "TERM"))
        strv_set(&spec->env, "TERM", "xterm");
}

static int prepare(struct call *call, const struct session_request *request, struct job_spec *spec,
                   struct error *err)
{
    if (worker_job(call, spec, err) < 0)
        return -1;
    strv_extend(&spec->argv, request->argv);
    if (request->variable)
        strv_add(&spec->env_over, request->variable);
    if (request->workdir) {
        autofree char *earlier = spec->cwd_over;
        spec->cwd_over = earlier && *request->workdir != '/'
                             ? xformat("%s/%s", earlier, request->workdir)
                             : xstrdup(request->workdir);
    }
    uint64_t *timeout_ms = &spec->settings.timeout_ms;
    if (request->timeout_ms && (!*timeout_ms || request->timeout_ms < *timeout_ms))
        *timeout_ms = request->timeout_ms;
    if (request->is_terminal)
        describe_terminal(spec);
    else if (!request->has_input)
        spec->settings.null_streams = 1u << STDIN_FILENO;
    return 0;
}

/* Returns the job's end. */
static int add_pipe(int *ours, bool is_input)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *ours = ends[is_input];
    io_set_blocking(*ours, false);
    return ends[!is_input];
}

static int launch(struct session *session, const struct job_spec *spec, struct error *err)
{
    bool has_pipes = !session->is_terminal, has_input = has_pipes && !spec->settings.null_streams;
    autoclose int input = has_input ? add_pipe(&session->input, true) : -1;
    autoclose int output = has_pipes ? add_pipe(&session->output, false) : -1;
    autoclose int replies = session->language ? add_pipe(&session->replies, false) : -1;
    if ((has_input && input < 0) || (has_pipes && output < 0) || (session->language && replies < 0))
        return fail_errno(err, "cannot make the command's streams");
    int fds[] = {input, output, session->language ? replies : output};
    autojson cJSON *kind = cJSON_CreateObject();
    json_set_bool(kind, "tied", true);
    client_send(&session->client, MSG_JOB_START, kind);
    return foreground_send_spec(&session->client, spec, fds + !has_input,
                                has_pipes ? 2u + has_input : 0, err);
}

struct session *session_start(struct call *call, const struct session_request *request,
                              struct error *err)
{
    struct server *server = call->server;
    autospec struct job_spec spec = {0};
    if (make_room(server, err) < 0 || prepare(call, request, &spec, err) < 0)
        return NULL;
    struct session *session = xalloc(sizeof(*session));
    *session = (struct session){.next = server->sessions,
                                .id = request->language ? 0 : ++server->last_session,
                                .language = request->language,
                                .client = {.socket = fd_take(&call->worker.box)},
                                .input = -1,
                                .output = -1,
                                .replies = -1,
                                .reply = -1,
                                .timeout_ms = spec.settings.timeout_ms,
                                .is_terminal = request->is_terminal};
    if (request->language)
        spec.settings.timeout_ms = 0;
    transcript_open(&session->transcript, &spec.output, request->is_terminal);
    if (launch(session, &spec, err) < 0) {
        session_free(session);
        return NULL;
    }
    return server->sessions = session;
}

int session_send(struct session *session, const char *bytes, size_t len, struct error *err)
{
    if (!session->is_terminal && (session->input < 0 || session->closes_input))
        return fail(err, "the command's input is closed; start it with \"tty\" or \"keep_stdin\"");
    if (session->unsent.len + len > MCP_INPUT_MAX)
        return fail(err, "the command has not read its earlier input; try again later");
    buf_add(&session->unsent, bytes, len);
    return 0;
}

void session_close_input(struct session *session)
{
    if (session->is_terminal)
        buf_add_char(&session->unsent, CTRL('d'));
    else if (session->unsent.len)
        session->closes_input = true;
    else
        fd_close(&session->input);
}

void session_terminate(struct session *session, int32_t number)
{
    if (session->client.socket >= 0)
        wire_send(session->client.socket, MSG_TERMINATE, &number, sizeof(number));
}

void session_watch(const struct session *session, struct pollfd watched[4])
{
    watched[0] = (struct pollfd){session->client.socket, POLLIN, 0};
    watched[1] = (struct pollfd){session->unsent.len ? session->input : -1, POLLOUT, 0};
    watched[2] = (struct pollfd){session->output, POLLIN, 0};
    watched[3] = (struct pollfd){session->replies, POLLIN, 0};
}

static bool fetch(struct session *session)
{
    char block[BLOCK];
    ssize_t n = session->output < 0 ? 0 : read(session->output, block, sizeof(block));
    if (n == 0 || (n < 0 && errno != EAGAIN))
        fd_close(&session->output);
    if (n > 0 && !session->reported)
        transcript_add(&session->transcript, block, (size_t)n);
    return n > 0;
}

static void drain(struct session *session)
{
    for (int reads = 0; reads < DRAIN_READS_MAX && fetch(session); reads++)
        continue;
    transcript_flush(&session->transcript);
}

static void feed(struct session *session, short events)
{
    ssize_t n = write(session->input, session->unsent.data, session->unsent.len);
    bool is_broken = n < 0 && (errno != EAGAIN || (events & POLLHUP));
    if (n > 0)
        buf_drop(&session->unsent, (size_t)n);
    if (is_broken || !session->unsent.len)
        buf_free(&session->unsent);
    if (is_broken || (session->closes_input && !session->unsent.len))
        fd_close(&session->input);
}

/* Until the interpreter has started, this stream also has box's own complaints. */
static void read_reply(struct session *session)
{
    char block[BLOCK];
    ssize_t n = read(session->replies, block, sizeof(block));
    if (n == 0 || (n < 0 && errno != EAGAIN))
        fd_close(&session->replies);
    if (n > 1)
        transcript_add(&session->transcript, block, (size_t)n);
    if (n == 1) {
        session->reply = (uint8_t)block[0];
        drain(session);
    }
}

static void on_exited(struct session *session, const struct message *message)
{
    message_read(message, &session->ending, sizeof(session->ending));
    session->ended = true;
    if (session->replies >= 0)
        read_reply(session);
    drain(session);
    client_send(&session->client, MSG_JOB_WAIT, NULL);
}

/* The first MSG_EXITED tells of the command, and the second of the last process that it left. */
static void read_messages(struct session *session)
{
    struct error err;
    struct message *message;
    while ((message = client_receive(&session->client, 0, &err))) {
        if (message->type == MSG_STARTED && message->fd_count && session->output < 0) {
            session->output = fd_take(&message->fds[0]);
            io_set_blocking(session->output, false);
            session->input = fcntl(session->output, F_DUPFD_CLOEXEC, 3);
        } else if (message->type == MSG_EXITED && session->ended) {
            break;
        } else if (message->type == MSG_EXITED) {
            on_exited(session, message);
        }
    }
    if (!message && err.code == ETIMEDOUT)
        return;
    if (!session->ended) {
        session->failure = xstrdup(err.code ? "the box was killed while this ran" : err.text);
        session->ended = true;
        drain(session);
    }
    client_close(&session->client);
}

void session_move(struct session *session, const struct pollfd watched[4])
{
    if (watched[1].revents)
        feed(session, watched[1].revents);
    if (watched[2].revents)
        fetch(session);
    if (watched[3].revents)
        read_reply(session);
    if (watched[0].revents)
        read_messages(session);
}

static char *describe_state(const struct session *session)
{
    const struct job_ending *ending = &session->ending;
    if (!session->ended)
        return session->language
                   ? NULL
                   : xformat("still running: session_id %" PRId64 " for write_stdin", session->id);
    if (session->failure)
        return xstrdup(session->failure);
    if (limits_key(ending->limit))
        return xformat("exit code %d: it reached %s", ending->code, limits_phrase(ending->limit));
    return xformat("exit code %d%s", ending->code, ending->box_stopped ? ": box was stopped" : "");
}

void session_answer(struct call *call, const char *note, bool is_error)
{
    struct session *session = call->session;
    autobuf struct buf text = {0};
    autofree char *state = describe_state(session);
    cJSON *facts = cJSON_CreateObject();
    bool is_cut = transcript_take(&session->transcript, session->ended || session->language, &text);
    json_set(facts, "output", call_string(&text));
    json_set_bool(facts, "truncated", is_cut);
    if (session->ended && !session->failure)
        json_set_int(facts, "exit_code", session->ending.code);
    if (!session->ended && !session->language)
        json_set_int(facts, "session_id", session->id);
    if (limits_key(session->ending.limit))
        json_set_string(facts, "limit_reached", limits_key(session->ending.limit));
    if (state) {
        autofree char *line = note ? xformat("%s; %s", state, note) : xstrdup(state);
        json_set_string(facts, "status", line);
        buf_printf(&text, "%s[%s]", text.len && text.data[text.len - 1] != '\n' ? "\n" : "", line);
    }
    session->reported |= session->ended;
    call_answer_text(call, &text, facts, is_error || session->failure);
}
