/* A "look" is an inventory of the live project at one moment: its host-runs files, with the digests
 * of their contents. Comparing a look with an earlier one shows what a box has changed. */
#pragma once

#include "project/hostruns/copies.h"
#include "project/hostruns/search.h"

struct hostruns_look {
    /* The caller sets these, and keeps ownership of them. */
    const char *project;
    int project_fd;
    struct hostruns_copies *copies;
    bool is_live; /* a box may be writing to the project */

    /* hostruns_look_take sets the rest. */
    struct hostruns_view view; /* reads the project, and earlier contents from the copies */
    struct hostruns_file_set found;
    struct catalog files; /* the entries of `found`, and the directories that cannot be searched */
    size_t large_bytes;   /* read from files that are too large to copy */
    size_t copied_bytes;
};

/* Searches from the anchors in the directory index, and gets the digest of each file that it finds.
 * A file whose status is the same as in `known` is not read again. Of each one that is read, a copy
 * is kept. The look must not be moved afterwards, since its view points to it. */
void hostruns_look_take(struct hostruns_look *look, const struct hostruns_list *list,
                        const struct catalog *index, const struct catalog *known);

void hostruns_look_free(struct hostruns_look *look);
