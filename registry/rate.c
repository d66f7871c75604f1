/* The file `rate` holds a header, and a ring with a count for each tenth of a second, or "tick".
 *
 * A call changes one slot with one write, under a lock that ends with the process, so SIGKILL can
 * lose nothing. The clock is the time since boot, which nobody can set, and the header says which
 * boot that was. */
#include "registry/rate.h"

#include "base/files.h"
#include "base/lock.h"
#include "base/text.h"
#include "registry/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define RATE_MAGIC "box-rate "

enum {
    RATE_VERSION = 1,
    HEADER_SIZE = 64,
    WINDOW_MS = 60000,
    TICK_MS = 100,
    SLOTS = WINDOW_MS / TICK_MS + 1, /* one more, for the tick that has partly left the window */
};

struct slot {
    int64_t tick; /* which tick the count is for; an older one is stale */
    uint64_t calls;
};

struct rate_file {
    char header[HEADER_SIZE];
    struct slot slots[SLOTS];
};

/* Opens the file, and waits for its lock. Returns -1 with errno on failure. */
static int open_locked(const struct places *places)
{
    autoclose int dir = dir_ensure_trusted(places->data);
    if (dir < 0)
        return -1;

    autoclose int fd = file_open(dir, "rate", O_RDWR | O_CREAT, 0600);
    if (fd < 0)
        return -1;

    if (lock_wait(fd, LOCK_EX, LOCK_NO_TIMEOUT) < 0)
        return -1;
    return fd_take(&fd);
}

/* The header that a file of this format and this boot has, padded with NULs. */
static void make_header(char header[HEADER_SIZE])
{
    autobuf struct buf boot_id = {0};
    file_read_trusted("/proc/sys/kernel/random/boot_id", HEADER_SIZE, &boot_id);

    memset(header, 0, HEADER_SIZE);
    snprintf(header, HEADER_SIZE, RATE_MAGIC "%d\n%.40s", RATE_VERSION, buf_text(&boot_id));
}

static bool is_newer_format(const char header[HEADER_SIZE])
{
    autofree char *text = xstrndup(header, HEADER_SIZE - 1);

    if (!text_starts(text, RATE_MAGIC))
        return false;
    return strtoul(text + strlen(RATE_MAGIC), NULL, 10) > RATE_VERSION;
}

/* Reads the file into a zeroed `contents`. The file may end early, where no slot has been used. */
static int load_counts(const struct places *places, int fd, struct rate_file *contents,
                       struct error *err)
{
    char header[HEADER_SIZE];
    make_header(header);

    if (pread(fd, contents, sizeof(*contents), 0) < 0)
        return registry_fail(places, err);
    if (memcmp(contents->header, header, HEADER_SIZE) == 0)
        return 0;
    if (is_newer_format(contents->header))
        return fail(err, "a newer box wrote %s/rate; upgrade box", places->data);

    /* The file is new, damaged, or from an earlier boot: start again. */
    memset(contents, 0, sizeof(*contents));
    if (ftruncate(fd, 0) < 0)
        return registry_fail(places, err);
    if (pwrite(fd, header, HEADER_SIZE, 0) != HEADER_SIZE)
        return registry_fail(places, err);
    return 0;
}

/* Returns the tick that must leave the window before another call is allowed, or -1 if one is. */
static int64_t blocking_tick(const struct rate_file *contents, int64_t now, uint64_t limit)
{
    uint64_t calls_left = limit;

    for (int64_t tick = now; tick > now - SLOTS && tick >= 0; tick--) {
        const struct slot *slot = &contents->slots[tick % SLOTS];
        if (slot->tick != tick)
            continue;

        if (slot->calls >= calls_left)
            return tick;
        calls_left -= slot->calls;
    }
    return -1;
}

static void describe_refusal(const struct places *places, uint64_t limit, int64_t wait_ms,
                             struct error *err)
{
    autofree char *whose = NULL;
    if (places->tenant)
        whose = xformat("the calls of the tenant %s", places->tenant);
    else
        whose = xstrdup("your calls");

    int64_t wait_seconds = (wait_ms + 999) / 1000;
    error_set(err, "%s reached the rate_limit of %" PRIu64 " a minute; try again in %" PRId64 " s",
              whose, limit, wait_seconds);
    err->retry_after_ms = (int)wait_ms;
}

/* Adds one call to the slot of the tick `now`, on disk. */
static int record_call(int fd, const struct rate_file *contents, int64_t now)
{
    size_t index = (size_t)(now % SLOTS);
    const struct slot *old = &contents->slots[index];

    struct slot slot = {.tick = now, .calls = 1};
    if (old->tick == now)
        slot.calls += old->calls;

    size_t offset = offsetof(struct rate_file, slots) + index * sizeof(slot);
    if (pwrite(fd, &slot, sizeof(slot), (off_t)offset) != sizeof(slot))
        return -1;
    return 0;
}

int rate_count(const struct places *places, uint64_t limit, struct error *err)
{
    if (limit == 0)
        return 0;

    autoclose int fd = open_locked(places);
    if (fd < 0)
        return registry_fail(places, err);

    /* Read the clock under the lock, so that no slot lies in the future. */
    struct timespec clock;
    if (clock_gettime(CLOCK_BOOTTIME, &clock) < 0)
        return registry_fail(places, err);
    int64_t now_ms = (int64_t)clock.tv_sec * 1000 + clock.tv_nsec / 1000000;
    int64_t now = now_ms / TICK_MS;

    struct rate_file contents = {0};
    if (load_counts(places, fd, &contents, err) < 0)
        return -1;

    int64_t blocking = blocking_tick(&contents, now, limit);
    if (blocking >= 0) {
        int64_t allowed_at_ms = (blocking + SLOTS) * TICK_MS;
        describe_refusal(places, limit, allowed_at_ms - now_ms, err);
        return 1;
    }

    if (record_call(fd, &contents, now) < 0)
        return registry_fail(places, err);
    return 0;
}
