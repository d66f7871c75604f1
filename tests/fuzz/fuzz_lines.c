/* Of two texts, which a NUL separates, the lines that are kept are a longest common subsequence. */
#include "fuzz.h"

#include "project/patch/hunks.h"
#include "project/patch/lines.h"

#include <sys/param.h>

enum {
    INPUT_MAX = 256 /* the check is quadratic */
};

static bool is_same(const struct lines *a, size_t i, const struct lines *b, size_t j)
{
    size_t len = a->starts[i + 1] - a->starts[i];
    return len == b->starts[j + 1] - b->starts[j] &&
           memcmp(a->text + a->starts[i], b->text + b->starts[j], len) == 0;
}

static size_t longest_common(const struct lines *a, const struct lines *b)
{
    size_t row[INPUT_MAX + 1] = {0};
    for (size_t i = 0; i < a->count; i++)
        for (size_t j = 0, diagonal = 0; j < b->count; j++) {
            size_t best = is_same(a, i, b, j) ? diagonal + 1 : MAX(row[j], row[j + 1]);
            diagonal = row[j + 1];
            row[j + 1] = best;
        }
    return row[b->count];
}

static size_t next_kept(const struct lines *lines, size_t at)
{
    while (at < lines->count && lines->changed[at])
        at++;
    return at;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autobuf struct buf before = {0}, after = {0}, out = {0};
    autolines struct lines a = {0}, b = {0};
    size = MIN(size, INPUT_MAX);
    size_t split = strnlen((const char *)data, size), rest = MIN(split + 1, size);
    buf_add(&before, data, split);
    buf_add(&after, data + rest, size - rest);
    lines_split(buf_text(&before), before.len, &a);
    lines_split(buf_text(&after), after.len, &b);
    lines_compare(&a, &b);
    size_t kept = 0, i = next_kept(&a, 0), j = next_kept(&b, 0);
    for (; i < a.count && j < b.count; i = next_kept(&a, i + 1), j = next_kept(&b, j + 1), kept++)
        assert(is_same(&a, i, &b, j));
    assert(i == a.count && j == b.count && kept == longest_common(&a, &b));
    if (!hunks_of_text(&before, &after, &out))
        hunks_of_bytes(&before, &after, &out);
    assert(strlen(buf_text(&out)) == out.len);
    return 0;
}
