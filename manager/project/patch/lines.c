/* Myers' greedy search for the shortest edit script, cut off at a depth: there it keeps the path
 * that got furthest, and starts again from its end. That takes depth times length steps at most. */
#include "project/patch/lines.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    STEPS_WANTED = 1 << 28,
    DEPTH_MIN = 16,
    DEPTH_MAX = 2048,
    NOWHERE = -1
};

bool lines_split(const char *text, size_t len, struct lines *lines)
{
    size_t count = len && text[len - 1] != '\n';
    for (size_t at = 0; at < len; at++)
        count += text[at] == '\n';
    if (count > LINES_MAX)
        return false;
    *lines = (struct lines){text, count, xalloc((count + 1) * sizeof(uint32_t)), xalloc(count + 1)};
    for (size_t at = 0, line = 0; at < len; at++)
        if (text[at] == '\n' || at + 1 == len)
            lines->starts[++line] = (uint32_t)at + 1;
    return true;
}

struct line {
    const char *text;
    uint32_t len;
    uint32_t place; /* among the lines of both sides */
};

static struct line line_at(const struct lines *lines, size_t at, size_t place)
{
    return (struct line){lines->text + lines->starts[at], lines->starts[at + 1] - lines->starts[at],
                         (uint32_t)place};
}

static int by_text(const void *first, const void *second)
{
    const struct line *a = first, *b = second;
    return a->len != b->len ? (a->len < b->len ? -1 : 1) : memcmp(a->text, b->text, a->len);
}

static bool is_same(const struct lines *before, size_t b, const struct lines *after, size_t a)
{
    struct line first = line_at(before, b, 0), second = line_at(after, a, 0);
    return by_text(&first, &second) == 0;
}

/* A run of lines of one side. */
struct side {
    struct lines *lines;
    size_t first;
    int count;
    uint32_t *kinds;   /* equal for equal lines; 0 for one that the other side lacks */
    uint32_t *numbers; /* in `lines` */
};

/* By sorting, since a box could fill a file with lines that collide in a hash table. */
static void find_kinds(const struct side *before, const struct side *after, uint32_t *kinds)
{
    size_t split = (size_t)before->count, total = split + (size_t)after->count;
    autofree struct line *all = xresize(NULL, total + 1, sizeof(*all));
    for (size_t i = 0; i < total; i++)
        all[i] = i < split ? line_at(before->lines, before->first + i, i)
                           : line_at(after->lines, after->first + i - split, i);
    qsort(all, total, sizeof(*all), by_text);
    for (size_t start = 0, end = 0; start < total; start = end) {
        bool is_in[2] = {false, false};
        for (; end < total && by_text(&all[start], &all[end]) == 0; end++)
            is_in[all[end].place >= split] = true;
        for (size_t i = start; i < end; i++)
            kinds[all[i].place] = is_in[0] && is_in[1] ? (uint32_t)start + 1 : 0;
    }
}

/* A line that only one side has is changed for sure, and need not burden the search. */
static void drop_unmatched(struct side *side)
{
    int kept = 0;
    for (int i = 0; i < side->count; i++) {
        size_t number = side->first + (size_t)i;
        side->lines->changed[number] = !side->kinds[i];
        side->numbers[kept] = (uint32_t)number;
        side->kinds[kept] = side->kinds[i];
        kept += side->kinds[i] != 0;
    }
    side->count = kept;
}

static void advance(struct side *side, int count)
{
    side->kinds += count;
    side->numbers += count;
    side->count -= count;
}

/* After `edits` edits, of which `removals` remove a line: how many lines of `before` are done. */
static int *reach(int *trace, int edits, int removals)
{
    return &trace[edits * (edits + 1) / 2 + removals];
}

static int done_after(int done_before, int edits, int removals)
{
    return done_before - removals + (edits - removals);
}

/* Where the better of the two possible last edits leads, or NOWHERE. */
static int last_edit(const struct side *before, const struct side *after, int *trace, int edits,
                     int removals, bool *removes)
{
    int removing = removals > 0 ? *reach(trace, edits - 1, removals - 1) : NOWHERE;
    int adding = removals < edits ? *reach(trace, edits - 1, removals) : NOWHERE;
    removing = removing == NOWHERE || removing == before->count ? NOWHERE : removing + 1;
    if (adding != NOWHERE && done_after(adding, edits, removals) > after->count)
        adding = NOWHERE;
    *removes = removing > adding;
    return MAX(removing, adding);
}

/* Marks the edits of a path, and moves both sides to its end. */
static void take_path(struct side *before, struct side *after, int *trace, int edits, int removals)
{
    int end_before = *reach(trace, edits, removals);
    int end_after = done_after(end_before, edits, removals);
    for (bool removes = false; edits > 0; edits--, removals -= removes) {
        int done = last_edit(before, after, trace, edits, removals, &removes);
        if (removes)
            before->lines->changed[before->numbers[done - 1]] = true;
        else
            after->lines->changed[after->numbers[done_after(done, edits, removals) - 1]] = true;
    }
    advance(before, end_before);
    advance(after, end_after);
}

static void search(struct side *before, struct side *after, int *trace, int depth)
{
    int furthest = 0, best_edits = 0, best_removals = 0, all = before->count + after->count;
    for (int edits = 0; edits <= depth && furthest < all; edits++)
        for (int removals = 0; removals <= edits; removals++) {
            bool removes;
            int b = edits ? last_edit(before, after, trace, edits, removals, &removes) : 0;
            int a = done_after(b, edits, removals);
            for (; b != NOWHERE && b < before->count && a < after->count; b++, a++)
                if (before->kinds[b] != after->kinds[a])
                    break;
            *reach(trace, edits, removals) = b;
            if (b != NOWHERE && b + a > furthest) {
                furthest = b + a;
                best_edits = edits;
                best_removals = removals;
            }
        }
    take_path(before, after, trace, best_edits, best_removals);
}

void lines_compare(struct lines *before, struct lines *after)
{
    size_t head = 0, tail = 0, shorter = MIN(before->count, after->count);
    while (head < shorter && is_same(before, head, after, head))
        head++;
    while (head + tail < shorter &&
           is_same(before, before->count - 1 - tail, after, after->count - 1 - tail))
        tail++;
    size_t split = before->count - head - tail, total = split + after->count - head - tail;
    autofree uint32_t *kinds = xalloc((total + 1) * sizeof(uint32_t));
    autofree uint32_t *numbers = xalloc((total + 1) * sizeof(uint32_t));
    struct side old = {before, head, (int)split, kinds, numbers};
    struct side new = {after, head, (int)(total - split), kinds + split, numbers + split};
    find_kinds(&old, &new, kinds);
    drop_unmatched(&old);
    drop_unmatched(&new);

    int left = old.count + new.count;
    int depth = MAX(DEPTH_MIN, MIN(MIN(left, DEPTH_MAX), STEPS_WANTED / (left + 1)));
    autofree int *trace = xresize(NULL, (size_t)(depth + 1) * (size_t)(depth + 2) / 2, sizeof(int));
    while (old.count || new.count)
        search(&old, &new, trace, depth);
}

void lines_free(struct lines *lines)
{
    free(lines->starts);
    free(lines->changed);
    *lines = (struct lines){0};
}
