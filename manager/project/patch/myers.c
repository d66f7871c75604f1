/* The greedy search from "An O(ND) Difference Algorithm and Its Variations" (Myers, 1986).
 *
 * A path runs through both sequences from their starts. It passes over equal lines for free, and
 * otherwise takes an edit: it removes an old line or adds a new one. For each number of edits, and
 * each number of removals among them, the search records how far the best such path gets.
 *
 * The full search takes quadratic time, so it is cut off at a number of edits, the depth. It then
 * keeps the path that got furthest, and starts again from its end. That takes at most depth times
 * length steps. */
#include "project/patch/myers.h"

#include "base/mem.h"

#include <sys/param.h>

enum {
    STEPS_TARGET = 1 << 28,
    DEPTH_MIN = 16,
    DEPTH_MAX = 2048,
    UNREACHABLE = -1,
};

struct search {
    struct myers_sequence old; /* the lines that no accepted path has passed yet */
    struct myers_sequence new;
    int depth;

    /* For each path, how many old lines it has passed, or UNREACHABLE. This is a triangle with a
     * row for each number of edits. */
    int *progress;
};

/* Stands for the best path with this many edits, of which `removals` remove a line. */
struct path {
    int edits;
    int removals;
};

/* The last edit of a path. */
struct edit {
    bool is_removal;
    int old_passed; /* just after the edit, or UNREACHABLE if there is no such path */
};

static int *progress_of(const struct search *search, int edits, int removals)
{
    int row_start = edits * (edits + 1) / 2;
    return &search->progress[row_start + removals];
}

/* How many new lines a path has passed when it has passed `old_passed` old ones. */
static int new_lines_passed(struct path path, int old_passed)
{
    int additions = path.edits - path.removals;
    return old_passed - path.removals + additions;
}

/* A path extends one with an edit less, by a removal or by an addition. Returns the edit that gets
 * further. */
static struct edit last_edit(const struct search *search, struct path path)
{
    int by_removal = UNREACHABLE;
    if (path.removals > 0) {
        int previous = *progress_of(search, path.edits - 1, path.removals - 1);
        if (previous != UNREACHABLE && previous < search->old.count)
            by_removal = previous + 1;
    }

    int by_addition = UNREACHABLE;
    if (path.removals < path.edits) {
        int previous = *progress_of(search, path.edits - 1, path.removals);
        if (previous != UNREACHABLE && new_lines_passed(path, previous) <= search->new.count)
            by_addition = previous;
    }

    return (struct edit){
        .is_removal = by_removal > by_addition,
        .old_passed = MAX(by_removal, by_addition),
    };
}

/* Returns how many old lines a path passes, with the equal lines that follow its last edit. */
static int follow_path(const struct search *search, struct path path)
{
    int old_passed = 0;
    if (path.edits > 0)
        old_passed = last_edit(search, path).old_passed;
    if (old_passed == UNREACHABLE)
        return UNREACHABLE;

    int new_passed = new_lines_passed(path, old_passed);
    while (old_passed < search->old.count && new_passed < search->new.count) {
        if (search->old.symbols[old_passed] != search->new.symbols[new_passed])
            break;
        old_passed++;
        new_passed++;
    }
    return old_passed;
}

/* Returns the shortest path to the end, or the one that gets furthest within the depth. */
static struct path find_best_path(const struct search *search)
{
    int total = search->old.count + search->new.count;
    struct path best = {0};
    int best_passed = 0;

    for (int edits = 0; edits <= search->depth && best_passed < total; edits++) {
        for (int removals = 0; removals <= edits; removals++) {
            struct path path = {.edits = edits, .removals = removals};
            int old_passed = follow_path(search, path);
            *progress_of(search, edits, removals) = old_passed;
            if (old_passed == UNREACHABLE)
                continue;

            int passed = old_passed + new_lines_passed(path, old_passed);
            if (passed > best_passed) {
                best = path;
                best_passed = passed;
            }
        }
    }
    return best;
}

static void mark_changed(const struct myers_sequence *sequence, int index)
{
    sequence->changed[sequence->line_numbers[index]] = true;
}

static void drop_lines(struct myers_sequence *sequence, int count)
{
    sequence->symbols += count;
    sequence->line_numbers += count;
    sequence->count -= count;
}

/* Marks the edits of a path, last first, and drops the lines that it has passed. */
static void accept_path(struct search *search, struct path path)
{
    int old_passed = *progress_of(search, path.edits, path.removals);
    int new_passed = new_lines_passed(path, old_passed);

    while (path.edits > 0) {
        struct edit edit = last_edit(search, path);
        if (edit.is_removal) {
            mark_changed(&search->old, edit.old_passed - 1);
            path.removals--;
        } else {
            mark_changed(&search->new, new_lines_passed(path, edit.old_passed) - 1);
        }
        path.edits--;
    }

    drop_lines(&search->old, old_passed);
    drop_lines(&search->new, new_passed);
}

/* The more lines there are, the shallower each search is, to keep the total near STEPS_TARGET. */
static int choose_depth(int line_count)
{
    int depth = MIN(line_count, DEPTH_MAX);
    depth = MIN(depth, STEPS_TARGET / (line_count + 1));
    return MAX(depth, DEPTH_MIN);
}

void myers_mark_changes(struct myers_sequence old, struct myers_sequence new)
{
    int depth = choose_depth(old.count + new.count);
    size_t path_count = (size_t)(depth + 1) * (size_t)(depth + 2) / 2;
    autofree int *progress = xresize(NULL, path_count, sizeof(*progress));

    struct search search = {.old = old, .new = new, .depth = depth, .progress = progress};
    while (search.old.count > 0 || search.new.count > 0)
        accept_path(&search, find_best_path(&search));
}
