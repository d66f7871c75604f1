/* The file `rate` is a header and a ring with a count for each tenth of a second. A call changes
 * one slot with one write, under a lock that ends with the process, so SIGKILL can lose nothing.
 * Time is that since boot, which nobody can set; the header says which boot. */
#include "registry/rate.h"

#include "base/files.h"
#include "base/text.h"
#include "registry/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define RATE_MAGIC "box-rate "

enum {
    RATE_VERSION = 1,
    TICK_MS = 100,
    SLOTS = 60000 / TICK_MS + 1, /* the oldest tick still has a part in the minute */
    HEADER_SIZE = 64
};

struct slot {
    int64_t tick;
    uint64_t calls;
};

struct ledger {
    char header[HEADER_SIZE];
    struct slot slots[SLOTS];
};

static int load(const struct places *places, int fd, struct ledger *ledger, struct error *err)
{
    autobuf struct buf boot = {0};
    char header[HEADER_SIZE] = "";
    file_read_trusted("/proc/sys/kernel/random/boot_id", HEADER_SIZE, &boot);
    snprintf(header, sizeof(header), RATE_MAGIC "%d\n%.40s", RATE_VERSION, buf_text(&boot));
    if (pread(fd, ledger, sizeof(*ledger), 0) < 0)
        return registry_fail(places, err);
    if (memcmp(ledger->header, header, HEADER_SIZE) == 0)
        return 0;
    ledger->header[HEADER_SIZE - 1] = '\0';
    if (text_starts(ledger->header, RATE_MAGIC) &&
        strtoul(ledger->header + strlen(RATE_MAGIC), NULL, 10) > RATE_VERSION)
        return fail(err, "a newer box wrote %s/rate; upgrade box", places->data);
    memset(ledger, 0, sizeof(*ledger));
    if (ftruncate(fd, 0) < 0 || pwrite(fd, header, HEADER_SIZE, 0) != HEADER_SIZE)
        return registry_fail(places, err);
    return 0;
}

/* The tick that must leave the minute before there is room for a call, or -1. */
static int64_t blocking_tick(const struct ledger *ledger, int64_t now, uint64_t limit)
{
    for (int64_t tick = now; tick > now - SLOTS && tick >= 0; tick--) {
        const struct slot *slot = &ledger->slots[tick % SLOTS];
        if (slot->tick != tick)
            continue;
        if (slot->calls >= limit)
            return tick;
        limit -= slot->calls;
    }
    return -1;
}

static int refuse(const struct places *places, uint64_t limit, int64_t wait_ms, struct error *err)
{
    error_set(err,
              "%s%s reached the rate_limit of %" PRIu64 " a minute; try again in %" PRId64 " s",
              places->tenant ? "the calls of the tenant " : "your calls",
              places->tenant ? places->tenant : "", limit, (wait_ms + 999) / 1000);
    err->retry_after_ms = (int)wait_ms;
    return 1;
}

int rate_count(const struct places *places, uint64_t limit, struct error *err)
{
    if (!limit)
        return 0;
    autoclose int dir = dir_ensure_trusted(places->data);
    autoclose int fd = dir < 0 ? -1 : file_open(dir, "rate", O_RDWR | O_CREAT, 0600);
    struct ledger ledger = {0};
    struct timespec clock;
    /* The time is read under the lock, so that no slot lies in the future. */
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 ||
        clock_gettime(CLOCK_BOOTTIME, &clock) < 0)
        return registry_fail(places, err);
    if (load(places, fd, &ledger, err) < 0)
        return -1;
    int64_t ms = (int64_t)clock.tv_sec * 1000 + clock.tv_nsec / 1000000, now = ms / TICK_MS;
    int64_t blocking = blocking_tick(&ledger, now, limit);
    if (blocking >= 0)
        return refuse(places, limit, (blocking + SLOTS) * TICK_MS - ms, err);
    struct slot *slot = &ledger.slots[now % SLOTS];
    *slot = (struct slot){now, slot->tick == now ? slot->calls + 1 : 1};
    /* cppcheck-suppress comparePointers ; the slot lies in the ledger */
    if (pwrite(fd, slot, sizeof(*slot), (char *)slot - (char *)&ledger) != sizeof(*slot))
        return registry_fail(places, err);
    return 0;
}
