/* A link is a message socket on the supervisor's event loop. Sending on it never blocks. */
#pragma once

#include "base/wire.h"

struct event_base;
struct link;

/* Any of these callbacks may close this link or another. */
struct link_handler {
    /* The message is valid only during the call. */
    void (*message)(void *owner, struct message *message);

    /* The other end has gone, or has broken the format. The link is freed when this returns. */
    void (*closed)(void *owner);

    /* Optional: everything that had to be queued has now been sent. */
    void (*drained)(void *owner);
};

/* Takes over the socket. */
NEVER_NULL struct link *link_open(struct event_base *base, int socket,
                                  const struct link_handler *handler, void *owner);

/* Gives the link to another owner, from the next message on. */
void link_hand_over(struct link *link, const struct link_handler *handler, void *owner);

/* These queue whatever the socket does not take at once. The owner should keep an eye on
 * link_queued: a link whose queue passes 64 MiB is shut down. Descriptors stay the caller's. */
void link_send(struct link *link, unsigned type, const void *data, size_t len);
void link_send_fds(struct link *link, unsigned type, const void *data, size_t len, const int *fds,
                   unsigned fd_count);

/* Returns how many bytes wait to be sent. */
size_t link_queued(const struct link *link);

/* While a link is paused, no message is delivered, and the other end's writes back up. */
void link_pause(struct link *link, bool paused);

/* Both end the owner's use of the link, without a call of `closed`, and accept NULL. link_finish
 * first sends what is queued, and gives the other end a few seconds to take it. */
void link_close(struct link *link);
void link_finish(struct link *link);
