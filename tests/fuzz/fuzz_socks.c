/* A SOCKS message never asks for more than the proxy's buffer, nor grants a malformed host. */
#include "fuzz.h"

#include "programs/proxy/socks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct endpoint to, again;
    enum socks_reply reply;
    bool usable;
    size_t greeting = socks_parse_greeting(data, size, &usable);
    assert(greeting <= SOCKS_MESSAGE_MAX && (!usable || greeting <= size));
    size_t request = socks_parse_request(data, size, &to, &reply);
    assert(request <= SOCKS_MESSAGE_MAX);
    if (reply == SOCKS_GRANTED) {
        struct endpoint_text printed = endpoint_print(&to);
        assert(request <= size && to.port);
        assert(endpoint_parse(printed.text, strlen(printed.text), 0, &again));
        assert(strcmp(again.host, to.host) == 0);
    }
    return 0;
}
