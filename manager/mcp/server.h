/* `box mcp`: one thread serves the client and all sessions, and never waits for the user or a box.
 *
 * Each tool call gets a worker, a fork that passes the guards and does whatever may take long. For
 * a command it then hands back a connection to the box, on which the server owns the job. */
#pragma once

#include "cli/cli.h"
#include "mcp/message.h"
#include "mcp/transcript.h"
#include "sandbox/plan/plan.h"
#include "session/guard/guard.h"

#include <poll.h>

enum {
    MCP_CALLS_MAX = 256,
    MCP_CALL_BYTES_MAX = 256 << 20, /* of all calls that are under way */
    MCP_SESSIONS_MAX = 100,         /* with the calls, within poll(2)'s usual 1024 descriptors */
    MCP_SNAPSHOTS_MAX = 1000,
    MCP_INPUT_MAX = 32 << 20,  /* that a session has yet to read */
    MCP_OUTPUT_MAX = 24 << 20, /* of a worker */
};

struct server {
    struct cli *cli;
    struct record record;
    struct client hold;    /* keeps the box up */
    struct plan plan;      /* as the server started */
    struct strv snapshots; /* the ids of those that the client may compare with */
    uint64_t start_snapshot, max_output;
    cJSON *profile;
    struct call *calls; /* oldest first */
    struct session *sessions;
    int64_t last_session;
    struct buf answers;
};

/* A job that the server owns, with all that it leaves behind. */
struct session {
    struct session *next;
    int64_t id;
    const char *language; /* of an interpreter, else NULL */
    struct client client; /* closing it ends the job */
    int input, output;
    int replies; /* an interpreter writes a byte there after each piece of code */
    int reply;   /* that byte, or -1 */
    struct buf unsent;
    struct transcript transcript;
    uint64_t timeout_ms; /* the policy's, for each piece of code */
    bool is_terminal, closes_input;
    bool ended;    /* its command has */
    bool reported; /* no further call can use it */
    struct job_ending ending;
    char *failure; /* why it has no ending, or NULL */
};

struct worker {
    pid_t pid; /* 0 once it is reaped */
    int socket, output;
    struct wire_reader reader;
    struct buf printed;
    cJSON *report;
    int box; /* the connection that came with the report, or -1 */
};

struct call {
    struct call *next;
    struct server *server;
    const struct tool *tool;
    const cJSON *schema;
    cJSON *id, *arguments;
    size_t size;
    enum {
        CALL_WORKING,
        CALL_QUEUED,
        CALL_WAITING, /* for its session */
        CALL_OVER     /* answered or cancelled */
    } stage;
    struct worker worker;
    struct session *session;
    int64_t deadline; /* or 0 */
};

struct tool {
    const char *name;

    /* In the worker. It passes the guards, once, before anything else. Returns as a command does.
     */
    int (*work)(struct call *call);

    /* Optional: whether a call whose work is done must let an earlier one go first. */
    bool (*follows)(const struct call *call, const struct call *earlier);

    /* After work that has succeeded. Answers, or gives the call a session to wait for. */
    void (*resume)(struct call *call);

    /* While the call waits, whenever anything has happened. May answer. */
    void (*review)(struct call *call, bool is_due);

    bool cancel_ends_session;
};

extern const struct tool tool_exec_command, tool_write_stdin, tool_run_code, tool_read_file,
    tool_write_file, tool_list_dir, tool_apply_patch, tool_view_image, tool_snapshot, tool_diff;

/* server.c: until the client leaves. */
int mcp_serve(struct server *server);

/* cmd_mcp.c */
int cmd_mcp(struct cli *cli);

/* call.c */
void call_begin(struct server *server, struct rpc_message *message);
void call_cancel(struct call *call);

/* Moves every call on as far as it can go. Returns the time until the next deadline, or -1. */
int calls_review(struct server *server);

int64_t call_int(const struct call *call, const char *key);

/* The answers take `content` and `facts` over; the latter may be NULL. */
void call_answer(struct call *call, cJSON *content, cJSON *facts, bool is_error);
void call_answer_text(struct call *call, const struct buf *text, cJSON *facts, bool is_error);
PRINTF(2, 3) void call_fail(struct call *call, const char *format, ...);

/* A JSON string of any bytes: what is not UTF-8 becomes U+FFFD. */
cJSON *call_string(const struct buf *bytes);

/* worker.c */
int worker_start(struct call *call, struct error *err);
void worker_watch(const struct worker *worker, struct pollfd watched[2]);
void worker_move(struct worker *worker, const struct pollfd watched[2]);
bool worker_is_done(const struct worker *worker);
void worker_free(struct worker *worker);

/* After worker_connect: a job's environment, limits and redaction, as the guards have left them. */
int worker_job(const struct call *call, struct job_spec *spec, struct error *err);

/* In the worker: the guards, for a call that does not go through a command with its own. */
int worker_check(struct call *call, struct guard_call request);

/* In the worker: starts the box if need be, and reports the connection. */
int worker_connect(struct call *call);

/* session.c */

struct session_request {
    const struct strv *argv;
    const char *workdir, *language;
    const char *variable; /* NAME=VALUE, or NULL */
    uint64_t timeout_ms;  /* or 0 */
    bool is_terminal, has_input;
};

/* On the connection of the call's worker. */
struct session *session_start(struct call *call, const struct session_request *request,
                              struct error *err);
int session_send(struct session *session, const char *bytes, size_t len, struct error *err);
void session_close_input(struct session *session);
void session_terminate(struct session *session, int32_t number);
void session_watch(const struct session *session, struct pollfd watched[4]);
void session_move(struct session *session, const struct pollfd watched[4]);

/* Answers with the output since the last answer, the state of the session, and any `note`. */
void session_answer(struct call *call, const char *note, bool is_error);

/* Frees the sessions that nothing needs any more, or all. */
void sessions_sweep(struct server *server, bool all);

/* tool_changes.c: the mounts of the running box that a greeting describes. */
int mcp_plan(struct server *server, const struct running_box *box, struct plan *plan);
