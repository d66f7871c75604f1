/* The directory in which the host-runs check keeps a project's state, where no box can reach it:
 * $BOX_HOME/watch/HASH. All boxes of the project share it, and it outlives them.
 *
 * Every function accepts the descriptor -1. Without a directory, a throw-away box keeps the state
 * in memory. */
#pragma once

#include "project/store/catalog.h"
#include "registry/places.h"

#define HOSTRUNS_STATES_DIR "watch"

/* See ledger.h, exposure.h and directory_index.h. The last is a cache, which only saves time. */
#define HOSTRUNS_LEDGER_FILE "ledger"
#define HOSTRUNS_EXPOSURE_FILE "exposed"
#define HOSTRUNS_INDEX_CACHE_FILE "index"

/* A subdirectory, for copies.h and for temporary files. */
#define HOSTRUNS_COPIES_DIR "kept"

enum {
    HOSTRUNS_VERSION = 1
};

/* The index is this header, in the machine's byte order, and then a catalog. So are the files
 * that import.h reads. */
struct hostruns_header {
    uint32_t version;
    uint32_t count;     /* of the catalog's entries */
    struct digest list; /* of the list that the catalog was made with */

    /* When the catalog was made. It is zero in a cache. */
    int64_t seconds;
    int64_t nanoseconds;
};

/* Opens a project's state directory, or returns -1. */
int hostruns_state_open(const struct places *places, const char *project, bool create);

/* Opens and locks it. Fails with EWOULDBLOCK if that takes more than `timeout_ms`. */
int hostruns_state_lock(const struct places *places, const char *project, bool create,
                        int timeout_ms);

/* Deletes it. */
void hostruns_state_remove(const struct places *places, const char *project);

/* Reads a file's header, and appends its entries to `catalog` unless that is NULL. Returns false if
 * the file is missing, damaged or of another version. The header is set even then. */
bool hostruns_state_load(int dir, const char *name, struct hostruns_header *header,
                         struct catalog *catalog);

/* Replaces a file. It sets the header's version and count itself. Returns false on failure. */
bool hostruns_state_save(int dir, const char *name, struct hostruns_header header,
                         const struct catalog *catalog);

/* Replaces a file with any bytes, atomically. Returns false on failure. */
bool hostruns_state_write(int dir, const char *name, const struct buf *bytes);
