#include "tui/tally.h"

#include "base/io.h"
#include "base/text.h"
#include "project/snapshot/summary.h"

#include <string.h>

enum {
    STOPPED_EVERY_MS = 20000 /* only the user changes such a project */
};

static struct tally *find(const struct tallies *tallies, const char *id)
{
    for (size_t i = 0; i < tallies->count; i++)
        if (text_is(tallies->items[i].id, id))
            return &tallies->items[i];
    return NULL;
}

/* Adding one moves the others. */
static struct tally *find_or_add(struct tallies *tallies, const char *id)
{
    struct tally *tally = find(tallies, id);
    if (tally)
        return tally;
    tallies->items = xresize(tallies->items, tallies->count + 1, sizeof(*tally));
    tally = &tallies->items[tallies->count++];
    *tally = (struct tally){0};
    memcpy(tally->id, id, sizeof(tally->id));
    return tally;
}

void tally_set(struct tallies *tallies, const char *id, const cJSON *summary)
{
    struct tally *tally = find_or_add(tallies, id);
    const cJSON *totals = json_get(summary, "totals");
    tally->is_known = totals != NULL;
    tally->files = 0;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        tally->files += (uint64_t)json_int(totals, change_kind_names[kind], 0);
    tally->in_git = (uint64_t)json_int(totals, "in_git", 0);
    tally->marked = (uint64_t)json_int(totals, "host_runs", 0);
    tally->due = io_clock_ms() + (tally->was_running ? TALLY_EVERY_MS : STOPPED_EVERY_MS);
}

void tally_forget(struct tallies *tallies, const char *id)
{
    struct tally *tally = find_or_add(tallies, id);
    if (&tallies->items[tallies->asked] == tally)
        inquiry_cancel(&tallies->inquiry);
    tally->due = 0;
}

/* Of the boxes on the screen, the one that has waited longest. One that is new there, or has
 * started or stopped since its count, does not wait for the rest to end. */
static const struct box_summary *next_box(struct tallies *tallies, const struct listing *listing)
{
    const struct box_summary *next = NULL;
    int64_t now = io_clock_ms(), earliest = now < tallies->rest_until ? 1 : now;
    for (size_t i = listing->top; i < listing->count && i < listing->top + listing->page; i++) {
        const struct box_summary *box = listing->rows[i].box;
        if (!box || box->problem)
            continue;
        const struct tally *tally = find_or_add(tallies, box->id);
        bool is_stale =
            tally->was_running != box_is_running(box) || tally->last_used != box->last_used;
        int64_t due = is_stale ? 0 : tally->due;
        if (due < earliest) {
            earliest = due;
            next = box;
        }
    }
    return next;
}

void tally_step(struct tallies *tallies, const struct listing *listing)
{
    autoanswer struct answer answer = {0};
    struct error ignored;
    if (inquiry_collect(&tallies->inquiry, &answer)) {
        autojson cJSON *summary = answer_summary(&answer);
        tally_set(tallies, tallies->items[tallies->asked].id, summary);
        tallies->rest_until = io_clock_ms() + TALLY_REST_FACTOR * answer.cpu_ms;
    }
    const struct box_summary *box = tallies->inquiry.pid ? NULL : next_box(tallies, listing);
    if (!box)
        return;
    struct tally *tally = find_or_add(tallies, box->id);
    tally->was_running = box_is_running(box);
    tally->last_used = box->last_used;
    tallies->asked = (size_t)(tally - tallies->items);
    if (inquiry_start_summary(&tallies->inquiry, box->id, NULL, &ignored) < 0)
        tally_set(tallies, box->id, NULL);
}

const struct tally *tally_of(const struct tallies *tallies, const char *id)
{
    const struct tally *tally = find(tallies, id);
    return tally && tally->is_known ? tally : NULL;
}
