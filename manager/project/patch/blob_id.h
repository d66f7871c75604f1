/* The id that git gives to a file's contents. A patch names the old and the new contents by it. */
#pragma once

#include "base/buf.h"

enum {
    BLOB_ID_LENGTH = 40
};

/* In lower-case hexadecimal. */
struct blob_id {
    char text[BLOB_ID_LENGTH + 1];
};

/* All zeroes, which stands for a file that does not exist. */
extern const struct blob_id blob_id_absent;

struct blob_id blob_id_of(const struct buf *contents);
