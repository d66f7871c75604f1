/* A manifest: what a fresh workspace holds, and what its box gets. See box-manifest(5).
 *
 * Parsing looks at no file, and grants nothing. */
#pragma once

#include "base/buf.h"
#include "programs/unpack/quota.h"
#include "sandbox/policy/policy.h"
#include "session/net/hosts.h"

enum {
    MANIFEST_VERSION = 1,
    MANIFEST_SIZE_MAX = 16 << 20,
    MANIFEST_ITEMS_MAX = 20000
};

enum item_kind {
    ITEM_FILE,
    ITEM_FOLDER,
    ITEM_LOCAL,
    ITEM_GIT,
    ITEM_ARCHIVE
};

/* One of the "entries". */
struct item {
    enum item_kind kind;
    char *path; /* as paths_relative gives it */
    int mode;   /* or -1 */
    struct buf content;
    char *source;           /* a host path, or a URL; NULL for what the manifest itself holds */
    struct endpoint server; /* of a URL; else its port is 0 */
    char *ref;              /* or NULL */
    uint64_t depth, strip;
};

struct manifest {
    char *name;   /* for messages; NULL for one that box has made up */
    char *folder; /* without links; NULL if the manifest came through a descriptor */
    struct item *items;
    size_t count;
    struct policy policy;
    uint64_t limits[QUOTA_COUNT]; /* in the unit of each key */
};

#define automanifest CLEANUP(manifest_free)

struct limit_def {
    const char *key;
    uint64_t base;
    unsigned shift; /* from the key's unit to the quota's */
    const char *excess;
};

extern const struct limit_def limit_table[QUOTA_COUNT];

/* One without entries, with the default limits. */
void manifest_init(struct manifest *manifest, const char *name);

int manifest_parse(const char *name, const struct buf *bytes, struct manifest *manifest,
                   struct error *err);

/* Reads a file, a pipe, or for "-" standard input. */
int manifest_load(const char *path, struct manifest *manifest, struct error *err);

/* Puts the manifest and the entry before an error. Returns -1. */
int manifest_blame(const struct manifest *manifest, const struct item *item, struct error *err);

void manifest_free(struct manifest *manifest);

/* item.c. On failure the item is still to be freed. */
int item_parse(const cJSON *json, struct item *item, struct error *err);
void item_free(struct item *item);

/* keys.c: fails for a key that is not in the list, which ends with NULL. */
int keys_check(const char *key, const char *const *known, struct error *err);
int keys_number(const cJSON *member, uint64_t least, uint64_t *number, struct error *err);
