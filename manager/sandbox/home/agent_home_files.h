/* The files and links that box keeps in an agent's folders. The agent can write to all of those, so
 * nothing in them is followed. Failures set errno. */
#pragma once

#include "base/buf.h"
#include "base/json.h"

enum {
    AGENT_FILE_MAX = 16 << 20
};

/* Whether `name` is a regular file, and when it was written. */
bool agent_file_exists(int dir, const char *name, int64_t *written_ns);

/* Points `name` at a place inside the box, unless a file or a folder with something in it is there.
 */
int agent_file_link(int dir, const char *name, const char *target);

/* Where an agent has put a file in place of the link to `name` in `proper`: moves it there, unless
 * that one is newer, and points the link at `target` again. */
int agent_file_relink(int dir, const char *name, int proper, const char *target);

/* Writes `fresh` as `name` unless the box has changed what was last written, which is noted in
 * `originals`. With `fresh` NULL it removes the file, on the same condition. */
int agent_file_seed(int dir, int originals, const char *name, const struct buf *fresh);

/* Applies the "keep", "drop" and "defaults" of `edit` to the JSON in `text`. */
int agent_file_edit(const cJSON *edit, const char *source, struct buf *text, struct error *err);
