/* What a SOCKS5 client says before its data. Each parser returns how long the message is, as far as
 * the bytes at hand tell; it is complete once that is no more than `len`. */
#pragma once

#include "session/net/hosts.h"

enum {
    SOCKS_VERSION = 5,
    SOCKS_MESSAGE_MAX = 262
};

enum socks_reply {
    SOCKS_GRANTED = 0,
    SOCKS_NOT_ALLOWED = 2,
    SOCKS_UNREACHABLE = 4,
    SOCKS_BAD_COMMAND = 7,
    SOCKS_BAD_ADDRESS = 8,
};

/* `usable`: whether the client can do without authentication. */
size_t socks_parse_greeting(const uint8_t *bytes, size_t len, bool *usable);

/* `reply` is SOCKS_GRANTED for a well-formed CONNECT. */
size_t socks_parse_request(const uint8_t *bytes, size_t len, struct endpoint *to,
                           enum socks_reply *reply);
