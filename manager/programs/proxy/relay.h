/* Moves bytes both ways between two sockets until both directions have ended. */
#pragma once

#include "base/buf.h"

#include <openssl/types.h>

/* What a filter returns once all that follows may pass as it is. */
enum {
    RELAY_FILTER_DONE = 1
};

struct relay_side {
    int socket; /* not blocking */
    SSL *tls;   /* or NULL */
    /* Optional: turns what is read from this side into what goes to the other. If it fails, what it
     * has put in `reply` goes back instead, and the relay ends. */
    int (*filter)(void *data, char *bytes, size_t len, struct buf *out, struct buf *reply);
    void *data;
};

/* `first` goes to the server before anything else, and may be NULL. */
void relay_run(const struct relay_side *client, const struct relay_side *server,
               const struct buf *first);

/* Sends last words, and lets the peer read them before the connection is closed. */
void relay_farewell(const struct relay_side *side, const void *bytes, size_t len);
