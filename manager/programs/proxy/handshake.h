/* Reads the first bytes of a connection, without taking any that belong to what follows. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

enum {
    HANDSHAKE_TIMEOUT_MS = 30000,
    TLS_HANDSHAKE_RECORD = 0x16, /* the first byte of a TLS connection */
};

/* Where the code stands in a status line, such as "HTTP/1.1 200 OK". */
enum {
    STATUS_CODE_OFFSET = sizeof("HTTP/1.1 ") - 1,
    STATUS_CODE_LEN = 3
};

/* Copies up to `len` bytes and leaves them in the socket. Returns their number, or -1 if none come
 * in time. */
ssize_t handshake_peek(int socket, void *bytes, size_t len, int timeout_ms);

/* The length of an HTTP head up to and including its empty line, or 0 if there is no such line. */
size_t handshake_head_length(const char *bytes, size_t len);

/* Reads an HTTP head into the empty buffer, and not one byte more. Returns -1 if the head is too
 * long, too slow or cut short; the buffer then holds what has arrived. */
int handshake_read_head(int socket, struct buf *head);
