/* A project's store in $BOX_HOME: contents by their digest, and the snapshots that use them. */
#pragma once

#include "project/store/catalog.h"
#include "registry/registry.h"

#include <sys/types.h>

struct store;

enum store_access {
    STORE_READ, /* creates nothing; fails with the code ENOENT if there is no store */
    STORE_WRITE /* waits for other writers */
};

#define autostore CLEANUP(store_release)

/* `record` is NULL for a folder that has no box, as after `box run --snapshot`. While it is open,
 * nobody else removes anything from the store. */
struct store *store_open(const struct places *places, const char *project,
                         const struct record *record, enum store_access access, struct error *err);
void store_release(struct store **store);

NEVER_NULL const char *store_project(const struct store *store);

/* Deletes the store that a folder got while it had no box, unless a box has adopted it. */
int store_remove_boxless(const struct places *places, const char *project, struct error *err);

/* All that follows may be called from several threads at once. */

/* False also for contents that were found damaged: putting them again repairs them. */
bool store_has(struct store *store, const struct digest *digest);

/* Adds contents, read to their end from a file or a pipe in constant memory, or from memory. They
 * are kept only if a snapshot that uses them is saved before the store is released. */
int store_put_fd(struct store *store, int fd, struct digest *digest, uint64_t *size,
                 struct error *err);
int store_put(struct store *store, const void *data, size_t len, struct digest *digest,
              struct error *err);

/* The same from a function that works as read(2) does, but fills in `err`. */
typedef ssize_t store_source(void *context, char *data, size_t len, struct error *err);
int store_put_from(struct store *store, store_source *source, void *context, struct digest *digest,
                   uint64_t *size, struct error *err);

/* These fail with the code EBADMSG where contents are missing or do not match. */
int store_verify(struct store *store, const struct digest *digest, struct error *err);

/* Appends contents of at most `cap` bytes, else EFBIG. */
int store_read(struct store *store, const struct digest *digest, size_t cap, struct buf *out,
               struct error *err);

/* Writes contents to an empty file, as a reflink where that works, or to a pipe. */
int store_copy(struct store *store, const struct digest *digest, int fd, struct error *err);

/* Hands contents to a function, block by block. Damage shows only after the last. */
typedef int store_sink(void *context, const char *data, size_t len, struct error *err);
int store_stream(struct store *store, const struct digest *digest, store_sink *sink, void *context,
                 struct error *err);
