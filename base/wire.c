#include "base/wire.h"

#include "base/io.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

/* Most connections carry a few short messages, which should not cost a large buffer. */
enum {
    FIRST_READ_SIZE = 4096,
    READ_SIZE = 128 << 10
};

/* Room for one message's descriptors, aligned for a control header. */
union fd_control {
    struct cmsghdr header;
    char space[CMSG_SPACE(WIRE_FDS_MAX * sizeof(int))];
};

static int protocol_error(void)
{
    errno = EPROTO;
    return -1;
}

/* Closes the descriptors that the caller has not taken from the current message. */
static void end_message(struct wire_reader *reader)
{
    for (unsigned i = 0; i < reader->current.fd_count; i++)
        fd_close(&reader->current.fds[i]);
    reader->current = (struct message){0};
}

/* Queues the received descriptors. Returns false, and closes those that it has no room for, if the
 * peer has sent more than its messages can claim. */
static bool queue_fds(struct wire_reader *reader, struct msghdr *received)
{
    bool fits = !(received->msg_flags & MSG_CTRUNC);

    for (struct cmsghdr *part = CMSG_FIRSTHDR(received); part; part = CMSG_NXTHDR(received, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;

        size_t count = (part->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        for (size_t i = 0; i < count; i++) {
            int fd;
            memcpy(&fd, CMSG_DATA(part) + i * sizeof(int), sizeof(fd));

            if (reader->fd_count >= COUNT(reader->fds))
                fits = false;
            if (fits)
                reader->fds[reader->fd_count++] = fd;
            else
                fd_close(&fd);
        }
    }
    return fits;
}

ssize_t wire_fill(struct wire_reader *reader, int socket)
{
    end_message(reader);
    buf_drop(&reader->bytes, reader->used);
    reader->used = 0;

    size_t size = reader->bytes.capacity == 0 ? FIRST_READ_SIZE : READ_SIZE;
    struct iovec room = {.iov_base = buf_reserve(&reader->bytes, size), .iov_len = size};
    union fd_control control;
    struct msghdr received = {
        .msg_iov = &room,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };

    ssize_t got = recvmsg(socket, &received, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got <= 0)
        return got;

    buf_commit(&reader->bytes, (size_t)got);
    if (!queue_fds(reader, &received))
        return protocol_error();
    return got;
}

/* Moves the first `count` descriptors from the queue to the current message. */
static void dequeue_fds(struct wire_reader *reader, unsigned count)
{
    for (unsigned i = 0; i < WIRE_FDS_MAX; i++)
        reader->current.fds[i] = i < count ? reader->fds[i] : -1;
    reader->current.fd_count = count;

    reader->fd_count -= count;
    memmove(reader->fds, reader->fds + count, reader->fd_count * sizeof(int));
}

int wire_next(struct wire_reader *reader, struct message **message)
{
    struct wire_header header;

    end_message(reader);

    size_t unread = reader->bytes.len - reader->used;
    if (unread < sizeof(header))
        return 0;

    const char *start = reader->bytes.data + reader->used;
    memcpy(&header, start, sizeof(header));
    if (header.len > WIRE_PAYLOAD_MAX)
        return protocol_error();

    /* The descriptors come with the header, so they must all be here by now. */
    if (header.fd_count > WIRE_FDS_MAX || header.fd_count > reader->fd_count)
        return protocol_error();

    if (unread - sizeof(header) < header.len)
        return 0;

    reader->current.type = header.type;
    reader->current.data = start + sizeof(header);
    reader->current.len = header.len;
    dequeue_fds(reader, header.fd_count);
    reader->used += sizeof(header) + header.len;

    *message = &reader->current;
    return 1;
}

struct message *wire_receive(struct wire_reader *reader, int socket, int timeout_ms)
{
    for (;;) {
        struct message *message = NULL;
        int taken = wire_next(reader, &message);
        if (taken < 0)
            return NULL;
        if (taken > 0)
            return message;

        int ready = io_wait(socket, POLLIN, timeout_ms);
        if (ready == 0) {
            errno = ETIMEDOUT;
            return NULL;
        }
        if (ready < 0) {
            if (errno == EAGAIN)
                continue;
            return NULL;
        }

        ssize_t got = wire_fill(reader, socket);
        if (got == 0) {
            errno = ECONNRESET;
            return NULL;
        }
        if (got < 0 && errno != EAGAIN && errno != EINTR)
            return NULL;
    }
}

void wire_reader_trim(struct wire_reader *reader)
{
    end_message(reader);

    if (reader->used == reader->bytes.len) {
        buf_free(&reader->bytes);
        reader->used = 0;
    }
}

void wire_reader_free(struct wire_reader *reader)
{
    end_message(reader);

    for (unsigned i = 0; i < reader->fd_count; i++)
        fd_close(&reader->fds[i]);
    buf_free(&reader->bytes);
    *reader = (struct wire_reader){0};
}

ssize_t wire_push(int socket, struct iovec *parts, size_t count, const int *fds, unsigned fd_count)
{
    union fd_control control = {.space = {0}};
    struct msghdr sent = {.msg_iov = parts, .msg_iovlen = count};

    if (fd_count > 0) {
        size_t fds_size = fd_count * sizeof(int);

        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(fds_size);
        memcpy(CMSG_DATA(&control.header), fds, fds_size);

        sent.msg_control = &control;
        sent.msg_controllen = CMSG_SPACE(fds_size);
    }

    return sendmsg(socket, &sent, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Removes the bytes that have been sent from the front of `parts`. */
static void skip_sent(struct iovec *parts, size_t count, size_t sent)
{
    for (size_t i = 0; i < count && sent > 0; i++) {
        size_t skipped = MIN(sent, parts[i].iov_len);

        parts[i].iov_base = (char *)parts[i].iov_base + skipped;
        parts[i].iov_len -= skipped;
        sent -= skipped;
    }
}

int wire_send_fds(int socket, unsigned type, const void *data, size_t len, const int *fds,
                  unsigned fd_count)
{
    if (len > WIRE_PAYLOAD_MAX || fd_count > WIRE_FDS_MAX) {
        errno = EMSGSIZE;
        return -1;
    }

    struct wire_header header = {
        .len = (uint32_t)len,
        .type = (uint16_t)type,
        .fd_count = (uint16_t)fd_count,
    };
    struct iovec parts[] = {{&header, sizeof(header)}, {(void *)data, len}};
    size_t left = sizeof(header) + len;

    while (left > 0) {
        ssize_t sent = wire_push(socket, parts, COUNT(parts), fds, fd_count);

        if (sent > 0) {
            skip_sent(parts, COUNT(parts), (size_t)sent);
            left -= (size_t)sent;
            fd_count = 0; /* they went with the first byte */
        } else if (sent < 0 && errno == EAGAIN) {
            if (io_wait(socket, POLLOUT, -1) < 0)
                return -1;
        } else if (sent < 0 && errno != EINTR) {
            return -1;
        }
    }
    return 0;
}

int wire_send(int socket, unsigned type, const void *data, size_t len)
{
    return wire_send_fds(socket, type, data, len, NULL, 0);
}

bool message_read(const struct message *message, void *out, size_t size)
{
    if (message->len != size)
        return false;

    memcpy(out, message->data, size);
    return true;
}
