/* exec_command and write_stdin. */
#include "mcp/server.h"

#include "base/io.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    KILL_PATIENCE_MS = 5000
};

static int check_command(struct call *call)
{
    struct guard_call request = {.script = json_string(call->arguments, "cmd", "")};
    return worker_check(call, request) < 0 ? FAILED : worker_connect(call);
}

static void start_command(struct call *call)
{
    const cJSON *arguments = call->arguments;
    autostrv struct strv argv = {0};
    struct error err;
    /* A box has the host's /bin. Models write for bash, whatever the user's shell is. */
    strv_add(&argv, access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh");
    strv_add(&argv, "-c");
    strv_add(&argv, json_string(arguments, "cmd", ""));
    struct session_request request = {.argv = &argv,
                                      .workdir = json_string(arguments, "workdir", NULL),
                                      .timeout_ms = (uint64_t)call_int(call, "timeout_ms"),
                                      .is_terminal = json_bool(arguments, "tty"),
                                      .has_input = json_bool(arguments, "keep_stdin")};
    call->deadline = io_clock_ms() + call_int(call, "yield_time_ms");
    if (!(call->session = session_start(call, &request, &err)))
        call_fail(call, "%s", err.text);
}

static void review_command(struct call *call, bool is_due)
{
    const struct session *session = call->session;
    if (session->ended || is_due)
        session_answer(call, NULL, session->ending.code && !json_bool(call->arguments, "kill"));
}

const struct tool tool_exec_command = {"exec_command", check_command, .resume = start_command,
                                       .review = review_command, .cancel_ends_session = true};

static int check_input(struct call *call)
{
    return worker_check(call, (struct guard_call){0});
}

/* Input arrives in the order in which it was sent, however long the guards take. */
static bool input_follows(const struct call *call, const struct call *earlier)
{
    return earlier->stage != CALL_WAITING &&
           call_int(call, "session_id") == call_int(earlier, "session_id");
}

static void send_input(struct call *call)
{
    const char *chars = json_string(call->arguments, "chars", "");
    int64_t id = call_int(call, "session_id"), wait_ms = call_int(call, "yield_time_ms");
    struct session *session = call->server->sessions;
    struct error err;
    while (session && (session->id != id || session->reported))
        session = session->next;
    if (!session) {
        call_fail(call,
                  "there is no session %" PRId64 "; it ends with the result that has its "
                  "exit code",
                  id);
        return;
    }
    if (*chars && !session->ended && session_send(session, chars, strlen(chars), &err) < 0) {
        call_fail(call, "%s", err.text);
        return;
    }
    if (json_bool(call->arguments, "eof"))
        session_close_input(session);
    if (json_bool(call->arguments, "kill")) {
        /* An interactive shell ignores SIGTERM. */
        session_terminate(session, session->is_terminal ? SIGHUP : SIGTERM);
        wait_ms = KILL_PATIENCE_MS;
    }
    call->session = session;
    call->deadline = io_clock_ms() + wait_ms;
}

const struct tool tool_write_stdin = {"write_stdin", check_input,    input_follows,
                                      send_input,    review_command, .cancel_ends_session = false};
