#include "session/redact/cut.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum {
    UTF8_LENGTH_MAX = 4
};

/* The length of the character that starts with this byte. */
static uint64_t utf8_length(uint8_t first)
{
    if (first >= 0xf0)
        return 4;
    if (first >= 0xe0)
        return 3;
    if (first >= 0xc0)
        return 2;
    return 1;
}

static void add_marker(const struct cut *cut, struct buf *out)
{
    const char *newline = cut->on_terminal ? "\r\n" : "\n";

    /* The cut may have left a colour on, or a sequence open that would swallow the marker. */
    if (cut->saw_escape)
        buf_add_text(out, "\033[m");

    buf_printf(out, "%s[output truncated at %" PRIu64 " bytes]%s", newline, cut->limit, newline);
}

static void feed_byte_near_limit(struct cut *cut, char byte, struct buf *out)
{
    uint64_t room = cut->limit - cut->taken;

    if (room == 0) {
        add_marker(cut, out);
        cut->done = true;
        return;
    }

    if (cut->held_len > 0 || utf8_length((uint8_t)byte) > room)
        cut->held[cut->held_len++] = byte;
    else
        buf_add_char(out, byte);
    cut->taken++;
}

void cut_feed(struct cut *cut, const char *bytes, size_t len, struct buf *out)
{
    if (len == 0)
        return;
    if (cut->limit == 0) {
        buf_add(out, bytes, len);
        return;
    }

    uint64_t room = cut->limit - cut->taken;
    if (cut->on_terminal && memchr(bytes, '\033', MIN(len, room)))
        cut->saw_escape = true;

    /* Any character fits that starts well before the limit, so those bytes pass at once. */
    size_t bulk = 0;
    if (room > UTF8_LENGTH_MAX) {
        bulk = MIN(len, room - UTF8_LENGTH_MAX);
        buf_add(out, bytes, bulk);
        cut->taken += bulk;
    }

    for (size_t i = bulk; i < len && !cut->done; i++)
        feed_byte_near_limit(cut, bytes[i], out);
}

void cut_end(struct cut *cut, struct buf *out)
{
    if (!cut->done)
        buf_add(out, cut->held, cut->held_len);
    cut->held_len = 0;
}
