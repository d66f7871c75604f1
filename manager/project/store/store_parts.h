/* What the files of the store share, with each other and with snapshots. docs/undo.md has the
 * layout on disk.
 *
 * A writer builds files in drafts/, syncs them and renames them into place; none changes after
 * that. Contents are in place before the record that needs them, and leave only after it. */
#pragma once

#include "base/progress.h"
#include "project/store/store.h"

#include <pthread.h>

enum {
    STORE_LARGE = 1 << 20,      /* contents from this size up have a file of their own */
    STORE_PACK_FULL = 64 << 20, /* so that repacking needs little free room */
    STORE_PACK_SMALL = 4 << 20, /* packs below this are merged */
    STORE_BLOCK = 256 << 10,
    STORE_NAMES_MAX = 10000000, /* in one of its folders */
};

enum store_folder {
    FOLDER_PACKS,
    FOLDER_LARGE,
    FOLDER_RECORDS,
    FOLDER_DAMAGED,
    FOLDER_DRAFTS,
    FOLDER_COUNT
};

extern const char *const store_folder_names[FOLDER_COUNT];

/* One piece of contents, and where it is. */
struct item {
    struct digest digest;
    uint64_t size;
    uint32_t pack;   /* its number; 0 for a large file */
    uint32_t offset; /* in the pack */
    bool is_draft;   /* this writer added it, and it is not in place yet */
    bool is_damaged; /* as somebody has noted in damaged/ */
    bool is_used;    /* marked for store_sweep */
    bool is_listing;
};

struct pack {
    uint32_t number;
    uint64_t size;  /* of its contents, without the index */
    uint32_t count; /* 0 if its index is damaged */
};

/* The pack that is being written. */
struct draft_pack {
    int fd; /* or -1 */
    uint64_t written;
    struct buf waiting; /* follows what is written */
    struct buf index;
};

struct store {
    char *project, *path;
    int dir, folders[FOLDER_COUNT];
    int lock;
    bool is_writer;
    bool is_new; /* this writer has set it up */

    pthread_mutex_t mutex; /* for all below */
    bool is_loaded;
    struct item *items;
    size_t item_count, item_capacity;
    uint32_t *slots; /* a hash table of positions in `items`, counted from 1 */
    unsigned slot_bits;
    uint64_t salt;
    uint64_t *large_sizes; /* of the large files that were found in place */
    size_t large_count;
    struct pack *packs; /* by number; a later pack's copy of an item wins */
    size_t pack_count;
    size_t packs_placed; /* the rest are drafts */
    struct draft_pack draft;
    bool has_drafts;
    uint64_t large_drafts;
};

/* store.c */

/* Errors from errno. */
int store_fail_write(const struct store *store, struct error *err);
int store_fail_read(const struct store *store, struct error *err);

/* For a writer: keeps readers out until the descriptor is closed. Fails with the code EAGAIN if
 * some are still there after `wait_ms`. */
int store_exclude_readers(struct store *store, int wait_ms, struct error *err);

/* store_items.c. These three lock the mutex themselves. */

/* Learns of all that is in place, also since the last call. */
int store_load(struct store *store, struct error *err);

/* 1 with a copy of the item, 0 if there is none, or -1. */
int store_look_up(struct store *store, const struct digest *digest, struct item *item,
                  struct error *err);
void store_set_damaged(struct store *store, const struct digest *digest, bool is_damaged);

/* The rest, and those of store_pack.c, want the mutex held or no other thread at work. */
struct item *items_find(const struct store *store, const struct digest *digest);
void items_reserve(struct store *store, size_t more);
void items_set(struct store *store, const struct item *item);
void items_forget(struct store *store);

/* store_pack.c. Failures set errno. */
struct digest_text pack_name(uint32_t number);
int pack_load(struct store *store, int fd, struct pack *pack);
int packs_load(struct store *store);
int pack_append(struct store *store, const struct digest *digest, const char *data, size_t len);
int pack_flush(struct store *store);
int pack_seal(struct store *store);

/* store_put.c: puts the drafts in place, durably. */
int store_commit(struct store *store, struct error *err);

/* store_get.c */

/* A descriptor of the file that holds an item, whose every byte is written; or -1 with errno. */
int store_open_item(struct store *store, const struct item *item);

/* A file being written from its start, where blocks of zeros become holes. */
struct sparse_file {
    int fd;
    uint64_t size;
};

/* Fails with errno. Whoever is done sets the size with ftruncate(2). */
int sparse_write(struct sparse_file *file, const char *data, size_t len);

/* store_sweep.c */

void store_mark(struct store *store, const struct digest *digest);

/* Marks contents that name others. False if they were marked so before: a file that happens to
 * have the same bytes does not count. */
bool store_mark_listing(struct store *store, const struct digest *digest);

/* Deletes unmarked contents, and merges small packs. Unless `is_thorough`, a pack that is mostly
 * in use stays as it is. Readers must be excluded. */
int store_sweep(struct store *store, bool is_thorough, struct progress *progress,
                struct error *err);
