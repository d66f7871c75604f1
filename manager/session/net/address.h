/* IP addresses: which ones are special, and their conversion to and from socket addresses. */
#pragma once

#include "session/net/hosts.h"

#include <sys/socket.h>

/* Where the proxy listens inside a filtered box. */
#define NET_PROXY_HOST "127.0.0.1"
#define NET_PROXY_PORT 61080 /* for both HTTP and SOCKS5 */
#define NET_RESOLVER "127.0.0.1"

enum well_known_port {
    PORT_SSH = 22,
    PORT_DNS = 53,
    PORT_HTTP = 80,
    PORT_HTTPS = 443,
};

/* A box may reach a special address only by a rule that names it. This returns the words that go
 * before "address" in a message: "a loopback", "a metadata", "this host's own" and so on. It
 * returns NULL for an ordinary address, which includes the private ranges. `own` lists the
 * addresses of the host's interfaces. */
const char *address_special(const struct in6_addr *address, const struct in6_addr *own,
                            size_t own_count);

/* Whether the address is in 127.0.0.0/8 or is ::1. */
bool address_is_loopback(const struct in6_addr *address);

union socket_address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

/* The endpoint must be an address. Returns the size of the socket address. */
socklen_t address_to_socket(const struct endpoint *endpoint, union socket_address *out);

/* Returns false if `address` is NULL, or is neither IPv4 nor IPv6. */
bool address_from_socket(const struct sockaddr *address, struct endpoint *out);
