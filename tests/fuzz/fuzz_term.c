/* A program's output. However it is split, it sets the same modes and draws the same screen; no
 * request for the clipboard passes; and the modes can be undone, and set again elsewhere. */
#include "fuzz.h"

#include "programs/screen/emulator.h"
#include "session/term/output.h"
#include "session/term/query.h"

#include <locale.h>
#include <sys/param.h>

static void answer(void *data, const struct token *token, const struct buf *out)
{
    autobuf struct buf reply = {0};
    assert(out->len >= token->len);
    if (query_is(token))
        query_answer(token, term_output_modes(data), &(struct winsize){24, 80, 0, 0}, &reply);
    assert(!strpbrk(buf_text(&reply), "\r\n")); /* a reply is typed into the program */
}

static void feed(struct term_output *output, const char *bytes, size_t size, size_t step,
                 struct buf *out)
{
    for (size_t at = 0; at < size; at += step)
        term_output_feed(output, bytes + at, MIN(step, size - at), out);
}

static void check_passed(const struct buf *passed)
{
    struct scanner scanner = {0};
    const char *at = buf_text(passed), *end = at + passed->len;
    assert(!memmem(at, passed->len, "\xc2\x9d", 2));
    for (const struct token *token; (token = scan_next(&scanner, &at, end));)
        assert(token->kind != TOKEN_STRING || token->final != ']' || token->command != 52 ||
               !strchr(token->text, '?'));
}

/* What sets the modes that `first` and then `second` leave a fresh terminal in. */
static char *modes_after(const struct buf *first, const struct buf *second, bool undo)
{
    struct term_output *terminal = term_output_new();
    autobuf struct buf unused = {0}, out = {0};
    term_output_feed(terminal, buf_text(first), first->len, &unused);
    term_output_feed(terminal, buf_text(second), second->len, &unused);
    (undo ? modes_undo : modes_redo)(term_output_modes(terminal), &out);
    term_output_free(terminal);
    return buf_take(&out);
}

static void try_modes(const char *bytes, size_t size, size_t step)
{
    struct term_output *whole = term_output_new(), *split = term_output_new();
    autobuf struct buf passed = {0}, pieces = {0}, redo = {0}, same = {0}, undo = {0};
    term_output_watch(whole, answer, whole);
    feed(whole, bytes, size, size, &passed);
    feed(split, bytes, size, step, &pieces);
    check_passed(&passed);
    check_passed(&pieces);
    modes_redo(term_output_modes(whole), &redo);
    modes_redo(term_output_modes(split), &same);
    assert(strcmp(buf_text(&redo), buf_text(&same)) == 0);
    term_output_undo(whole, &undo);
    autofree char *left = modes_after(&passed, &undo, true);
    assert(!*left);
    autofree char *again = modes_after(&redo, &(struct buf){0}, false);
    const struct style *style = &term_output_modes(whole)->style;
    if (style->shifted && !style->charsets[1]) /* a shift to plain ASCII is not tracked */
        buf_truncate(&redo, redo.len - 1);
    assert(strcmp(buf_text(&redo), again) == 0);
    term_output_free(whole);
    term_output_free(split);
}

/* The window changes its size halfway. */
static void draw(const char *bytes, size_t size, size_t step, const uint8_t *shape, struct buf *out)
{
    struct screen_size first = {1 + shape[0] % 8, 1 + shape[0] / 8};
    struct screen_size second = {1 + shape[1] % 8, 1 + shape[1] / 8};
    struct emulator *emulator = emulator_new(first);
    for (size_t at = 0; at < size / 2; at += step)
        emulator_feed(emulator, bytes + at, MIN(step, size / 2 - at));
    emulator_resize(emulator, second);
    for (size_t at = size / 2; at < size; at += step)
        emulator_feed(emulator, bytes + at, MIN(step, size - at));
    emulator_render(emulator, &(struct screen_request){FORM_TEXT, true, second, false}, out);
    assert(!memchr(buf_text(out), '\033', out->len));
    for (int form = FORM_COLORED; form <= FORM_CURSOR; form++)
        emulator_render(emulator, &(struct screen_request){form, false, first, false}, out);
    emulator_free(emulator);
}

/* Two bytes for the window's sizes come first. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool has_locale;
    has_locale = has_locale || setlocale(LC_CTYPE, "C.UTF-8");
    assert(has_locale);
    if (size < 3)
        return 0;
    autobuf struct buf whole = {0}, split = {0};
    const char *bytes = (const char *)data + 2;
    size_t len = size - 2, step = 1 + size % 7;
    try_modes(bytes, len, step);
    len = MIN(len, 256); /* drawing is slow, and a small window is soon full */
    draw(bytes, len, len, data, &whole);
    draw(bytes, len, step, data, &split);
    assert(whole.len == split.len && memcmp(whole.data, split.data, whole.len) == 0);
    return 0;
}
