/* `box diff` as a child that the menu never waits for. A process, unlike a thread, can be ended in
 * the middle of a scan, gives its memory back, and holds no lock while the menu is suspended. */
#pragma once

#include "base/buf.h"
#include "base/json.h"

#include <sys/types.h>

/* Zero is idle. */
struct inquiry {
    pid_t pid;
    int output, errors;
};

struct answer {
    bool failed;
    struct buf output, errors;
    int64_t cpu_ms;
};

#define autoanswer CLEANUP(answer_free)

/* Both end any earlier one. `path` is absolute, or NULL for all. The child's end sends SIGCHLD. */
int inquiry_start_summary(struct inquiry *inquiry, const char *id, const char *path,
                          struct error *err);
int inquiry_start_patch(struct inquiry *inquiry, const char *id, const char *path,
                        struct error *err);

/* False while the child works, or if there is none. */
bool inquiry_collect(struct inquiry *inquiry, struct answer *answer);
void inquiry_cancel(struct inquiry *inquiry);

/* What `box diff --json --brief` printed, or NULL. */
cJSON *answer_summary(const struct answer *answer);
void answer_free(struct answer *answer);
