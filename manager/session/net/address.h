/* Addresses: those that only a rule naming them may reach, and their socket form. */
#pragma once

#include "session/net/hosts.h"

#include <sys/socket.h>

/* Inside a filtered box. */
#define NET_PROXY_HOST "127.0.0.1"
#define NET_PROXY_PORT 61080 /* HTTP and SOCKS5 */
#define NET_RESOLVER "127.0.0.1"

/* "a loopback", "a link-local", "a metadata", "this host's own" and so on; NULL for an ordinary
 * address, which a private one is too. `own` are the host's addresses. */
const char *address_special(const struct in6_addr *address, const struct in6_addr *own,
                            size_t own_count);

bool address_is_loopback(const struct in6_addr *address);

union socket_address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

socklen_t address_to_socket(const struct endpoint *endpoint, union socket_address *out);
bool address_from_socket(const struct sockaddr *address, struct endpoint *out);
