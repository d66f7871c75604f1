/* Any input is parsed, and applied to the text after its first NUL. And the diff that box itself
 * makes between those two parts turns the one into the other. */
#include "fuzz.h"

#include "project/patch/hunks.h"
#include "project/patch/parse.h"

#include <errno.h>
#include <sys/param.h>

static void apply_any(const struct buf *patch, const struct buf *old)
{
    autodiff struct diff diff = {0};
    struct error err;
    int64_t steps = 1 << 20;
    if (diff_parse(buf_text(patch), patch->len, &diff, &err) < 0) {
        assert(err.code == EINVAL && !diff.count);
        return;
    }
    for (const struct diff_file *file = diff.files; file < diff.files + diff.count; file++) {
        autobuf struct buf new = {0};
        size_t expected = old->len;
        assert(*file->old && *file->new && !(file->is_new && file->is_deleted));
        for (size_t i = 0; i < file->hunk_count; i++)
            expected += file->hunks[i].new.len - file->hunks[i].old.len;
        if (diff_apply(file, old, &new, &steps, &err) == 0)
            assert(new.len == expected);
    }
}

static void apply_own(const struct buf *old, const struct buf *wanted)
{
    autobuf struct buf hunks = {0}, patch = {0}, new = {0};
    autodiff struct diff diff = {0};
    struct error err;
    int64_t steps = 1 << 20;
    bool is_text = hunks_of_text(old, wanted, &hunks);
    if (!is_text)
        hunks_of_bytes(old, wanted, &hunks);
    if (!hunks.len)
        return;
    buf_printf(&patch, "%s%s", is_text ? "--- a/f\n+++ b/f\n" : "diff --git a/f b/f\n", hunks.data);
    assert(diff_parse(patch.data, patch.len, &diff, &err) == 0 && diff.count == 1);
    assert(diff_apply(diff.files, old, &new, &steps, &err) == 0);
    assert(new.len == wanted->len &&memcmp(buf_text(&new), buf_text(wanted), new.len) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autobuf struct buf first = {0}, second = {0}, whole = {0};
    size_t split = strnlen((const char *)data, size), rest = MIN(split + 1, size);
    buf_add(&first, data, split);
    buf_add(&second, data + rest, size - rest);
    buf_add(&whole, data, size);
    apply_any(&first, &second);
    apply_any(&whole, &second);
    apply_own(&first, &second);
    return 0;
}
