/* The user's own proxies, which a box's proxy goes through in turn. */
#pragma once

#include "base/json.h"

/* Adds what HTTPS_PROXY, HTTP_PROXY and NO_PROXY say to the proxy's configuration. */
int upstream_add_proxies(cJSON *config, struct error *err);
