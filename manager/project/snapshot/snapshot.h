/* Snapshots: a catalog and a scope in a store, with a number, a time and a reason. */
#pragma once

#include "project/snapshot/scan.h"

enum snapshot_kind {
    SNAPSHOT_START,   /* before an agent or a command started */
    SNAPSHOT_MANUAL,  /* box snapshot create */
    SNAPSHOT_RESTORE, /* before a restore, so that it can be undone */
    SNAPSHOT_IMPORT,
    SNAPSHOT_HOST_FILES, /* only files that the host runs, before a run that took no snapshot */
    SNAPSHOT_AGENT,      /* the tool of `box mcp` */
};

struct snapshot {
    uint64_t id; /* counts from 1 in each store, and is never used again */
    enum snapshot_kind kind;
    int64_t time; /* seconds since 1970 */
    char *name;   /* or NULL */
    struct scope scope;
    uint64_t files, bytes;
    struct digest index; /* of its stored catalog: equal for equal catalogs */
    char *problem;       /* only from snapshot_list: why its record cannot be read, or NULL */
};

/* Oldest first. */
struct snapshots {
    struct snapshot *items;
    size_t count;
};

#define autosnapshot CLEANUP(snapshot_free)
#define autosnapshots CLEANUP(snapshots_free)

int snapshot_list(struct store *store, struct snapshots *snapshots, struct error *err);

/* Whether `box diff` and `box undo` go back to it while it is the latest such. */
bool snapshot_is_point(const struct snapshot *snapshot);

/* By number or name. For NULL, the point that `box diff` and `box undo` go back to: the latest
 * start or manual one. Fails with the code ENOENT, and advice. */
int snapshot_find(struct store *store, const char *word, struct snapshot *snapshot,
                  struct error *err);

int snapshot_load(struct store *store, const struct snapshot *snapshot, struct catalog *catalog,
                  struct error *err);

/* Scans, with the store's best stat cache where the request has no `known`. */
int snapshot_scan(struct store *store, const struct scan_request *request, struct catalog *catalog,
                  struct error *err);

/* Makes a snapshot of a catalog whose contents are in the store: durably, and whole or not at
 * all. Prunes nothing. `name` may be NULL. */
int snapshot_save(struct store *store, enum snapshot_kind kind, const char *name,
                  const struct scope *scope, const struct catalog *catalog,
                  struct snapshot *snapshot, struct error *err);

/* Drops the record. Its contents stay until room is next reclaimed: see prune.h. */
int snapshot_remove(struct store *store, uint64_t id, struct error *err);

/* Whether a user may give a snapshot this name. */
int snapshot_check_name(const char *name, struct error *err);

/* "start", "manual", "restore", "import", "host-files", "agent" */
NEVER_NULL const char *snapshot_kind_name(enum snapshot_kind kind);

cJSON *snapshot_to_json(const struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);
void snapshots_free(struct snapshots *snapshots);
