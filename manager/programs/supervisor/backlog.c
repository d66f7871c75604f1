#include "programs/supervisor/backlog.h"

#include <stdlib.h>
#include <string.h>

enum {
    PIECE_BYTES = 64 << 10,
    LARGE_ADDITION = 2048,
    SPARE_ROWS = 100 /* the first line after a gap may be wrong, and must scroll out too */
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

static size_t cost(const struct backlog_entry *entry)
{
    return entry->payload.len + entry->modes.len;
}

static void unlist(struct backlog *backlog, struct backlog_entry *entry)
{
    TAILQ_REMOVE(&backlog->entries, entry, next);
    backlog->bytes -= cost(entry);
    backlog->requests -= entry->type == MSG_SCREEN_RENDER;
}

/* Counts the bytes from `low` to `high`, sixteen at a time: this sees every byte of a flood. */
static size_t count_range(const struct buf *text, unsigned char low, unsigned char high)
{
    typedef unsigned char lanes __attribute__((vector_size(16)));
    const unsigned char span = high - low;
    size_t count = 0, at = 0;
    while (text->len - at >= sizeof(lanes)) {
        lanes sums = {0}, bytes;
        for (int i = 0; i < 255 && text->len - at >= sizeof(lanes); i++, at += sizeof(lanes)) {
            memcpy(&bytes, text->data + at, sizeof(bytes));
            sums -= (lanes)((lanes)(bytes - low) <= span);
        }
        for (size_t lane = 0; lane < sizeof(lanes); lane++)
            count += sums[lane];
    }
    for (; at < text->len; at++)
        count += (unsigned char)(text->data[at] - low) <= span;
    return count;
}

static void measure(struct backlog_entry *entry)
{
    const struct buf *text = &entry->payload;
    entry->lines = count_range(text, '\n', '\n');
    if (entry->lines > text->len / 128)
        return;
    /* Long lines scroll by wrapping, unless they are written over. */
    if (count_range(text, '\r', '\r') > entry->lines + 1 || memchr(text->data, '\b', text->len))
        return;
    size_t printable = count_range(text, ' ', '~');
    entry->cells = printable > entry->sequence_bytes ? printable - entry->sequence_bytes : 0;
}

static void note_state(struct backlog *backlog, struct backlog_entry *entry)
{
    term_output_redo(backlog->output, &entry->modes);
    entry->size = backlog->size;
    backlog->bytes += entry->modes.len;
}

static void close_output(struct backlog *backlog)
{
    struct backlog_entry *entry = TAKE(backlog->open);
    if (!entry)
        return;
    note_state(backlog, entry);
    if (entry->scrolls_only)
        measure(entry);
}

static struct backlog_entry *before(const struct backlog_entry *entry)
{
    return TAILQ_PREV(entry, backlog_entries, next);
}

/* Turns output into a gap, which takes in any gap right before it. */
static void skip(struct backlog *backlog, struct backlog_entry *entry)
{
    struct backlog_entry *earlier = before(entry);
    if (earlier && earlier->type == MSG_SCREEN_SKIP) {
        unlist(backlog, earlier);
        backlog_entry_free(earlier);
    }
    backlog->bytes -= entry->payload.len;
    buf_free(&entry->payload);
    entry->type = MSG_SCREEN_SKIP;
    entry->scrolls_only = false;
}

/* The newest entry whose effect is wholly scrolled out of the history by later ones, or NULL. */
static struct backlog_entry *find_scrolled_out(const struct backlog *backlog)
{
    size_t rows = SCREEN_HISTORY_LINES + (size_t)backlog->size.rows + SPARE_ROWS;
    size_t lines = 0, cells = 0;
    struct backlog_entry *entry = TAILQ_LAST(&backlog->entries, backlog_entries);
    for (; entry && entry->scrolls_only; entry = before(entry)) {
        lines += entry->lines;
        cells += entry->cells;
        if (lines >= rows || (cells / (size_t)backlog->size.columns >= rows &&
                              cells >= SCREEN_HISTORY_BYTES + PIECE_BYTES))
            return before(entry);
    }
    return NULL;
}

static void shorten(struct backlog *backlog)
{
    /* What stands before a request is needed for its reply. */
    struct backlog_entry *last = find_scrolled_out(backlog), *first = last;
    while (first && first->type == MSG_SCREEN_FEED && before(first) &&
           before(first)->type == MSG_SCREEN_FEED)
        first = before(first);
    for (; first && first->type == MSG_SCREEN_FEED; first = TAILQ_NEXT(first, next)) {
        skip(backlog, first);
        if (first == last)
            break;
    }
    for (struct backlog_entry *entry = TAILQ_FIRST(&backlog->entries);
         entry && backlog->bytes > BACKLOG_HARD_MAX; entry = TAILQ_NEXT(entry, next))
        if (entry->type == MSG_SCREEN_FEED)
            skip(backlog, entry);
}

static bool modes_let_scroll(const struct modes *modes)
{
    return !modes->alternate && !modes->top && !modes->bottom && !modes->left && !modes->right &&
           modes_private(modes, MODE_AUTOWRAP);
}

void backlog_note(struct backlog *backlog, const struct token *token)
{
    backlog->sequence_bytes += token->kind == TOKEN_TEXT ? token->styling : token->len;
    if (token->kind == TOKEN_TEXT)
        return;
    int id = token_id(token);
    bool stays = false;
    if (token->kind == TOKEN_CSI && (id == SEQUENCE('?', 0, 'h') || id == SEQUENCE('?', 0, 'l')))
        stays = token->count == 1 && (token->params[0] == 25 || token->params[0] >= MODE_PASTE);
    else if (token->kind == TOKEN_CSI)
        stays = id == 'm' || id == 'K';
    else if (token->kind == TOKEN_ESC)
        stays = token->intermediate == '(';
    else if (token->kind == TOKEN_STRING)
        stays = !token->is_long && !memchr(token->bytes, '\n', token->len);
    backlog->jumps = backlog->jumps || !stays;
}

static struct backlog_entry *append(struct backlog *backlog, unsigned type)
{
    struct backlog_entry *entry = xalloc(sizeof(*entry));
    entry->type = type;
    TAILQ_INSERT_TAIL(&backlog->entries, entry, next);
    return entry;
}

void backlog_add(struct backlog *backlog, const char *bytes, size_t len)
{
    if (len == 0)
        return;
    if (!backlog->open) {
        backlog->open = append(backlog, MSG_SCREEN_FEED);
        backlog->open->scrolls_only = true;
        if (len >= LARGE_ADDITION) /* spares a flood the copies of a growing buffer */
            buf_reserve(&backlog->open->payload, PIECE_BYTES + PIECE_BYTES / 2);
    }
    struct backlog_entry *entry = backlog->open;
    buf_add(&entry->payload, bytes, len);
    backlog->bytes += len;
    entry->sequence_bytes += backlog->sequence_bytes;
    if (backlog->jumps || !modes_let_scroll(term_output_modes(backlog->output)))
        entry->scrolls_only = false;
    backlog->jumps = false;
    backlog->sequence_bytes = 0;
    if (entry->payload.len >= PIECE_BYTES) {
        close_output(backlog);
        shorten(backlog);
    }
}

struct backlog_entry *backlog_post(struct backlog *backlog, unsigned type, const void *payload,
                                   size_t len)
{
    close_output(backlog);
    if (type == MSG_SCREEN_RESIZE)
        memcpy(&backlog->size, payload, sizeof(backlog->size));
    struct backlog_entry *entry = append(backlog, type);
    buf_add(&entry->payload, payload, len);
    backlog->bytes += len;
    backlog->requests += type == MSG_SCREEN_RENDER;
    note_state(backlog, entry);
    return entry;
}

struct backlog_entry *backlog_take(struct backlog *backlog)
{
    struct backlog_entry *entry = TAILQ_FIRST(&backlog->entries);
    if (!entry)
        return NULL;
    if (entry == backlog->open)
        close_output(backlog);
    unlist(backlog, entry);
    return entry;
}

void backlog_clear(struct backlog *backlog)
{
    while (!TAILQ_EMPTY(&backlog->entries))
        backlog_entry_free(backlog_take(backlog));
}
