/* What box-screen has yet to see, in order: output, changes of size, and requests.
 *
 * Emulating is slower than relaying, so in a flood the backlog skips output that would scroll out
 * of the history anyway. Its functions read the modes from a term_output, so all that this has
 * passed must have been added when one is called. */
#pragma once

#include "session/protocol/screen.h"
#include "session/term/output.h"

#include <sys/queue.h>

enum {
    BACKLOG_SOFT_MAX = 4 << 20,  /* from here on the emulator should work, flood or not */
    BACKLOG_HARD_MAX = 12 << 20, /* the oldest output is dropped, whatever it holds */
};

/* One message for box-screen. */
struct backlog_entry {
    TAILQ_ENTRY(backlog_entry) next;
    unsigned type;
    struct buf payload;
    struct buf modes;        /* sets the modes that hold after it */
    struct screen_size size; /* likewise */
    /* Of output: whether it only ever moves down, and if so, at least how far. */
    bool scrolls_only;
    size_t sequence_bytes, lines, cells;
    /* Of a request. */
    void (*done)(void *data, const char *reply, size_t len);
    void *data;
    int64_t since;
};

TAILQ_HEAD(backlog_entries, backlog_entry);

struct backlog {
    struct backlog_entries entries;
    struct backlog_entry *open; /* the last one, while it takes more output */
    const struct term_output *output;
    struct screen_size size;
    size_t bytes;
    unsigned requests;
    /* About the tokens since the last backlog_add. */
    bool jumps;
    size_t sequence_bytes;
};

void backlog_init(struct backlog *backlog, const struct term_output *output,
                  struct screen_size size);
void backlog_clear(struct backlog *backlog);

/* Call backlog_note for each token, and then backlog_add with their bytes. */
void backlog_note(struct backlog *backlog, const struct token *token);
void backlog_add(struct backlog *backlog, const char *bytes, size_t len);

/* Adds any other message. */
NEVER_NULL struct backlog_entry *backlog_post(struct backlog *backlog, unsigned type,
                                              const void *payload, size_t len);

/* Removes the oldest entry, or returns NULL. */
struct backlog_entry *backlog_take(struct backlog *backlog);
void backlog_entry_free(struct backlog_entry *entry);
