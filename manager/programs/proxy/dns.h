/* DNS messages for the box's stub resolver, which answers by itself and forwards nothing. */
#pragma once

#include "session/net/hosts.h"

enum {
    DNS_PACKET_MAX = 512
};

struct dns_query {
    size_t len; /* of the header and the question */
    bool has_name, wants_address;
    struct endpoint name;
};

/* False for a packet that deserves no answer. */
bool dns_parse(const uint8_t *packet, size_t len, struct dns_query *query);

/* Turns the query in `packet` into its answer, and returns the length. Without `address`, the name
 * has no such record. */
size_t dns_answer(uint8_t packet[DNS_PACKET_MAX], const struct dns_query *query,
                  const struct in_addr *address);
