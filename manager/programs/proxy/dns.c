#include "programs/proxy/dns.h"

#include <string.h>

enum {
    HEADER = 12,
    LABEL_MAX = 63,
    NO_SUCH_NAME = 3
};

bool dns_parse(const uint8_t *packet, size_t len, struct dns_query *query)
{
    char name[HOST_NAME_LENGTH_MAX + 1];
    size_t at = HEADER, used = 0;
    bool plain = true;
    /* A standard query with one question. */
    if (len <= HEADER || (packet[2] & 0xf8) || packet[4] != 0 || packet[5] != 1)
        return false;
    for (size_t label; (label = packet[at++]); at += label) {
        if (label > LABEL_MAX || at + label >= len || used + label + 1 > sizeof(name))
            return false;
        plain &= !memchr(packet + at, '.', label);
        memcpy(name + used, packet + at, label);
        used += label;
        name[used++] = '.';
    }
    if (at + 4 > len)
        return false;
    *query = (struct dns_query){.len = at + 4};
    query->has_name =
        plain && endpoint_set_host(&query->name, name, used) && !query->name.is_address;
    query->wants_address = query->has_name && memcmp(packet + at, "\0\1\0\1", 4) == 0;
    return true;
}

size_t dns_answer(uint8_t packet[DNS_PACKET_MAX], const struct dns_query *query,
                  const struct in_addr *address)
{
    /* The question's name, type A, class IN, 30 seconds, and 4 bytes. */
    static const uint8_t record[] = {0xc0, HEADER, 0, 1, 0, 1, 0, 0, 0, 30, 0, 4};
    packet[2] = 0x84 | (packet[2] & 1);
    packet[3] = query->has_name ? 0x80 : 0x80 | NO_SUCH_NAME;
    memset(packet + 6, 0, 6);
    if (!address)
        return query->len;
    packet[7] = 1;
    memcpy(packet + query->len, record, sizeof(record));
    memcpy(packet + query->len + sizeof(record), address, 4);
    return query->len + sizeof(record) + 4;
}
