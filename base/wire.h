/* Messages on a Unix stream socket: a header, a payload, and a few descriptors. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

enum {
    WIRE_PAYLOAD_MAX = 16 << 20,
    WIRE_FDS_MAX = 4
};

/* In the machine's byte order. Descriptors travel with the header's first byte. */
struct wire_header {
    uint32_t len;
    uint16_t type;
    uint16_t fd_count;
};

struct message {
    unsigned type;
    const char *data; /* `len` bytes, not aligned and not NUL-terminated */
    size_t len;
    int fds[WIRE_FDS_MAX]; /* keep one with fd_take; the reader closes the rest */
    unsigned fd_count;
};

/* Collects bytes and descriptors into messages. Zero is a fresh one. */
struct wire_reader {
    struct buf bytes;
    size_t used;
    int fds[4 * WIRE_FDS_MAX];
    unsigned fd_count;
    struct message current;
};

#define autoreader CLEANUP(wire_reader_free)

/* One recvmsg(2) that does not block: the byte count, 0 at the end, or -1 with errno. */
ssize_t wire_fill(struct wire_reader *reader, int socket);

/* Takes the next whole message: 1, 0 if there is none yet, or -1 (EPROTO) if the peer breaks the
 * format. The message lasts until the next call on this reader. */
int wire_next(struct wire_reader *reader, struct message **message);

/* Waits for the next message, for at most `timeout_ms` unless that is negative. NULL with errno:
 * ECONNRESET at the end of input, ETIMEDOUT, EPROTO. */
struct message *wire_receive(struct wire_reader *reader, int socket, int timeout_ms);

/* Gives back the memory of a reader that holds no unread bytes. Ends the current message. */
void wire_reader_trim(struct wire_reader *reader);
void wire_reader_free(struct wire_reader *reader);

/* Send one whole message, waiting if need be. They never raise SIGPIPE. */
int wire_send(int socket, unsigned type, const void *data, size_t len);
int wire_send_fds(int socket, unsigned type, const void *data, size_t len, const int *fds,
                  unsigned fd_count);

/* One sendmsg(2) that does not block, for callers with a queue of their own. */
ssize_t wire_push(int socket, struct iovec *parts, size_t count, const int *fds, unsigned fd_count);

/* Copies a payload of exactly `size` bytes; false if it has another size. */
bool message_read(const struct message *message, void *out, size_t size);
