#include "session/redact/cut.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum {
    CHARACTER_MAX = 4
};

static uint64_t character_size(uint8_t first)
{
    return first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : first >= 0xc0 ? 2 : 1;
}

/* On a terminal, the cut may have left a colour on, or a sequence open that would swallow this. */
static void add_marker(const struct cut *cut, struct buf *out)
{
    const char *newline = cut->on_terminal ? "\r\n" : "\n";
    buf_printf(out, "%s%s[output truncated at %" PRIu64 " bytes]%s",
               cut->saw_escape ? "\033[m" : "", newline, cut->limit, newline);
}

void cut_feed(struct cut *cut, const char *bytes, size_t len, struct buf *out)
{
    uint64_t room = cut->limit - cut->passed;
    size_t sure = !cut->limit ? len : room > CHARACTER_MAX ? MIN(len, room - CHARACTER_MAX) : 0;
    if (cut->on_terminal && cut->limit && len)
        cut->saw_escape |= memchr(bytes, '\033', MIN(len, room)) != NULL;
    if (sure)
        buf_add(out, bytes, sure);
    cut->passed += sure;
    for (size_t i = sure; i < len && !cut->done; i++) {
        room = cut->limit - cut->passed;
        cut->done = !room;
        if (cut->done)
            add_marker(cut, out);
        else if (cut->held_len || character_size((uint8_t)bytes[i]) > room)
            cut->held[cut->held_len++] = bytes[i];
        else
            buf_add_char(out, bytes[i]);
        cut->passed += !cut->done;
    }
}

void cut_end(struct cut *cut, struct buf *out)
{
    if (!cut->done)
        buf_add(out, cut->held, cut->held_len);
    cut->held_len = 0;
}
