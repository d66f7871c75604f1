/* The caller's side of a file job. All that the job sends is hostile. */
#pragma once

#include "project/fs/protocol.h"
#include "session/client/client.h"
#include "session/protocol/job_spec.h"

/* An FS_ITEM. The strings last until the handler returns. */
struct fs_entry {
    struct fs_item item;
    const char *name, *path;
    const char *other; /* or NULL */
};

bool fs_entry_unpack(const struct message *message, struct fs_entry *entry);

struct fs_job {
    struct fs_request request;
    int input;  /* to send to the job, or -1 */
    int output; /* the job is given up once nobody reads this, or -1 */

    /* Each returns 0 to go on, 1 if it has had enough, or -1 with the error set. */
    int (*on_bytes)(void *data, const char *bytes, size_t len);
    int (*on_entry)(void *data, const struct fs_entry *entry);
    void *data;

    struct job_ending ending; /* set if the job ends without an answer */
};

/* `spec` is complete but for its streams. The client cannot be used for another job. */
int fs_client_run(struct client *client, struct job_spec *spec, struct fs_job *job,
                  struct error *err);
