/* A manifest says what a new workspace holds, and which settings its box gets. See box-manifest(5).
 *
 * Parsing one looks at no file that it names, and grants nothing: see access.h for that. */
#pragma once

#include "programs/unpack/quota.h"
#include "project/manifest/item.h"
#include "sandbox/policy/policy.h"

enum {
    MANIFEST_VERSION = 1,
    MANIFEST_SIZE_MAX = 16 << 20,
    MANIFEST_ITEMS_MAX = 20000
};

struct manifest {
    char *name;   /* for messages; NULL for a manifest that box itself has made */
    char *folder; /* holds the manifest, without links; NULL if it came through a descriptor */

    struct item *items;
    size_t count;

    struct policy policy;
    uint64_t limits[QUOTA_COUNT]; /* each in the unit of its key */
};

#define automanifest CLEANUP(manifest_free)

/* One of the keys in a manifest's "limits". */
struct manifest_limit {
    const char *key;
    uint64_t default_value;
    uint64_t quota_per_unit; /* converts a value to the unit of struct quota */
    const char *unit_text;   /* follows a value in a message */
};

extern const struct manifest_limit manifest_limits[QUOTA_COUNT];

/* Makes a manifest without items, with the default limits. `name` may be NULL. */
void manifest_init(struct manifest *manifest, const char *name);

/* Parses a manifest's text. `name` begins each error. */
int manifest_parse(const char *name, const struct buf *bytes, struct manifest *manifest,
                   struct error *err);

/* Reads and parses a file, a pipe, or for "-" standard input. */
int manifest_load(const char *path, struct manifest *manifest, struct error *err);

/* Prefixes an error with the manifest's name and the item's number and path. Returns -1. */
int manifest_blame(const struct manifest *manifest, const struct item *item, struct error *err);

void manifest_free(struct manifest *manifest);
