/* Reads a diff. Text between its files, such as a commit message, is passed over; but nothing that
 * looks like a change is, since the result would then be a part of what was meant. */
#include "project/patch/parse.h"

#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    HEADER_MAX = 8 * PATH_MAX + 256 /* two names, with every byte escaped */
};

struct parser {
    const char *at, *end; /* the current line, and the end of all */
    size_t len, line;     /* its length without the newline, and its number */
    size_t commit, hunk_count;
    struct diff diff;
    struct error *err;
};

static void measure(struct parser *parser)
{
    const char *stop = memchr(parser->at, '\n', (size_t)(parser->end - parser->at));
    parser->len = (size_t)((stop ? stop : parser->end) - parser->at);
    parser->line++;
}

static void advance(struct parser *parser)
{
    parser->at += parser->len;
    parser->at += parser->at < parser->end;
    measure(parser);
}

static bool starts(const struct parser *parser, const char *prefix)
{
    return parser->len >= strlen(prefix) && memcmp(parser->at, prefix, strlen(prefix)) == 0;
}

/* The rest of a header line, or NULL if the line is another. */
static char *after(const struct parser *parser, const char *prefix)
{
    if (!starts(parser, prefix) || parser->len > HEADER_MAX || memchr(parser->at, 0, parser->len))
        return NULL;
    size_t len = parser->len - (parser->at[parser->len - 1] == '\r');
    return xstrndup(parser->at + strlen(prefix), len - strlen(prefix));
}

static int refuse(const struct parser *parser, const char *why)
{
    return fail(parser->err, "line %zu of the patch: %s", parser->line, why);
}

static bool starts_names(const struct parser *parser)
{
    struct parser next = *parser;
    advance(&next);
    return starts(parser, "--- ") && starts(&next, "+++ ");
}

/* Doubles an array whenever its count reaches a power of two. */
static void *grown(void *items, size_t count, size_t size)
{
    return count & (count - 1) ? items : xresize(items, MAX(2 * count, 1), size);
}

static bool read_number(const char **text, uint64_t *number)
{
    size_t digits = strspn(*text, "0123456789");
    *number = strtoull(*text, NULL, 10);
    *text += digits;
    return digits && digits < 10;
}

static bool read_range(const char **text, const char *before, uint64_t *start, uint64_t *count)
{
    *count = 1;
    if (!text_starts(*text, before))
        return false;
    *text += strlen(before);
    if (!read_number(text, start))
        return false;
    if (**text != ',')
        return true;
    ++*text;
    return read_number(text, count);
}

static bool is_unended(const struct buf *text)
{
    return text->len && text->data[text->len - 1] != '\n';
}

static int read_lines(struct parser *parser, struct diff_hunk *hunk, uint64_t left[2])
{
    struct buf *sides[] = {&hunk->old, &hunk->new};
    int first = 0, last = 0;
    while (left[0] || left[1]) {
        /* Editors and mail strip the space of an empty line. */
        bool is_bare = !parser->len || (parser->len == 1 && *parser->at == '\r');
        last = parser->at == parser->end ? 0 : is_bare ? ' ' : *parser->at;
        first = first ? first : last;
        bool on[] = {last == ' ' || last == '-', last == ' ' || last == '+'};
        if ((!on[0] && !on[1]) || (on[0] && !left[0]) || (on[1] && !left[1]))
            return refuse(parser, "the hunk's lines do not add up to the counts in its @@ line");
        const char *text = parser->at + !is_bare;
        size_t len = parser->len - !is_bare;
        advance(parser);
        bool has_newline = !starts(parser, "\\");
        for (int side = 0; side < 2; side++) {
            if (!on[side])
                continue;
            if (is_unended(sides[side]) || (!len && !has_newline))
                return refuse(parser, "only a file's last line can lack its newline");
            buf_add(sides[side], text, len);
            buf_add_text(sides[side], has_newline ? "\n" : "");
            left[side]--;
        }
        if (!has_newline)
            advance(parser);
    }
    hunk->opens = first != ' ' && last == ' ' && !hunk->start;
    hunk->closes = (first == ' ' && last != ' ') || is_unended(sides[0]) || is_unended(sides[1]);
    return 0;
}

static int read_hunk(struct parser *parser, struct diff_file *file)
{
    autofree char *header = xstrndup(parser->at, MIN(parser->len, 64));
    const char *at = header;
    uint64_t start, unused, counts[2];
    if (!read_range(&at, "@@ -", &start, &counts[0]) ||
        !read_range(&at, " +", &unused, &counts[1]) || !text_starts(at, " @@") ||
        !(counts[0] || counts[1]))
        return refuse(parser, "a hunk begins like `@@ -12,4 +12,5 @@`");
    if (++parser->hunk_count > DIFF_HUNKS_MAX)
        return fail(parser->err, "the patch has over %d hunks; split it", DIFF_HUNKS_MAX);
    file->hunks = grown(file->hunks, file->hunk_count, sizeof(*file->hunks));
    struct diff_hunk *hunk = &file->hunks[file->hunk_count++];
    *hunk = (struct diff_hunk){.line = parser->line, .start = start - (start && counts[0])};
    advance(parser);
    return read_lines(parser, hunk, counts);
}

/* The line before the signature of `git format-patch`. */
static bool is_signature(const struct parser *parser)
{
    autofree char *rest = after(parser, "-- ");
    return parser->commit && rest && !*rest;
}

static int read_hunks(struct parser *parser, struct diff_file *file)
{
    do {
        if (read_hunk(parser, file) < 0)
            return -1;
        /* Surplus context is harmless, unless a change follows it. */
        while (parser->at < parser->end && (!parser->len || strchr(" \r", *parser->at)))
            advance(parser);
    } while (starts(parser, "@@"));
    if ((starts(parser, "+") || starts(parser, "-")) && !starts_names(parser) &&
        !is_signature(parser))
        return refuse(parser, "the hunk has more lines than its @@ line counts");
    return 0;
}

static void set_name(char **name, const char *text)
{
    char *copy = text ? xstrdup(text) : NULL;
    free(*name);
    *name = copy;
}

/* Without git's header, only its usual prefixes are known to be no folders. */
static void guess_names(struct diff_file *file, const char *old, const char *new)
{
    bool has_old = !text_is(old, "/dev/null"), has_new = !text_is(new, "/dev/null");
    bool strips = (!has_old || (text_starts(old, "a/") && old[2])) &&
                  (!has_new || (text_starts(new, "b/") && new[2]));
    set_name(&file->old, (has_old ? old : new) + (strips ? 2 : 0));
    set_name(&file->new, (has_new ? new : old) + (strips ? 2 : 0));
    file->is_git = false;
}

static char *read_name(struct parser *parser, const char *mark, bool *is_absent)
{
    bool absent = false;
    autofree char *text = after(parser, mark);
    char *name = text ? diff_name(text, &absent) : NULL;
    *is_absent |= absent;
    if (name)
        advance(parser);
    return name;
}

static int read_names(struct parser *parser, struct diff_file *file)
{
    autofree char *old = read_name(parser, "--- ", &file->is_new);
    autofree char *new = old ? read_name(parser, "+++ ", &file->is_deleted) : NULL;
    if (!new)
        return refuse(parser, "cannot read the file's name");
    if (!file->old || !file->new)
        guess_names(file, old, new);
    if (read_hunks(parser, file) < 0)
        return -1;
    /* A file that is there can have the date of 1970 too. */
    file->is_new &= text_is(old, "/dev/null") || !file->hunks->old.len;
    file->is_deleted &= text_is(new, "/dev/null") || !file->hunks->new.len;
    return 0;
}

static int read_mode(const struct parser *parser, const char *text, uint32_t *mode)
{
    char *end;
    unsigned long number = strtoul(text, &end, 8);
    if (*end || number > 0177777 || !(S_ISREG(number) || S_ISLNK(number)))
        return refuse(parser, "only files and links can be patched; use git for a submodule");
    *mode = (uint32_t)number;
    return 0;
}

/* One of the lines after "diff --git". Returns 0 if it is none of them, and 1 if it is. */
static int read_git_line(struct parser *parser, struct diff_file *file)
{
    const struct {
        const char *prefix;
        uint32_t *mode;
        char **name;
        bool *mark;
    } kinds[] = {
        {"old mode ", .mode = &file->old_mode},
        {"new mode ", .mode = &file->new_mode},
        {"deleted file mode ", .mode = &file->old_mode, .mark = &file->is_deleted},
        {"new file mode ", .mode = &file->new_mode, .mark = &file->is_new},
        {"rename from ", .name = &file->old},
        {"rename to ", .name = &file->new},
        {"copy from ", .name = &file->old, .mark = &file->is_copy},
        {"copy to ", .name = &file->new, .mark = &file->is_copy},
        {.prefix = "similarity index "},
        {.prefix = "dissimilarity index "},
    };
    autofree char *index = after(parser, "index ");
    const char *mode = index ? strchr(index, ' ') : NULL;
    if (index)
        return mode && read_mode(parser, mode + 1, &file->old_mode) < 0 ? -1 : 1;
    for (size_t i = 0; i < COUNT(kinds); i++) {
        bool unused;
        autofree char *text = after(parser, kinds[i].prefix);
        if (!text)
            continue;
        if (kinds[i].mark)
            *kinds[i].mark = true;
        if (kinds[i].name) {
            free(*kinds[i].name);
            if (!(*kinds[i].name = diff_name(text, &unused)))
                return refuse(parser, "cannot read the file's name");
        }
        return kinds[i].mode && read_mode(parser, text, kinds[i].mode) < 0 ? -1 : 1;
    }
    return 0;
}

static int refuse_unsupported(const struct parser *parser)
{
    if (starts(parser, "GIT binary patch"))
        return refuse(parser, "a binary patch must follow its `diff --git` line");
    if (starts(parser, "Binary files ") || starts(parser, "Binary file: "))
        return refuse(parser, "the diff lacks this binary file's contents; make it with "
                              "`box diff --patch`, or use `box fs write` for the file");
    if (starts(parser, "diff --cc ") || starts(parser, "diff --combined "))
        return refuse(parser, "a merge's combined diff cannot be applied; compare two commits");
    return 0;
}

static int read_literal(struct parser *parser, struct buf *contents)
{
    static const char compressed[] =
        "this binary patch is compressed, and only those of `box diff --patch` are not; use "
        "`box exec git apply`, or `box fs write` for the file";
    const struct parser first = *parser;
    autofree char *size = after(parser, "literal ");
    autobuf struct buf packed = {0};
    uint64_t len;
    if (starts(parser, "delta "))
        return refuse(parser, compressed);
    if (!size || !text_number(size, INT64_MAX, &len))
        return refuse(parser, "a binary patch has two parts that begin like `literal 12`");
    for (advance(parser); parser->len; advance(parser))
        if (!diff_binary_line(parser->at, parser->len, &packed))
            return refuse(parser, "this line of a binary patch is damaged; make the patch anew");
    advance(parser);
    enum diff_packing packing = diff_binary_unpack(&packed, contents);
    if (packing == DIFF_COMPRESSED)
        return refuse(&first, compressed);
    if (packing == DIFF_DAMAGED || contents->len != len)
        return refuse(&first, "this part of a binary patch is damaged; make the patch anew");
    return 0;
}

static int read_binary(struct parser *parser, struct diff_file *file)
{
    if (!file->old || !file->new)
        return refuse(parser, "cannot read the binary file's name");
    file->is_binary = true;
    file->hunks = grown(file->hunks, file->hunk_count++, sizeof(*file->hunks));
    *file->hunks = (struct diff_hunk){.line = parser->line};
    advance(parser);
    return read_literal(parser, &file->hunks->new) < 0 ? -1
                                                       : read_literal(parser, &file->hunks->old);
}

static int read_git_file(struct parser *parser, struct diff_file *file)
{
    autofree char *names = after(parser, "diff --git ");
    autofree char *name = names ? diff_git_name(names) : NULL;
    set_name(&file->old, name);
    set_name(&file->new, name);
    file->is_git = true;
    int known;
    do
        advance(parser);
    while ((known = read_git_line(parser, file)) > 0);
    if (known == 0 && starts(parser, "GIT binary patch"))
        return read_binary(parser, file);
    if (known < 0 || refuse_unsupported(parser) < 0)
        return -1;
    if (starts_names(parser))
        return read_names(parser, file);
    if (!file->old || !file->new ||
        (text_is(file->old, file->new) && !file->is_deleted && !file->new_mode))
        return refuse(parser, "the lines `--- a/NAME` and `+++ b/NAME` are missing");
    return 0;
}

static int read_file(struct parser *parser, bool is_git)
{
    struct diff *diff = &parser->diff;
    if (diff->count == DIFF_FILES_MAX)
        return fail(parser->err, "the patch has over %d files; split it", DIFF_FILES_MAX);
    diff->files = grown(diff->files, diff->count, sizeof(*diff->files));
    struct diff_file *file = &diff->files[diff->count++];
    *file = (struct diff_file){.commit = parser->commit};
    if ((is_git ? read_git_file(parser, file) : read_names(parser, file)) < 0)
        return -1;
    int kinds = file->is_new + file->is_deleted + (file->is_git && !text_is(file->old, file->new));
    if (kinds > 1 || (file->is_copy && text_is(file->old, file->new)))
        return refuse(parser, "the headers of the change before this line contradict each other");
    return 0;
}

static int read_all(struct parser *parser)
{
    for (measure(parser); parser->at < parser->end;) {
        bool is_git = starts(parser, "diff --git ");
        if (is_git || starts_names(parser)) {
            if (read_file(parser, is_git) < 0)
                return -1;
            continue;
        }
        if (starts(parser, "@@ -"))
            return refuse(parser, "this hunk follows neither another nor the lines `--- a/NAME` "
                                  "and `+++ b/NAME`");
        if (refuse_unsupported(parser) < 0)
            return -1;
        parser->commit += starts(parser, "From ") || starts(parser, "commit ");
        advance(parser);
    }
    if (!parser->diff.count)
        return fail(parser->err, "the input holds no unified diff: that has the lines "
                                 "`--- a/NAME`, `+++ b/NAME` and `@@ -1,3 +1,4 @@`");
    return 0;
}

int diff_parse(const char *text, size_t len, struct diff *diff, struct error *err)
{
    struct parser parser = {.at = text, .end = text + len, .err = err};
    if (read_all(&parser) < 0) {
        diff_free(&parser.diff);
        err->code = EINVAL;
        return -1;
    }
    *diff = parser.diff;
    return 0;
}

void diff_free(struct diff *diff)
{
    for (size_t i = 0; i < diff->count; i++) {
        struct diff_file *file = &diff->files[i];
        for (size_t j = 0; j < file->hunk_count; j++) {
            buf_free(&file->hunks[j].old);
            buf_free(&file->hunks[j].new);
        }
        free(file->hunks);
        free(file->old);
        free(file->new);
    }
    free(diff->files);
    *diff = (struct diff){0};
}
