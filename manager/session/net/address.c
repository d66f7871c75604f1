#include "session/net/address.h"

#include <limits.h>
#include <string.h>

struct address_range {
    uint8_t bytes[sizeof(struct in6_addr)];
    unsigned prefix_bits;
};

/* The range a.b.c.d/bits, mapped into IPv6. */
#define IPV4_RANGE(a, b, c, d, bits) \
    { \
        {[10] = 0xff, [11] = 0xff, a, b, c, d}, (bits) + MAPPED_IPV4_OFFSET *CHAR_BIT \
    }

static const struct address_range loopback_ranges[] = {
    IPV4_RANGE(127, 0, 0, 0, 8), /* 127.0.0.0/8 */
    {{[15] = 1}, 128},           /* ::1 */
};

/* The first match counts. */
static const struct {
    struct address_range range;
    const char *description;
} special_ranges[] = {
    /* As a destination, 0.0.0.0 and :: mean this host. */
    {IPV4_RANGE(0, 0, 0, 0, 8), "a loopback"},
    {{{0}, 128}, "a loopback"},

    /* The services that hand out a cloud machine's credentials. */
    {IPV4_RANGE(169, 254, 169, 254, 32), "a metadata"},                 /* most clouds */
    {IPV4_RANGE(100, 100, 100, 200, 32), "a metadata"},                 /* Alibaba */
    {IPV4_RANGE(168, 63, 129, 16, 32), "a metadata"},                   /* Azure */
    {IPV4_RANGE(192, 0, 0, 192, 32), "a metadata"},                     /* Oracle */
    {{{0xfd, 0x00, 0x0e, 0xc2}, 32}, "a metadata"},                     /* AWS: fd00:ec2::/32 */
    {{{0xfd, 0x20, 0x00, 0xce, [14] = 0x02, 0x54}, 128}, "a metadata"}, /* Google: fd20:ce::254 */

    {IPV4_RANGE(169, 254, 0, 0, 16), "a link-local"},
    {{{0xfe, 0x80}, 10}, "a link-local"},

    {IPV4_RANGE(224, 0, 0, 0, 3), "a multicast or reserved"},
    {{{0xff}, 8}, "a multicast or reserved"},
};

/* IPv6 ranges in which an IPv4 address follows the prefix, and which lead to that address. */
static const struct address_range ipv4_embedding_ranges[] = {
    {{0}, 96},                      /* IPv4-compatible */
    {{0x00, 0x64, 0xff, 0x9b}, 96}, /* NAT64 */
    {{0x20, 0x02}, 16},             /* 6to4 */
};

static bool is_in_range(const struct in6_addr *address, const struct address_range *range)
{
    size_t whole_bytes = range->prefix_bits / CHAR_BIT;
    unsigned extra_bits = range->prefix_bits % CHAR_BIT;

    if (memcmp(address->s6_addr, range->bytes, whole_bytes) != 0)
        return false;
    if (extra_bits == 0)
        return true;

    unsigned shift = CHAR_BIT - extra_bits;
    return address->s6_addr[whole_bytes] >> shift == range->bytes[whole_bytes] >> shift;
}

bool address_is_loopback(const struct in6_addr *address)
{
    for (size_t i = 0; i < COUNT(loopback_ranges); i++)
        if (is_in_range(address, &loopback_ranges[i]))
            return true;
    return false;
}

const char *address_special(const struct in6_addr *address, const struct in6_addr *own,
                            size_t own_count)
{
    if (address_is_loopback(address))
        return "a loopback";

    for (size_t i = 0; i < COUNT(special_ranges); i++)
        if (is_in_range(address, &special_ranges[i].range))
            return special_ranges[i].description;

    for (size_t i = 0; i < own_count; i++)
        if (IN6_ARE_ADDR_EQUAL(address, &own[i]))
            return "this host's own";

    /* An address that embeds another is as special as that one. */
    for (size_t i = 0; i < COUNT(ipv4_embedding_ranges); i++) {
        const struct address_range *range = &ipv4_embedding_ranges[i];
        if (!is_in_range(address, range))
            continue;

        struct in_addr ipv4;
        memcpy(&ipv4, address->s6_addr + range->prefix_bits / CHAR_BIT, sizeof(ipv4));

        struct in6_addr embedded = address_from_ipv4(ipv4);
        return address_special(&embedded, own, own_count);
    }
    return NULL;
}

socklen_t address_to_socket(const struct endpoint *endpoint, union socket_address *out)
{
    if (IN6_IS_ADDR_V4MAPPED(&endpoint->address)) {
        out->ipv4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(endpoint->port)};
        memcpy(&out->ipv4.sin_addr, endpoint->address.s6_addr + MAPPED_IPV4_OFFSET,
               sizeof(out->ipv4.sin_addr));
        return sizeof(out->ipv4);
    }

    out->ipv6 = (struct sockaddr_in6){
        .sin6_family = AF_INET6,
        .sin6_port = htons(endpoint->port),
        .sin6_addr = endpoint->address,
    };
    return sizeof(out->ipv6);
}

bool address_from_socket(const struct sockaddr *address, struct endpoint *out)
{
    if (!address)
        return false;

    if (address->sa_family == AF_INET) {
        struct sockaddr_in ipv4;
        memcpy(&ipv4, address, sizeof(ipv4));

        struct in6_addr mapped = address_from_ipv4(ipv4.sin_addr);
        endpoint_set_address(out, &mapped);
        out->port = ntohs(ipv4.sin_port);
        return true;
    }

    if (address->sa_family == AF_INET6) {
        struct sockaddr_in6 ipv6;
        memcpy(&ipv6, address, sizeof(ipv6));

        endpoint_set_address(out, &ipv6.sin6_addr);
        out->port = ntohs(ipv6.sin6_port);
        return true;
    }

    return false;
}
