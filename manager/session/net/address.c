#include "session/net/address.h"

#include <string.h>

#define FOUR(a, b, c, d) \
    { \
        [10] = 0xff, [11] = 0xff, a, b, c, d \
    }

struct range {
    uint8_t bytes[16];
    unsigned bits;
    const char *what;
};

/* The first match counts. */
static const struct range special[] = {
    {FOUR(127, 0, 0, 0), 96 + 8, "a loopback"},
    {{[15] = 1}, 128, "a loopback"},
    {FOUR(0, 0, 0, 0), 96 + 8, "a loopback"}, /* as a destination, 0.0.0.0 and :: mean this host */
    {{0}, 128, "a loopback"},
    {FOUR(169, 254, 169, 254), 128, "a metadata"},
    {FOUR(100, 100, 100, 200), 128, "a metadata"},
    {FOUR(168, 63, 129, 16), 128, "a metadata"},
    {FOUR(192, 0, 0, 192), 128, "a metadata"},
    {{0xfd, 0x00, 0x0e, 0xc2}, 32, "a metadata"},
    {{0xfd, 0x20, 0x00, 0xce, [14] = 0x02, 0x54}, 128, "a metadata"},
    {FOUR(169, 254, 0, 0), 96 + 16, "a link-local"},
    {{0xfe, 0x80}, 10, "a link-local"},
    {FOUR(224, 0, 0, 0), 96 + 3, "a multicast or reserved"},
    {{0xff}, 8, "a multicast or reserved"},
};

/* IPv6 ranges with an IPv4 address right after the prefix: compatible, NAT64 and 6to4. */
static const struct range wrappers[] = {
    {{0}, 96, NULL},
    {{0x00, 0x64, 0xff, 0x9b}, 96, NULL},
    {{0x20, 0x02}, 16, NULL},
};

static bool is_in(const struct in6_addr *address, const struct range *range)
{
    size_t whole = range->bits / 8;
    unsigned rest = range->bits % 8;
    return memcmp(address->s6_addr, range->bytes, whole) == 0 &&
           (rest == 0 || (address->s6_addr[whole] ^ range->bytes[whole]) >> (8 - rest) == 0);
}

const char *address_special(const struct in6_addr *address, const struct in6_addr *own,
                            size_t own_count)
{
    for (size_t i = 0; i < COUNT(special); i++)
        if (is_in(address, &special[i]))
            return special[i].what;
    for (size_t i = 0; i < own_count; i++)
        if (IN6_ARE_ADDR_EQUAL(address, &own[i]))
            return "this host's own";
    for (size_t i = 0; i < COUNT(wrappers); i++) {
        struct in6_addr inner = {.s6_addr = FOUR(0, 0, 0, 0)};
        memcpy(inner.s6_addr + 12, address->s6_addr + wrappers[i].bits / 8, 4);
        if (is_in(address, &wrappers[i]))
            return address_special(&inner, own, own_count);
    }
    return NULL;
}

bool address_is_loopback(const struct in6_addr *address)
{
    return is_in(address, &special[0]) || is_in(address, &special[1]);
}

socklen_t address_to_socket(const struct endpoint *endpoint, union socket_address *out)
{
    if (!IN6_IS_ADDR_V4MAPPED(&endpoint->address)) {
        out->six =
            (struct sockaddr_in6){AF_INET6, htons(endpoint->port), .sin6_addr = endpoint->address};
        return sizeof(out->six);
    }
    out->four = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(endpoint->port)};
    memcpy(&out->four.sin_addr, endpoint->address.s6_addr + 12, 4);
    return sizeof(out->four);
}

bool address_from_socket(const struct sockaddr *address, struct endpoint *out)
{
    union socket_address copy = {0};
    struct in6_addr mapped = {.s6_addr = FOUR(0, 0, 0, 0)};
    if (!address || (address->sa_family != AF_INET && address->sa_family != AF_INET6))
        return false;
    bool four = address->sa_family == AF_INET;
    memcpy(&copy, address, four ? sizeof(copy.four) : sizeof(copy.six));
    memcpy(mapped.s6_addr + 12, &copy.four.sin_addr, 4);
    endpoint_set_address(out, four ? &mapped : &copy.six.sin6_addr);
    out->port = ntohs(four ? copy.four.sin_port : copy.six.sin6_port);
    return true;
}
