/* Stand-in addresses. In a filtered box every address is local, and the proxy's resolver gives each
 * name an address of its own from 198.19.0.0/16. When a client connects to such an address, the
 * proxy knows from that which name it means. */
#pragma once

#include "session/net/hosts.h"

/* These are for the main thread only. Names have indexes from 0 to stand_in_count() - 1. */

/* Returns the name's index, and assigns one if it has none. Once the table is full, the oldest name
 * gives up its index. */
size_t stand_in_assign(const char *name);

size_t stand_in_count(void);
const char *stand_in_name(size_t index);
struct in_addr stand_in_address(size_t index);

/* If the endpoint is a stand-in address, replaces that by its name. Any thread may call this. */
void stand_in_to_name(struct endpoint *endpoint);
