/* The control connections, on which box configures the proxy, changes rules, answers questions and
 * forwards ports. Only the main thread calls these. */
#pragma once

#include <poll.h>
#include <stddef.h>

enum {
    CONTROLS_MAX = 64,
    CONTROL_POLL_MAX = CONTROLS_MAX + 1 /* with the socket that accepts further ones */
};

/* Makes the owner's socket the first control connection. */
void control_init(void);

/* Fills in the entries to poll, and returns their number. */
size_t control_prepare_poll(struct pollfd *entries);

/* Serves the entries that poll has marked. Ends the process if the owner has closed its socket. */
void control_serve(const struct pollfd *entries, size_t count);
