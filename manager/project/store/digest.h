/* The SHA-256 digest of a file's contents or of a symlink's target. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    DIGEST_SIZE = 32
};

struct digest {
    uint8_t bytes[DIGEST_SIZE];
};

/* A digest in lower-case hexadecimal, with a terminating NUL. */
struct digest_text {
    char text[2 * DIGEST_SIZE + 1];
};

/* Hashes `len` bytes. `data` may be NULL if `len` is 0. */
struct digest digest_of(const void *data, size_t len);

/* Returns true if the two digests are equal. */
bool digest_equal(const struct digest *a, const struct digest *b);

struct digest_text digest_print(const struct digest *digest);

/* The reverse of digest_print. Returns false for any text that it could not have produced. */
bool digest_parse(const char *text, struct digest *digest);
