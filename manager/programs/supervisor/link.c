#include "programs/supervisor/link.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    QUEUE_MAX = 64 << 20,
    FINISH_SECONDS = 5
};

/* The unsent rest of one message. */
struct parcel {
    struct parcel *next;
    int fds[WIRE_FDS_MAX];
    unsigned fd_count;
    size_t len, sent;
    char bytes[];
};

struct link {
    int socket;
    struct event *readable, *writable;
    struct wire_reader reader;
    struct parcel *first, *last;
    size_t queued;
    const struct link_handler *handler; /* NULL once the owner has let go */
    void *owner;
    bool paused;
    bool in_callback; /* freeing waits until the callback is back */
    bool doomed;
};

static void close_fds(struct parcel *parcel)
{
    while (parcel->fd_count)
        fd_close(&parcel->fds[--parcel->fd_count]);
}

static void drop_first(struct link *link)
{
    struct parcel *parcel = link->first;
    link->first = parcel->next;
    link->queued -= parcel->len - parcel->sent;
    close_fds(parcel);
    free(parcel);
}

/* Gives up on sending. What the peer has already sent is still read, and then the end of input. */
static void stop_sending(struct link *link)
{
    while (link->first)
        drop_first(link);
    shutdown(link->socket, SHUT_RDWR);
}

static void destroy(struct link *link)
{
    while (link->first)
        drop_first(link);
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
    link->doomed = true;
    if (!link->in_callback)
        destroy(link);
}

void link_finish(struct link *link)
{
    if (!link || !link->first) {
        link_close(link);
        return;
    }
    link->handler = NULL;
    event_del(link->readable);
    event_add(link->writable, &(struct timeval){.tv_sec = FINISH_SECONDS});
}

/* Delivers the whole messages at hand. False if the peer broke the format. */
static bool deliver(struct link *link)
{
    struct message *message;
    int found = 0;
    while (link->handler && !link->paused && (found = wire_next(&link->reader, &message)) > 0)
        link->handler->message(link->owner, link, message);
    return found >= 0;
}

static void on_readable(evutil_socket_t socket, short what, void *data)
{
    struct link *link = data;
    link->in_callback = true;
    bool alive = deliver(link);
    if (alive && link->handler && !link->paused && (what & EV_READ)) {
        ssize_t n = wire_fill(&link->reader, socket);
        alive = n > 0 ? deliver(link) : n < 0 && (errno == EAGAIN || errno == EINTR);
    }
    if (!alive && link->handler) {
        link->handler->closed(link->owner, link);
        link->doomed = true;
    }
    link->in_callback = false;
    if (link->doomed)
        destroy(link);
    else
        wire_reader_trim(&link->reader);
}

static void send_queue(struct link *link)
{
    while (link->first) {
        struct parcel *parcel = link->first;
        struct iovec rest = {parcel->bytes + parcel->sent, parcel->len - parcel->sent};
        ssize_t n = wire_push(link->socket, &rest, 1, parcel->fds, parcel->fd_count);
        if (n < 0) {
            if (errno != EAGAIN && errno != EINTR)
                stop_sending(link);
            return;
        }
        close_fds(parcel);
        parcel->sent += (size_t)n;
        link->queued -= (size_t)n;
        if (parcel->sent == parcel->len)
            drop_first(link);
    }
}

static void on_writable(evutil_socket_t socket, short what, void *data)
{
    struct link *link = data;
    (void)socket;
    send_queue(link);
    if (link->first && !(what & EV_TIMEOUT))
        return;
    event_del(link->writable);
    link->doomed = !link->handler;
    link->in_callback = true;
    if (link->handler && link->handler->drained)
        link->handler->drained(link->owner, link);
    link->in_callback = false;
    if (link->doomed)
        destroy(link);
}

struct link *link_open(struct event_base *base, int socket, const struct link_handler *handler,
                       void *owner)
{
    struct link *link = xalloc(sizeof(*link));
    link->socket = socket;
    link->readable = event_new(base, socket, EV_READ | EV_PERSIST, on_readable, link);
    link->writable = event_new(base, socket, EV_WRITE | EV_PERSIST, on_writable, link);
    if (!link->readable || !link->writable || event_add(link->readable, NULL) < 0)
        mem_exhausted();
    link_hand_over(link, handler, owner);
    return link;
}

void link_hand_over(struct link *link, const struct link_handler *handler, void *owner)
{
    link->handler = handler;
    link->owner = owner;
}

static void enqueue(struct link *link, const struct iovec parts[2], size_t sent, const int *fds,
                    unsigned fd_count)
{
    size_t len = parts[0].iov_len + parts[1].iov_len;
    struct parcel *parcel = xalloc(sizeof(*parcel) + len);
    memcpy(parcel->bytes, parts[0].iov_base, parts[0].iov_len);
    if (parts[1].iov_len)
        memcpy(parcel->bytes + parts[0].iov_len, parts[1].iov_base, parts[1].iov_len);
    parcel->len = len;
    parcel->sent = sent;
    while (sent == 0 && parcel->fd_count < fd_count) {
        parcel->fds[parcel->fd_count] = fcntl(fds[parcel->fd_count], F_DUPFD_CLOEXEC, 0);
        parcel->fd_count++;
    }
    if (link->first)
        link->last->next = parcel;
    else
        link->first = parcel;
    link->last = parcel;
    link->queued += len - sent;
    event_add(link->writable, NULL);
}

void link_send_fds(struct link *link, unsigned type, const void *data, size_t len, const int *fds,
                   unsigned fd_count)
{
    struct wire_header header = {(uint32_t)len, (uint16_t)type, (uint16_t)fd_count};
    struct iovec parts[] = {{&header, sizeof(header)}, {(void *)data, len}};
    if (len > WIRE_PAYLOAD_MAX || link->queued + len > QUEUE_MAX) {
        stop_sending(link);
        return;
    }
    ssize_t sent = link->first ? 0 : wire_push(link->socket, parts, COUNT(parts), fds, fd_count);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        stop_sending(link);
    else if (sent < (ssize_t)(sizeof(header) + len))
        enqueue(link, parts, sent < 0 ? 0 : (size_t)sent, fds, fd_count);
}

void link_send(struct link *link, unsigned type, const void *data, size_t len)
{
    link_send_fds(link, type, data, len, NULL, 0);
}

size_t link_queued(const struct link *link)
{
    return link->queued;
}

void link_pause(struct link *link, bool paused)
{
    if (link->paused == paused)
        return;
    link->paused = paused;
    if (paused) {
        event_del(link->readable);
        return;
    }
    event_add(link->readable, NULL);
    /* Whole messages may be waiting in the reader, with nothing more to come. */
    event_active(link->readable, EV_TIMEOUT, 0);
}
