/* Finds what the host would run in one state of a project. It starts from the names on the list and
 * from repositories, and goes where their links and git's settings lead, within the project. */
#pragma once

#include "project/hostruns/list.h"
#include "project/store/catalog.h"

enum {
    HOSTRUNS_READ_MAX = 1 << 20
};

/* A project as it is now, or as a catalog has it. No path that is asked for has a link above it. */
struct hostruns_tree {
    const char *project;
    bool (*get)(struct hostruns_tree *tree, const char *path, struct entry *entry);
    void (*list)(struct hostruns_tree *tree, const char *folder, struct strv *names);
    /* Appends the contents of a file of at most HOSTRUNS_READ_MAX bytes, or the text of a link. */
    bool (*read)(struct hostruns_tree *tree, const struct entry *entry, struct buf *out);
};

enum hostruns_kind {
    HOSTRUNS_ANY,
    HOSTRUNS_GIT_CONFIG,
    HOSTRUNS_GIT_POINTER,
    HOSTRUNS_GIT_COMMON,
};

struct hazard {
    struct entry entry; /* of a file or a link */
    enum hostruns_kind kind;
    const char *why;                  /* lasts as long as the list */
    const struct hostruns_rule *rule; /* NULL for git's files */
    char *cause;                      /* the link or the settings that lead here, or NULL */
};

/* In a catalog's order, one for each path. */
struct hazards {
    struct hazard *items;
    size_t count, capacity;
    bool is_cut; /* the search gave up somewhere */
};

#define autohazards CLEANUP(hazards_free)

/* `anchors` holds at least each entry for which hostruns_list_is_anchor is true. */
void hostruns_search(const struct hostruns_list *list, struct hostruns_tree *tree,
                     const struct catalog *anchors, struct hazards *found);

const struct hazard *hazards_find(const struct hazards *hazards, const char *path);
void hazards_free(struct hazards *hazards);
