/* Connects the caller's standard streams to a job.
 *
 * Only an unnamed pipe goes into a box as it is. Through /proc, a job could open a file again with
 * more rights, walk out of a folder, or point a socket elsewhere; so all of those are relayed
 * through pipes of our own. So is any output that is to be redacted or cut. */
#pragma once

#include "base/error.h"
#include "session/protocol/job_spec.h"
#include "session/redact/redact.h"

#include <poll.h>

enum {
    STREAM_COUNT = 3,
    OUTPUT_COUNT = 2,
    CAPTURE_MAX = 16 << 20 /* bytes of each captured stream */
};

enum input_mode {
    INPUT_AS_IS, /* whatever standard input is, a terminal included */
    INPUT_NONE,  /* /dev/null */
    INPUT_PIPED  /* standard input as data, even if it is a terminal */
};

enum input_state {
    INPUT_HAS_DATA,
    INPUT_IS_EMPTY, /* it has ended, or is a terminal */
    INPUT_IS_SILENT /* it is open, but nothing has come in time */
};

/* Finds out whether data comes on standard input within `timeout_ms`, and reads none of it. */
enum input_state streams_probe_input(int timeout_ms);

struct relayed_input {
    int pipe;           /* the end that we write to, or -1 */
    int job_end;        /* a copy of the job's end, to see how much the job has left unread */
    struct buf pending; /* read from the caller, and not yet written */
};

struct relayed_output {
    int caller_fd; /* standard output or standard error */
    bool caller_is_pipe;
    int pipe;                     /* the end that we read from, or -1 */
    struct redact_filter *filter; /* or NULL */
    struct buf pending;           /* read from the job, and not yet written */
    struct buf captured;
};

struct streams {
    int job_fds[STREAM_COUNT]; /* to send to the job, for the streams that need a descriptor */
    unsigned job_fd_count;

    struct relayed_input input;
    struct relayed_output outputs[OUTPUT_COUNT]; /* standard output, then standard error */
    bool capture;                                /* output is collected instead of passed on */

    bool truncated;
    int write_error; /* errno, if output could not be delivered */
};

/* Decides how each stream reaches the job, and notes in `spec` which are its PTY or /dev/null. Call
 * streams_finish afterwards, also if this fails. */
int streams_open(struct streams *streams, enum input_mode input, bool capture,
                 struct job_spec *spec, struct redactor *redactor, struct error *err);

/* Call it once the job has been sent its descriptors. */
void streams_close_job_fds(struct streams *streams);

/* One round of the relay: before poll(2), and after it. */
void streams_prepare_poll(const struct streams *streams, struct pollfd polled[STREAM_COUNT]);
void streams_handle_poll(struct streams *streams, const struct pollfd polled[STREAM_COUNT]);

/* Once the job has ended: passes on the rest of its output, and frees all but `captured`. It waits
 * for a stalled reader until `interrupt` is readable, or for `timeout_ms` unless that is negative.
 */
void streams_finish(struct streams *streams, int interrupt, int timeout_ms);
