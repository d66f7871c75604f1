/* Compares a look at the project with the baseline, and lists what has to be reported. */
#pragma once

#include "project/hostruns/look.h"

enum hostruns_finding_kind {
    FINDING_NEW,

    /* The file was created recently, but the baseline did not cover its path. So it is not known
     * whether it has replaced another file. */
    FINDING_APPEARED,

    FINDING_CHANGED,
    FINDING_DELETED,

    /* A directory can no longer be searched, and so may hide host-runs files. */
    FINDING_UNSEARCHABLE,
};

struct hostruns_finding {
    enum hostruns_finding_kind kind;
    const char *path;
    const char *why;            /* why the host runs it; NULL for FINDING_UNSEARCHABLE */
    const struct entry *before; /* in the baseline, or NULL if it is not there */
};

/* The findings point into the baseline, the look and the list, which must outlive them. */
struct hostruns_findings {
    struct hostruns_finding *items;
    size_t count;
};

/* The time during which a box could write. Both catalogs are the `files` of earlier looks. */
struct hostruns_period {
    const struct catalog *baseline;
    struct timespec start; /* when the baseline was recorded */

    /* How the box left things when it ended, or NULL. What changed only later is not reported. */
    const struct catalog *final;
};

void hostruns_compare(const struct hostruns_list *list, const struct hostruns_period *period,
                      const struct hostruns_look *now, struct hostruns_findings *findings);

/* Returns true if a path is in only one of two catalogs, or has another mode or digest. */
bool hostruns_differs_at(const struct catalog *first, const struct catalog *second,
                         const char *path);

void hostruns_findings_free(struct hostruns_findings *findings);
