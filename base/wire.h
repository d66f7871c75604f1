/* Framing for messages on a Unix stream socket: a header, a payload, and a few descriptors. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

enum {
    WIRE_PAYLOAD_MAX = 16 << 20,
    WIRE_FDS_MAX = 4 /* in one message */
};

/* In the machine's byte order. The descriptors are sent along with the header's first byte. */
struct wire_header {
    uint32_t len; /* of the payload */
    uint16_t type;
    uint16_t fd_count;
};

/* A received message. It belongs to the reader, and lasts until the next call on that reader. */
struct message {
    unsigned type;
    const char *data; /* `len` bytes, not aligned and not NUL-terminated */
    size_t len;
    int fds[WIRE_FDS_MAX]; /* keep one with fd_take; the reader closes the rest */
    unsigned fd_count;
};

/* Collects bytes and descriptors into messages. A zeroed struct is a fresh reader. */
struct wire_reader {
    struct buf bytes;
    size_t used;               /* how many of the bytes belong to messages that have been taken */
    int fds[4 * WIRE_FDS_MAX]; /* received, for messages that have not been taken yet */
    unsigned fd_count;
    struct message current;
};

#define autoreader CLEANUP(wire_reader_free)

/* Receives what is there, with one recvmsg(2) that does not block. Returns the number of bytes,
 * 0 at the end of input, or -1 with errno. */
ssize_t wire_fill(struct wire_reader *reader, int socket);

/* Takes the next complete message from what wire_fill has received. Returns 1, or 0 if there is
 * none yet, or -1 (EPROTO) if the peer breaks the format. */
int wire_next(struct wire_reader *reader, struct message **message);

/* Waits for the next message, and gives up after `timeout_ms` without input, unless that is
 * negative. Returns NULL with errno on failure: ECONNRESET at the end of input, ETIMEDOUT or
 * EPROTO. */
struct message *wire_receive(struct wire_reader *reader, int socket, int timeout_ms);

/* Ends the current message, and frees the buffer if it holds no unread bytes. */
void wire_reader_trim(struct wire_reader *reader);

void wire_reader_free(struct wire_reader *reader);

/* These send one whole message, and wait if need be. They return 0, or -1 with errno, and never
 * raise SIGPIPE. */
int wire_send(int socket, unsigned type, const void *data, size_t len);
int wire_send_fds(int socket, unsigned type, const void *data, size_t len, const int *fds,
                  unsigned fd_count);

/* One sendmsg(2) that does not block, for callers with an output queue of their own. Returns the
 * number of bytes sent, or -1 with errno. */
ssize_t wire_push(int socket, struct iovec *parts, size_t count, const int *fds, unsigned fd_count);

/* Copies a payload of exactly `size` bytes to `out`. Returns false if it has another size. */
bool message_read(const struct message *message, void *out, size_t size);
