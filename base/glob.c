#include "base/glob.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 8
};

static const char *skip_slashes(const char *text)
{
    while (*text == '/')
        text++;
    return text;
}

static size_t part_length(const char *part)
{
    return (size_t)(strchrnul(part, '/') - part);
}

/* Returns the part after this one, or the empty end of the pattern. */
static const char *next_part(const char *part)
{
    return skip_slashes(part + part_length(part));
}

bool glob_is_complete(const struct glob_cursor *cursor)
{
    return *cursor->part == '\0';
}

bool glob_is_literal(const struct glob_cursor *cursor)
{
    size_t offset = (size_t)(cursor->part - cursor->glob->pattern);
    return offset < cursor->glob->literal_len;
}

char *glob_part(const struct glob_cursor *cursor)
{
    return xstrndup(cursor->part, part_length(cursor->part));
}

static bool is_double_star(const struct glob_cursor *cursor)
{
    const char *part = cursor->part;

    if (part[0] != '*' || part[1] != '*')
        return false;
    return part_length(part) == 2 && !glob_is_literal(cursor);
}

/* The cursors of a glob are added from left to right, and each addition covers consecutive parts.
 * So a cursor that is not past the last one is in the set already. */
static bool has_cursor(const struct glob_cursors *set, const struct glob_cursor *cursor)
{
    if (set->count == 0)
        return false;

    const struct glob_cursor *last = &set->items[set->count - 1];
    return last->glob == cursor->glob && cursor->part <= last->part;
}

static void append_cursor(struct glob_cursors *set, const struct glob_cursor *cursor)
{
    if (set->count == set->capacity) {
        set->capacity = set->capacity ? set->capacity * 2 : FIRST_CAPACITY;
        set->items = xresize(set->items, set->capacity, sizeof(*set->items));
    }
    set->items[set->count++] = *cursor;
}

/* Adds a cursor. Since `**` may match no name at all, one at `**` brings the next one with it. */
static void add_cursor(struct glob_cursors *set, const struct glob *glob, const char *part)
{
    struct glob_cursor cursor = {glob, part};

    if (has_cursor(set, &cursor))
        return;

    append_cursor(set, &cursor);
    while (is_double_star(&cursor)) {
        cursor.part = next_part(cursor.part);
        append_cursor(set, &cursor);
    }
}

void glob_start(struct glob_cursors *set, const struct glob *glob)
{
    add_cursor(set, glob, skip_slashes(glob->pattern));
}

static bool is_barrier(const struct glob *glob, const char *name)
{
    if (!glob->barriers)
        return false;

    for (size_t i = 0; glob->barriers[i]; i++) {
        if (strcmp(glob->barriers[i], name) == 0)
            return true;
    }
    return false;
}

static bool part_matches(const struct glob_cursor *cursor, const char *name)
{
    const struct glob *glob = cursor->glob;
    size_t len = part_length(cursor->part);
    bool is_same_text = strncmp(cursor->part, name, len) == 0 && name[len] == '\0';

    if (glob_is_literal(cursor))
        return is_same_text;
    if (is_same_text && glob->match_own_spelling)
        return true;

    /* Most parts are plain names, and fnmatch is slow. */
    bool has_wildcard = strcspn(cursor->part, "*?[\\/") < len;
    if (!has_wildcard && !glob->ignore_case)
        return is_same_text;

    autofree char *part = glob_part(cursor);
    return fnmatch(part, name, glob->ignore_case ? FNM_CASEFOLD : 0) == 0;
}

void glob_step(const struct glob_cursors *here, const char *name, bool is_dir,
               struct glob_cursors *next)
{
    next->count = 0;

    for (size_t i = 0; i < here->count; i++) {
        const struct glob_cursor *cursor = &here->items[i];
        if (glob_is_complete(cursor))
            continue;

        const char *following = next_part(cursor->part);
        bool is_last = *following == '\0';
        if (!is_dir && !is_last)
            continue;

        if (is_double_star(cursor)) {
            if (is_last || !is_barrier(cursor->glob, name))
                add_cursor(next, cursor->glob, cursor->part);
        } else if (part_matches(cursor, name)) {
            add_cursor(next, cursor->glob, following);
        }
    }
}

void glob_drop_complete(struct glob_cursors *set)
{
    size_t kept = 0;

    for (size_t i = 0; i < set->count; i++) {
        if (!glob_is_complete(&set->items[i]))
            set->items[kept++] = set->items[i];
    }
    set->count = kept;
}

void glob_cursors_free(struct glob_cursors *set)
{
    free(set->items);
    *set = (struct glob_cursors){0};
}

/* For the cursors of a single glob, of which only the rightmost can be complete. */
static bool has_matched(const struct glob_cursors *set)
{
    return set->count > 0 && glob_is_complete(&set->items[set->count - 1]);
}

static bool match_path(const struct glob *glob, const char *path, bool prefix_is_enough)
{
    autocursors struct glob_cursors here = {0};
    autocursors struct glob_cursors next = {0};
    autofree char *names = xstrdup(path);
    char *rest = names;

    glob_start(&here, glob);
    while (rest && here.count > 0) {
        if (prefix_is_enough && has_matched(&here))
            return true;

        const char *name = strsep(&rest, "/");
        if (*name == '\0')
            continue;
        glob_step(&here, name, true, &next);

        /* The two sets change roles, so that their memory is reused. */
        struct glob_cursors previous = here;
        here = next;
        next = previous;
    }

    return has_matched(&here);
}

bool glob_match(const struct glob *glob, const char *path)
{
    return match_path(glob, path, false);
}

bool glob_match_prefix(const struct glob *glob, const char *path)
{
    return match_path(glob, path, true);
}
