/* A catalog: every file, link and folder in a scope at one moment. Stored, it is a snapshot's
 * index. A box may have chosen every name in it. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "project/store/digest.h"

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum entry_flag {
    ENTRY_UNREAD = 1, /* it is there, but its contents are unknown */
    ENTRY_RACY = 2,   /* its status does not vouch for its contents: the next scan reads it */
};

struct entry {
    const char *path; /* relative to the project, "" for that itself; absolute outside it */
    uint32_t mode;    /* S_IFREG, S_IFLNK or S_IFDIR, and the permissions */
    uint32_t flags;
    uint64_t size, inode;
    struct timespec mtime, ctime;
    struct digest digest; /* zero for a folder */
};

/* In the order of catalog_compare, without two of one path. */
struct catalog {
    struct entry *entries;
    size_t count, capacity;
    struct catalog_memory *memory; /* holds the paths */
};

#define autocatalog CLEANUP(catalog_free)

/* Orders paths so that a folder is followed at once by all that lies below it. Absolute ones
 * come last. */
int catalog_compare(const char *a, const char *b);
const struct entry *catalog_find(const struct catalog *catalog, const char *path);

/* Without empty, `.` and `..` parts. */
bool catalog_path_is_valid(const char *path);

/* Appends a copy of the entry and its path. catalog_sort puts what was added in order, and keeps
 * the last of several entries with one path. */
void catalog_add(struct catalog *catalog, const struct entry *entry);
void catalog_sort(struct catalog *catalog);

/* The stored form. Decoding takes hostile bytes: it refuses `.` and `..` parts, disorder, an
 * entry below a file or a link, and a newer version. It appends to the catalog, so one may be
 * stored in pieces. */
void catalog_encode(const struct catalog *catalog, struct buf *out);
int catalog_decode(const char *data, size_t len, struct catalog *catalog, struct error *err);

void catalog_free(struct catalog *catalog);
