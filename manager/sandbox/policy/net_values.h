/* The values of the network options: hosts and ports. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Besides hosts, allow_net takes "true", "false" and this value, which stands for an empty list. */
#define NET_EMPTY_LIST "[]"

/* Whether a value of allow_net is "true" or "false". */
bool net_is_switch(const char *value);

/* Whether a value of allow_net is a host pattern, and so neither a switch nor the empty list. */
bool net_is_host(const char *value);

/* Validates a host pattern and returns its standard form, or NULL. */
char *net_normalize_host(const char *value, struct error *err);

/* Whether a pattern in its standard form is `*` or `*:PORT`. */
bool net_matches_every_host(const char *pattern);

/* Parses [HOSTPORT:]PORT if `paired`, and else a single port. A single port sets both results. */
int net_parse_ports(const char *value, bool paired, uint16_t *host_port, uint16_t *box_port,
                    struct error *err);
