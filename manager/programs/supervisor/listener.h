/* The socket on which clients connect, and its entry in the run lock, through which they find it.
 */
#pragma once

#include "base/error.h"
#include "session/client/running_box.h"

struct event_base;
struct listener;

/* Takes over a new connection. */
typedef void listener_handler(void *owner, int socket);

/* Starts accepting on START_LISTENER_FD, which is bound to `box->socket`. Returns NULL on error. */
struct listener *listener_start(struct event_base *base, struct running_box *box,
                                listener_handler *on_connection, void *owner, struct error *err);

/* Creates the socket anew if it has vanished, as after a logout. Updates `box->socket`. */
void listener_recreate(struct listener *listener);

/* Removes the socket and frees the listener, which may be NULL. From then on a client finds the run
 * lock held but no socket, and waits until it can start the box anew. */
void listener_stop(struct listener *listener);
