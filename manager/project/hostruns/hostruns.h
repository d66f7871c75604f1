/* "Host-runs" files are the files in a project that a tool on the host runs unasked, such as git
 * hooks and .envrc. A box could escape by writing one, so each change to them is reported to the
 * user. That needs no snapshot. docs/host-runs.md has the rules.
 *
 * The check goes like this:
 *
 *   1. Before a box starts, record the host-runs files as the baseline.
 *   2. Later, take a new look at them (look.h) and compare it with the baseline (compare.h).
 *   3. Once the caller has reported the findings, drop the baseline, or renew it if the box runs
 * on.
 *
 * A throw-away box does all that in one process. A lasting box outlives the command that started
 * it, so its baseline waits on disk (state.h) for whichever command comes next. */
#pragma once

#include "project/hostruns/compare.h"
#include "project/hostruns/state.h"

/* The check for one project. Initialise it with HOSTRUNS_NONE. */
struct hostruns {
    char *project;
    const struct places *places;
    int project_fd;
    int state_dir; /* -1 if the state is in memory only; also serves as the lock */
    bool is_lasting;
    bool is_alone; /* no other box shares the state directory at present */

    struct hostruns_list list;
    struct hostruns_copies copies;
    struct catalog index; /* see directory_index.h */

    struct catalog baseline;
    struct hostruns_header header; /* for saving the baseline; its time is 0 until there is one */
    struct catalog final;          /* how a lasting box left things, if it has ended */

    struct hostruns_look look; /* the latest one */
    struct hostruns_findings findings;
};

#define HOSTRUNS_NONE \
    { \
        .project_fd = -1, .state_dir = -1 \
    }
#define autohostruns CLEANUP(hostruns_close)

/* Sets up the check for a box that is about to start. `id` is NULL for a throw-away box.
 *
 * Returns 1 if an earlier box has left a baseline, so that hostruns_check can find its unreported
 * changes. Otherwise it returns 0, or -1 on error. */
int hostruns_open(const struct places *places, const char *project, const char *id,
                  struct hostruns *hostruns, struct error *err);

/* Records the current state as the baseline. Call it before the box runs its first job. Returns
 * false if the baseline is in memory only. */
bool hostruns_record_baseline(struct hostruns *hostruns);

/* Loads and locks the baseline of a lasting box, in place of hostruns_open. Returns false if there
 * is nothing to check, or if the project has more than `dirs_max` directories. */
bool hostruns_resume(const struct places *places, const char *project, const char *id,
                     size_t dirs_max, struct hostruns *hostruns);

/* Compares the project with the baseline, and fills in `hostruns->findings`. `is_live` says that
 * the box is still running. */
void hostruns_check(struct hostruns *hostruns, bool is_live);

/* Prepares a provisional report, as after `box exec`, whose output a script may discard. It drops
 * the findings that such a report has already mentioned. The baseline stays, so the next full
 * report names them all again. */
void hostruns_drop_already_mentioned(struct hostruns *hostruns);

/* Call this once the findings of hostruns_check have been reported in full. If the box is still
 * running, the checked state becomes the new baseline. Otherwise the baseline is removed. */
void hostruns_acknowledge(struct hostruns *hostruns, bool is_live);

/* Records a baseline for a lasting box that is about to start. If there still is one with
 * unreported changes, that one stays. It adds a notice if the baseline cannot be saved. */
int hostruns_box_starting(const struct places *places, const char *project, const char *id,
                          struct strv *notices, struct error *err);

/* Records how a lasting box has left things, after its last process has exited. The next report
 * then leaves out what the user changes afterwards. */
void hostruns_box_ended(const struct places *places, const char *project, const char *id);

void hostruns_close(struct hostruns *hostruns);
