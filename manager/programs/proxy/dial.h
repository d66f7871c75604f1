/* Outgoing connections: to a server, directly or through the user's own ("upstream") proxy, and to
 * a loopback port. */
#pragma once

#include "base/json.h"
#include "programs/proxy/connection.h"

/* Reads the upstream proxies, and the hosts that bypass them, from the configuration. */
int dial_load(const cJSON *config, struct error *err);

enum dial_purpose {
    DIAL_TUNNEL,     /* any bytes: an upstream proxy is asked to CONNECT */
    DIAL_PLAIN_HTTP, /* one HTTP request, which an upstream proxy takes itself */
};

/* Checks `connection->to` against the rules, and connects `connection->server` to it. The name is
 * resolved only once, so the address that was checked is the one that is used. If the rules refuse
 * the connection, the error's kind is ERROR_REFUSED. */
int dial_out(struct connection *connection, enum dial_purpose purpose, struct error *err);

/* The Proxy-Authorization value for a connection that is `via_upstream`, or NULL. */
const char *dial_upstream_credentials(void);

enum dial_network {
    NETWORK_OF_HOST,
    NETWORK_OF_BOX
};

/* Connects to a port on that network's loopback, by IPv4 or else IPv6. Returns the socket or -1. */
int dial_loopback(uint16_t port, enum dial_network network);
