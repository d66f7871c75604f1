#include "programs/supervisor/backlog.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    ENTRY_BYTES = 64 << 10, /* an entry of output is closed when it has this much */
    LARGE_ADDITION = 2048,  /* so much at once suggests a flood */
    LONG_LINE_BYTES = 128,

    /* The first line after a gap may be wrong, and must scroll out too. */
    SPARE_ROWS = 100,

    PRIVATE_MODE_SHOW_CURSOR = 25,
};

void backlog_init(struct backlog *backlog, const struct term_output *output,
                  struct screen_size size)
{
    *backlog = (struct backlog){.output = output, .size = size};
    TAILQ_INIT(&backlog->entries);
}

void backlog_entry_free(struct backlog_entry *entry)
{
    if (!entry)
        return;

    buf_free(&entry->payload);
    buf_free(&entry->modes);
    free(entry);
}

static struct backlog_entry *append_entry(struct backlog *backlog, unsigned type)
{
    struct backlog_entry *entry = xalloc(sizeof(*entry));

    entry->type = type;
    TAILQ_INSERT_TAIL(&backlog->entries, entry, next);
    if (type == MSG_SCREEN_RENDER)
        backlog->request_count++;
    return entry;
}

static void remove_entry(struct backlog *backlog, struct backlog_entry *entry)
{
    TAILQ_REMOVE(&backlog->entries, entry, next);
    backlog->bytes -= entry->payload.len + entry->modes.len;
    if (entry->type == MSG_SCREEN_RENDER)
        backlog->request_count--;
}

static struct backlog_entry *previous_entry(const struct backlog_entry *entry)
{
    return TAILQ_PREV(entry, backlog_entries, next);
}

/* `entry` may be NULL. */
static bool is_output(const struct backlog_entry *entry)
{
    return entry && entry->type == MSG_SCREEN_FEED;
}

/* Counts the bytes whose value is from `low` to `high`. This sees every byte of a flood, so it
 * works on vectors of sixteen. Subtracting `low` makes smaller values wrap around, so that one
 * comparison tests both ends of the range. */
static size_t count_bytes_in_range(const struct buf *text, unsigned char low, unsigned char high)
{
    typedef unsigned char vector __attribute__((vector_size(16)));
    const unsigned char span = high - low;
    size_t count = 0;
    size_t at = 0;

    while (text->len - at >= sizeof(vector)) {
        /* Each lane counts in a single byte, so the lanes are added up before one can overflow. */
        vector counts = {0};
        for (int round = 0; round < UCHAR_MAX && text->len - at >= sizeof(vector); round++) {
            vector bytes;
            memcpy(&bytes, text->data + at, sizeof(bytes));
            at += sizeof(vector);

            /* A comparison of vectors gives -1 in each lane where it is true. */
            counts -= (vector)((vector)(bytes - low) <= span);
        }

        for (size_t lane = 0; lane < sizeof(vector); lane++)
            count += counts[lane];
    }

    for (; at < text->len; at++) {
        if ((unsigned char)(text->data[at] - low) <= span)
            count++;
    }
    return count;
}

/* Finds out how far an entry scrolls the screen, at least. */
static void measure_scrolling(struct backlog_entry *entry)
{
    const struct buf *text = &entry->payload;

    /* With short lines, counting the line feeds is enough. */
    entry->line_feeds = count_bytes_in_range(text, '\n', '\n');
    if (entry->line_feeds > text->len / LONG_LINE_BYTES)
        return;

    /* Long lines scroll by wrapping, unless they are written over after a CR or a backspace. */
    if (count_bytes_in_range(text, '\r', '\r') > entry->line_feeds + 1)
        return;
    if (memchr(text->data, '\b', text->len))
        return;

    size_t printable = count_bytes_in_range(text, ' ', '~');
    if (printable > entry->sequence_bytes)
        entry->cells = printable - entry->sequence_bytes;
}

static void record_state(struct backlog *backlog, struct backlog_entry *entry)
{
    term_output_redo(backlog->output, &entry->modes);
    entry->size = backlog->size;
    backlog->bytes += entry->modes.len;
}

static void close_open_entry(struct backlog *backlog)
{
    struct backlog_entry *entry = TAKE(backlog->open_entry);
    if (!entry)
        return;

    record_state(backlog, entry);
    if (entry->only_scrolls)
        measure_scrolling(entry);
}

/* Turns an entry of output into a gap, which keeps only the modes. It absorbs a gap before it. */
static void drop_output(struct backlog *backlog, struct backlog_entry *entry)
{
    struct backlog_entry *previous = previous_entry(entry);
    if (previous && previous->type == MSG_SCREEN_SKIP) {
        remove_entry(backlog, previous);
        backlog_entry_free(previous);
    }

    backlog->bytes -= entry->payload.len;
    buf_free(&entry->payload);
    entry->type = MSG_SCREEN_SKIP;
    entry->only_scrolls = false;
}

/* Whether so much output replaces everything on the screen and in the history. */
static bool fills_history(const struct backlog *backlog, size_t line_feeds, size_t cells)
{
    size_t rows = SCREEN_HISTORY_LINES + (size_t)backlog->size.rows + SPARE_ROWS;
    if (line_feeds >= rows)
        return true;

    /* Wrapped rows count as one line, until the history is also over its size. */
    return cells / (size_t)backlog->size.columns >= rows &&
           cells >= SCREEN_HISTORY_BYTES + ENTRY_BYTES;
}

/* Returns the newest entry that later ones scroll out of the history entirely, or NULL. */
static struct backlog_entry *find_scrolled_out(const struct backlog *backlog)
{
    struct backlog_entry *entry = TAILQ_LAST(&backlog->entries, backlog_entries);
    size_t line_feeds = 0;
    size_t cells = 0;

    while (entry && entry->only_scrolls) {
        line_feeds += entry->line_feeds;
        cells += entry->cells;
        entry = previous_entry(entry);

        if (fills_history(backlog, line_feeds, cells))
            return entry;
    }
    return NULL;
}

static void drop_scrolled_out(struct backlog *backlog)
{
    struct backlog_entry *last = find_scrolled_out(backlog);
    if (!is_output(last))
        return;

    /* Go back only as far as the output is unbroken: what precedes a request is needed for it. */
    struct backlog_entry *entry = last;
    while (is_output(previous_entry(entry)))
        entry = previous_entry(entry);

    for (; entry != last; entry = TAILQ_NEXT(entry, next))
        drop_output(backlog, entry);
    drop_output(backlog, last);
}

static void enforce_hard_max(struct backlog *backlog)
{
    struct backlog_entry *entry = TAILQ_FIRST(&backlog->entries);

    while (entry && backlog->bytes > BACKLOG_HARD_MAX) {
        if (is_output(entry))
            drop_output(backlog, entry);
        entry = TAILQ_NEXT(entry, next);
    }
}

/* Whether lines wrap, and scroll from the whole screen into the history. */
static bool modes_scroll_into_history(const struct modes *modes)
{
    bool has_margins = modes->top || modes->bottom || modes->left || modes->right;
    return !modes->alternate && !has_margins && modes_private(modes, MODE_AUTOWRAP);
}

static bool csi_leaves_cursor_alone(const struct token *token)
{
    int id = token_id(token);

    /* Colours, and erasing within the line. */
    if (id == 'm' || id == 'K')
        return true;

    /* Showing the cursor, and the modes from bracketed paste on, do not affect the layout. */
    bool sets_private_mode = id == SEQUENCE('?', 0, 'h') || id == SEQUENCE('?', 0, 'l');
    if (!sets_private_mode || token->count != 1)
        return false;
    return token->params[0] == PRIVATE_MODE_SHOW_CURSOR || token->params[0] >= MODE_PASTE;
}

/* Whether an escape sequence is known not to move the cursor to another row. */
static bool leaves_cursor_alone(const struct token *token)
{
    switch (token->kind) {
    case TOKEN_CSI:
        return csi_leaves_cursor_alone(token);
    case TOKEN_ESC:
        return token->intermediate == '('; /* selects a character set */
    case TOKEN_STRING:
        /* A line feed in it would be counted, although it scrolls nothing. */
        return !token->is_long && !memchr(token->bytes, '\n', token->len);
    default:
        return false;
    }
}

void backlog_note(struct backlog *backlog, const struct token *token)
{
    if (token->kind == TOKEN_TEXT) {
        backlog->noted_sequence_bytes += token->styling;
        return;
    }

    backlog->noted_sequence_bytes += token->len;
    if (!leaves_cursor_alone(token))
        backlog->noted_jump = true;
}

static void open_output_entry(struct backlog *backlog, size_t first_len)
{
    struct backlog_entry *entry = append_entry(backlog, MSG_SCREEN_FEED);
    entry->only_scrolls = true;

    /* This spares a flood the copying of a buffer that grows step by step. */
    if (first_len >= LARGE_ADDITION)
        buf_reserve(&entry->payload, ENTRY_BYTES + ENTRY_BYTES / 2);

    backlog->open_entry = entry;
}

void backlog_add(struct backlog *backlog, const char *bytes, size_t len)
{
    if (len == 0)
        return;

    if (!backlog->open_entry)
        open_output_entry(backlog, len);
    struct backlog_entry *entry = backlog->open_entry;

    buf_add(&entry->payload, bytes, len);
    backlog->bytes += len;

    entry->sequence_bytes += backlog->noted_sequence_bytes;
    if (backlog->noted_jump || !modes_scroll_into_history(term_output_modes(backlog->output)))
        entry->only_scrolls = false;
    backlog->noted_jump = false;
    backlog->noted_sequence_bytes = 0;

    if (entry->payload.len >= ENTRY_BYTES) {
        close_open_entry(backlog);
        drop_scrolled_out(backlog);
        enforce_hard_max(backlog);
    }
}

struct backlog_entry *backlog_post(struct backlog *backlog, unsigned type, const void *payload,
                                   size_t len)
{
    close_open_entry(backlog);
    if (type == MSG_SCREEN_RESIZE)
        memcpy(&backlog->size, payload, sizeof(backlog->size));

    struct backlog_entry *entry = append_entry(backlog, type);
    buf_add(&entry->payload, payload, len);
    backlog->bytes += len;
    record_state(backlog, entry);
    return entry;
}

struct backlog_entry *backlog_take(struct backlog *backlog)
{
    struct backlog_entry *entry = TAILQ_FIRST(&backlog->entries);
    if (!entry)
        return NULL;

    if (entry == backlog->open_entry)
        close_open_entry(backlog);
    remove_entry(backlog, entry);
    return entry;
}

void backlog_clear(struct backlog *backlog)
{
    while (!TAILQ_EMPTY(&backlog->entries))
        backlog_entry_free(backlog_take(backlog));
}
