/* The messages that box-screen has yet to get, in order: output, changes of size, and requests.
 *
 * Emulating a terminal is slower than relaying to one, so during a flood the backlog drops output
 * that would scroll out of the history anyway. Each entry records the terminal's modes, which it
 * reads from a term_output. So whenever one of these functions is called, everything that has
 * passed through that term_output must already have been added. */
#pragma once

#include "session/protocol/screen.h"
#include "session/term/output.h"

#include <sys/queue.h>

enum {
    BACKLOG_SOFT_MAX = 4 << 20,  /* from this size on, the emulator should work even in a flood */
    BACKLOG_HARD_MAX = 12 << 20, /* past this, the oldest output is dropped whatever it holds */
};

/* Gets box-screen's reply to a request. */
typedef void screen_reply_handler(void *data, const char *reply, size_t len);

/* One message for box-screen. */
struct backlog_entry {
    TAILQ_ENTRY(backlog_entry) next;
    unsigned type; /* enum screen_message */
    struct buf payload;

    /* The state after this entry: the sequences that set the modes, and the size. */
    struct buf modes;
    struct screen_size size;

    /* For output. If it never moves the cursor up, it scrolls the screen by at least
     * `line_feeds` rows, and by at least as many as `cells` characters fill. */
    bool only_scrolls;
    size_t line_feeds;
    size_t cells;
    size_t sequence_bytes; /* how much of the payload is escape sequences */

    /* For a request. The caller of backlog_post sets these. */
    screen_reply_handler *on_reply;
    void *reply_data;
    int64_t requested_at;
};

TAILQ_HEAD(backlog_entries, backlog_entry);

struct backlog {
    struct backlog_entries entries;
    struct backlog_entry *open_entry; /* the last one, while more output can be added to it */
    const struct term_output *output;
    struct screen_size size;
    size_t bytes;
    unsigned request_count;

    /* What backlog_note has seen since the last backlog_add. */
    bool noted_jump;
    size_t noted_sequence_bytes;
};

void backlog_init(struct backlog *backlog, const struct term_output *output,
                  struct screen_size size);

/* Frees all entries. */
void backlog_clear(struct backlog *backlog);

/* To add output, call backlog_note for each of its tokens, and then backlog_add with its bytes. */
void backlog_note(struct backlog *backlog, const struct token *token);
void backlog_add(struct backlog *backlog, const char *bytes, size_t len);

/* Adds a message other than output, and returns its entry. */
NEVER_NULL struct backlog_entry *backlog_post(struct backlog *backlog, unsigned type,
                                              const void *payload, size_t len);

/* Removes the oldest entry and returns it, for the caller to free. NULL if there is none. */
struct backlog_entry *backlog_take(struct backlog *backlog);
void backlog_entry_free(struct backlog_entry *entry);
