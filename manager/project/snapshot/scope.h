/* What a snapshot covers. Each snapshot stores its scope, and a restore stays within that.
 *
 * A scope speaks of names alone, so nothing that a box writes can change what it means. */
#pragma once

#include "registry/places.h"
#include "sandbox/policy/policy.h"

struct scope {
    struct strv roots;       /* named as catalog entries are; one may lie in another */
    struct strv excludes;    /* globs */
    struct strv rebuildable; /* names of folders, left out at any depth below a root */
    struct strv skipped;     /* exact paths, left out where they lie below a root; sorted */
};

#define autoscope CLEANUP(scope_free)

/* From snapshot_paths, snapshot_exclude and the list of rebuildable folders. */
int scope_from_policy(const struct policy *policy, const struct places *places, const char *project,
                      struct scope *scope, struct error *err);

/* Adds FOLDER/FILE for each folder name that may also be source, and the file that says it is not.
 */
void scope_markers(struct strv *markers);
void scope_skip(struct scope *scope, const struct strv *paths);

cJSON *scope_to_json(const struct scope *scope);
int scope_from_json(const cJSON *json, struct scope *scope, struct error *err);
void scope_copy(const struct scope *scope, struct scope *copy);

/* Whether a path lies in a root, with neither it nor a folder above it excluded. */
bool scope_covers(const struct scope *scope, const char *path, bool is_folder);

/* The same in steps, for a walk. Nothing counts as rebuildable in a folder that is kept whole:
 * a repository, or a rebuildable folder that a root has brought back. */
bool scope_keeps_whole(const struct scope *scope, const char *folder);
bool scope_leaves_out(const struct scope *scope, const char *path, bool is_folder, bool in_whole);

void scope_free(struct scope *scope);
