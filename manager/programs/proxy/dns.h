/* DNS messages (RFC 1035) for the box's resolver, which answers by itself and forwards nothing. */
#pragma once

#include "session/net/hosts.h"

enum {
    DNS_PACKET_MAX = 512
};

struct dns_query {
    size_t len;         /* of the header and the question */
    bool has_name;      /* the question is about a valid host name, which is in `name` */
    bool wants_address; /* and it asks for that name's IPv4 address */
    struct endpoint name;
};

/* Returns false for a packet that should get no answer. */
bool dns_parse(const uint8_t *packet, size_t len, struct dns_query *query);

/* Turns the query in `packet` into its answer, and returns the answer's length. If `address` is
 * NULL, the answer says that there is no such record. */
size_t dns_answer(uint8_t packet[DNS_PACKET_MAX], const struct dns_query *query,
                  const struct in_addr *address);
