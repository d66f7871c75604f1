/* The input is two texts with a NUL between them. The lines that lines_compare leaves unchanged
 * must be a longest common subsequence of the two. */
#include "fuzz.h"

#include "project/patch/hunks.h"
#include "project/patch/lines.h"

#include <sys/param.h>

enum {
    INPUT_MAX = 256 /* the check takes quadratic time */
};

static bool is_same(const struct lines *a, size_t i, const struct lines *b, size_t j)
{
    size_t len = a->starts[i + 1] - a->starts[i];
    if (len != b->starts[j + 1] - b->starts[j])
        return false;
    return memcmp(a->text + a->starts[i], b->text + b->starts[j], len) == 0;
}

/* The textbook table, of which only one row is kept. */
static size_t longest_common_length(const struct lines *a, const struct lines *b)
{
    size_t row[INPUT_MAX + 1] = {0};

    for (size_t i = 0; i < a->count; i++) {
        size_t diagonal = 0;
        for (size_t j = 0; j < b->count; j++) {
            size_t above = row[j + 1];
            if (is_same(a, i, b, j))
                row[j + 1] = diagonal + 1;
            else
                row[j + 1] = MAX(row[j], above);
            diagonal = above;
        }
    }
    return row[b->count];
}

static size_t next_unchanged(const struct lines *lines, size_t at)
{
    while (at < lines->count && lines->changed[at])
        at++;
    return at;
}

static void check_unchanged_lines(const struct lines *a, const struct lines *b)
{
    size_t i = next_unchanged(a, 0);
    size_t j = next_unchanged(b, 0);
    size_t count = 0;

    while (i < a->count && j < b->count) {
        assert(is_same(a, i, b, j));
        count++;
        i = next_unchanged(a, i + 1);
        j = next_unchanged(b, j + 1);
    }

    assert(i == a->count && j == b->count);
    assert(count == longest_common_length(a, b));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size = MIN(size, INPUT_MAX);
    size_t before_len = strnlen((const char *)data, size);
    size_t after_start = MIN(before_len + 1, size);

    autobuf struct buf before = {0};
    autobuf struct buf after = {0};
    buf_add(&before, data, before_len);
    buf_add(&after, data + after_start, size - after_start);

    autolines struct lines a = {0};
    autolines struct lines b = {0};
    lines_split(buf_text(&before), before.len, &a);
    lines_split(buf_text(&after), after.len, &b);
    lines_compare(&a, &b);
    check_unchanged_lines(&a, &b);

    /* Whatever the contents, their patch holds no NUL. */
    autobuf struct buf out = {0};
    if (!hunks_write_text(&before, &after, &out))
        hunks_write_binary(&before, &after, &out);
    assert(strlen(buf_text(&out)) == out.len);
    return 0;
}
