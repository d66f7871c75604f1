#include "mcp/session.h"

#include "base/io.h"
#include "mcp/result.h"
#include "session/protocol/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BLOCK = 65536,
    DRAIN_READS_MAX = 32 /* a process that was left behind may write for ever */
};

struct session *session_new(struct client *client, struct tied_job *job, bool is_terminal)
{
    struct session *session = xalloc(sizeof(*session));
    *session = (struct session){
        .client = *client,
        .is_terminal = is_terminal,
        .input = job->input,
        .output = job->output,
        .replies = job->errors,
        .reply = -1,
        .timeout_ms = job->timeout_ms,
    };
    *client = (struct client)CLIENT_NONE;

    transcript_open(&session->transcript, &job->rules, is_terminal);
    redact_rules_free(&job->rules);
    return session;
}

void session_free(struct session *session)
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

int session_send(struct session *session, const char *bytes, size_t len, struct error *err)
{
    /* A terminal's descriptor may not have arrived yet. */
    if (!session->is_terminal && (session->input < 0 || session->closes_input))
        return fail(err, "the command's input is closed; start it with \"tty\" or \"keep_stdin\"");
    if (session->unsent.len + len > SESSION_INPUT_MAX)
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

void session_terminate(struct session *session, int32_t signal)
{
    if (session->client.socket >= 0)
        wire_send(session->client.socket, MSG_TERMINATE, &signal, sizeof(signal));
}

void session_prepare_poll(const struct session *session, struct pollfd polled[SESSION_POLL_COUNT])
{
    int input = session->unsent.len ? session->input : -1;

    polled[SESSION_POLL_SOCKET] = (struct pollfd){.fd = session->client.socket, .events = POLLIN};
    polled[SESSION_POLL_INPUT] = (struct pollfd){.fd = input, .events = POLLOUT};
    polled[SESSION_POLL_OUTPUT] = (struct pollfd){.fd = session->output, .events = POLLIN};
    polled[SESSION_POLL_REPLIES] = (struct pollfd){.fd = session->replies, .events = POLLIN};
}

/* Reads what has arrived, and closes the descriptor at its end. Returns how many bytes. */
static size_t read_block(int *fd, char block[BLOCK])
{
    if (*fd < 0)
        return 0;

    ssize_t n = read(*fd, block, BLOCK);
    if (n > 0)
        return (size_t)n;

    if (n == 0 || errno != EAGAIN)
        fd_close(fd);
    return 0;
}

/* Returns whether there was any output. */
static bool read_output(struct session *session)
{
    char block[BLOCK];
    size_t len = read_block(&session->output, block);

    if (len && !session->is_retired)
        transcript_add(&session->transcript, block, len);
    return len > 0;
}

static void drain_output(struct session *session)
{
    for (int reads = 0; reads < DRAIN_READS_MAX; reads++)
        if (!read_output(session))
            break;

    transcript_flush(&session->transcript);
}

static void write_input(struct session *session, short events)
{
    ssize_t n = write(session->input, session->unsent.data, session->unsent.len);
    if (n > 0)
        buf_drop(&session->unsent, (size_t)n);

    /* A PTY that nobody reads any more gives EAGAIN for ever, but poll reports a hang-up. */
    bool is_broken = n < 0 && (errno != EAGAIN || (events & POLLHUP));
    if (!is_broken && session->unsent.len)
        return;

    buf_free(&session->unsent);
    if (is_broken || session->closes_input)
        fd_close(&session->input);
}

static void read_reply(struct session *session)
{
    char block[BLOCK];
    size_t len = read_block(&session->replies, block);

    if (len == 1) {
        session->reply = (uint8_t)block[0];
        drain_output(session);
    } else if (len > 1) {
        /* Until the interpreter has started, this is standard error, with box's own messages. */
        transcript_add(&session->transcript, block, len);
    }
}

/* For a job with a terminal, the message brings its PTY. */
static void on_started(struct session *session, struct message *message)
{
    if (!message->fd_count || session->output >= 0)
        return;

    session->output = fd_take(&message->fds[0]);
    io_set_blocking(session->output, false);
    session->input = fcntl(session->output, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static void on_command_exited(struct session *session, const struct message *message)
{
    message_read(message, &session->ending, sizeof(session->ending));
    session->has_ended = true;
    read_reply(session);
    drain_output(session);

    /* This asks for a second MSG_EXITED, once no process of the job is left. */
    client_send(&session->client, MSG_JOB_WAIT, NULL);
}

/* If `err` has a code, the connection has broken. Without one, it holds the supervisor's reason for
 * refusing the job. */
static void on_connection_lost(struct session *session, const struct error *err)
{
    client_close(&session->client);
    if (session->has_ended)
        return;

    session->failure = xstrdup(err->code ? "the box was killed while this ran" : err->text);
    session->has_ended = true;
    drain_output(session);
}

static void read_messages(struct session *session)
{
    while (session->client.socket >= 0) {
        struct error err;
        struct message *message = client_receive(&session->client, 0, &err);
        if (!message && err.code == ETIMEDOUT)
            return;

        if (!message)
            on_connection_lost(session, &err);
        else if (message->type == MSG_STARTED)
            on_started(session, message);
        else if (message->type == MSG_EXITED && !session->has_ended)
            on_command_exited(session, message);
        else if (message->type == MSG_EXITED)
            client_close(&session->client);
    }
}

void session_handle_poll(struct session *session, const struct pollfd polled[SESSION_POLL_COUNT])
{
    if (polled[SESSION_POLL_INPUT].revents)
        write_input(session, polled[SESSION_POLL_INPUT].revents);
    if (polled[SESSION_POLL_OUTPUT].revents)
        read_output(session);
    if (polled[SESSION_POLL_REPLIES].revents)
        read_reply(session);
    if (polled[SESSION_POLL_SOCKET].revents)
        read_messages(session);
}

/* Adds the state in words. It adds nothing for an interpreter that still runs, as is normal. */
static void describe_state(const struct session *session, struct buf *status)
{
    const struct job_ending *ending = &session->ending;

    if (!session->has_ended) {
        if (!session->language)
            buf_printf(status, "still running: session_id %" PRId64 " for write_stdin",
                       session->id);
        return;
    }
    if (session->failure) {
        buf_add_text(status, session->failure);
        return;
    }

    buf_printf(status, "exit code %d", ending->code);
    if (limits_key(ending->limit))
        buf_printf(status, ": it reached %s", limits_phrase(ending->limit));
    else if (ending->box_stopped)
        buf_add_text(status, ": box was stopped");
}

/* `facts` is the structured part of a tool's result. */
static void add_state_facts(const struct session *session, cJSON *facts)
{
    if (session->has_ended && !session->failure)
        json_set_int(facts, "exit_code", session->ending.code);
    if (!session->has_ended && !session->language)
        json_set_int(facts, "session_id", session->id);
    if (limits_key(session->ending.limit))
        json_set_string(facts, "limit_reached", limits_key(session->ending.limit));
}

cJSON *session_take_result(struct session *session, const char *note, bool is_error)
{
    /* An interpreter answers only when its code has finished, so no output is still to come. */
    autobuf struct buf text = {0};
    bool is_complete = session->has_ended || session->language;
    bool is_truncated = transcript_take(&session->transcript, is_complete, &text);

    cJSON *facts = cJSON_CreateObject();
    json_set(facts, "output", result_string(&text));
    json_set_bool(facts, "truncated", is_truncated);
    add_state_facts(session, facts);

    /* The status also ends the text, on a line of its own, for clients that show only that. */
    autobuf struct buf status = {0};
    describe_state(session, &status);
    if (status.len) {
        if (note)
            buf_printf(&status, "; %s", note);
        json_set_string(facts, "status", buf_text(&status));

        if (text.len && text.data[text.len - 1] != '\n')
            buf_add_char(&text, '\n');
        buf_printf(&text, "[%s]", buf_text(&status));
    }

    if (session->has_ended)
        session->is_retired = true;
    return result_with_text(&text, facts, is_error || session->failure);
}
