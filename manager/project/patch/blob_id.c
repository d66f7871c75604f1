/* A blob id is the SHA-1 (FIPS 180-4) of "blob SIZE", a NUL and the contents.
 *
 * SHA-1 is written out here because box-init, which applies patches, must be linked statically: it
 * runs in a box, whose libraries cannot be relied on. Not every distribution has a static nettle,
 * and init cannot fall back on the shared one as the programs on the host do.
 *
 * Nor can init do without the ids. A binary patch has no context lines, so only the old id shows
 * that it was made for other contents. That catches mistakes; nothing relies on it for security. */
#include "project/patch/blob_id.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    SHA1_BLOCK_SIZE = 64,
    SHA1_BLOCK_WORDS = 16,
    SHA1_STATE_WORDS = 5,
    SHA1_ROUNDS = 80,
    SHA1_END_MARK = 0x80,
    DIGITS_PER_WORD = 8,
};

struct sha1 {
    uint32_t state[SHA1_STATE_WORDS];
    uint8_t block[SHA1_BLOCK_SIZE]; /* input that does not fill a block yet */
    uint64_t length;                /* of all input so far, in bytes */
};

const struct blob_id blob_id_absent = {"0000000000000000000000000000000000000000"};

static uint32_t rotate_left(uint32_t word, unsigned bits)
{
    return (word << bits) | (word >> (32 - bits));
}

/* The standard's function f plus its constant K, both of which change every 20 rounds. */
static uint32_t round_function(int round, uint32_t b, uint32_t c, uint32_t d)
{
    if (round < 20)
        return ((b & c) | (~b & d)) + 0x5a827999;
    if (round < 40)
        return (b ^ c ^ d) + 0x6ed9eba1;
    if (round < 60)
        return ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc;
    return (b ^ c ^ d) + 0xca62c1d6;
}

/* Mixes one full block into the state. The single letters are the standard's names. */
static void sha1_compress(struct sha1 *hash)
{
    uint32_t w[SHA1_ROUNDS];
    memcpy(w, hash->block, SHA1_BLOCK_SIZE);

    uint32_t a = hash->state[0];
    uint32_t b = hash->state[1];
    uint32_t c = hash->state[2];
    uint32_t d = hash->state[3];
    uint32_t e = hash->state[4];

    /* Unrolling removes the branches on `t`. */
#pragma GCC unroll 80
    for (int t = 0; t < SHA1_ROUNDS; t++) {
        if (t < SHA1_BLOCK_WORDS)
            w[t] = be32toh(w[t]);
        else
            w[t] = rotate_left(w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16], 1);

        uint32_t next = rotate_left(a, 5) + round_function(t, b, c, d) + e + w[t];
        e = d;
        d = c;
        c = rotate_left(b, 30);
        b = a;
        a = next;
    }

    hash->state[0] += a;
    hash->state[1] += b;
    hash->state[2] += c;
    hash->state[3] += d;
    hash->state[4] += e;
}

static void sha1_add(struct sha1 *hash, const void *data, size_t len)
{
    const uint8_t *bytes = data;

    while (len > 0) {
        size_t filled = hash->length % SHA1_BLOCK_SIZE;
        size_t part = MIN(len, SHA1_BLOCK_SIZE - filled);
        memcpy(hash->block + filled, bytes, part);
        hash->length += part;
        bytes += part;
        len -= part;

        if (filled + part == SHA1_BLOCK_SIZE)
            sha1_compress(hash);
    }
}

/* Pads the input to whole blocks: an end mark, zeroes, and the input's length in bits. */
static void sha1_finish(struct sha1 *hash)
{
    const uint8_t end_mark = SHA1_END_MARK;
    const uint8_t zero = 0;
    uint64_t bit_count = htobe64(hash->length * 8);

    sha1_add(hash, &end_mark, 1);
    while ((hash->length + sizeof(bit_count)) % SHA1_BLOCK_SIZE != 0)
        sha1_add(hash, &zero, 1);
    sha1_add(hash, &bit_count, sizeof(bit_count));
}

struct blob_id blob_id_of(const struct buf *contents)
{
    struct sha1 hash = {.state = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0}};
    autofree char *header = xformat("blob %zu", contents->len);

    sha1_add(&hash, header, strlen(header) + 1);
    sha1_add(&hash, buf_text(contents), contents->len);
    sha1_finish(&hash);

    struct blob_id id;
    for (size_t i = 0; i < SHA1_STATE_WORDS; i++)
        snprintf(id.text + i * DIGITS_PER_WORD, DIGITS_PER_WORD + 1, "%08" PRIx32, hash.state[i]);
    return id;
}
