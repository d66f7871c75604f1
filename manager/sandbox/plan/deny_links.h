/* Symbolic links in the search for denied paths: where they lead, and which are worth following.
 *
 * A box may have made any link in the project. None may lead the search in a circle, or through
 * the whole machine. */
#pragma once

#include "base/glob.h"
#include "sandbox/plan/builder.h"

/* What a link leads to, where that is still to be searched. */
struct linked_folder {
    char *path;                  /* without links; it may turn out not to be a folder */
    struct strv via;             /* all the links on the way from the root */
    struct glob_cursors cursors; /* how far each glob has matched at the link */
    struct linked_folder *next;
};

struct deny_links {
    const struct builder *builder;
    struct strv shown; /* the host folders of the user's that the policy shows */

    /* The host folders that the box sees under another path, and those paths. */
    struct strv moved_sources;
    struct strv moved_targets;

    struct linked_folder *queue;
    struct linked_folder *queue_end;
    void *searched; /* a tsearch(3) tree of each folder with each cursor that it was searched for */
};

/* `links` starts zeroed. */
void deny_links_init(struct deny_links *links, const struct builder *builder);

/* Like path_resolve, but also follows a link that works only inside the box, such as to /work/a. */
char *deny_links_resolve(const struct deny_links *links, const char *path, struct strv *followed);

/* Queues the destination of `link`, which was reached through the links in `via`. It takes the
 * contents of `cursors`. */
void deny_links_queue(struct deny_links *links, const char *link, const struct strv *via,
                      struct glob_cursors *cursors);

/* Drops the cursors for which `folder` has been searched already, and records the others. */
void deny_links_drop_repeated(struct deny_links *links, const char *folder,
                              struct glob_cursors *cursors);

/* For a folder that was reached through the links in `via`: drops the cursors that need not go on.
 */
void deny_links_drop_needless(const struct deny_links *links, const char *folder,
                              const struct strv *via, struct glob_cursors *cursors);

void deny_links_free(struct deny_links *links);
