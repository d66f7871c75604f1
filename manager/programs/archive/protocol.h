/* Between box and box-archive, which knows the tar format and nothing else.
 *
 *   box-archive write   turns messages into a tar file on standard output
 *   box-archive read    turns the tar file on standard input into messages
 *
 * Each member is followed by its data, and ARCHIVE_END follows the last. */
#pragma once

#include "base/wire.h"

enum {
    ARCHIVE_SOCKET = 3,
    ARCHIVE_NOTE_MAX = 512 << 10,
};

enum archive_message {
    ARCHIVE_MEMBER,
    ARCHIVE_DATA,
    ARCHIVE_END,
    ARCHIVE_ERROR, /* text; from box-archive, which then ends */
};

struct member {
    struct member_facts {
        uint64_t size; /* of the data that follows */
        int64_t seconds, nanoseconds;
        uint32_t mode;
        uint32_t is_hard_link;
    } facts;
    const char *path;
    const char *link; /* its target, or "" */
    const char *note; /* JSON that describes the snapshot, or "" */
};

/* Fails with errno. */
int member_send(int socket, const struct member *member);

/* The strings last as long as the message. */
bool member_read(const struct message *message, struct member *member);
