/* Whatever passes as a host is plain text, and means the same when it is printed and read again. */
#include "fuzz.h"

#include "session/net/hosts.h"

#include <arpa/inet.h>

static void check_endpoint(const struct endpoint *endpoint)
{
    struct endpoint_text printed = endpoint_print(endpoint);
    struct endpoint again;
    struct in_addr number;
    assert(!endpoint->host[strspn(endpoint->host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:")]);
    assert(endpoint->is_address || !inet_aton(endpoint->host, &number));
    assert(endpoint_parse(printed.text, strlen(printed.text), 0, &again));
    assert(strcmp(again.host, endpoint->host) == 0 && again.port == endpoint->port);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *text = xstrndup((const char *)data, size);
    struct host_pattern pattern, again;
    struct endpoint endpoint;
    struct error err;
    if (endpoint_parse((const char *)data, size, 443, &endpoint))
        check_endpoint(&endpoint);
    if (host_pattern_parse(text, &pattern, &err) == 0) {
        autofree char *printed = host_pattern_print(&pattern);
        assert(host_pattern_parse(printed, &again, &err) == 0 && again.kind == pattern.kind);
        assert(host_pattern_matches(&again, &pattern.base) == (pattern.kind != HOST_SUBDOMAINS));
    }
    return 0;
}
