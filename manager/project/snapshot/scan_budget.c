/* The error for a scope that is too large, which names where its weight lies. */
#include "project/snapshot/scan_parts.h"

#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
    NAMED_MAX = 5,
    LEVELS_MAX = 8,
    SHOWN_PATH_MAX = 200
};

/* An entry with all that lies below it. */
struct branch {
    const struct entry *top, *end;
    uint64_t weight;
};

static struct branch weigh(const struct entry *top, const struct entry *limit, bool by_size)
{
    struct branch branch = {top, top, 0};
    for (; branch.end < limit && path_within(branch.end->path, top->path); branch.end++)
        branch.weight += by_size ? branch.end->size : 1;
    return branch;
}

/* Keeps the heaviest branches among some entries, in falling order. */
static void rank(const struct entry *first, const struct entry *limit, bool by_size,
                 struct branch *best, size_t count)
{
    while (first < limit) {
        struct branch branch =
            *first->path ? weigh(first, limit, by_size) : (struct branch){first, first + 1, 0};
        first = branch.end;
        for (size_t i = 0; i < count; i++) {
            if (branch.weight <= best[i].weight)
                continue;
            memmove(best + i + 1, best + i, (count - i - 1) * sizeof(*best));
            best[i] = branch;
            break;
        }
    }
}

/* src/assets/video says more than src, if nearly all of it is there. */
static struct branch narrow(struct branch branch, bool by_size)
{
    for (int level = 0; level < LEVELS_MAX; level++) {
        struct branch inner = {0};
        rank(branch.top + 1, branch.end, by_size, &inner, 1);
        if (!inner.top || !S_ISDIR(inner.top->mode) || inner.weight < branch.weight / 10 * 9)
            break;
        branch = inner;
    }
    return branch;
}

static char *name_largest(const struct catalog *catalog, bool by_size)
{
    struct branch best[NAMED_MAX] = {0};
    struct buf text = {0};
    rank(catalog->entries, catalog->entries + catalog->count, by_size, best, NAMED_MAX);
    for (size_t i = 0; i < NAMED_MAX && best[i].weight > best[0].weight / 100; i++) {
        struct branch branch = narrow(best[i], by_size);
        buf_printf(&text, "%s%.*s%s ", i ? ", " : "", SHOWN_PATH_MAX, branch.top->path,
                   S_ISDIR(branch.top->mode) ? "/" : "");
        if (by_size)
            buf_add_text(&text, text_size(branch.weight).text);
        else
            buf_printf(&text, "%" PRIu64, branch.weight);
    }
    return buf_take(&text);
}

int scan_refuse(const struct scan *scan, const struct catalog *catalog, bool is_complete)
{
    uint64_t budget = scan->request->budget;
    bool by_size = budget && scan->bytes > budget;
    autofree char *largest = name_largest(catalog, by_size);
    if (by_size)
        error_set(scan->err,
                  "a snapshot would cover %s%s, over the budget of %s; largest: %s; leave some out "
                  "with snapshot_exclude, or raise snapshot_mb (0 for no limit)",
                  is_complete ? "" : "at least ", text_size(scan->bytes).text,
                  text_size(budget).text, largest);
    else
        error_set(scan->err,
                  "a snapshot holds at most %d files and folders, with 1G of paths; most are in: "
                  "%s; leave some out with snapshot_exclude",
                  SCAN_ENTRIES_MAX, largest);
    scan->err->code = EFBIG;
    return -1;
}
