/* On a screen, a secret may have colours in it and run on into the next row. */
#include "redact/redact.h"

#include <string.h>

/* The length of what takes no place in the text: a colour, or the end of a row that is full. */
static size_t unseen(const char *at, int columns, int *column)
{
    size_t len = *at == '\033' && at[1] == '[' ? 2 + strspn(at + 2, "0123456789;:") : 0;
    if (len && at[len] == 'm')
        return len + 1;
    bool wraps = *at == '\n' && *column == columns;
    *column = *at == '\n' ? 0 : *column + ((*at & 0xc0) != 0x80);
    return wraps;
}

/* Sets `found[i]` for each secret byte of the screen. */
static void find(struct redactor *redactor, const struct buf *screen, int columns, char *found)
{
    autobuf struct buf text = {0}, marks = {0};
    int column = 0;
    for (size_t at = 0, skip; at < screen->len; at += skip ? skip : 1)
        if (!(skip = unseen(screen->data + at, columns, &column)))
            buf_add_char(&text, screen->data[at]);
    redact_find(redactor, buf_text(&text), text.len, &marks);
    const char *mark = buf_text(&marks);
    column = 0;
    for (size_t at = 0, skip; at < screen->len; at += skip ? skip : 1) {
        skip = unseen(screen->data + at, columns, &column);
        if (!skip ? *mark++ : skip == 1 && mark > marks.data && mark[-1] && *mark)
            found[at] = 1;
    }
}

void redact_screen(struct redactor *redactor, const char *bytes, size_t len, int columns,
                   struct buf *out)
{
    if (!redactor) {
        buf_add(out, bytes, len);
        return;
    }
    autobuf struct buf screen = {0};
    autofree char *found = xalloc(len + 1);
    buf_add(&screen, bytes, len);
    /* A full row may also just end there. */
    find(redactor, &screen, columns, found);
    find(redactor, &screen, -1, found);
    bool in_secret = false;
    int column = 0;
    for (size_t at = 0, skip; at < len; at += skip ? skip : 1) {
        if ((skip = unseen(screen.data + at, -1, &column))) {
            buf_add(out, bytes + at, skip);
            continue;
        }
        if (!found[at])
            buf_add_char(out, bytes[at]);
        else if (!in_secret)
            buf_add_text(out, REDACTED);
        in_secret = found[at];
    }
}
