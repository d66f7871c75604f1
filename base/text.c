#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

bool text_is(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t len = strlen(text), tail = strlen(suffix);
    return len >= tail && strcmp(text + len - tail, suffix) == 0;
}

size_t text_decode(const char *bytes, size_t len, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *in = (const unsigned char *)bytes;
    if (len == 0)
        return 0;
    size_t size = in[0] < 0x80 ? 1 : in[0] < 0xc0 ? 0 : in[0] < 0xe0 ? 2 : in[0] < 0xf0 ? 3 : 4;
    if (size == 0 || size > len || in[0] > 0xf4)
        return 0;
    uint32_t c = size == 1 ? in[0] : in[0] & (0x7fu >> size);
    for (size_t i = 1; i < size; i++) {
        if ((in[i] & 0xc0) != 0x80)
            return 0;
        c = c << 6 | (in[i] & 0x3f);
    }
    if (c < smallest[size] || c > 0x10ffff || (c >= 0xd800 && c < 0xe000))
        return 0;
    *character = c;
    return size;
}

bool text_is_utf8(const char *bytes, size_t len)
{
    for (size_t at = 0, size; at < len; at += size) {
        uint32_t c = 0;
        size = text_decode(bytes + at, len - at, &c);
        if (c == 0)
            return false;
    }
    return true;
}

static bool is_invisible_control(uint32_t c)
{
    return (c >= 0x80 && c < 0xa0) || c == 0x61c || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *text_escape(const char *text)
{
    struct buf out = {0};
    for (size_t left = strlen(text), size; left; text += size, left -= size) {
        uint32_t c = 0;
        size = text_decode(text, left, &c);
        if (c == '\n' || c == '\t') {
            buf_add_text(&out, c == '\n' ? "\\n" : "\\t");
        } else if (c < 0x20 || c == 0x7f) {
            buf_printf(&out, "\\x%02x", (unsigned char)*text);
            size = 1;
        } else if (is_invisible_control(c)) {
            buf_printf(&out, "\\u%04x", (unsigned)c);
        } else {
            buf_add(&out, text, size);
        }
    }
    return buf_take(&out);
}

char *text_quote(const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=.,/:@%";
    if (*text && text[strspn(text, plain)] == '\0')
        return xstrdup(text);
    autofree char *escaped = text_escape(text);
    bool printable = text_is(escaped, text);
    autobuf struct buf body = {0};
    for (; *text; text++) {
        if (*text == '\'')
            buf_add_text(&body, printable ? "'\\''" : "\\'");
        else if (*text == '\\' && !printable)
            buf_add_text(&body, "\\\\");
        else
            buf_add_char(&body, *text);
    }
    autofree char *safe = text_escape(buf_text(&body));
    return xformat("%s'%s'", printable ? "" : "$", safe);
}

static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void text_base64(const void *data, size_t len, struct buf *out)
{
    const unsigned char *in = data;
    for (size_t at = 0; at < len; at += 3) {
        size_t count = len - at < 3 ? len - at : 3;
        uint32_t bits = 0;
        for (size_t i = 0; i < count; i++)
            bits |= (uint32_t)in[at + i] << (16 - 8 * i);
        char group[4] = {'=', '=', '=', '='};
        for (size_t i = 0; i <= count; i++)
            group[i] = base64[bits >> (18 - 6 * i) & 63];
        buf_add(out, group, sizeof(group));
    }
}

int text_unbase64(const char *text, struct buf *out)
{
    size_t len = strspn(text, base64);
    if (text[len + strspn(text + len, "=")] != '\0')
        return -1;
    uint32_t bits = 0;
    for (size_t i = 0, held = 0; i < len; i++) {
        bits = (bits & 0xff) << 6 | (uint32_t)(strchr(base64, text[i]) - base64);
        if ((held += 6) >= 8) {
            held -= 8;
            buf_add_char(out, (char)(bits >> held));
        }
    }
    return 0;
}

bool text_number(const char *text, uint64_t max, uint64_t *number)
{
    uint64_t value = 0;
    if (!*text)
        return false;
    for (; *text; text++) {
        uint64_t digit = (uint64_t)(*text - '0');
        if (digit > 9 || digit > max || value > (max - digit) / 10)
            return false;
        value = value * 10 + digit;
    }
    *number = value;
    return true;
}

static int fold(char c)
{
    return c == '-' ? '_' : tolower((unsigned char)c);
}

unsigned text_distance(const char *a, const char *b)
{
    enum {
        WORD_MAX = 64
    };
    size_t len = strnlen(b, WORD_MAX);
    unsigned rows[3][WORD_MAX + 1] = {0};
    size_t i = 0;
    for (size_t j = 0; j <= len; j++)
        rows[0][j] = (unsigned)j;
    for (; i < WORD_MAX && a[i]; i++) {
        const unsigned *older = rows[(i + 2) % 3], *above = rows[i % 3];
        unsigned *row = rows[(i + 1) % 3];
        row[0] = above[0] + 1;
        for (size_t j = 1; j <= len; j++) {
            unsigned replaced = above[j - 1] + (fold(a[i]) != fold(b[j - 1]));
            unsigned shifted = (above[j] < row[j - 1] ? above[j] : row[j - 1]) + 1;
            row[j] = replaced < shifted ? replaced : shifted;
            bool swapped =
                i && j > 1 && fold(a[i]) == fold(b[j - 2]) && fold(a[i - 1]) == fold(b[j - 1]);
            if (swapped && older[j - 2] + 1 < row[j])
                row[j] = older[j - 2] + 1;
        }
    }
    return rows[i % 3][len];
}

const char *text_nearest(const char *word, const struct strv *names, unsigned max_distance)
{
    const char *nearest = NULL;
    unsigned nearest_distance = UINT_MAX;

    strv_each (name, names) {
        unsigned distance = text_distance(word, name);
        if (distance <= max_distance && distance < nearest_distance) {
            nearest = name;
            nearest_distance = distance;
        }
    }
    return nearest;
}

struct short_text text_size(uint64_t bytes)
{
    struct short_text out;
    double value = (double)bytes;
    const char *unit = "BKMGTPE";
    for (; value >= 1000; unit++)
        value /= 1024;
    snprintf(out.text, sizeof(out.text), "%.*f%c", value < 9.95 && *unit != 'B', value, *unit);
    return out;
}

struct short_text text_duration(uint64_t seconds)
{
    struct short_text out;
    uint64_t minutes = seconds / 60, hours = minutes / 60;
    if (minutes == 0)
        snprintf(out.text, sizeof(out.text), "%" PRIu64 "s", seconds);
    else if (hours == 0)
        snprintf(out.text, sizeof(out.text), "%" PRIu64 "m", minutes);
    else if (hours < 48)
        snprintf(out.text, sizeof(out.text), "%" PRIu64 "h%02" PRIu64, hours, minutes % 60);
    else
        snprintf(out.text, sizeof(out.text), "%" PRIu64 "d", hours / 24);
    return out;
}
