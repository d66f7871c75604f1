/* One look at a project on the host: the files that the host would run, with their digests. */
#pragma once

#include "project/hostruns/search.h"
#include "project/hostruns/state.h"

struct hostruns_look {
    struct hostruns_tree tree; /* reads the project, and earlier contents from the copies */
    int root;                  /* the project; borrowed */
    struct hostruns_copies *copies;
    bool is_live; /* a box may be writing */
    struct hazards found;
    struct catalog files; /* of those, and the folders that could not be searched */
    bool differs;         /* from what was known */
    size_t kept_bytes;
};

#define autolook CLEANUP(hostruns_look_free)

/* Needs the project, `root`, `copies` and `is_live`. A file whose status is as in `known` is not
 * read again; what is read is kept among the copies. */
void hostruns_look_take(struct hostruns_look *look, const struct hostruns_list *list,
                        const struct catalog *index, const struct catalog *known);
void hostruns_look_free(struct hostruns_look *look);
