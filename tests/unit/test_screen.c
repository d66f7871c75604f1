/* The emulator, its drawings, the backlog in front of it, and its confinement. */
#include "base/spawn.h"
#include "programs/screen/confine.h"
#include "programs/screen/emulator.h"
#include "programs/supervisor/backlog.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "unit.h"

#define autoemulator CLEANUP(release)

static void release(struct emulator **emulator)
{
    emulator_free(*emulator);
}

/* Returns a new emulator that has been fed the bytes. */
static struct emulator *showing(int rows, int columns, const char *bytes)
{
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    struct emulator *emulator = emulator_new((struct screen_size){rows, columns});
    emulator_feed(emulator, bytes, strlen(bytes));
    return emulator;
}

static char *rendered(const struct emulator *emulator, enum screen_form form)
{
    struct buf out = {0};
    emulator_render(emulator, &(struct screen_request){.form = form, .with_history = 1}, &out);
    return buf_take(&out);
}

static void assert_renders(const struct emulator *emulator, enum screen_form form,
                           const char *expected)
{
    autofree char *text = rendered(emulator, form);
    assert_string_equal(text, expected);
}

static void assert_alike(const struct emulator *a, const struct emulator *b, enum screen_form form)
{
    autofree char *text = rendered(a, form);
    assert_renders(b, form, text);
}

TEST(sequences_draw_what_a_terminal_would)
{
    /* The output, the text that it leaves, and the cursor's position. */
    static const char *const cases[][3] = {
        {"abcdefghijkl", "abcdefghij\nkl\n", "2;3"},
        {"abcdefghij\033[K\r\nk", "abcdefghij\nk\n", "2;2"},
        {"\033[?7labcdefghijkl", "abcdefghil\n", "1;10"},
        {"1\r\n2\r\n3\r\n4\r\n5\033[3J", "2\n3\n4\n5\n", "4;2"},
        {"abcdef\033[3G\033[2P\033[@", "ab ef\n", "1;3"},
        {"1\r\n2\r\n3\033[H\033[M\033[2H\033[L", "2\n\n3\n", "2;1"},
        {"1\033[2;3r\033[2Ha\r\nb\r\nc", "1\nb\nc\n", "3;2"},
        {"ab\033[?1049hhidden\033[?1049lc", "abc\n", "1;4"},
        {"a\0337\033[3;3Hb\0338c", "ac\n\n  b\n", "1;3"},
        {"a\tb\033[4h\rc", "ca       b\n", "1;2"},
        {"e\u0301漢\U0001f972|", "e\u0301漢\U0001f972|\n", "1;7"},
        {"\U0001f468\u200d\U0001f4bb|", "\U0001f468\u200d\U0001f4bb|\n", "1;4"},
        {"abcdefghi漢", "abcdefghi\n漢\n", "2;3"},
        {"漢字\033[2Gx", " x字\n", "1;3"},
        {"\033(0lqk\033(Bq\033)0\016x\017x", "┌─┐q│x\n", "1;7"},
        {"\033[5ba\033[2b\xff\302\233", "aaa\ufffd\n", "1;5"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        autoemulator struct emulator *emulator = showing(4, 10, cases[i][0]);
        assert_renders(emulator, FORM_TEXT, cases[i][1]);
        assert_renders(emulator, FORM_CURSOR, cases[i][2]);
    }
}

TEST(attributes_and_links_last_on_the_screen_and_in_the_history)
{
    static const char line[] = "\033[0;2;8;4:3m\033[38;2;1;2;3m\033[58:5:9m"
                               "\033]8;id=1;https://example.com\033\\a\033]8;;\033\\"
                               "\033[0;44m\033[K\033[0m\r\n";
    autoemulator struct emulator *emulator = showing(2, 10, line);

    /* The line is on the screen, then in the history, and then on the screen again. */
    for (int round = 0; round < 3; round++) {
        autofree char *drawing = rendered(emulator, FORM_APPEND);
        assert_non_null(strstr(drawing, line));
        if (round == 0)
            emulator_feed(emulator, "\n\n", 2);
        else
            emulator_resize(emulator, (struct screen_size){8, 20});
    }
}

TEST(a_resize_wraps_the_text_anew_and_keeps_the_cursor_on_it)
{
    autoemulator struct emulator *emulator = showing(3, 10, "one\r\n0123456789abc漢\r\n$ xy\b");
    emulator_resize(emulator, (struct screen_size){3, 7});
    assert_renders(emulator, FORM_TEXT, "one\n0123456\n789abc\n漢\n$ xy\n");
    assert_renders(emulator, FORM_CURSOR, "3;4");
    emulator_resize(emulator, (struct screen_size){5, 20});
    assert_renders(emulator, FORM_TEXT, "one\n0123456789abc漢\n$ xy\n");
    assert_renders(emulator, FORM_CURSOR, "3;4");
}

TEST(a_program_that_learns_its_real_row_can_address_it)
{
    autoemulator struct emulator *emulator = showing(6, 10, "first\r\n");
    emulator_align(emulator, 4);
    emulator_feed(emulator, "\033[4Hsecond", 10);
    assert_renders(emulator, FORM_TEXT, "first\nsecond\n");
    assert_renders(emulator, FORM_CURSOR, "4;7");
}

static uint32_t random_below(uint32_t *seed, size_t limit)
{
    *seed = *seed * 1664525 + 1013904223;
    return (uint32_t)((*seed >> 8) % limit);
}

static void feed_at_random(struct emulator *emulator, uint32_t *seed, const char *const *pieces,
                           size_t count)
{
    for (int i = 0; i < 120; i++) {
        const char *piece = pieces[random_below(seed, count)];
        emulator_feed(emulator, piece, strlen(piece));
    }
}

TEST(a_drawing_gives_another_terminal_the_same_state)
{
    static const char *const pieces[] = {
        "word ",   "longer text", "漢",        "e\u0301",  "\r\n",        "\r\n",
        "\b",      "\t",          "\033[A",    "\033[3C",  "\033[2;4H",   "\033[K",
        "\033[1K", "\033[2P",     "\033[2@",   "\033[L",   "\033[M",      "\033M",
        "\033[2X", "\033[1;31m",  "\033[44m",  "\033[m",   "\033[?1049h", "\033[?1049l",
        "\033[r",  "\033[2;4r",   "\033[?25l", "\033[>5u", "\033[<u",     "\033[?2004h",
    };

    for (uint32_t round = 0; round < 500; round++) {
        uint32_t seed = round;
        autoemulator struct emulator *original = showing(5, 12, "");
        feed_at_random(original, &seed, pieces, COUNT(pieces));

        autofree char *drawing = rendered(original, FORM_APPEND);
        autoemulator struct emulator *copy = showing(5, 12, drawing);
        assert_alike(original, copy, FORM_COLORED);
        assert_alike(original, copy, FORM_CURSOR);

        autobuf struct buf modes = {0};
        autobuf struct buf copied_modes = {0};
        modes_redo(&original->modes, &modes);
        modes_redo(&copy->modes, &copied_modes);
        assert_string_equal(buf_text(&modes), buf_text(&copied_modes));
    }
}

TEST(malformed_output_at_any_size_leaves_it_working)
{
    static const char *const pieces[] = {
        "\033[",   "\033[",       "\033[",     "\033[?",   "\033",     "\033]8;;",  ";",
        ";",       ":",           "0",         "1",        "2",        "6",         "69",
        "1049",    "99999999999", "h",         "l",        "r",        "s",         "u",
        "b",       "@",           "H",         "I",        "J",        "K",         "L",
        "M",       "P",           "S",         "T",        "X",        "Z",         "g",
        "m",       "7",           "8",         "c",        "\a",       "\n",        "\t",
        "\b",      "漢",          "\u0301",    "\302\205", "\xf0\x9f", "\033[?69h", "\033[?6h",
        "\033[4h", "\033[?7l",    "\033[2;3s",
    };

    for (uint32_t round = 0; round < 1000; round++) {
        uint32_t seed = round;
        autoemulator struct emulator *emulator = showing(4, 6, "");
        for (int size = 0; size < 6; size++) {
            feed_at_random(emulator, &seed, pieces, COUNT(pieces));

            int rows = (int)random_below(&seed, 9);
            int columns = (int)random_below(&seed, 12);
            emulator_resize(emulator, (struct screen_size){rows, columns});
            autofree char *drawing = rendered(emulator, FORM_APPEND);
            assert_true(drawing[0] == '\r');
        }

        emulator_feed(emulator, "\030\033c\033[3Jok", 9);
        assert_renders(emulator, FORM_TEXT, "ok\n");
    }
}

static void note(void *backlog, const struct token *token, const struct buf *out)
{
    (void)out;
    backlog_note(backlog, token);
}

/* Sends `start` and `count` numbered lines through a backlog, and checks that an emulator behind it
 * ends up like one that saw all. Returns the share of the bytes that it had to read. */
static double share_read(const char *start, const char *line, int count)
{
    struct term_output *output = term_output_new();
    struct backlog backlog;
    backlog_init(&backlog, output, (struct screen_size){10, 40});
    term_output_watch(output, note, &backlog);

    autoemulator struct emulator *direct = showing(10, 40, "");
    autoemulator struct emulator *trailing = showing(10, 40, "");
    size_t total = 0;
    for (int i = 0; i < count; i++) {
        autofree char *numbered = xformat("%07d%s", i, line);
        const char *text = i == 0 ? start : numbered;
        autobuf struct buf out = {0};

        term_output_feed(output, text, strlen(text), &out);
        backlog_add(&backlog, out.data, out.len);
        emulator_feed(direct, out.data, out.len);
        total += out.len;
    }

    size_t read = 0;
    struct backlog_entry *entry;
    while ((entry = backlog_take(&backlog))) {
        read += entry->payload.len;
        if (entry->type == MSG_SCREEN_SKIP)
            emulator_skip(trailing, buf_text(&entry->modes), entry->modes.len);
        else
            emulator_feed(trailing, entry->payload.data, entry->payload.len);
        backlog_entry_free(entry);
    }

    assert_alike(direct, trailing, FORM_APPEND);
    term_output_free(output);
    return (double)read / (double)total;
}

TEST(the_backlog_skips_only_what_would_scroll_out)
{
    assert_true(share_read("\033[?2004h\033[44m", " \033[1mline\033[22m\033[K\r\n", 100000) < 0.2);
    assert_true(share_read("", " no line feeds at all in this one", 100000) < 0.4);
    assert_true(share_read("header\r\n", " redrawn\r\n\033[A", 100000) == 1);
    assert_true(share_read("header\r\n", " written over and over again\r", 100000) == 1);
    assert_true(share_read("kept\033[?1049h", " line\r\n", 100000) == 1);
}

TEST(the_backlog_and_the_history_are_bounded)
{
    struct term_output *output = term_output_new();
    struct backlog backlog;
    backlog_init(&backlog, output, (struct screen_size){10, 40});
    char returns[4096];
    memset(returns, '\r', sizeof(returns));
    for (size_t total = 0; total < 3 * (size_t)BACKLOG_HARD_MAX; total += sizeof(returns))
        backlog_add(&backlog, returns, sizeof(returns));
    assert_in_range(backlog.bytes, BACKLOG_SOFT_MAX, BACKLOG_HARD_MAX + (128 << 10));
    backlog_clear(&backlog);
    term_output_free(output);

    autoemulator struct emulator *emulator = showing(2, 40, "");
    for (int i = 0; i < 3 * SCREEN_HISTORY_LINES; i++)
        emulator_feed(emulator, "line\r\n", 6);
    assert_int_equal(emulator->grid.history.row_count, SCREEN_HISTORY_LINES);
}

/* How many of three ways out of the process work. */
static int ways_out(bool confined)
{
    pid_t pid = fork();
    if (pid == 0) {
        pid_t self = getpid();
        if (confined && screen_confine() < 0)
            _exit(99);

        int file = open("/dev/null", O_RDONLY | O_CLOEXEC);
        int peer = socket(AF_UNIX, SOCK_STREAM, 0);

        int count = 0;
        if (file >= 0)
            count++;
        if (peer >= 0)
            count++;
        if (kill(self, 0) == 0)
            count++;
        syscall(SYS_exit_group, count);
    }
    return spawn_wait(pid);
}

TEST(a_confined_process_opens_no_file_or_socket_and_sends_no_signal)
{
    assert_int_equal(ways_out(false), 3);
    assert_int_equal(ways_out(true), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sequences_draw_what_a_terminal_would),
        cmocka_unit_test(attributes_and_links_last_on_the_screen_and_in_the_history),
        cmocka_unit_test(a_resize_wraps_the_text_anew_and_keeps_the_cursor_on_it),
        cmocka_unit_test(a_program_that_learns_its_real_row_can_address_it),
        cmocka_unit_test(a_drawing_gives_another_terminal_the_same_state),
        cmocka_unit_test(malformed_output_at_any_size_leaves_it_working),
        cmocka_unit_test(the_backlog_skips_only_what_would_scroll_out),
        cmocka_unit_test(the_backlog_and_the_history_are_bounded),
        cmocka_unit_test(a_confined_process_opens_no_file_or_socket_and_sends_no_signal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
