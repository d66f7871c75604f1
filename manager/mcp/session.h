/* A session is a job that the server owns, with all that it leaves behind: a command, or an
 * interpreter of run_code. This moves its streams, and turns its state into a result. */
#pragma once

#include "mcp/transcript.h"
#include "ops/serve/tied_job.h"

#include <poll.h>

enum {
    SESSION_INPUT_MAX = 32 << 20 /* bytes that its job has yet to read */
};

/* A session's places in an array for poll(2). */
enum {
    SESSION_POLL_SOCKET,
    SESSION_POLL_INPUT,
    SESSION_POLL_OUTPUT,
    SESSION_POLL_REPLIES,
    SESSION_POLL_COUNT
};

struct session {
    struct session *next;
    int64_t id;           /* of a command; the client names it by this */
    const char *language; /* of an interpreter; else NULL */
    struct client client; /* closing it ends the job */
    bool is_terminal;

    int input;         /* the descriptor that writes to the job */
    struct buf unsent; /* input that the job has not taken yet */
    bool closes_input; /* once `unsent` is empty */

    int output; /* the descriptor that reads from the job */
    struct transcript transcript;

    /* An interpreter writes one byte to `replies` after each piece of code. */
    int replies;
    int reply;           /* that byte, or -1 */
    uint64_t timeout_ms; /* the policy's, for each piece of code */

    bool has_ended; /* the command has exited; processes that it started may remain */
    struct job_ending ending;
    char *failure;   /* why it has ended without an `ending`, or NULL */
    bool is_retired; /* no further call can use it */
};

/* Takes over the connection and the job. */
NEVER_NULL struct session *session_new(struct client *client, struct tied_job *job,
                                       bool is_terminal);
void session_free(struct session *session);

/* Queues input for the job. */
int session_send(struct session *session, const char *bytes, size_t len, struct error *err);
void session_close_input(struct session *session);

/* Sends a signal to every process of the job. SIGKILL follows if they stay. */
void session_terminate(struct session *session, int32_t signal);

/* Before poll(2), and after it. */
void session_prepare_poll(const struct session *session, struct pollfd polled[SESSION_POLL_COUNT]);
void session_handle_poll(struct session *session, const struct pollfd polled[SESSION_POLL_COUNT]);

/* Returns a result with the output since the last one, the session's state, and `note` unless that
 * is NULL. Once a result has had the session's end, the session is retired. */
NEVER_NULL cJSON *session_take_result(struct session *session, const char *note, bool is_error);
