#include "project/store/digest.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <string.h>

struct digest digest_of(const void *data, size_t len)
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    if (len > 0)
        sha256_update(&hash, len, data);

    struct digest digest;
    sha256_digest(&hash, DIGEST_SIZE, digest.bytes);
    return digest;
}

bool digest_equal(const struct digest *a, const struct digest *b)
{
    return memcmp(a->bytes, b->bytes, DIGEST_SIZE) == 0;
}

struct digest_text digest_print(const struct digest *digest)
{
    struct digest_text printed = {""};

    base16_encode_update(printed.text, DIGEST_SIZE, digest->bytes);
    return printed;
}

bool digest_parse(const char *text, struct digest *digest)
{
    /* Nettle would also accept upper case and white space. */
    size_t size = DIGEST_SIZE;
    size_t digits = strspn(text, "0123456789abcdef");
    if (digits != 2 * size || text[digits] != '\0')
        return false;

    struct base16_decode_ctx decoder;
    base16_decode_init(&decoder);
    return base16_decode_update(&decoder, &size, digest->bytes, digits, text);
}
