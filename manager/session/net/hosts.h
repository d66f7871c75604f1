/* The one parser for host names and addresses, and the patterns that policies list. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

#include <netinet/in.h>
#include <stdint.h>

enum {
    HOST_NAME_LENGTH_MAX = 253
};

struct endpoint {
    char host[HOST_NAME_LENGTH_MAX + 1]; /* in lower case, without a trailing dot or brackets */
    uint16_t port;
    bool is_address;
    struct in6_addr address; /* IPv4 as ::ffff:a.b.c.d */
};

/* A name or an address. Whatever a resolver might read as a number, such as 127.1, is neither. */
bool endpoint_set_host(struct endpoint *endpoint, const char *text, size_t len);
void endpoint_set_address(struct endpoint *endpoint, const struct in6_addr *address);

/* HOST[:PORT], with an IPv6 address in brackets. */
bool endpoint_parse(const char *text, size_t len, uint16_t default_port, struct endpoint *endpoint);

struct endpoint_text {
    char text[HOST_NAME_LENGTH_MAX + 16];
};

/* HOST:PORT, or only the host where the port is 0. */
struct endpoint_text endpoint_print(const struct endpoint *endpoint);

struct host_pattern {
    enum {
        HOST_EXACT,
        HOST_SUBDOMAINS,
        HOST_ANY
    } kind;
    struct endpoint base; /* port 0: any */
};

int host_pattern_parse(const char *text, struct host_pattern *pattern, struct error *err);
NEVER_NULL char *host_pattern_print(const struct host_pattern *pattern);
bool host_pattern_matches(const struct host_pattern *pattern, const struct endpoint *endpoint);

struct host_list {
    struct host_pattern *items;
    size_t count;
};

enum {
    HOST_LIST_MAX = 8192
};

int host_list_add(struct host_list *list, const char *text, struct error *err);
void host_list_remove(struct host_list *list, const char *text);
const struct host_pattern *host_list_find(const struct host_list *list,
                                          const struct endpoint *endpoint);

/* Whether the list has this very address, not merely a wildcard that takes it in. */
bool host_list_names(const struct host_list *list, const struct endpoint *address);
