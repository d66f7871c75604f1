/* The client's side of `box fs`: starts the job in the box and talks to it. Everything that the job
 * sends may be hostile. */
#pragma once

#include "project/fs/protocol.h"
#include "session/client/client.h"
#include "session/protocol/job_spec.h"

/* An unpacked FS_ITEM. The strings point into the message. */
struct fs_entry {
    struct fs_item item;
    const char *name;  /* the path as it is shown */
    const char *path;  /* the full one */
    const char *other; /* see enum fs_event; or NULL */
};

/* Returns false if the message is malformed. */
bool fs_entry_unpack(const struct message *message, struct fs_entry *entry);

struct fs_job {
    struct fs_request request;
    int input;  /* a descriptor whose contents are sent to the job, or -1 */
    int output; /* the job is abandoned once this descriptor has no reader; or -1 */

    /* Each returns 0 to go on, 1 to stop with success, or -1 after setting the error. */
    int (*on_bytes)(void *data, const char *bytes, size_t len);
    int (*on_entry)(void *data, const struct fs_entry *entry);
    void *data;

    struct job_ending ending; /* set if the job ends without an answer */
};

/* Runs the job and passes its results to the callbacks. `spec` is complete except for its streams.
 * Afterwards `client` cannot be used for another job. An error from the job keeps its errno. */
int fs_client_run(struct client *client, struct job_spec *spec, struct fs_job *job,
                  struct error *err);
