#include "base/wire.h"

#include "base/io.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

enum {
    READ_STEP = 128 << 10
};

union fd_control {
    struct cmsghdr header;
    char space[CMSG_SPACE(WIRE_FDS_MAX * sizeof(int))];
};

static int broken(void)
{
    errno = EPROTO;
    return -1;
}

static void end_message(struct wire_reader *reader)
{
    for (unsigned i = 0; i < reader->current.fd_count; i++)
        fd_close(&reader->current.fds[i]);
    reader->current = (struct message){0};
}

/* False if the peer sends more descriptors than its messages claim. */
static bool keep_fds(struct wire_reader *reader, struct msghdr *received)
{
    bool fits = !(received->msg_flags & MSG_CTRUNC);
    for (struct cmsghdr *part = CMSG_FIRSTHDR(received); part; part = CMSG_NXTHDR(received, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
            autoclose int fd = -1;
            memcpy(&fd, CMSG_DATA(part) + at, sizeof(fd));
            fits = fits && reader->fd_count < COUNT(reader->fds);
            if (fits)
                reader->fds[reader->fd_count++] = fd_take(&fd);
        }
    }
    return fits;
}

ssize_t wire_fill(struct wire_reader *reader, int socket)
{
    end_message(reader);
    buf_drop(&reader->bytes, reader->used);
    reader->used = 0;
    union fd_control control;
    /* Most conversations are a few short messages, which should not cost a large buffer. */
    size_t step = reader->bytes.capacity ? READ_STEP : 4096;
    struct iovec room = {buf_reserve(&reader->bytes, step), step};
    struct msghdr received = {
        .msg_iov = &room,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };
    ssize_t n = recvmsg(socket, &received, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (n <= 0)
        return n;
    buf_commit(&reader->bytes, (size_t)n);
    return keep_fds(reader, &received) ? n : broken();
}

int wire_next(struct wire_reader *reader, struct message **message)
{
    struct wire_header header;
    size_t waiting = reader->bytes.len - reader->used;
    end_message(reader);
    if (waiting < sizeof(header))
        return 0;
    const char *start = reader->bytes.data + reader->used;
    memcpy(&header, start, sizeof(header));
    if (header.len > WIRE_PAYLOAD_MAX || header.fd_count > WIRE_FDS_MAX ||
        header.fd_count > reader->fd_count)
        return broken();
    if (waiting - sizeof(header) < header.len)
        return 0;
    reader->current = (struct message){
        .type = header.type,
        .data = start + sizeof(header),
        .len = header.len,
        .fds = {-1, -1, -1, -1},
        .fd_count = header.fd_count,
    };
    memcpy(reader->current.fds, reader->fds, header.fd_count * sizeof(int));
    reader->fd_count -= header.fd_count;
    memmove(reader->fds, reader->fds + header.fd_count, reader->fd_count * sizeof(int));
    reader->used += sizeof(header) + header.len;
    *message = &reader->current;
    return 1;
}

struct message *wire_receive(struct wire_reader *reader, int socket, int timeout_ms)
{
    for (;;) {
        struct message *message = NULL;
        if (wire_next(reader, &message) != 0)
            return message;
        int ready = io_wait(socket, POLLIN, timeout_ms);
        ssize_t n = ready > 0 ? wire_fill(reader, socket) : ready;
        if (n == 0)
            errno = ready ? ECONNRESET : ETIMEDOUT;
        if (n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR))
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
    if (fd_count) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
        memcpy(CMSG_DATA(&control.header), fds, fd_count * sizeof(int));
        sent.msg_control = &control;
        sent.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
    }
    return sendmsg(socket, &sent, MSG_DONTWAIT | MSG_NOSIGNAL);
}

int wire_send_fds(int socket, unsigned type, const void *data, size_t len, const int *fds,
                  unsigned fd_count)
{
    if (len > WIRE_PAYLOAD_MAX || fd_count > WIRE_FDS_MAX) {
        errno = EMSGSIZE;
        return -1;
    }
    struct wire_header header = {(uint32_t)len, (uint16_t)type, (uint16_t)fd_count};
    struct iovec parts[] = {{&header, sizeof(header)}, {(void *)data, len}};
    while (parts[0].iov_len + parts[1].iov_len) {
        ssize_t n = wire_push(socket, parts, COUNT(parts), fds, fd_count);
        if (n < 0 && errno != EINTR && (errno != EAGAIN || io_wait(socket, POLLOUT, -1) < 0))
            return -1;
        for (size_t i = 0; i < COUNT(parts) && n > 0; i++) {
            size_t done = (size_t)n < parts[i].iov_len ? (size_t)n : parts[i].iov_len;
            parts[i] = (struct iovec){(char *)parts[i].iov_base + done, parts[i].iov_len - done};
            n -= (ssize_t)done;
            fd_count = 0;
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
