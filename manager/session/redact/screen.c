/* Redacts a rendered screen. There a secret may have colour sequences in it, may wrap into the next
 * row, or may start above the top. So the secrets are found in a copy that has only the visible
 * text, and their marks are then mapped back to the screen's bytes. */
#include "session/redact/redact.h"

#include "session/protocol/screen.h"

#include <string.h>

/* How to read SCREEN_MARK_FULL, which ends a row that is filled to its last column. */
enum full_rows {
    FULL_ROWS_WRAP, /* the text goes on in the next row */
    FULL_ROWS_END,  /* the line just happens to end there */
};

/* The length of the colour sequence at `at`, or 0. The text ends in NUL. */
static size_t colour_length(const char *at)
{
    if (at[0] != '\033' || at[1] != '[')
        return 0;

    size_t len = strlen("\033[");
    len += strspn(at + len, "0123456789;:");
    return at[len] == 'm' ? len + 1 : 0;
}

/* Whether the byte is a mark that separates nothing. */
static bool is_invisible_mark(char c, enum full_rows full_rows)
{
    return c == SCREEN_MARK_TOP || (c == SCREEN_MARK_FULL && full_rows == FULL_ROWS_WRAP);
}

static char visible_form(char c)
{
    if (c == SCREEN_MARK_FULL)
        return '\n';
    return c;
}

static void copy_visible_text(const struct buf *screen, enum full_rows full_rows, struct buf *text)
{
    size_t at = 0;

    while (at < screen->len) {
        size_t colour_len = colour_length(screen->data + at);
        if (colour_len > 0) {
            at += colour_len;
            continue;
        }

        if (!is_invisible_mark(screen->data[at], full_rows))
            buf_add_char(text, visible_form(screen->data[at]));
        at++;
    }
}

/* Sets `is_secret[i]` for each secret byte of the screen, and clears none. */
static void find_secrets(struct redactor *redactor, const struct buf *screen,
                         enum full_rows full_rows, bool *is_secret)
{
    autobuf struct buf text = {0};
    copy_visible_text(screen, full_rows, &text);

    autobuf struct buf marks = {0};
    redact_find(redactor, buf_text(&text), text.len, &marks);

    /* Walk the screen again. `visible` counts the bytes that were copied. */
    const char *marked = buf_text(&marks);
    size_t visible = 0;
    size_t at = 0;

    while (at < screen->len) {
        size_t colour_len = colour_length(screen->data + at);
        if (colour_len > 0) {
            at += colour_len;
            continue;
        }

        if (is_invisible_mark(screen->data[at], full_rows)) {
            /* A row's end in the middle of a secret is part of it. */
            if (visible > 0 && marked[visible - 1] && marked[visible])
                is_secret[at] = true;
        } else {
            if (marked[visible])
                is_secret[at] = true;
            visible++;
        }
        at++;
    }
}

/* Writes the screen from byte `at` on. Colours are kept, also inside a secret. */
static void write_screen(const struct buf *screen, size_t at, const bool *is_secret,
                         struct buf *out)
{
    bool in_secret = false;

    while (at < screen->len) {
        const char *next = screen->data + at;
        size_t colour_len = colour_length(next);
        if (colour_len > 0) {
            buf_add(out, next, colour_len);
            at += colour_len;
            continue;
        }

        if (!is_secret[at])
            buf_add_char(out, visible_form(*next));
        else if (!in_secret)
            buf_add_text(out, REDACTED);

        in_secret = is_secret[at];
        at++;
    }
}

void redact_screen(struct redactor *redactor, const char *bytes, size_t len, struct buf *out)
{
    /* The copy ends in NUL, which colour_length relies on. */
    autobuf struct buf screen = {0};
    buf_add(&screen, bytes, len);

    /* There is no telling whether a full row wraps, so redact what either reading finds. */
    autofree bool *is_secret = xalloc((len + 1) * sizeof(*is_secret));
    find_secrets(redactor, &screen, FULL_ROWS_WRAP, is_secret);
    find_secrets(redactor, &screen, FULL_ROWS_END, is_secret);

    /* The rows above the top were needed only for finding secrets. */
    const char *text = buf_text(&screen);
    const char *top = memchr(text, SCREEN_MARK_TOP, len);
    size_t start = top ? (size_t)(top - text) + 1 : 0;
    write_screen(&screen, start, is_secret, out);
}
