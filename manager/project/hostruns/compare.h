/* What has happened to the files that the host runs, between two looks. */
#pragma once

#include "project/hostruns/look.h"

enum hostruns_finding_kind {
    FINDING_NEW,
    FINDING_APPEARED, /* made lately, but its place was not watched: it may replace another */
    FINDING_CHANGED,
    FINDING_DELETED,
    FINDING_CLOSED, /* a folder that can no longer be searched */
};

struct hostruns_finding {
    enum hostruns_finding_kind kind;
    const char *path, *why;
    const struct entry *before; /* NULL if it is new, or was not watched then */
};

/* It points into the catalog, the look and the list that it was made from. */
struct hostruns_findings {
    struct hostruns_finding *items;
    size_t count;
};

#define autofindings CLEANUP(hostruns_findings_free)

struct hostruns_span {
    const struct catalog *since;
    struct timespec began;
    const struct catalog *until; /* or NULL. What changed only after that is not a box's doing */
};

void hostruns_compare(const struct hostruns_list *list, const struct hostruns_span *span,
                      struct hostruns_look *now, struct hostruns_findings *findings);
bool hostruns_differs_at(const struct catalog *first, const struct catalog *second,
                         const char *path);
void hostruns_findings_free(struct hostruns_findings *findings);
