#include "programs/supervisor/link.h"

#include "programs/supervisor/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    QUEUE_MAX = 64 << 20,
    FINISH_MS = 5000,
};

/* A message, with its header, that has not been sent in full. */
struct queued_message {
    struct queued_message *next;
    int fds[WIRE_FDS_MAX]; /* copies; they go out with the first byte */
    unsigned fd_count;
    size_t len;
    size_t sent;
    char bytes[];
};

struct link {
    int socket;
    struct event *readable;
    struct event *writable;
    struct wire_reader reader;
    bool is_paused;

    struct queued_message *first;
    struct queued_message *last; /* valid only while there is a first */
    size_t queued_bytes;

    const struct link_handler *handler; /* NULL once the owner has closed or finished the link */
    void *owner;

    /* A link that is closed during one of its own callbacks is freed when that has returned. */
    bool is_in_callback;
    bool is_closed;
};

static bool should_retry(int error)
{
    return error == EAGAIN || error == EINTR;
}

static void close_fds(struct queued_message *message)
{
    for (unsigned i = 0; i < message->fd_count; i++)
        fd_close(&message->fds[i]);
    message->fd_count = 0;
}

static void dequeue_first(struct link *link)
{
    struct queued_message *message = link->first;

    link->first = message->next;
    link->queued_bytes -= message->len - message->sent;
    close_fds(message);
    free(message);
}

static void clear_queue(struct link *link)
{
    while (link->first)
        dequeue_first(link);
}

/* Gives up on sending. What the other end has already sent is still delivered, and then the link
 * sees the end of its input and reports `closed`. */
static void shut_down(struct link *link)
{
    clear_queue(link);
    shutdown(link->socket, SHUT_RDWR);
}

static void destroy(struct link *link)
{
    clear_queue(link);
    event_free(link->readable);
    event_free(link->writable);
    wire_reader_free(&link->reader);
    fd_close(&link->socket);
    free(link);
}

void link_close(struct link *link)
{
    if (!link)
        return;

    link->handler = NULL;
    link->is_closed = true;
    if (!link->is_in_callback)
        destroy(link);
}

void link_finish(struct link *link)
{
    if (!link || !link->first) {
        link_close(link);
        return;
    }

    /* on_writable frees the link when the queue is empty or the time is up. */
    link->handler = NULL;
    event_del(link->readable);
    loop_set_timer(link->writable, FINISH_MS);
}

static bool wants_messages(const struct link *link)
{
    return link->handler && !link->is_paused;
}

/* Delivers the whole messages in the reader. Returns false if the other end broke the format. */
static bool deliver_messages(struct link *link)
{
    while (wants_messages(link)) {
        struct message *message;
        int status = wire_next(&link->reader, &message);
        if (status <= 0)
            return status == 0;

        link->handler->message(link->owner, message);
    }
    return true;
}

/* Returns false if the other end has gone or has broken the format. */
static bool receive_messages(struct link *link, bool is_readable)
{
    /* Messages may be left over from before a pause. */
    if (!deliver_messages(link))
        return false;
    if (!is_readable || !wants_messages(link))
        return true;

    ssize_t len = wire_fill(&link->reader, link->socket);
    if (len == 0)
        return false;
    if (len < 0)
        return should_retry(errno);
    return deliver_messages(link);
}

static void on_readable(evutil_socket_t socket, short what, void *data)
{
    struct link *link = data;
    (void)socket;

    link->is_in_callback = true;
    bool is_alive = receive_messages(link, what & EV_READ);
    if (!is_alive && link->handler) {
        link->handler->closed(link->owner);
        link->is_closed = true;
    }
    link->is_in_callback = false;

    if (link->is_closed)
        destroy(link);
    else
        wire_reader_trim(&link->reader);
}

/* Sends as much of the queue as the socket takes. */
static void flush_queue(struct link *link)
{
    while (link->first) {
        struct queued_message *message = link->first;
        struct iovec rest = {
            .iov_base = message->bytes + message->sent,
            .iov_len = message->len - message->sent,
        };

        ssize_t sent = wire_push(link->socket, &rest, 1, message->fds, message->fd_count);
        if (sent < 0) {
            if (!should_retry(errno))
                shut_down(link);
            return;
        }

        close_fds(message);
        message->sent += (size_t)sent;
        link->queued_bytes -= (size_t)sent;
        if (message->sent == message->len)
            dequeue_first(link);
    }
}

static void on_writable(evutil_socket_t socket, short what, void *data)
{
    struct link *link = data;
    (void)socket;

    flush_queue(link);
    if (link->first && !(what & EV_TIMEOUT))
        return;
    event_del(link->writable);

    /* This completes link_finish. */
    if (!link->handler) {
        destroy(link);
        return;
    }

    if (link->handler->drained) {
        link->is_in_callback = true;
        link->handler->drained(link->owner);
        link->is_in_callback = false;
    }
    if (link->is_closed)
        destroy(link);
}

struct link *link_open(struct event_base *base, int socket, const struct link_handler *handler,
                       void *owner)
{
    struct link *link = xalloc(sizeof(*link));

    link->socket = socket;
    link->handler = handler;
    link->owner = owner;
    link->readable = loop_new_io(base, socket, EV_READ, on_readable, link);
    link->writable = loop_new_io(base, socket, EV_WRITE, on_writable, link);

    loop_add(link->readable);
    return link;
}

void link_hand_over(struct link *link, const struct link_handler *handler, void *owner)
{
    link->handler = handler;
    link->owner = owner;
}

/* Queues a message of which the first `sent` bytes have gone out. */
static void enqueue(struct link *link, const struct wire_header *header, const void *data,
                    const int *fds, unsigned fd_count, size_t sent)
{
    size_t len = sizeof(*header) + header->len;
    struct queued_message *message = xalloc(sizeof(*message) + len);

    message->len = len;
    message->sent = sent;
    memcpy(message->bytes, header, sizeof(*header));
    if (header->len > 0)
        memcpy(message->bytes + sizeof(*header), data, header->len);

    /* If any byte has gone out, so have the descriptors. */
    if (sent == 0) {
        message->fd_count = fd_count;
        for (unsigned i = 0; i < fd_count; i++)
            message->fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, 0);
    }

    if (link->first)
        link->last->next = message;
    else
        link->first = message;
    link->last = message;
    link->queued_bytes += len - sent;

    event_add(link->writable, NULL);
}

void link_send_fds(struct link *link, unsigned type, const void *data, size_t len, const int *fds,
                   unsigned fd_count)
{
    if (len > WIRE_PAYLOAD_MAX || link->queued_bytes + len > QUEUE_MAX) {
        shut_down(link);
        return;
    }

    struct wire_header header = {
        .len = (uint32_t)len,
        .type = (uint16_t)type,
        .fd_count = (uint16_t)fd_count,
    };
    if (link->first) {
        enqueue(link, &header, data, fds, fd_count, 0);
        return;
    }

    /* Nothing is waiting, so try to send without a copy. */
    struct iovec parts[] = {
        {.iov_base = &header, .iov_len = sizeof(header)},
        {.iov_base = (void *)data, .iov_len = len},
    };
    ssize_t sent = wire_push(link->socket, parts, COUNT(parts), fds, fd_count);
    if (sent < 0 && !should_retry(errno))
        shut_down(link);
    else if (sent < 0)
        enqueue(link, &header, data, fds, fd_count, 0);
    else if ((size_t)sent < sizeof(header) + len)
        enqueue(link, &header, data, fds, fd_count, (size_t)sent);
}

void link_send(struct link *link, unsigned type, const void *data, size_t len)
{
    link_send_fds(link, type, data, len, NULL, 0);
}

size_t link_queued(const struct link *link)
{
    return link->queued_bytes;
}

void link_pause(struct link *link, bool paused)
{
    if (link->is_paused == paused)
        return;
    link->is_paused = paused;

    if (paused) {
        event_del(link->readable);
        return;
    }

    /* Whole messages may be waiting in the reader, with nothing more to come on the socket. */
    event_add(link->readable, NULL);
    loop_fire_soon(link->readable);
}
