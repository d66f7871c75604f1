/* Any query is read within its bytes, and its answer fits a packet and repeats the question. */
#include "fuzz.h"

#include "programs/proxy/dns.h"

enum {
    ID_SIZE = 2,
    HEADER_SIZE = 12
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dns_query query;
    if (size > DNS_PACKET_MAX)
        return 0;
    if (!dns_parse(data, size, &query))
        return 0;

    uint8_t packet[DNS_PACKET_MAX];
    struct in_addr address = {.s_addr = 1};
    memcpy(packet, data, size);
    size_t len = dns_answer(packet, &query, query.wants_address ? &address : NULL);

    assert(query.len <= size);
    assert(query.len <= len && len <= sizeof(packet));
    assert(memcmp(packet, data, ID_SIZE) == 0);
    assert(memcmp(packet + HEADER_SIZE, data + HEADER_SIZE, query.len - HEADER_SIZE) == 0);

    /* Two resolvers must not keep answering each other. */
    assert(!dns_parse(packet, len, &query));
    return 0;
}
