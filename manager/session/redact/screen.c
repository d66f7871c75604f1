/* On a screen, a secret may have colours in it, run on into the next row, or start above the top.
 */
#include "session/redact/redact.h"

#include "session/protocol/screen.h"

#include <string.h>

/* The length of what takes no place in the text. */
static size_t unseen(const char *at, bool joins)
{
    size_t len = *at == '\033' && at[1] == '[' ? 2 + strspn(at + 2, "0123456789;:") : 0;
    if (len && at[len] == 'm')
        return len + 1;
    return *at == SCREEN_MARK_TOP || (joins && *at == SCREEN_MARK_FULL);
}

static char as_shown(char c)
{
    return (char)(c == SCREEN_MARK_FULL ? '\n' : c);
}

/* Sets `found[i]` for each secret byte of the screen. */
static void find(struct redactor *redactor, const struct buf *screen, bool joins, char *found)
{
    autobuf struct buf text = {0}, marks = {0};
    for (size_t at = 0, skip; at < screen->len; at += skip ? skip : 1)
        if (!(skip = unseen(screen->data + at, joins)))
            buf_add_char(&text, as_shown(screen->data[at]));
    redact_find(redactor, buf_text(&text), text.len, &marks);
    const char *first = buf_text(&marks), *mark = first;
    for (size_t at = 0, skip; at < screen->len; at += skip ? skip : 1) {
        skip = unseen(screen->data + at, joins);
        if (!skip ? *mark++ : skip == 1 && mark > first && mark[-1] && *mark)
            found[at] = 1;
    }
}

void redact_screen(struct redactor *redactor, const char *bytes, size_t len, struct buf *out)
{
    autobuf struct buf screen = {0};
    autofree char *found = xalloc(len + 1);
    buf_add(&screen, bytes, len);
    /* A full row may also just end there. */
    find(redactor, &screen, true, found);
    find(redactor, &screen, false, found);
    const char *text = buf_text(&screen), *top = memchr(text, SCREEN_MARK_TOP, len);
    bool in_secret = false;
    for (size_t at = top ? (size_t)(top - text) + 1 : 0, skip; at < len; at += skip ? skip : 1) {
        if ((skip = unseen(text + at, false))) {
            buf_add(out, text + at, skip);
            continue;
        }
        if (!found[at])
            buf_add_char(out, as_shown(text[at]));
        else if (!in_secret)
            buf_add_text(out, REDACTED);
        in_secret = found[at];
    }
}
