/* What a job is to run: the payload of MSG_SPAWN. */
#pragma once

#include "base/buf.h"
#include "base/strv.h"
#include "session/protocol/output_rules.h"

#include <stdint.h>
#include <sys/ioctl.h>
#include <termios.h>

/* Sent as it is. New fields go at the end, where an older box ignores them. */
struct job_settings {
    uint64_t timeout_ms;
    uint32_t pty_streams;  /* bit N: stream N is the job's PTY */
    uint32_t null_streams; /* or /dev/null; the others come with the message */
    uint32_t has_modes;    /* whether `modes` is set */
    struct winsize size;
    struct termios modes;
    uint64_t cpu_ms, memory_mb, pids;
    uint32_t confined; /* whether the box has namespaces of its own */
    uint32_t strict;   /* whether memory_mb and pids must have a cgroup */
};

static inline bool job_is_watched(const struct job_settings *settings)
{
    return settings->cpu_ms || settings->memory_mb || settings->pids;
}

enum {
    JOB_ALL_STREAMS = 7
};

struct job_spec {
    struct job_settings settings;
    struct strv argv;
    struct strv env;
    struct strv env_over;   /* set after a session's variables */
    struct strv host_tmpfs; /* devices whose contents are not the box's memory */
    char *cwd;
    char *cwd_over; /* entered after `cwd` or a session's folder; or NULL */
    char *session;  /* or NULL */

    struct redact_rules output; /* never packed: the box must not learn the values */
};

#define autospec CLEANUP(job_spec_free)

void job_spec_pack(const struct job_spec *spec, struct buf *out);
bool job_spec_unpack(const char *data, size_t len, struct job_spec *spec);
void job_spec_free(struct job_spec *spec);
