#include "tui/change_counts.h"

#include "base/io.h"
#include "base/text.h"

#include <string.h>

enum {
    STOPPED_RECOUNT_INTERVAL_MS = 20000, /* only the user changes such a project */
    DUE_AT_ONCE = 0
};

static struct change_count *find(const struct change_counts *counts, const char *box_id)
{
    for (size_t i = 0; i < counts->count; i++) {
        if (text_is(counts->items[i].box_id, box_id))
            return &counts->items[i];
    }
    return NULL;
}

/* The result lasts until the next call, since adding a count moves the others. */
static struct change_count *find_or_add(struct change_counts *counts, const char *box_id)
{
    struct change_count *count = find(counts, box_id);
    if (count)
        return count;

    counts->items = xresize(counts->items, counts->count + 1, sizeof(*counts->items));
    count = &counts->items[counts->count++];
    *count = (struct change_count){.due = DUE_AT_ONCE};
    memcpy(count->box_id, box_id, sizeof(count->box_id));
    return count;
}

void change_counts_set(struct change_counts *counts, const char *box_id,
                       const struct summary *summary)
{
    struct change_count *count = find_or_add(counts, box_id);
    int interval_ms = count->was_running ? RECOUNT_INTERVAL_MS : STOPPED_RECOUNT_INTERVAL_MS;
    count->due = io_clock_ms() + interval_ms;

    count->is_known = summary != NULL;
    if (!summary)
        return;

    count->files = 0;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        count->files += summary->totals[kind];
    count->host_runs = summary->marked;
    count->in_git = summary->in_git;
}

void change_counts_invalidate(struct change_counts *counts, const char *box_id)
{
    if (text_is(counts->task_box_id, box_id))
        task_cancel(&counts->task);

    struct change_count *count = find_or_add(counts, box_id);
    count->due = DUE_AT_ONCE;
}

static int64_t due_time(struct change_counts *counts, const struct box_summary *box)
{
    const struct change_count *count = find_or_add(counts, box->id);

    /* The box has started or stopped since its count. */
    if (count->was_running != box_is_running(box) || count->last_used != box->last_used)
        return DUE_AT_ONCE;
    return count->due;
}

/* Returns the box on the screen whose count is most overdue, or NULL. During the rest after a scan,
 * only a box that is due at once qualifies. */
static const struct box_summary *next_box_to_count(struct change_counts *counts,
                                                   const struct listing *listing)
{
    int64_t now = io_clock_ms();
    bool is_resting = now < counts->rest_until;
    const struct box_summary *next = NULL;
    int64_t earliest_due = now;

    for (size_t i = listing->top; i < listing_visible_end(listing); i++) {
        const struct box_summary *box = listing->rows[i].box;
        if (!box || box->problem)
            continue;

        int64_t due = due_time(counts, box);
        if (is_resting && due != DUE_AT_ONCE)
            continue;
        if (due < earliest_due) {
            earliest_due = due;
            next = box;
        }
    }
    return next;
}

static void collect_count(struct change_counts *counts)
{
    autooutcome struct task_outcome outcome = {0};
    if (!task_collect(&counts->task, &outcome))
        return;

    autodiffsummary struct diff_summary changes = {0};
    if (diff_task_read_summary(&outcome, &changes))
        change_counts_set(counts, counts->task_box_id, &changes.summary);
    else
        change_counts_set(counts, counts->task_box_id, NULL);

    counts->rest_until = io_clock_ms() + RECOUNT_REST_FACTOR * outcome.cpu_ms;
}

static void start_count(struct change_counts *counts, const struct places *places,
                        const struct box_summary *box)
{
    struct change_count *count = find_or_add(counts, box->id);
    count->was_running = box_is_running(box);
    count->last_used = box->last_used;
    memcpy(counts->task_box_id, box->id, sizeof(counts->task_box_id));

    struct error ignored;
    if (diff_task_start_summary(&counts->task, places, box->id, NULL, &ignored) < 0)
        change_counts_set(counts, box->id, NULL);
}

void change_counts_step(struct change_counts *counts, const struct listing *listing)
{
    collect_count(counts);
    if (task_is_running(&counts->task))
        return;

    const struct box_summary *box = next_box_to_count(counts, listing);
    if (box)
        start_count(counts, listing->places, box);
}

const struct change_count *change_counts_get(const struct change_counts *counts, const char *box_id)
{
    const struct change_count *count = find(counts, box_id);
    if (!count || !count->is_known)
        return NULL;
    return count;
}
