/* A delta is the size of the old contents, the size of the new ones, and then instructions.
 * The first byte of an instruction is its opcode:
 *
 *   0nnnnnnn   Insert the n bytes that follow. n is not zero.
 *   1sssoooo   Copy from the old contents. The offset follows in up to four bytes, and then the
 *              size in up to three, both little-endian. Each bit o or s says whether one of those
 *              bytes is present; a missing byte is zero. A size of zero means 64 KiB.
 *
 * See "Deltified representation" in gitformat-pack(5). */
#include "project/patch/delta.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    OPCODE_COPY = 0x80,
    COPY_OFFSET_BYTES = 4,
    COPY_SIZE_BYTES = 3,
    COPY_SIZE_DEFAULT = 0x10000,

    /* The two sizes at the start have seven bits in each byte, least significant first. */
    SIZE_BITS_PER_BYTE = 7,
    SIZE_BITS_MAX = 63,
    SIZE_CONTINUES = 0x80,
};

/* Bytes that are yet to be read or copied. */
struct span {
    const uint8_t *bytes;
    size_t len;
};

static bool read_byte(struct span *input, uint8_t *byte)
{
    if (input->len == 0)
        return false;

    *byte = *input->bytes++;
    input->len--;
    return true;
}

static bool read_size(struct span *input, uint64_t *size)
{
    *size = 0;
    for (unsigned shift = 0; shift < SIZE_BITS_MAX; shift += SIZE_BITS_PER_BYTE) {
        uint8_t byte;
        if (!read_byte(input, &byte))
            return false;

        *size |= (uint64_t)(byte & ~SIZE_CONTINUES) << shift;
        if (!(byte & SIZE_CONTINUES))
            return true;
    }
    return false;
}

/* Reads a number of up to `width` bytes. Bit N of `present` says whether byte N is there. */
static bool read_copy_operand(struct span *input, unsigned present, unsigned width, size_t *value)
{
    *value = 0;
    for (unsigned i = 0; i < width; i++) {
        if (!(present & (1u << i)))
            continue;

        uint8_t byte;
        if (!read_byte(input, &byte))
            return false;
        *value |= (size_t)byte << (CHAR_BIT * i);
    }
    return true;
}

static bool read_copy(struct span *input, uint8_t opcode, const struct buf *old, struct span *piece)
{
    size_t offset;
    if (!read_copy_operand(input, opcode, COPY_OFFSET_BYTES, &offset))
        return false;

    size_t size;
    if (!read_copy_operand(input, opcode >> COPY_OFFSET_BYTES, COPY_SIZE_BYTES, &size))
        return false;
    if (size == 0)
        size = COPY_SIZE_DEFAULT;

    if (offset > old->len || size > old->len - offset)
        return false;

    piece->bytes = (const uint8_t *)old->data + offset;
    piece->len = size;
    return true;
}

static bool read_insert(struct span *input, size_t size, struct span *piece)
{
    if (size == 0 || size > input->len)
        return false;

    piece->bytes = input->bytes;
    piece->len = size;
    input->bytes += size;
    input->len -= size;
    return true;
}

/* Reads one instruction, and points `piece` at the bytes that it adds to the new contents. */
static bool read_instruction(struct span *input, const struct buf *old, struct span *piece)
{
    uint8_t opcode;
    if (!read_byte(input, &opcode))
        return false;

    if (opcode & OPCODE_COPY)
        return read_copy(input, opcode, old, piece);
    return read_insert(input, opcode, piece);
}

enum delta_result delta_apply(const struct buf *delta, const struct buf *old, size_t size_max,
                              struct buf *out)
{
    struct span input = {.bytes = (const uint8_t *)buf_text(delta), .len = delta->len};

    uint64_t old_size;
    if (!read_size(&input, &old_size))
        return DELTA_MALFORMED;
    if (old_size != old->len)
        return DELTA_MALFORMED;

    uint64_t new_size;
    if (!read_size(&input, &new_size))
        return DELTA_MALFORMED;
    if (new_size > size_max)
        return DELTA_TOO_LARGE;

    while (input.len > 0) {
        struct span piece;
        if (!read_instruction(&input, old, &piece))
            return DELTA_MALFORMED;
        if (piece.len > new_size - out->len)
            return DELTA_MALFORMED;

        buf_add(out, piece.bytes, piece.len);
    }

    if (out->len != new_size)
        return DELTA_MALFORMED;
    return DELTA_APPLIED;
}
