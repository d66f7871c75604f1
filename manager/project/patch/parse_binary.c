/* The contents in a binary patch: lines of base 85 that hold a zlib stream. box-init links no
 * zlib, so it reads only blocks that are stored as they are, which is all that `box diff` writes.
 */
#include "project/patch/parse.h"

#include <string.h>

enum {
    GROUP_DIGITS = 5,
    GROUP_BYTES = 4,
    ZLIB_HEADER = 2,
    BLOCK_HEADER = 5,
    CHECKSUM_SIZE = 4,
    ADLER_MODULUS = 65521,
};

bool diff_binary_line(const char *line, size_t len, struct buf *packed)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                 "!#$%&()*+-;<=>?@^_`{|}~";
    size_t left = !len                           ? 0
                  : *line >= 'A' && *line <= 'Z' ? (size_t)(*line - 'A') + 1
                  : *line >= 'a' && *line <= 'z' ? (size_t)(*line - 'a') + 27
                                                 : 0;
    if (!left || len != 1 + (left + GROUP_BYTES - 1) / GROUP_BYTES * GROUP_DIGITS)
        return false;
    for (const char *group = line + 1; left; group += GROUP_DIGITS) {
        uint64_t value = 0;
        for (size_t i = 0; i < GROUP_DIGITS; i++) {
            const char *digit = memchr(digits, group[i], sizeof(digits) - 1);
            if (!digit)
                return false;
            value = value * 85 + (uint64_t)(digit - digits);
        }
        if (value > UINT32_MAX)
            return false;
        for (int shift = 24; shift >= 0 && left; shift -= 8, left--)
            buf_add_char(packed, (char)(value >> shift));
    }
    return true;
}

static bool has_checksum(const struct buf *contents, const uint8_t *sum)
{
    uint32_t low = 1, high = 0;
    for (size_t i = 0; i < contents->len; i++) {
        low = (low + (uint8_t)contents->data[i]) % ADLER_MODULUS;
        high = (high + low) % ADLER_MODULUS;
    }
    return high == (uint32_t)(sum[0] << 8 | sum[1]) && low == (uint32_t)(sum[2] << 8 | sum[3]);
}

enum diff_packing diff_binary_unpack(const struct buf *packed, struct buf *contents)
{
    const uint8_t *bytes = (const uint8_t *)buf_text(packed);
    size_t at = ZLIB_HEADER;
    for (bool is_last = false; !is_last;) {
        if (packed->len < at + BLOCK_HEADER)
            return DIFF_DAMAGED;
        const uint8_t *header = bytes + at;
        if (header[0] & 6)
            return DIFF_COMPRESSED;
        size_t len = header[1] | (size_t)header[2] << 8;
        at += BLOCK_HEADER;
        if (packed->len - at < len)
            return DIFF_DAMAGED;
        buf_add(contents, bytes + at, len);
        at += len;
        is_last = header[0] & 1;
    }
    return packed->len - at == CHECKSUM_SIZE && has_checksum(contents, bytes + at) ? DIFF_STORED
                                                                                   : DIFF_DAMAGED;
}
