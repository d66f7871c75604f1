/* The caller's standard streams on their way to a job.
 *
 * Only a nameless pipe goes into a box as it is. Through /proc a job could open a file again with
 * more rights, walk out of a folder, or point a socket elsewhere; so those are relayed through
 * pipes. So is all output that is to be redacted or cut. */
#pragma once

#include "base/error.h"
#include "session/protocol/job_spec.h"
#include "session/redact/redact.h"

#include <poll.h>

enum {
    CAPTURE_MAX = 16 << 20
};

enum input_mode {
    INPUT_AS_IS,
    INPUT_NONE,
    INPUT_PIPED
};

struct streams {
    int theirs[3]; /* to send to the job */
    unsigned their_count;
    int pipes[3];          /* our end for each relayed stream, or -1 */
    int unread;            /* the job's end of a relayed input, to give back what it leaves */
    struct buf pending[3]; /* read, and not yet written */
    bool capture;          /* output goes to `captured` instead of the caller's streams */
    struct buf captured[3];
    struct redact_filter *filters[3];
    bool is_pipe[3]; /* the caller's stream */
    bool truncated;
    int write_error; /* errno, if output could not be delivered */
};

/* Also fills in which of the job's streams are its PTY or /dev/null. */
int streams_open(struct streams *streams, enum input_mode input, bool capture,
                 struct job_spec *spec, struct redactor *redactor, struct error *err);

/* Once the job has been sent its descriptors. */
void streams_release(struct streams *streams);

void streams_watch(const struct streams *streams, struct pollfd watched[3]);
void streams_move(struct streams *streams, const struct pollfd watched[3]);

/* Once the job has ended: passes on the rest of its output, and closes all but `captured`. A reader
 * that stalls is waited for until `interrupt` is readable, or for `patience_ms` unless negative. */
void streams_finish(struct streams *streams, int interrupt, int patience_ms);
