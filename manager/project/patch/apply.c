/* Finds where each hunk belongs: at the matching place closest to the line that it names. */
#include "project/patch/parse.h"

#include "project/patch/lines.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

struct search {
    struct lines lines;
    int64_t floor; /* the first line that no earlier hunk has taken */
    int64_t shift; /* how far the last hunk was from its line */
    int64_t *steps;
};

static bool matches(struct search *search, const struct diff_hunk *hunk, int64_t line)
{
    const struct lines *lines = &search->lines;
    --*search->steps;
    if (line < search->floor || line > (int64_t)lines->count || (hunk->opens && line))
        return false;
    size_t at = lines->starts[line], room = lines->starts[lines->count] - at, same = 0;
    if (hunk->old.len > room || (hunk->closes && hunk->old.len != room) ||
        (at && lines->text[at - 1] != '\n'))
        return false;
    while (same < hunk->old.len && lines->text[at + same] == hunk->old.data[same])
        same++;
    *search->steps -= (int64_t)same;
    return same == hunk->old.len;
}

/* The line at which the hunk lies, or -1. */
static int64_t find(struct search *search, const struct diff_hunk *hunk)
{
    int64_t wanted = (int64_t)hunk->start + search->shift, count = (int64_t)search->lines.count;
    /* With no old lines it would match anywhere. */
    if (!hunk->old.len)
        return matches(search, hunk, wanted) ? wanted : -1;
    wanted = MIN(MAX(wanted, search->floor), count);
    int64_t reach = MAX(wanted - search->floor, count - wanted);
    for (int64_t away = 0; away <= reach && *search->steps > 0; away++) {
        if (matches(search, hunk, wanted + away))
            return wanted + away;
        if (away && matches(search, hunk, wanted - away))
            return wanted - away;
    }
    return -1;
}

static int explain(struct search *search, const struct diff_hunk *hunk, size_t number,
                   struct error *err)
{
    struct diff_hunk loose = *hunk;
    loose.opens = loose.closes = false;
    bool fits_elsewhere = find(search, &loose) >= 0;
    error_set(err, "hunk %zu (line %zu of the patch) does not fit near line %" PRIu64 ": %s",
              number, hunk->line, hunk->start + 1,
              *search->steps <= 0 ? "the search takes too long; correct its line numbers"
              : !fits_elsewhere   ? "the file has other lines; make the patch anew"
              : hunk->closes      ? "it must end the file; give it context after the change"
                                  : "it must begin the file; give it context before the change");
    err->code = EINVAL;
    return -1;
}

static int apply(struct search *search, const struct diff_file *file, struct buf *new,
                 struct error *err)
{
    const struct lines *lines = &search->lines;
    size_t copied = 0;
    for (size_t i = 0; i < file->hunk_count; i++) {
        const struct diff_hunk *hunk = &file->hunks[i];
        int64_t line = find(search, hunk);
        if (line < 0)
            return explain(search, hunk, i + 1, err);
        buf_add(new, lines->text + copied, lines->starts[line] - copied);
        buf_add(new, buf_text(&hunk->new), hunk->new.len);
        copied = lines->starts[line] + hunk->old.len;
        search->shift = line - (int64_t)hunk->start;
        for (search->floor = line; lines->starts[search->floor] < copied;)
            search->floor++;
        /* Nothing can follow the end. */
        search->floor += hunk->closes;
    }
    buf_add(new, lines->text + copied, lines->starts[lines->count] - copied);
    return 0;
}

static int replace(const struct diff_hunk *hunk, const struct buf *old, struct buf *new,
                   struct error *err)
{
    if (old->len != hunk->old.len || memcmp(buf_text(old), buf_text(&hunk->old), old->len) != 0) {
        error_set(err, "the binary patch at line %zu is for other contents; make the patch anew",
                  hunk->line);
        err->code = EINVAL;
        return -1;
    }
    buf_add(new, buf_text(&hunk->new), hunk->new.len);
    return 0;
}

int diff_apply(const struct diff_file *file, const struct buf *old, struct buf *new, int64_t *steps,
               struct error *err)
{
    if (file->is_binary)
        return replace(file->hunks, old, new, err);
    struct search search = {.steps = steps};
    *steps -= (int64_t)old->len;
    if (*steps <= 0 || !lines_split(buf_text(old), old->len, &search.lines)) {
        error_set(err, "that is too many lines; split the patch, or use `box fs write`");
        err->code = EINVAL;
        return -1;
    }
    int status = apply(&search, file, new, err);
    lines_free(&search.lines);
    return status;
}
