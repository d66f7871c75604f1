#include "programs/proxy/relay.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

/* A direction that carries bulk moves to a pipe, which saves two copies. There are few of those, as
 * the user's other programs draw on the same allowance of pipe memory. */
enum {
    BLOCK = 16384,
    PIPE_SIZE = 1 << 20,
    PIPES_MAX = 12,
    FAREWELL_MS = 1000
};
enum {
    AGAIN = -1,
    BROKEN = -2
};

static atomic_int pipes_in_use;

struct flow {
    const struct relay_side *from, *to;
    short *from_events, *to_events;
    struct buf pending, reply;
    int pipe[2];
    size_t piped;
    bool is_filtered, ended, closed;
};

static ssize_t outcome(const struct relay_side *side, ssize_t n, short wanted, short *events)
{
    if (n > 0 || (n == 0 && !side->tls))
        return n;
    int why = side->tls ? SSL_get_error(side->tls, (int)n) : 0;
    if (why == SSL_ERROR_ZERO_RETURN)
        return wanted == POLLIN ? 0 : BROKEN;
    if (side->tls ? why != SSL_ERROR_WANT_READ && why != SSL_ERROR_WANT_WRITE
                  : errno != EAGAIN && errno != EINTR)
        return BROKEN;
    *events = (short)(*events | (!side->tls                   ? wanted
                                 : why == SSL_ERROR_WANT_READ ? POLLIN
                                                              : POLLOUT));
    return AGAIN;
}

static ssize_t side_read(const struct relay_side *side, char *block, short *events)
{
    ssize_t n = side->tls ? SSL_read(side->tls, block, BLOCK) : read(side->socket, block, BLOCK);
    return outcome(side, n, POLLIN, events);
}

static ssize_t side_write(const struct relay_side *side, const char *bytes, size_t len,
                          short *events)
{
    ssize_t n = side->tls ? SSL_write(side->tls, bytes, (int)len) : write(side->socket, bytes, len);
    return outcome(side, n, POLLOUT, events);
}

static void take_pipe(struct flow *flow)
{
    if (flow->from->tls || flow->to->tls)
        return;
    if (atomic_fetch_add(&pipes_in_use, 1) < PIPES_MAX &&
        pipe2(flow->pipe, O_CLOEXEC | O_NONBLOCK) == 0)
        fcntl(flow->pipe[0], F_SETPIPE_SZ, PIPE_SIZE);
    else
        atomic_fetch_sub(&pipes_in_use, 1);
}

static ssize_t fill(struct flow *flow)
{
    char block[BLOCK];
    if (flow->pipe[0] >= 0) {
        ssize_t n =
            splice(flow->from->socket, NULL, flow->pipe[1], NULL, PIPE_SIZE, SPLICE_F_NONBLOCK);
        flow->piped = n > 0 ? (size_t)n : 0;
        return outcome(flow->from, n, POLLIN, flow->from_events);
    }
    ssize_t n = side_read(flow->from, block, flow->from_events);
    if (n > 0 && flow->is_filtered) {
        int result =
            flow->from->filter(flow->from->data, block, (size_t)n, &flow->pending, &flow->reply);
        flow->is_filtered = result != RELAY_FILTER_DONE;
        return result < 0 ? BROKEN : n;
    }
    if (n > 0)
        buf_add(&flow->pending, block, (size_t)n);
    if (n == BLOCK)
        take_pipe(flow);
    return n;
}

static ssize_t drain(struct flow *flow)
{
    if (flow->pending.len) {
        ssize_t n = side_write(flow->to, flow->pending.data, flow->pending.len, flow->to_events);
        buf_drop(&flow->pending, n > 0 ? (size_t)n : 0);
        return n;
    }
    ssize_t n = splice(flow->pipe[0], NULL, flow->to->socket, NULL, flow->piped, SPLICE_F_NONBLOCK);
    flow->piped -= n > 0 ? (size_t)n : 0;
    return outcome(flow->to, n, POLLOUT, flow->to_events);
}

/* One read or write: a count, AGAIN or BROKEN. */
static ssize_t step(struct flow *flow)
{
    if (flow->closed)
        return AGAIN;
    if (flow->pending.len || flow->piped) {
        ssize_t n = drain(flow);
        /* A server may answer and close before it has read all: the answer still counts. */
        flow->closed = n == BROKEN;
        return flow->closed ? 0 : n;
    }
    if (!flow->ended) {
        ssize_t n = fill(flow);
        flow->ended = n == 0;
        return n;
    }
    if (flow->to->tls && SSL_shutdown(flow->to->tls) < 0 &&
        outcome(flow->to, -1, POLLOUT, flow->to_events) == AGAIN)
        return AGAIN;
    shutdown(flow->to->socket, SHUT_WR);
    flow->closed = true;
    return 0;
}

static void flow_free(struct flow *flow)
{
    atomic_fetch_sub(&pipes_in_use, flow->pipe[0] >= 0);
    fd_close(&flow->pipe[0]);
    fd_close(&flow->pipe[1]);
    buf_free(&flow->pending);
    buf_free(&flow->reply);
}

void relay_run(const struct relay_side *client, const struct relay_side *server,
               const struct buf *first)
{
    struct pollfd watched[2];
    CLEANUP(flow_free)
    struct flow up = {client, server, &watched[0].events, &watched[1].events, .pipe = {-1, -1}};
    CLEANUP(flow_free)
    struct flow down = {server, client, &watched[1].events, &watched[0].events, .pipe = {-1, -1}};
    up.is_filtered = client->filter;
    down.is_filtered = server->filter;
    if (first)
        buf_add(&up.pending, first->data, first->len);
    /* A client that cannot be written to is gone. */
    while (!down.closed || (!up.closed && down.ended)) {
        watched[0].events = watched[1].events = 0;
        ERR_clear_error();
        ssize_t sent = step(&up), received = sent == BROKEN ? BROKEN : step(&down);
        if (up.reply.len) {
            relay_farewell(client, up.reply.data, up.reply.len);
            return;
        }
        if (received == BROKEN) {
            /* A reset, so that neither side takes what it has got for the whole. */
            struct linger reset = {1, 0};
            setsockopt(sent == BROKEN ? server->socket : client->socket, SOL_SOCKET, SO_LINGER,
                       &reset, sizeof(reset));
            return;
        }
        watched[0].fd = watched[0].events ? client->socket : -1;
        watched[1].fd = watched[1].events ? server->socket : -1;
        if (sent == AGAIN && received == AGAIN && poll(watched, 2, -1) < 0 && errno != EINTR)
            return;
    }
}

void relay_farewell(const struct relay_side *side, const void *bytes, size_t len)
{
    char block[BLOCK];
    int64_t deadline = io_clock_ms() + FAREWELL_MS;
    for (size_t done = 0; done < len;) {
        short events = 0;
        ssize_t n = side_write(side, (const char *)bytes + done, len - done, &events);
        if (n == BROKEN || (n == AGAIN && io_wait(side->socket, events, FAREWELL_MS) <= 0))
            return;
        done += n > 0 ? (size_t)n : 0;
    }
    if (side->tls)
        SSL_shutdown(side->tls);
    shutdown(side->socket, SHUT_WR);
    /* Closing with unread input would send a reset, which can overtake the words. */
    while (io_clock_ms() < deadline && io_wait(side->socket, POLLIN, FAREWELL_MS) > 0 &&
           read(side->socket, block, sizeof(block)) > 0)
        continue;
}
