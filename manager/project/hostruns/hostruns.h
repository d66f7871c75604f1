/* Watches the files that the host would run, from a box's start until the user has been told. It
 * needs no snapshot. docs/host-runs.md has the rules.
 *
 * In its folder, `since` is what the user knows of, and is there only while something may be
 * untold. `until` is how a lasting box left things, and `list` what it is watched for. `index` and
 * `files` only save time. */
#pragma once

#include "project/hostruns/compare.h"

struct hostruns {
    char *project;
    const struct places *places;
    int root, folder;
    struct hostruns_copies copies;
    bool is_lasting, is_alone;
    struct hostruns_list list;
    struct hostruns_header header; /* of `since` */
    struct catalog index, since, until;
    struct hostruns_look look;
    struct hostruns_findings findings;
};

#define HOSTRUNS_NONE \
    { \
        .root = -1, .folder = -1 \
    }
#define autohostruns CLEANUP(hostruns_close)

/* For a box that is about to start. `id` is NULL for a throw-away one. Returns 1 if an earlier box
 * has left something untold, which hostruns_check finds; else 0. */
int hostruns_open(const struct places *places, const char *project, const char *id,
                  struct hostruns *watch, struct error *err);

/* Takes the project as it is for known. It must come before the box's first job. False if that is
 * in memory alone. */
bool hostruns_begin(struct hostruns *watch);

/* For a lasting box that has begun. False if nothing can be untold, or if the project has more than
 * `folders_max` folders. */
bool hostruns_resume(const struct places *places, const char *project, const char *id,
                     size_t folders_max, struct hostruns *watch);

/* Fills in the findings. */
void hostruns_check(struct hostruns *watch, bool is_live);

/* For a word in passing, which a script may swallow: drops the findings that had one, and leaves
 * all of them untold. */
void hostruns_keep_unmentioned(struct hostruns *watch);

/* After hostruns_check: the user has been told. With `goes_on`, what comes later is untold again.
 */
void hostruns_settle(struct hostruns *watch, bool goes_on);

/* For a lasting box: before it starts, and after its last process. What is untold stays so. */
int hostruns_note_start(const struct places *places, const char *project, const char *id,
                        struct strv *notices, struct error *err);
void hostruns_note_end(const struct places *places, const char *project, const char *id);

void hostruns_close(struct hostruns *watch);
