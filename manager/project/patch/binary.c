/* Each line starts with a letter for its number of bytes: A to Z for 1 to 26, and a to z for 27 to
 * 52. Groups of five digits follow, each for four bytes, most significant first. Zeroes fill up
 * the last group. */
#include "project/patch/binary.h"

#include <endian.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    BASE = 85,
    GROUP_DIGITS = 5,
    GROUP_BYTES = 4,
    LINE_BYTES_MAX = 52,
    INFLATE_STEP = 64 << 10,
};

static const char length_letters[LINE_BYTES_MAX + 1] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

static const char digits[BASE + 1] =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

static void encode_group(const char *bytes, size_t len, struct buf *out)
{
    uint32_t big_endian = 0;
    memcpy(&big_endian, bytes, len);
    uint32_t value = be32toh(big_endian);

    char group[GROUP_DIGITS];
    for (int i = GROUP_DIGITS - 1; i >= 0; i--) {
        group[i] = digits[value % BASE];
        value /= BASE;
    }
    buf_add(out, group, sizeof(group));
}

static void encode_line(const char *bytes, size_t len, struct buf *out)
{
    buf_add_char(out, length_letters[len - 1]);
    for (size_t at = 0; at < len; at += GROUP_BYTES)
        encode_group(bytes + at, MIN(len - at, GROUP_BYTES), out);
    buf_add_char(out, '\n');
}

void patch_binary_encode(const struct buf *data, struct buf *out)
{
    uLongf len = compressBound(data->len);
    autofree char *deflated = xalloc(len);

    /* The buffer is large enough for any input, so only a lack of memory can make this fail. */
    const Bytef *input = (const Bytef *)buf_text(data);
    if (compress2((Bytef *)deflated, &len, input, data->len, Z_BEST_SPEED) != Z_OK)
        mem_exhausted();

    for (size_t at = 0; at < len; at += LINE_BYTES_MAX)
        encode_line(deflated + at, MIN(len - at, LINE_BYTES_MAX), out);
}

/* Appends the first `len` bytes of a group. */
static bool decode_group(const char *group, size_t len, struct buf *out)
{
    uint64_t value = 0;
    for (size_t i = 0; i < GROUP_DIGITS; i++) {
        const char *digit = memchr(digits, group[i], BASE);
        if (!digit)
            return false;
        value = value * BASE + (uint64_t)(digit - digits);
    }
    if (value > UINT32_MAX)
        return false;

    uint32_t big_endian = htobe32((uint32_t)value);
    buf_add(out, &big_endian, len);
    return true;
}

bool patch_binary_decode_line(const char *line, size_t len, struct buf *deflated)
{
    if (len == 0)
        return false;

    const char *letter = memchr(length_letters, line[0], LINE_BYTES_MAX);
    if (!letter)
        return false;

    size_t byte_count = (size_t)(letter - length_letters) + 1;
    if (len != 1 + howmany(byte_count, GROUP_BYTES) * GROUP_DIGITS)
        return false;

    const char *group = line + 1;
    for (size_t at = 0; at < byte_count; at += GROUP_BYTES) {
        if (!decode_group(group, MIN(byte_count - at, GROUP_BYTES), deflated))
            return false;
        group += GROUP_DIGITS;
    }
    return true;
}

bool patch_binary_inflate(const struct buf *deflated, size_t size, struct buf *out)
{
    z_stream stream = {
        .next_in = (const Bytef *)buf_text(deflated),
        .avail_in = (uInt)deflated->len,
    };
    if (inflateInit(&stream) != Z_OK)
        mem_exhausted();

    /* Allow one byte more than `size`, to notice a stream that is too long. */
    int status = Z_OK;
    while (status == Z_OK && out->len <= size) {
        size_t room = MIN(size + 1 - out->len, INFLATE_STEP);
        stream.next_out = (Bytef *)buf_reserve(out, room);
        stream.avail_out = (uInt)room;

        status = inflate(&stream, Z_NO_FLUSH);
        buf_commit(out, room - stream.avail_out);
    }

    bool is_intact = status == Z_STREAM_END && stream.avail_in == 0;
    inflateEnd(&stream);
    return is_intact && out->len == size;
}
