#include "session/redact/window.h"

enum {
    DISCARD_MIN = 4096
};

static void add_repeated(struct buf *buf, char c, size_t count)
{
    memset(buf_reserve(buf, count), c, count);
    buf_commit(buf, count);
}

void window_append(struct window *window, const char *bytes, size_t len)
{
    if (!window->text.data) {
        window->start = -WINDOW_LOOKBEHIND;
        add_repeated(&window->text, '\n', WINDOW_LOOKBEHIND);
        add_repeated(&window->marks, 0, WINDOW_LOOKBEHIND);
    }

    buf_add(&window->text, bytes, len);
    add_repeated(&window->marks, 0, len);
    window->end += (int64_t)len;
}

void window_discard_before(struct window *window, int64_t needed)
{
    int64_t unneeded = needed - WINDOW_LOOKBEHIND - window->start;
    int64_t remaining = window->end - needed;

    /* Discarding moves the remaining bytes, so wait until that is worth it. */
    if (unneeded < DISCARD_MIN || unneeded < remaining)
        return;

    buf_drop(&window->text, (size_t)unneeded);
    buf_drop(&window->marks, (size_t)unneeded);
    window->start += unneeded;
}

void window_free(struct window *window)
{
    buf_free(&window->text);
    buf_free(&window->marks);
    *window = (struct window){0};
}
