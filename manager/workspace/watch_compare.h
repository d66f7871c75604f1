/* What has happened to the files that the host runs, between two looks. */
#pragma once

#include "workspace/watch_look.h"

enum finding_kind {
    FINDING_NEW,
    FINDING_APPEARED, /* made lately, but its place was not watched: it may replace another */
    FINDING_CHANGED,
    FINDING_DELETED,
    FINDING_CLOSED, /* a folder that can no longer be searched */
};

struct finding {
    enum finding_kind kind;
    const char *path, *why;
    const struct entry *before; /* NULL if it is new, or was not watched then */
};

/* It points into the catalog, the look and the list that it was made from. */
struct findings {
    struct finding *items;
    size_t count;
};

#define autofindings CLEANUP(findings_free)

struct watch_span {
    const struct catalog *since;
    struct timespec began;
    const struct catalog *until; /* or NULL. What changed only after that is not a box's doing */
};

void watch_compare(const struct hazard_list *list, const struct watch_span *span,
                   struct watch_look *now, struct findings *findings);
bool watch_differs_at(const struct catalog *first, const struct catalog *second, const char *path);
void findings_free(struct findings *findings);
