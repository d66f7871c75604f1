/* What the files on snapshots share. */
#pragma once

#include "project/snapshot/snapshot.h"
#include "project/store/store_parts.h"

/* snapshot.c */

/* A removed snapshot leaves a stone, until its contents are reclaimed. The last stone stays, so
 * that no number is used twice. */
#define RECORD_SUFFIX ".json"
#define STONE_SUFFIX ".gone"

struct snapshot_ids {
    uint64_t *items; /* of the records, rising */
    size_t count;
    size_t stones;
    uint64_t last; /* of records and stones */
};

#define autoids CLEANUP(snapshot_ids_free)

int snapshot_ids_find(struct store *store, struct snapshot_ids *ids, struct error *err);
void snapshot_ids_free(struct snapshot_ids *ids);

/* Reads a record, which may be any bytes. Leaves the id alone. */
int snapshot_parse(const char *text, size_t len, struct snapshot *snapshot, struct error *err);

/* snapshot_index.c: a catalog is stored in pieces, and its index is the list of their digests. */
int snapshot_index_put(struct store *store, const struct catalog *catalog, struct digest *index,
                       struct error *err);

/* Marks all contents that a snapshot uses, for store_sweep. */
int snapshot_mark(struct store *store, const struct snapshot *snapshot, struct error *err);
