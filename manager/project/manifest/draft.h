/* Makes a workspace appear whole, with its box, or not at all.
 *
 * The workspace is built as a draft, in a hidden folder on the same file system. A child process,
 * the janitor, waits until the builder ends, however that happens, and then takes back whatever has
 * not been confirmed. After a power cut, the next draft for the same path clears what is left.
 *
 *                If PATH exists           If PARENT/NAME does not
 *     site       PATH                     PARENT
 *     folder     PATH/.box-draft          PARENT/.box-draft-NAME
 *     tree       folder/stage             folder/stage/NAME
 *     scratch    folder/scratch           folder/scratch
 *
 * In both cases, publishing moves each entry of folder/stage to the site. */
#pragma once

#include "base/error.h"
#include "registry/places.h"

#include <stdbool.h>
#include <sys/types.h>

struct draft {
    char *path;    /* where the workspace will be */
    char *tree;    /* where it is until it is published */
    char *scratch; /* a path that the builder may use for a folder; the janitor removes it */
    int folder_fd; /* the draft's folder, open and locked */

    /* The rest is private. */
    const struct places *places;
    char *site;
    char *folder;
    char *existing_ancestor; /* the nearest folder at or above the site that existed before */
    bool had_record;         /* the registry knew the path before */
    int janitor_socket;
    pid_t janitor;
};

#define DRAFT_NONE ((struct draft){.folder_fd = -1, .janitor_socket = -1})
#define autodraft CLEANUP(draft_end)

/* Fails unless a workspace can be made at `path`, which is absolute and has no links. */
int draft_check(const struct places *places, const char *path, struct error *err);

/* Makes an empty tree, and starts the janitor. A process can have only one draft at a time. */
int draft_begin(const struct places *places, const char *path, struct draft *draft,
                struct error *err);

/* Moves the tree to its path. From then on, a box that is made there is part of the draft. */
int draft_publish(struct draft *draft, struct error *err);

/* Keeps the published workspace and its box. */
void draft_confirm(struct draft *draft);

/* Waits for the janitor to finish, and frees the draft. */
void draft_end(struct draft *draft);
