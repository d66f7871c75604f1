#include "programs/proxy/socks.h"

#include <string.h>

enum {
    CONNECT = 1,
    TYPE_IPV4 = 1,
    TYPE_NAME = 3,
    TYPE_IPV6 = 4
};

size_t socks_parse_greeting(const uint8_t *bytes, size_t len, bool *usable)
{
    size_t whole = len < 2 ? 2 : 2 + (size_t)bytes[1];
    *usable = len >= whole && bytes[0] == SOCKS_VERSION && memchr(bytes + 2, 0, whole - 2);
    return whole;
}

size_t socks_parse_request(const uint8_t *bytes, size_t len, struct endpoint *to,
                           enum socks_reply *reply)
{
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    *reply = SOCKS_BAD_ADDRESS;
    if (len < 5)
        return 5;
    unsigned type = bytes[3];
    size_t size = type == TYPE_IPV4   ? 4
                  : type == TYPE_IPV6 ? 16
                  : type == TYPE_NAME ? 1 + (size_t)bytes[4]
                                      : 0;
    if (size == 0 || len < 4 + size + 2)
        return size ? 4 + size + 2 : 5;
    *to = (struct endpoint){.port = (uint16_t)(bytes[4 + size] << 8 | bytes[5 + size])};
    if (type != TYPE_NAME) {
        memcpy(address.s6_addr + 16 - size, bytes + 4, size);
        endpoint_set_address(to, &address);
    }
    if (bytes[0] != SOCKS_VERSION || bytes[1] != CONNECT)
        *reply = SOCKS_BAD_COMMAND;
    else if (to->port &&
             (type != TYPE_NAME || endpoint_set_host(to, (const char *)bytes + 5, size - 1)))
        *reply = SOCKS_GRANTED;
    return 4 + size + 2;
}
