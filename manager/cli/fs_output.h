/* What `box fs` prints of a job's answer, redacted and cut as the policy asks. */
#pragma once

#include "cli/cli.h"
#include "project/fs/client.h"
#include "session/redact/redact.h"

enum fs_form {
    FS_SHOWS_BYTES,
    FS_SHOWS_ONE,  /* an object in JSON */
    FS_SHOWS_MANY, /* an array */
    FS_SHOWS_EVENTS,
};

struct fs_output {
    enum fs_form form;
    bool as_json;
    bool is_quiet; /* prints nothing unless as JSON */
    struct redactor *redactor;
    struct redact_filter *secrets, *limit;
    uint64_t skip, left; /* the range of the redacted bytes that is wanted */
    size_t count;
    cJSON *file;         /* for bytes as JSON */
    struct buf contents; /* likewise; or the line that a terminal has yet to get */
    bool is_cut;
    struct error *err;
};

#define autofsoutput CLEANUP(fs_output_free)

/* Makes the output the job's handler. */
void fs_output_open(struct fs_output *output, const struct redact_rules *rules, struct fs_job *job);

/* Also after a failure, so that an array which was begun is closed. */
int fs_output_end(struct fs_output *output, bool has_failed);
void fs_output_free(struct fs_output *output);
