/* SHA-256 of a file's contents or of a link's text. */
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

struct digest_text {
    char text[2 * DIGEST_SIZE + 1];
};

struct digest digest_of(const void *data, size_t len);
bool digest_is(const struct digest *a, const struct digest *b);

/* In lower-case hexadecimal. */
struct digest_text digest_print(const struct digest *digest);
bool digest_parse(const char *text, struct digest *digest);
