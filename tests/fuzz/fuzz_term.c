/* A program's output. However it is split, it sets the same modes and draws the same screen; no
 * request for the clipboard passes; and the modes can be undone, and set again elsewhere. The first
 * two bytes of the input are the window's sizes. */
#include "fuzz.h"

#include "programs/screen/emulator.h"
#include "session/term/codes.h"
#include "session/term/output.h"
#include "session/term/query.h"

#include <locale.h>
#include <sys/param.h>

enum {
    SIZE_BYTES = 2,
    DRAWN_MAX = 256 /* drawing is slow, and a small window is soon full */
};

/* The filter and the modes */

static void answer_query(void *output, const struct token *token, const struct buf *out)
{
    static const struct winsize size = {.ws_row = 24, .ws_col = 80};

    assert(out->len >= token->len);
    if (!token_is_query(token))
        return;

    /* A reply is typed into the program, so it must not press Enter. */
    autobuf struct buf reply = {0};
    query_answer(token, term_output_modes(output), &size, &reply);
    assert(!strpbrk(buf_text(&reply), "\r\n"));
}

static void feed(struct term_output *output, const char *bytes, size_t size, size_t step,
                 struct buf *out)
{
    for (size_t at = 0; at < size; at += step)
        term_output_feed(output, bytes + at, MIN(step, size - at), out);
}

static void check_no_clipboard_read(const struct buf *passed)
{
    static const char c1_osc[] = "\xc2\x9d";
    const char *at = buf_text(passed);
    const char *end = at + passed->len;
    assert(!memmem(at, passed->len, c1_osc, strlen(c1_osc)));

    struct scanner scanner = {0};
    const struct token *token;
    while ((token = scan_next(&scanner, &at, end)))
        if (token->kind == TOKEN_STRING && token->command == OSC_CLIPBOARD)
            assert(!strchr(token->text, '?'));
}

/* Feeds both buffers to a new terminal, and returns what `write` makes of its modes. */
static char *modes_after(const struct buf *first, const struct buf *second,
                         void (*write)(const struct modes *, struct buf *))
{
    struct term_output *terminal = term_output_new();
    autobuf struct buf unused = {0};
    term_output_feed(terminal, buf_text(first), first->len, &unused);
    term_output_feed(terminal, buf_text(second), second->len, &unused);

    struct buf out = {0};
    write(term_output_modes(terminal), &out);
    term_output_free(terminal);
    return buf_take(&out);
}

static void check_same_modes(const struct term_output *a, const struct term_output *b)
{
    autobuf struct buf modes_a = {0};
    autobuf struct buf modes_b = {0};

    modes_redo(term_output_modes(a), &modes_a);
    modes_redo(term_output_modes(b), &modes_b);
    assert(strcmp(buf_text(&modes_a), buf_text(&modes_b)) == 0);
}

static void check_undo(const struct term_output *output, const struct buf *passed)
{
    autobuf struct buf undo = {0};
    term_output_undo(output, &undo);

    autofree char *left_to_undo = modes_after(passed, &undo, modes_undo);
    assert(left_to_undo[0] == '\0');
}

static void check_redo(const struct modes *modes)
{
    autobuf struct buf redo = {0};
    modes_redo(modes, &redo);
    autofree char *again = modes_after(&redo, &(struct buf){0}, modes_redo);

    /* A shift to plain ASCII, which is the last byte, is not tracked. */
    if (modes->style.shifted && !modes->style.charsets[1])
        buf_truncate(&redo, redo.len - 1);
    assert(strcmp(buf_text(&redo), again) == 0);
}

static void check_filter(const char *bytes, size_t size, size_t step)
{
    struct term_output *whole = term_output_new();
    autobuf struct buf passed_whole = {0};
    term_output_watch(whole, answer_query, whole);
    feed(whole, bytes, size, size, &passed_whole);

    struct term_output *split = term_output_new();
    autobuf struct buf passed_split = {0};
    feed(split, bytes, size, step, &passed_split);

    check_no_clipboard_read(&passed_whole);
    check_no_clipboard_read(&passed_split);
    check_same_modes(whole, split);
    check_undo(whole, &passed_whole);
    check_redo(term_output_modes(whole));

    term_output_free(whole);
    term_output_free(split);
}

/* The emulator */

static struct screen_size size_from_byte(uint8_t byte)
{
    return (struct screen_size){.rows = 1 + byte % 8, .columns = 1 + byte / 8};
}

static void feed_emulator(struct emulator *emulator, const char *bytes, size_t size, size_t step)
{
    for (size_t at = 0; at < size; at += step)
        emulator_feed(emulator, bytes + at, MIN(step, size - at));
}

/* Appends the screen in every form. The window changes its size halfway through the bytes. */
static void draw(const char *bytes, size_t size, size_t step, const uint8_t sizes[SIZE_BYTES],
                 struct buf *out)
{
    struct screen_size first = size_from_byte(sizes[0]);
    struct screen_size second = size_from_byte(sizes[1]);
    size_t half = size / 2;

    struct emulator *emulator = emulator_new(first);
    feed_emulator(emulator, bytes, half, step);
    emulator_resize(emulator, second);
    feed_emulator(emulator, bytes + half, size - half, step);

    struct screen_request text = {.form = FORM_TEXT, .with_history = true, .size = second};
    emulator_render(emulator, &text, out);
    assert(!memchr(buf_text(out), ASCII_ESC, out->len));

    for (int form = FORM_COLORED; form <= FORM_CURSOR; form++)
        emulator_render(emulator, &(struct screen_request){.form = form, .size = first}, out);
    emulator_free(emulator);
}

static void check_emulator(const char *bytes, size_t size, size_t step,
                           const uint8_t sizes[SIZE_BYTES])
{
    autobuf struct buf whole = {0};
    autobuf struct buf split = {0};

    draw(bytes, size, size, sizes, &whole);
    draw(bytes, size, step, sizes, &split);
    assert(whole.len == split.len);
    assert(memcmp(whole.data, split.data, whole.len) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool has_locale;
    if (!has_locale)
        has_locale = setlocale(LC_CTYPE, "C.UTF-8") != NULL;
    assert(has_locale);

    if (size <= SIZE_BYTES)
        return 0;
    const char *bytes = (const char *)data + SIZE_BYTES;
    size_t len = size - SIZE_BYTES;
    size_t step = 1 + size % 7;

    check_filter(bytes, len, step);
    check_emulator(bytes, MIN(len, DRAWN_MAX), step, data);
    return 0;
}
