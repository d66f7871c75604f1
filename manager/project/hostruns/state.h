/* Where a watch keeps its state, out of any box's reach: $BOX_HOME/boxes/ID/watch for a lasting
 * box, and $BOX_HOME/watch/HASH for the throw-away boxes of a large project.
 *
 * Nothing here fails: without a folder, which is -1, a watch lives in memory alone. */
#pragma once

#include "project/store/catalog.h"
#include "registry/places.h"

enum {
    HOSTRUNS_VERSION = 1
};

/* Precedes a catalog in a file, in the machine's byte order. */
struct hostruns_header {
    uint32_t version, count;
    struct digest list; /* that the catalog was made with */
    int64_t seconds, nanoseconds;
};

/* `id` is NULL for throw-away boxes. Those folders go when they are not used for 30 days. */
int hostruns_state_open(const struct places *places, const char *project, const char *id,
                        bool create);

/* False if the file is missing, damaged or of another version. `catalog` may be NULL. */
bool hostruns_state_load(int folder, const char *name, struct hostruns_header *header,
                         struct catalog *catalog);
bool hostruns_state_save(int folder, const char *name, struct hostruns_header header,
                         const struct catalog *catalog);

/* Contents by their digest: what a file was before a box changed it. */
struct hostruns_copies {
    int folder;
    struct buf memory; /* what the folder cannot take */
};

void hostruns_copies_keep(struct hostruns_copies *copies, const struct digest *digest,
                          const struct buf *contents);
bool hostruns_copies_recall(const struct hostruns_copies *copies, const struct digest *digest,
                            size_t cap, struct buf *out);
void hostruns_state_prune(int folder, const struct catalog *needed);
