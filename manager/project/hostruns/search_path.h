/* The lower half of a search: its state and limits, and resolving a path within the view. */
#pragma once

#include "base/text_set.h"
#include "project/hostruns/file_set.h"
#include "project/hostruns/view.h"

struct search {
    const struct hostruns_list *list;
    const struct hostruns_view *view;
    struct hostruns_file_set *found;
    struct text_set visited; /* keys for the work that has been done, so that loops end */
    size_t lookup_count;
    size_t depth; /* of the recursion */
};

/* What the search is looking for, and how it got here. The first four fields are copied to each
 * file that it finds: see struct hostruns_file. */
struct search_goal {
    enum hostruns_kind kind;
    const char *why;
    const struct hostruns_rule *rule;
    const char *cause;
    const char *work_tree; /* of the git repository that the search is in, or NULL */
    bool is_in_package;    /* no tool loads the file there, so only a special file counts */
};

/* Where a path leads. */
struct resolved_path {
    char *path;      /* relative to the project, and without symlinks */
    char *last_link; /* the path of the last symlink on the way, or NULL */
    struct entry entry;
};

#define autoresolved CLEANUP(resolved_path_free)

/* Gets an entry from the view. Returns false if there is none, or if the search is at a limit. */
bool search_get_entry(struct search *search, const char *path, struct entry *entry);

/* Adds anything but a directory to the search's result, unless its type makes it harmless. */
void search_add_file(struct search *search, const struct entry *entry, struct search_goal goal);

/* Resolves `path` relative to the directory `dir`, as the kernel would. Every symlink on the way is
 * added to the result, since changing it changes what runs. Returns false if the path leads
 * nowhere, or out of the project. The caller frees `resolved` in either case. */
bool search_resolve(struct search *search, const char *dir, const char *path,
                    struct search_goal goal, struct resolved_path *resolved);

void resolved_path_free(struct resolved_path *resolved);

/* Like path_parent, but the parent of a single name is the project, "". */
NEVER_NULL char *search_parent_of(const char *path);
