/* The file is a list of entries. Each is a 16-bit family and four fields: the address, the display
 * number, the method and the cookie. A field is a 16-bit length and that many bytes. Numbers are
 * big-endian. */
#include "sandbox/plan/xauthority.h"

#include <arpa/inet.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    FAMILY_LOCAL = 256,
    FAMILY_ANY = 0xffff,
};

struct bytes {
    const char *data;
    size_t len;
};

struct entry {
    uint16_t family;
    struct bytes address;
    struct bytes display; /* empty for any display */
    struct bytes method;
    struct bytes cookie;
};

/* The read functions advance `input`, and return false if it ends too early. */

static bool read_bytes(struct bytes *input, size_t len, struct bytes *out)
{
    if (input->len < len)
        return false;

    *out = (struct bytes){input->data, len};
    input->data += len;
    input->len -= len;
    return true;
}

static bool read_number(struct bytes *input, uint16_t *number)
{
    struct bytes raw;
    if (!read_bytes(input, sizeof(*number), &raw))
        return false;

    memcpy(number, raw.data, sizeof(*number));
    *number = ntohs(*number);
    return true;
}

static bool read_entry(struct bytes *input, struct entry *entry)
{
    if (!read_number(input, &entry->family))
        return false;

    struct bytes *fields[] = {&entry->address, &entry->display, &entry->method, &entry->cookie};
    for (size_t i = 0; i < COUNT(fields); i++) {
        uint16_t len;
        if (!read_number(input, &len))
            return false;
        if (!read_bytes(input, len, fields[i]))
            return false;
    }
    return true;
}

static void write_number(struct buf *out, uint16_t number)
{
    uint16_t big_endian = htons(number);
    buf_add(out, &big_endian, sizeof(big_endian));
}

static void write_field(struct buf *out, const char *data, size_t len)
{
    write_number(out, (uint16_t)len);
    buf_add(out, data, len);
}

static bool is_for_display(const struct entry *entry, const char *display)
{
    if (entry->family != FAMILY_LOCAL && entry->family != FAMILY_ANY)
        return false;

    size_t len = entry->display.len;
    if (len == 0)
        return true;
    return len == strlen(display) && memcmp(entry->display.data, display, len) == 0;
}

void xauthority_copy_cookies(const struct buf *file, const char *display, const char *new_display,
                             struct buf *out)
{
    struct bytes input = {buf_text(file), file->len};
    struct entry entry;

    while (read_entry(&input, &entry)) {
        if (!is_for_display(&entry, display))
            continue;

        write_number(out, FAMILY_ANY);
        write_field(out, "", 0);
        write_field(out, new_display, strlen(new_display));
        write_field(out, entry.method.data, entry.method.len);
        write_field(out, entry.cookie.data, entry.cookie.len);
    }
}
