/* Prints the answer to `box fs`, as text or as JSON, while it arrives. */
#pragma once

#include "ops/jobs/files.h"
#include "session/redact/redact.h"

struct fs_output {
    enum files_action action;
    bool as_json;
    const struct files_result *result;

    /* For entries. */
    size_t entry_count;
    struct redact_filter *limit; /* cuts their lines at max_output */

    /* For a file's contents. */
    cJSON *file;         /* the JSON object that is being filled in */
    struct buf contents; /* for that object; or the unfinished line for a terminal */
    bool exceeds_cap;    /* there was more than such an object can hold */
};

#define autofsoutput CLEANUP(fs_output_free)

/* Sets the request's handlers. `result` is the one that op_files is going to fill in. */
void fs_output_open(struct fs_output *output, bool as_json, struct files_request *request,
                    const struct files_result *result);

/* Prints the rest. `status` is what op_files has returned, and this returns as a command does. */
int fs_output_finish(struct fs_output *output, int status, struct error *err);

void fs_output_free(struct fs_output *output);
