/* Runs one job as if it were the caller's own child: streams, terminal, signals and Ctrl-Z. */
#pragma once

#include "session/client/client.h"
#include "session/client/streams.h"

struct foreground_result {
    struct job_ending ending;
    struct buf out, err; /* if captured */
    bool truncated;
    int64_t duration_ms;
    struct error not_run; /* has text if box has not reached the command, as its stderr says too */
};

/* What else there is to attend to while the job runs. */
struct foreground_aside {
    int fd;
    bool (*readable)(void *data); /* optional; false once there will be no more */
    void *data;
    void (*question)(const cJSON *event); /* the supervisor tells of one */
};

/* The client's socket leads to a keeper, directly or through a supervisor. If it closes before the
 * job has started, the code is ECONNRESET. */
int foreground_run(struct client *client, struct job_spec *spec, enum input_mode input,
                   bool capture, const struct foreground_aside *aside,
                   struct foreground_result *result, struct error *err);

/* If Ctrl-C has ended a job, dies of it too: only then does a shell leave its loop or script. It
 * comes last, after the checks and reports that follow a job. */
void foreground_pass_interrupt(void);

/* Sends MSG_SPAWN. */
int foreground_send_spec(struct client *client, const struct job_spec *spec, const int *fds,
                         unsigned fd_count, struct error *err);
