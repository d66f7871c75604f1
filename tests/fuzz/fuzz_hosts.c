/* Whatever passes as a host is plain text, and means the same when it is printed and read again. */
#include "fuzz.h"

#include "session/net/address.h"

#include <arpa/inet.h>

static void check_endpoint(const char *text, size_t len)
{
    struct endpoint endpoint;
    if (!endpoint_parse(text, len, PORT_HTTPS, &endpoint))
        return;

    size_t plain_len = strspn(endpoint.host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:");
    assert(plain_len == strlen(endpoint.host));

    /* The resolver must not take a name for an address. */
    struct in_addr address;
    if (!endpoint.is_address)
        assert(!inet_aton(endpoint.host, &address));

    struct endpoint_text printed = endpoint_print(&endpoint);
    struct endpoint again;
    assert(endpoint_parse(printed.text, strlen(printed.text), 0, &again));
    assert(strcmp(again.host, endpoint.host) == 0);
    assert(again.port == endpoint.port);
}

static void check_pattern(const char *text)
{
    struct host_pattern pattern;
    struct error err;
    if (host_pattern_parse(text, &pattern, &err) < 0)
        return;

    autofree char *printed = host_pattern_print(&pattern);
    struct host_pattern again;
    assert(host_pattern_parse(printed, &again, &err) == 0);
    assert(again.kind == pattern.kind);

    /* Only a pattern for subdomains does not match its own base. */
    assert(host_pattern_matches(&again, &pattern.base) == (pattern.kind != HOST_SUBDOMAINS));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *text = xstrndup((const char *)data, size);

    check_endpoint((const char *)data, size);
    check_pattern(text);
    return 0;
}
