#include "project/patch/parse_hunks.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    NUMBER_DIGITS_MAX = 9,
    RANGES_LENGTH_MAX = 64, /* of `@@ -1,2 +3,4 @@`; any text after that is ignored */
};

/* The first character of a line in a hunk. */
enum {
    MARK_NONE = '\0',
    MARK_CONTEXT = ' ',
    MARK_REMOVED = '-',
    MARK_ADDED = '+',
};

/* The lines that a hunk covers in the old or in the new file. */
struct range {
    uint64_t first; /* from 1; an empty range names the line before it */
    uint64_t count;
};

/* The old or the new text of a hunk, while it is being read. */
struct side {
    struct buf *text;
    uint64_t lines_left;
};

struct hunk_line {
    char mark;
    const char *text;
    size_t len;
    bool has_newline;
};

/* These three move `*text` past what they have read. */

static bool skip_prefix(const char **text, const char *prefix)
{
    if (!text_starts(*text, prefix))
        return false;

    *text += strlen(prefix);
    return true;
}

static bool parse_number(const char **text, uint64_t *number)
{
    size_t digits = strspn(*text, "0123456789");
    if (digits == 0 || digits > NUMBER_DIGITS_MAX)
        return false;

    *number = strtoull(*text, NULL, 10);
    *text += digits;
    return true;
}

/* Parses `prefix` and then FIRST,COUNT. A count of one may be left out. */
static bool parse_range(const char **text, const char *prefix, struct range *range)
{
    if (!skip_prefix(text, prefix))
        return false;
    if (!parse_number(text, &range->first))
        return false;

    if (skip_prefix(text, ","))
        return parse_number(text, &range->count);
    range->count = 1;
    return true;
}

static bool parse_header(const struct patch_reader *reader, struct range *old, struct range *new)
{
    autofree char *header = xstrndup(reader->line, MIN(reader->len, RANGES_LENGTH_MAX));
    const char *rest = header;

    if (!parse_range(&rest, "@@ -", old))
        return false;
    if (!parse_range(&rest, " +", new))
        return false;
    if (!text_starts(rest, " @@"))
        return false;
    return old->count > 0 || new->count > 0;
}

/* Splits the reader's line into its mark and its text. */
static struct hunk_line split_line(const struct patch_reader *reader)
{
    if (patch_reader_at_end(reader))
        return (struct hunk_line){.mark = MARK_NONE};

    /* Editors and mail programs strip the space from an empty line of context. */
    bool is_empty = reader->len == 0 || (reader->len == 1 && reader->line[0] == '\r');
    if (is_empty)
        return (struct hunk_line){.mark = MARK_CONTEXT, .text = reader->line, .len = reader->len};

    return (struct hunk_line){
        .mark = reader->line[0],
        .text = reader->line + 1,
        .len = reader->len - 1,
    };
}

/* Whether the counts in the hunk's header leave room for a line with this mark. */
static bool has_room_for(char mark, const struct side *old, const struct side *new)
{
    switch (mark) {
    case MARK_CONTEXT:
        return old->lines_left > 0 && new->lines_left > 0;
    case MARK_REMOVED:
        return old->lines_left > 0;
    case MARK_ADDED:
        return new->lines_left > 0;
    default:
        return false;
    }
}

static bool lacks_final_newline(const struct buf *text)
{
    return text->len > 0 && text->data[text->len - 1] != '\n';
}

static int add_line(const struct patch_reader *reader, const struct hunk_line *line,
                    struct side *side)
{
    bool is_nothing = line->len == 0 && !line->has_newline;
    if (is_nothing || lacks_final_newline(side->text))
        return patch_reader_fail(reader, "only a file's last line can lack its newline");

    buf_add(side->text, line->text, line->len);
    if (line->has_newline)
        buf_add_char(side->text, '\n');
    side->lines_left--;
    return 0;
}

/* Adds one line to the sides that it belongs to, and sets `mark` to its kind. */
static int parse_line(struct patch_reader *reader, struct side *old, struct side *new, char *mark)
{
    struct hunk_line line = split_line(reader);
    if (!has_room_for(line.mark, old, new))
        return patch_reader_fail(reader,
                                 "the hunk's lines do not add up to the counts in its @@ line");
    patch_reader_advance(reader);

    /* The next line may be "\ No newline at end of file", in any language. */
    line.has_newline = !patch_reader_starts_with(reader, "\\");

    if (line.mark != MARK_ADDED && add_line(reader, &line, old) < 0)
        return -1;
    if (line.mark != MARK_REMOVED && add_line(reader, &line, new) < 0)
        return -1;

    if (!line.has_newline)
        patch_reader_advance(reader);
    *mark = line.mark;
    return 0;
}

static int parse_body(struct patch_reader *reader, struct patch_hunk *hunk, uint64_t old_count,
                      uint64_t new_count)
{
    struct side old = {.text = &hunk->old, .lines_left = old_count};
    struct side new = {.text = &hunk->new, .lines_left = new_count};
    char first_mark = MARK_NONE;
    char last_mark = MARK_NONE;

    while (old.lines_left > 0 || new.lines_left > 0) {
        if (parse_line(reader, &old, &new, &last_mark) < 0)
            return -1;
        if (first_mark == MARK_NONE)
            first_mark = last_mark;
    }

    /* A hunk with context on one side would have it on the other too, if the file went on. */
    bool has_leading_context = first_mark == MARK_CONTEXT;
    bool has_trailing_context = last_mark == MARK_CONTEXT;
    if (has_trailing_context && !has_leading_context && hunk->start == 0)
        hunk->must_begin_file = true;
    if (has_leading_context && !has_trailing_context)
        hunk->must_end_file = true;

    if (lacks_final_newline(&hunk->old) || lacks_final_newline(&hunk->new))
        hunk->must_end_file = true;
    return 0;
}

static int parse_hunk(struct patch_reader *reader, struct patch_file *file)
{
    struct range old;
    struct range new;
    if (!parse_header(reader, &old, &new))
        return patch_reader_fail(reader, "a hunk begins like `@@ -12,4 +12,5 @@`");

    reader->hunk_count++;
    if (reader->hunk_count > PATCH_HUNKS_MAX)
        return fail(reader->err, "the patch has over %d hunks; split it", PATCH_HUNKS_MAX);

    struct patch_hunk *hunk = patch_append_hunk(file);
    hunk->line = reader->number;

    /* `start` counts from 0. An empty range names the line before it, which comes to the same. */
    hunk->start = old.first;
    if (old.first > 0 && old.count > 0)
        hunk->start--;

    patch_reader_advance(reader);
    return parse_body(reader, hunk, old.count, new.count);
}

/* More context than the header counts is harmless, unless a change follows it. */
static void skip_surplus_context(struct patch_reader *reader)
{
    while (!patch_reader_at_end(reader)) {
        if (reader->len > 0 && !strchr(" \r", reader->line[0]))
            return;
        patch_reader_advance(reader);
    }
}

/* `git format-patch` ends each commit with the line "-- " and a signature. */
static bool at_signature(const struct patch_reader *reader)
{
    if (reader->commit == 0)
        return false;

    autofree char *rest = patch_reader_header_value(reader, "-- ");
    return rest && *rest == '\0';
}

static bool at_added_or_removed_line(const struct patch_reader *reader)
{
    if (patch_reader_at_names(reader) || at_signature(reader))
        return false;
    return patch_reader_starts_with(reader, "+") || patch_reader_starts_with(reader, "-");
}

int patch_parse_hunks(struct patch_reader *reader, struct patch_file *file)
{
    do {
        if (parse_hunk(reader, file) < 0)
            return -1;
        skip_surplus_context(reader);
    } while (patch_reader_starts_with(reader, "@@"));

    if (at_added_or_removed_line(reader))
        return patch_reader_fail(reader, "the hunk has more lines than its @@ line counts");
    return 0;
}
