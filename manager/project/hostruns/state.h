/* The directory in which the host-runs check keeps its state, where no box can reach it:
 *
 *   $BOX_HOME/boxes/ID/watch   for a lasting box
 *   $BOX_HOME/watch/HASH       shared by the throw-away boxes of a project, if that is large
 *
 * These names, and those of the files in the directory, are a released format. They stay although
 * they are not the words that the code uses.
 *
 * No failure here is an error. Every function accepts the descriptor -1, and without a directory
 * the state is kept in memory only. */
#pragma once

#include "project/store/catalog.h"
#include "registry/places.h"

/* The baseline: the host-runs files as the user knows them. It exists only while a box runs, or
 * while one may have left changes that have not been reported. */
#define HOSTRUNS_BASELINE_FILE "since"

/* For a lasting box: the files as it left them when it ended. */
#define HOSTRUNS_FINAL_FILE "until"

/* For a lasting box: the files as they were at the last provisional report. */
#define HOSTRUNS_MENTIONED_FILE "mentioned"

/* For a lasting box: the JSON of the list that it was started with. */
#define HOSTRUNS_LIST_FILE "list"

/* Two caches, which only save time: the directory index, and the digests of the files. */
#define HOSTRUNS_INDEX_CACHE_FILE "index"
#define HOSTRUNS_DIGEST_CACHE_FILE "files"

/* A subdirectory, for copies.h and for temporary files. */
#define HOSTRUNS_COPIES_DIR "kept"

enum {
    HOSTRUNS_VERSION = 1
};

/* Each file but the list is this header, in the machine's byte order, and then a catalog. */
struct hostruns_header {
    uint32_t version;
    uint32_t count;     /* of the catalog's entries */
    struct digest list; /* of the list that the catalog was made with */

    /* When the catalog was made. It is zero in a cache. */
    int64_t seconds;
    int64_t nanoseconds;
};

/* Opens the state directory, or returns -1. `id` is that of a lasting box, or NULL for throw-away
 * boxes. A directory of theirs is deleted after 30 days without use. */
int hostruns_state_open(const struct places *places, const char *project, const char *id,
                        bool create);

/* Reads a file's header, and appends its entries to `catalog` unless that is NULL. Returns false if
 * the file is missing, damaged or of another version. The header is set even then. */
bool hostruns_state_load(int dir, const char *name, struct hostruns_header *header,
                         struct catalog *catalog);

/* Replaces a file. It sets the header's version and count itself. Returns false on failure. */
bool hostruns_state_save(int dir, const char *name, struct hostruns_header header,
                         const struct catalog *catalog);

/* Replaces a file with any bytes, atomically. Returns false on failure. */
bool hostruns_state_write(int dir, const char *name, const struct buf *bytes);
