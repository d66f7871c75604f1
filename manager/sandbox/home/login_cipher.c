#include "sandbox/home/login_cipher.h"

#include "base/strv.h"
#include "base/text.h"

#include <endian.h>
#include <nettle/base16.h>
#include <nettle/gcm.h>
#include <nettle/pbkdf2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define PASSWORD "gemini-cli-oauth"
#define SALT_FORMAT "%s-gemini-cli"

/* Node's defaults for scrypt (RFC 7914), which nettle lacks: N = 16384, r = 8 and p = 1. */
enum {
    SCRYPT_COST = 16384,
    SALSA_WORDS = 16,
    SALSA_ROUNDS = 8,
    BLOCK_PARTS = 16, /* twice r */
};

struct scrypt_block {
    uint32_t parts[BLOCK_PARTS][SALSA_WORDS];
};

static uint32_t rotate_left(uint32_t word, int bits)
{
    return (word << bits) | (word >> (32 - bits));
}

static inline void quarter_round(uint32_t *x, int a, int b, int c, int d)
{
    x[b] ^= rotate_left(x[a] + x[d], 7);
    x[c] ^= rotate_left(x[b] + x[a], 9);
    x[d] ^= rotate_left(x[c] + x[b], 13);
    x[a] ^= rotate_left(x[d] + x[c], 18);
}

/* Section 3 of the RFC. */
static void salsa20_8(uint32_t words[SALSA_WORDS])
{
    uint32_t x[SALSA_WORDS];
    memcpy(x, words, sizeof(x));

    for (int round = 0; round < SALSA_ROUNDS; round += 2) {
        quarter_round(x, 0, 4, 8, 12);
        quarter_round(x, 5, 9, 13, 1);
        quarter_round(x, 10, 14, 2, 6);
        quarter_round(x, 15, 3, 7, 11);

        quarter_round(x, 0, 1, 2, 3);
        quarter_round(x, 5, 6, 7, 4);
        quarter_round(x, 10, 11, 8, 9);
        quarter_round(x, 15, 12, 13, 14);
    }

    for (int i = 0; i < SALSA_WORDS; i++)
        words[i] += x[i];
}

static void xor_words(uint32_t target[SALSA_WORDS], const uint32_t source[SALSA_WORDS])
{
    for (int i = 0; i < SALSA_WORDS; i++)
        target[i] ^= source[i];
}

/* Section 4: scryptBlockMix. */
static void mix_block(struct scrypt_block *block)
{
    uint32_t x[SALSA_WORDS];
    memcpy(x, block->parts[BLOCK_PARTS - 1], sizeof(x));

    /* The even results fill the first half, and the odd ones the second. */
    struct scrypt_block mixed = {0};
    for (int i = 0; i < BLOCK_PARTS; i++) {
        xor_words(x, block->parts[i]);
        salsa20_8(x);
        memcpy(mixed.parts[(i / 2) + ((i % 2) * (BLOCK_PARTS / 2))], x, sizeof(x));
    }
    *block = mixed;
}

/* Section 5: scryptROMix. */
static void mix_through_table(struct scrypt_block *block)
{
    autofree struct scrypt_block *table = xresize(NULL, SCRYPT_COST, sizeof(*table));
    for (int i = 0; i < SCRYPT_COST; i++) {
        table[i] = *block;
        mix_block(block);
    }

    for (int i = 0; i < SCRYPT_COST; i++) {
        const struct scrypt_block *earlier = &table[block->parts[BLOCK_PARTS - 1][0] % SCRYPT_COST];
        for (int part = 0; part < BLOCK_PARTS; part++)
            xor_words(block->parts[part], earlier->parts[part]);
        mix_block(block);
    }
}

/* Converts between little-endian words and the machine's, in either direction. */
static void swap_byte_order(struct scrypt_block *block)
{
    for (int part = 0; part < BLOCK_PARTS; part++) {
        for (int i = 0; i < SALSA_WORDS; i++)
            block->parts[part][i] = le32toh(block->parts[part][i]);
    }
}

static void stretch_password(const void *salt, size_t salt_len, void *out, size_t out_len)
{
    pbkdf2_hmac_sha256(strlen(PASSWORD), (const uint8_t *)PASSWORD, 1, salt_len, salt, out_len,
                       out);
}

/* Deriving a key is slow on purpose, so the latest one is kept. */
static const uint8_t *derive_key(const char *owner)
{
    static char *latest_owner;
    static uint8_t key[AES256_KEY_SIZE];
    if (text_is(owner, latest_owner))
        return key;

    autofree char *salt = xformat(SALT_FORMAT, owner);
    struct scrypt_block block;
    stretch_password(salt, strlen(salt), &block, sizeof(block));
    swap_byte_order(&block);
    mix_through_table(&block);
    swap_byte_order(&block);
    stretch_password(&block, sizeof(block), key, sizeof(key));

    free(latest_owner);
    latest_owner = xstrdup(owner);
    return key;
}

static bool decode_hex(const char *text, struct buf *bytes)
{
    size_t text_len = strlen(text);
    size_t len = BASE16_DECODE_LENGTH(text_len);
    uint8_t *room = (uint8_t *)buf_reserve(bytes, len);

    struct base16_decode_ctx decoder;
    base16_decode_init(&decoder);
    if (!base16_decode_update(&decoder, &len, room, text_len, text))
        return false;

    buf_commit(bytes, len);
    return base16_decode_final(&decoder);
}

static void add_hex(struct buf *text, const uint8_t *bytes, size_t len)
{
    base16_encode_update(buf_reserve(text, BASE16_ENCODE_LENGTH(len)), len, bytes);
    buf_commit(text, BASE16_ENCODE_LENGTH(len));
}

bool login_decrypt(const char *owner, const char *text, struct buf *plain)
{
    autostrv struct strv parts = {0};
    strv_split(&parts, text, ':');
    if (parts.count != 3)
        return false;

    autobuf struct buf iv = {0};
    if (!decode_hex(parts.items[0], &iv) || iv.len < GCM_IV_SIZE)
        return false;

    autobuf struct buf tag = {0};
    if (!decode_hex(parts.items[1], &tag) || tag.len != GCM_DIGEST_SIZE)
        return false;

    autobuf struct buf data = {0};
    if (!decode_hex(parts.items[2], &data))
        return false;

    struct gcm_aes256_ctx cipher;
    uint8_t expected_tag[GCM_DIGEST_SIZE];
    gcm_aes256_set_key(&cipher, derive_key(owner));
    gcm_aes256_set_iv(&cipher, iv.len, (const uint8_t *)iv.data);
    gcm_aes256_decrypt(&cipher, data.len, (uint8_t *)data.data, (const uint8_t *)data.data);
    gcm_aes256_digest(&cipher, sizeof(expected_tag), expected_tag);
    if (memcmp(expected_tag, buf_text(&tag), sizeof(expected_tag)) != 0)
        return false;

    buf_add(plain, data.data, data.len);
    return true;
}

void login_encrypt(const char *owner, const char *plain, struct buf *text)
{
    /* As the key is no secret, an IV of zeroes would do if this fails. */
    uint8_t iv[GCM_IV_SIZE];
    if (getrandom(iv, sizeof(iv), 0) < 0)
        memset(iv, 0, sizeof(iv));

    size_t len = strlen(plain);
    autofree uint8_t *data = xalloc(len + 1);
    uint8_t tag[GCM_DIGEST_SIZE];
    struct gcm_aes256_ctx cipher;
    gcm_aes256_set_key(&cipher, derive_key(owner));
    gcm_aes256_set_iv(&cipher, sizeof(iv), iv);
    gcm_aes256_encrypt(&cipher, len, data, (const uint8_t *)plain);
    gcm_aes256_digest(&cipher, sizeof(tag), tag);

    add_hex(text, iv, sizeof(iv));
    buf_add_char(text, ':');
    add_hex(text, tag, sizeof(tag));
    buf_add_char(text, ':');
    add_hex(text, data, len);
}
