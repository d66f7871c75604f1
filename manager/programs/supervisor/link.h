/* A message socket on the supervisor's event loop. Sending never blocks. */
#pragma once

#include "base/wire.h"

struct event_base;
struct link;

struct link_handler {
    /* The message lasts for the call. Any callback may close this link or another. */
    void (*message)(void *owner, struct link *link, struct message *message);
    /* The peer is gone or broke the format. The link is freed when this returns. */
    void (*closed)(void *owner, struct link *link);
    /* Optional: all that had to be queued has now been sent. */
    void (*drained)(void *owner, struct link *link);
};

/* Takes the socket over. */
struct link *link_open(struct event_base *base, int socket, const struct link_handler *handler,
                       void *owner);

/* Gives the link to another owner, from the next message on. */
void link_hand_over(struct link *link, const struct link_handler *handler, void *owner);

/* Queues what the socket does not take at once. The owner bounds that with link_queued; a link
 * whose queue passes 64 MiB is treated as gone. Descriptors stay the caller's. */
void link_send(struct link *link, unsigned type, const void *data, size_t len);
void link_send_fds(struct link *link, unsigned type, const void *data, size_t len, const int *fds,
                   unsigned fd_count);
size_t link_queued(const struct link *link);

/* While paused, no message is delivered and the peer's writes back up. */
void link_pause(struct link *link, bool paused);

/* Both end the owner's use of the link, without a `closed` call, and accept NULL. link_finish
 * first sends what is queued, giving the peer a few seconds to take it. */
void link_close(struct link *link);
void link_finish(struct link *link);
