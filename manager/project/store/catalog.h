/* A catalog lists every file, symlink and directory in a scope at one moment, with its status and
 * the digest of its contents. A snapshot stores one. Every name in it may come from a box, and is
 * therefore untrusted. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "project/store/digest.h"

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* These values are part of the stored format. */
enum entry_flag {
    /* It exists, but its contents are unknown. */
    ENTRY_UNREAD = 1,

    /* Its contents could change without a change of status, so the next scan must read it again. */
    ENTRY_RACY = 2,
};

struct entry {
    /* Relative to the project, and "" for the project itself. Absolute if it lies outside. */
    const char *path;

    uint32_t mode;  /* S_IFREG, S_IFLNK or S_IFDIR, and the permission bits */
    uint32_t flags; /* enum entry_flag */
    uint64_t size;
    uint64_t inode;
    struct timespec mtime;
    struct timespec ctime;
    struct digest digest; /* all zero for a directory */
};

/* The entries are sorted by catalog_compare, and no path occurs twice. Zero is an empty catalog. */
struct catalog {
    struct entry *entries;
    size_t count;
    size_t capacity;
    struct catalog_arena *arena; /* owns the paths */
};

#define autocatalog CLEANUP(catalog_free)

/* catalog.c */

/* Compares two paths like strcmp, but in an order where a directory is directly followed by
 * everything below it. Absolute paths sort after relative ones. */
int catalog_compare(const char *a, const char *b);

/* Returns the entry with this path, or NULL. */
const struct entry *catalog_find(const struct catalog *catalog, const char *path);

/* Returns true if the path has no empty, `.` or `..` component. "" is valid. */
bool catalog_path_is_valid(const char *path);

/* Appends a copy of the entry and of its path. After adding out of order, call catalog_sort. */
void catalog_add(struct catalog *catalog, const struct entry *entry);

/* Sorts the entries. Of several with the same path, it keeps the one that was added last. */
void catalog_sort(struct catalog *catalog);

void catalog_free(struct catalog *catalog);

/* catalog_format.c */

/* Appends the stored form of a catalog to `out`. */
void catalog_encode(const struct catalog *catalog, struct buf *out);

/* Parses the stored form and appends its entries, so a catalog can be stored in several pieces.
 *
 * The bytes are untrusted. An invalid path, entries out of order, or an entry below a file or a
 * symlink fail with the code EBADMSG. A newer format version fails without a code. */
int catalog_decode(const char *data, size_t len, struct catalog *catalog, struct error *err);
