/* Any query is read within its bytes, and its answer fits a packet and repeats the question. */
#include "fuzz.h"

#include "programs/proxy/dns.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t packet[DNS_PACKET_MAX];
    struct dns_query query;
    if (size > sizeof(packet) || !dns_parse(data, size, &query))
        return 0;
    memcpy(packet, data, size);
    struct in_addr address = {1};
    size_t len = dns_answer(packet, &query, query.wants_address ? &address : NULL);
    assert(query.len <= size && query.len <= len && len <= sizeof(packet));
    assert(memcmp(packet, data, 2) == 0 && memcmp(packet + 12, data + 12, query.len - 12) == 0);
    /* Two resolvers must not keep answering each other. */
    assert(!dns_parse(packet, len, &query));
    return 0;
}
