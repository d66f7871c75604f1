/* Changes as a person reads them, and as a program does. Both leave out those of mtime alone. */
#pragma once

#include "base/json.h"
#include "project/snapshot/changes.h"

enum {
    SUMMARY_JSON_LINES_MAX = 5000
};

enum change_kind {
    KIND_ADDED,
    KIND_CHANGED,
    KIND_DELETED,
    KIND_MODE,
    KIND_TYPE,
    KIND_COUNT,
    KIND_NONE = KIND_COUNT,
};

/* "added", "changed", "deleted", "mode", "type" */
extern const char *const change_kind_names[KIND_COUNT];

enum change_kind change_kind(const struct change *change);

/* `reason`, unless NULL, is why the host will run the file. */
cJSON *change_to_json(const struct change *change, const char *reason);

struct summary_line {
    enum change_kind kind;
    char *path;         /* a folder's ends with a slash */
    char *detail;       /* "12 files", "644 -> 755", or NULL */
    const char *reason; /* why the host will run it, or NULL */
};

/* A folder that is wholly new or gone takes one line, and so does all that changed in a .git. A
 * file that the host will run always has its own. */
struct summary {
    struct summary_line *lines;
    size_t count, capacity;
    uint64_t totals[KIND_COUNT]; /* of files, links and empty folders outside .git */
    uint64_t in_git, marked;
};

#define autosummary CLEANUP(summary_free)

/* `reasons` is NULL, or has one for each change, mostly NULL. Nothing at or above a path in
 * `opened`, which may be NULL, is folded. */
void summary_make(const struct changes *changes, const char *const *reasons,
                  const struct strv *opened, struct summary *summary);

cJSON *summary_totals_to_json(const struct summary *summary);

/* "2 added, 1 deleted", or for a plan "2 to create, 1 to delete". */
NEVER_NULL char *summary_totals_text(const struct summary *summary, bool is_plan);

/* Sets "totals", "lines" with the marked ones first, and "more_lines" for how many lie past a cap
 * of SUMMARY_JSON_LINES_MAX. */
void summary_to_json(const struct summary *summary, cJSON *object);

/* The reverse. The lines' reasons point into `object`, which may be NULL. */
void summary_from_json(const cJSON *object, struct summary *summary);

/* "snapshot 3 (start, 12m ago)", from what snapshot_to_json made. */
NEVER_NULL char *summary_point_text(const cJSON *snapshot);

void summary_free(struct summary *summary);
