/* A SOCKS message never asks for more than the proxy's buffer, nor grants a malformed host. */
#include "fuzz.h"

#include "programs/proxy/socks.h"

static void check_greeting(const uint8_t *data, size_t size)
{
    bool usable;
    size_t len = socks_parse_greeting(data, size, &usable);

    assert(len <= SOCKS_MESSAGE_MAX);
    if (usable)
        assert(len <= size);
}

static void check_request(const uint8_t *data, size_t size)
{
    struct endpoint to;
    enum socks_reply reply;
    size_t len = socks_parse_request(data, size, &to, &reply);

    assert(len <= SOCKS_MESSAGE_MAX);
    if (reply != SOCKS_GRANTED)
        return;

    assert(len <= size);
    assert(to.port != 0);

    struct endpoint_text printed = endpoint_print(&to);
    struct endpoint again;
    assert(endpoint_parse(printed.text, strlen(printed.text), 0, &again));
    assert(strcmp(again.host, to.host) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_greeting(data, size);
    check_request(data, size);
    return 0;
}
