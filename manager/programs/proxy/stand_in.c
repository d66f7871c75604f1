#include "programs/proxy/stand_in.h"

#include "base/text.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* 198.19.0.1, which is clear of the subnet of the box's interface and of its broadcast address.
 * The number does not fit an enum. */
#define FIRST_ADDRESS 0xc6130001U

enum {
    NAMES_MAX = 16384
};

/* Only the main thread changes the names, so it can read them without the lock. */
static struct strv names;
static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
static size_t next_index;

size_t stand_in_assign(const char *name)
{
    for (size_t i = 0; i < names.count; i++)
        if (text_is(names.items[i], name))
            return i;

    size_t index = next_index;
    next_index = (next_index + 1) % NAMES_MAX;

    pthread_mutex_lock(&names_lock);
    if (index == names.count) {
        strv_add(&names, name);
    } else {
        free(names.items[index]);
        names.items[index] = xstrdup(name);
    }
    pthread_mutex_unlock(&names_lock);

    return index;
}

size_t stand_in_count(void)
{
    return names.count;
}

const char *stand_in_name(size_t index)
{
    return names.items[index];
}

struct in_addr stand_in_address(size_t index)
{
    return (struct in_addr){.s_addr = htonl((uint32_t)(FIRST_ADDRESS + index))};
}

void stand_in_to_name(struct endpoint *endpoint)
{
    if (!endpoint->is_address || !IN6_IS_ADDR_V4MAPPED(&endpoint->address))
        return;

    /* An address below the first wraps round to a large index. */
    uint32_t ipv4;
    memcpy(&ipv4, endpoint->address.s6_addr + MAPPED_IPV4_OFFSET, sizeof(ipv4));
    size_t index = ntohl(ipv4) - FIRST_ADDRESS;

    pthread_mutex_lock(&names_lock);
    if (index < names.count)
        *endpoint = endpoint_of(names.items[index], endpoint->port);
    pthread_mutex_unlock(&names_lock);
}
