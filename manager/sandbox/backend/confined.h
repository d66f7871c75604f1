/* Runs one program to its end in a minimal sandbox: no network, no init, an empty environment, and
 * no files but /proc, /dev and what the caller mounts. It is for box's own chores. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

struct confined {
    const struct strv *options; /* box-helper's, for mounts and variables */
    const struct strv *argv;

    /* A read-only file that is mounted after the options. */
    const char *file_path;
    const char *file_text;

    int input;
    int output;
    int timeout_ms;
    bool outlives_caller;
};

/* Returns the program's exit code, or -1 if it did not start or has timed out. Unless the result is
 * 0, `err` has the first lines that the program or the helper wrote to stderr. */
int confined_run(const struct confined *confined, struct error *err);
