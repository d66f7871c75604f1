#include "programs/proxy/socks.h"

#include <string.h>

/* The offsets in a greeting. */
enum {
    GREETING_VERSION_BYTE = 0,
    GREETING_METHOD_COUNT = 1,
    GREETING_METHODS = 2,
};

/* The offsets in a request. The port follows the address. */
enum {
    REQUEST_VERSION_BYTE = 0,
    REQUEST_COMMAND = 1,
    REQUEST_ADDRESS_TYPE = 3,
    REQUEST_ADDRESS = 4,
};

enum {
    COMMAND_CONNECT = 1,
    PORT_SIZE = 2,
    /* With the first byte of the address, the length of a request is known. */
    REQUEST_PREFIX_SIZE = REQUEST_ADDRESS + 1,
};

size_t socks_parse_greeting(const uint8_t *bytes, size_t len, bool *usable)
{
    *usable = false;
    if (len < GREETING_METHODS)
        return GREETING_METHODS;

    size_t method_count = bytes[GREETING_METHOD_COUNT];
    size_t total = GREETING_METHODS + method_count;
    if (len >= total && bytes[GREETING_VERSION_BYTE] == SOCKS_VERSION)
        *usable = memchr(bytes + GREETING_METHODS, SOCKS_NO_AUTHENTICATION, method_count) != NULL;
    return total;
}

/* Returns 0 for an unknown type. A name starts with a byte that gives its length. */
static size_t address_size(unsigned type, const uint8_t *address)
{
    switch (type) {
    case SOCKS_ADDRESS_IPV4:
        return sizeof(struct in_addr);
    case SOCKS_ADDRESS_IPV6:
        return sizeof(struct in6_addr);
    case SOCKS_ADDRESS_NAME:
        return 1 + (size_t)address[0];
    default:
        return 0;
    }
}

/* Returns false for a name that is not valid. */
static bool read_host(unsigned type, const uint8_t *address, struct endpoint *to)
{
    if (type == SOCKS_ADDRESS_NAME)
        return endpoint_set_host(to, (const char *)address + 1, address[0]);

    struct in6_addr ipv6;
    if (type == SOCKS_ADDRESS_IPV4) {
        struct in_addr ipv4;
        memcpy(&ipv4, address, sizeof(ipv4));
        ipv6 = address_from_ipv4(ipv4);
    } else {
        memcpy(&ipv6, address, sizeof(ipv6));
    }

    endpoint_set_address(to, &ipv6);
    return true;
}

size_t socks_parse_request(const uint8_t *bytes, size_t len, struct endpoint *to,
                           enum socks_reply *reply)
{
    *reply = SOCKS_BAD_ADDRESS;
    if (len < REQUEST_PREFIX_SIZE)
        return REQUEST_PREFIX_SIZE;

    unsigned type = bytes[REQUEST_ADDRESS_TYPE];
    const uint8_t *address = bytes + REQUEST_ADDRESS;
    size_t size = address_size(type, address);
    if (size == 0)
        return REQUEST_PREFIX_SIZE;

    size_t total = REQUEST_ADDRESS + size + PORT_SIZE;
    if (len < total)
        return total;

    uint16_t port;
    memcpy(&port, address + size, sizeof(port));
    *to = (struct endpoint){.port = ntohs(port)};
    bool has_host = read_host(type, address, to);

    if (bytes[REQUEST_VERSION_BYTE] != SOCKS_VERSION || bytes[REQUEST_COMMAND] != COMMAND_CONNECT)
        *reply = SOCKS_BAD_COMMAND;
    else if (has_host && to->port != 0)
        *reply = SOCKS_GRANTED;
    return total;
}
