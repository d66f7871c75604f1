/* The output filter, mode tracking, query answers and the detach key. */
#include "base/text.h"
#include "session/term/keys.h"
#include "session/term/output.h"
#include "session/term/query.h"
#include "session/term/replies.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "unit.h"

/* Returns what passes the filter when it is fed `step` bytes at a time. */
static char *filtered(const char *bytes, size_t step)
{
    struct term_output *output = term_output_new();
    struct buf out = {0};

    size_t left = strlen(bytes);
    while (left > 0) {
        size_t len = MIN(left, step);
        term_output_feed(output, bytes, len, &out);
        bytes += len;
        left -= len;
    }

    term_output_free(output);
    return buf_take(&out);
}

static void assert_filtered(const char *bytes, const char *expected)
{
    static const size_t steps[] = {1, 2, 3, 7, 4096, SIZE_MAX};
    for (size_t i = 0; i < COUNT(steps); i++) {
        autofree char *out = filtered(bytes, steps[i]);
        assert_string_equal(out, expected);
    }
}

/* Returns a sequence that is far too long for the scanner to hold. */
static char *padded(const char *start, char filler, const char *end)
{
    char middle[3 * SCAN_HELD_MAX] = {0};
    memset(middle, filler, sizeof(middle) - 1);
    return xformat("%s%s%s", start, middle, end);
}

TEST(ordinary_output_passes_unchanged_however_it_is_split)
{
    static const char *const samples[] = {
        "text\r\n\a\té漢\xff",
        "\033[38:2::1:2:3m\033[>7u\033[?1049h\033(0q\0337",
        "\033]8;;https://example.com/?a=b\033\\link\033]8;;\a",
        "\033]52;c;aGk=\a\033]5522;type=write\033\\",
        "\033Ptmux;\033\033]2;title\a\033\\",
        "\033[1;2;3;4;5;6;7;8;9;0;1;2;3;4;5;6;7;8;9;0;1;2;3;4;5;6;7;8;9;0;1;2;3;4;5;6m",
    };

    for (size_t i = 0; i < COUNT(samples); i++)
        assert_filtered(samples[i], samples[i]);

    autofree char *image = padded("\033_Ga=T;", 'A', "\033\\after");
    autofree char *copy = padded("\033]52;c;", 'A', "\aafter");
    assert_filtered(image, image);
    assert_filtered(copy, copy);
}

TEST(the_pen_after_a_run_of_colours_is_as_after_each_in_turn)
{
    static const char *const parts[] = {"x",       "\033[m",   "\033[0m",   "\033[0K",
                                        "\033[1m", "\033[31m", "\033[0;4m", "\033[48;2;1;2;3m",
                                        "\0337",   "\0338",    "\033[>4m",  "y\r\n"};
    unsigned seed = 1;
    for (int round = 0; round < 5000; round++) {
        autobuf struct buf text = {0};
        for (int i = 0; i < 10; i++)
            buf_add_text(&text, parts[(size_t)rand_r(&seed) % COUNT(parts)]);

        struct term_output *whole = term_output_new();
        struct term_output *split = term_output_new();
        autobuf struct buf out = {0};
        term_output_feed(whole, text.data, text.len, &out);
        for (size_t i = 0; i < text.len; i++)
            term_output_feed(split, text.data + i, 1, &out);

        assert_true(
            pen_equal(&term_output_modes(whole)->style.pen, &term_output_modes(split)->style.pen));
        term_output_free(whole);
        term_output_free(split);
    }
}

TEST(clipboard_reads_are_dropped_in_every_spelling)
{
    static const char *const reads[] = {
        "<\033]52;c;?\a>",         "<\033]52;;?\033\\>",
        "<\033]0052;pc;?\a>",      "<\033]5\n2;c;\001?\a>",
        "<\033]52;c;?\030>",       "<\033]5522;type=read;Lg==\033\\>",
        "<\033]52;c;?\302\234\a>", "<\033]5522;loc=primary:type=read\a>",
    };

    for (size_t i = 0; i < COUNT(reads); i++)
        assert_filtered(reads[i], "<>");

    /* Padding must not hide what a long string is. */
    autofree char *zeros = padded("<\033]", '0', "52;c;?\a>");
    autofree char *targets = padded("<\033]52;", 'c', ";?\a>");
    autofree char *controls = padded("<\033]52;c;", '\001', "?\a>");
    assert_filtered(zeros, "<>");
    assert_filtered(targets, "<>");
    assert_filtered(controls, "<>");
    assert_filtered("\033]52;c;?\033[m", "\033[m");
}

TEST(what_is_left_around_a_dropped_sequence_forms_no_clipboard_read)
{
    assert_filtered("\033]5\033]52;c;?\a2;c;?\a", "\033]5\033\\2;c;?\a");
    assert_filtered("\033\033]52;c;?\a]52;c;?\a", "\033\033\\]52;c;?\a");
    assert_filtered("\033\200]52;c;?\a", "\200]52;c;?\a");
    assert_filtered("\302\23552;c;?\a", "\302\23452;c;?\a");
    assert_filtered("\302\033]52;c;?\a\23552;c;?\a", "\302\23452;c;?\a");
}

TEST(random_output_is_filtered_alike_in_any_pieces)
{
    static const char *const pieces[] = {"\033", "\033[", "\033]", "\033]52;c;", "52",   ";",
                                         "?",    "c",     "1",     "m",          "K",    "\a",
                                         "\\",   "\n",    "\030",  "\302",       "\235", "\033[1m"};
    uint32_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        autobuf struct buf bytes = {0};
        for (int i = 0; i < 30; i++) {
            seed = seed * 1664525 + 1013904223;
            buf_add_text(&bytes, pieces[(seed >> 8) % COUNT(pieces)]);
        }

        autofree char *whole = filtered(bytes.data, SIZE_MAX);
        assert_null(strstr(whole, "\033]52;c;?"));
        assert_null(strstr(whole, "\302\235"));
        assert_filtered(bytes.data, whole);
    }
}

/* Returns what `write` makes of the state that the bytes leave. */
static char *after(const char *bytes, void (*write)(const struct term_output *, struct buf *))
{
    struct term_output *output = term_output_new();
    autobuf struct buf passed = {0};
    struct buf out = {0};
    term_output_feed(output, bytes, strlen(bytes), &passed);
    write(output, &out);
    term_output_free(output);
    return buf_take(&out);
}

TEST(each_mode_is_undone_and_redone)
{
    static const struct {
        const char *set;
        const char *undo;
        const char *redo; /* or NULL if it is the same as `set` */
    } cases[] = {
        {"plain\033[31m\033[m\033[?25l\033[?25h\033[>1u\033[<u", "", ""},
        {"\033[?1049h", "\033[?1049l", NULL},
        {"\033[?47h", "\033[?47l", NULL},
        {"\033[?25l", "\033[?25h", NULL},
        {"\033[?7l", "\033[?7h", NULL},
        {"\033[?2031h", "\033[?2031l", NULL},
        {"\033[?2026h", "\033[?2026l", ""},
        {"\033[?1000;1002;1006h", "\033[?1006l\033[?1002l", "\033[?1002h\033[?1006h"},
        {"\033[?1003h\033[?1000l", "", ""},
        {"\033=", "\033>", NULL},
        {"\033[4h", "\033[4l", NULL},
        {"\033[5 q", "\033[0 q", NULL},
        {"\033[>4;2m", "\033[>4;0m", NULL},
        {"\033[>1u\033[?1049h\033[>7u\033[>5u", "\033[<2u\033[?1049l\033[<1u", NULL},
        {"\033[=3;1u", "\033[=0;1u", NULL},
        {"\033[2;9r", "\0337\033[r\0338", "\0337\033[2;9r\0338"},
        {"\033[1;4:3;91m", "\033[0m", "\033[0;1;4:3;91m"},
        {"a\033[1;2;3;6;9;53mb\033[22;25mc\033[K\033[32m", "\033[0m", "\033[0;53;3;9;32m"},
        {"\033)0\016", "\017\033)B", NULL},
        {"\033]0;a\302\233b\a", "", "\033]2;ab\033\\"},
        {"\033]11;#102030\033\\", "\033]111\033\\", NULL},
        {"\033]4;1;red\033\\", "\033]104;1\033\\", NULL},
        {"\033]8;;file:///\a", "\033]8;;\033\\", ""},
        {"\033[?2004h\033=\033[>1u\033c", "", ""},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        autofree char *undo = after(cases[i].set, term_output_undo);
        autofree char *redo = after(cases[i].set, term_output_redo);
        assert_string_equal(undo, cases[i].undo);
        assert_string_equal(redo, cases[i].redo ? cases[i].redo : cases[i].set);
    }
}

TEST(a_terminal_can_leave_and_join_in_the_middle_of_an_image)
{
    autofree char *image = padded("\033]1337;File=:", 'A', "");
    autofree char *undo = after(image, term_output_undo);
    autofree char *redo = after(image, term_output_redo);
    assert_string_equal(undo, "\033\\");
    assert_string_equal(redo, "\033]99999;");
}

/* Returns box's replies to the queries in the bytes, or NULL if there is no query. */
static char *answer_to(const char *bytes)
{
    static const struct winsize size = {
        .ws_row = 24, .ws_col = 80, .ws_xpixel = 800, .ws_ypixel = 480};
    struct scanner scanner = {0};
    struct modes modes = {0};
    struct buf out = {0};
    bool asked = false;
    const char *end = bytes + strlen(bytes);
    const struct token *token;

    while ((token = scan_next(&scanner, &bytes, end))) {
        modes_track(&modes, token);
        if (token_is_query(token)) {
            asked = true;
            query_answer(token, &modes, &size, &out);
        }
    }

    if (!asked)
        return NULL;
    return buf_take(&out);
}

TEST(queries_are_recognised_and_answered)
{
    static const char *const cases[][2] = {
        {"\033[c", "\033[?62;22c"},
        {"\033[5n", "\033[0n"},
        {"\033[>7u\033[?u", "\033[?7u"},
        {"\033[?2004h\033[?2004$p\033[?2026$p", "\033[?2004;1$y\033[?2026;2$y"},
        {"\033[?31337$p", "\033[?31337;0$y"},
        {"\033[18t\033[16t\033[14t", "\033[8;24;80t\033[6;20;10t\033[4;480;800t"},
        {"\033]11;?\a", "\033]11;rgb:0000/0000/0000\a"},
        {"\033]11;#123456\a\033]11;?\033\\", "\033]11;#123456\033\\"},
        {"\033]4;1;?;196;?\a", "\033]4;1;rgb:cdcd/0000/0000\a\033]4;196;rgb:ffff/0000/0000\a"},
        {"\033P+q544e\033\\", "\033P0+r\033\\"},
        {"\033]2;secret\a\033[21t", "\033]l\033\\"},
        {"\033_Gi=1,a=q;AAAA\033\\", ""},
        {"\033[1c\033[22;0t\033[>4;2m\033]2;?\a\033]8;;?\a\033_Ga=T;AAAA\033\\", NULL},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        autofree char *answer = answer_to(cases[i][0]);
        assert_string_equal(answer ? answer : "no query", cases[i][1] ? cases[i][1] : "no query");
    }
}

TEST(key_names_are_parsed)
{
    static const char *const good[][2] = {{"ctrl-\\", "\\"}, {"Ctrl+Q", "q"},     {"C-a", "a"},
                                          {"^]", "]"},       {"ctrl-space", " "}, {"none", ""}};
    static const char *const bad[] = {"", "q", "ctrl-", "ctrl-qq", "ctrl-[", "ctrl-m", "^1", "^é"};
    struct key key;
    for (size_t i = 0; i < COUNT(good); i++) {
        assert_true(keys_parse(good[i][0], &key));
        assert_int_equal(key.character, good[i][1][0]);
    }
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(keys_parse(bad[i], &key));
}

/* `expected` is what passes, and then "DETACH" if the key is seen. */
static void assert_keys(const char *name, const char *input, const char *expected)
{
    for (size_t step = 1; step <= strlen(input); step++) {
        struct key_filter filter = {0};
        assert_true(keys_parse(name, &filter.key));

        autobuf struct buf out = {0};
        bool detach = false;
        for (size_t at = 0; !detach && at < strlen(input); at += step)
            detach = keys_filter(&filter, input + at, strnlen(input + at, step), &out);

        if (detach)
            buf_add_text(&out, "DETACH");
        assert_string_equal(buf_text(&out), expected);
    }
}

TEST(the_detach_key_is_seen_in_every_encoding_and_split)
{
    static const char *const encodings[] = {
        "a\034b",        "a\033[27;5;92~b",  "a\033[92;5ub",        "a\033[92;5:1ub",
        "a\033[92;69ub", "a\033[92;197:1ub", "a\033[92:124:92;5ub", "a\033[1105::92;5ub",
    };

    for (size_t i = 0; i < COUNT(encodings); i++)
        assert_keys(KEYS_DEFAULT, encodings[i], "aDETACH");
    assert_keys("ctrl-q", "\034\033[92;5u\033[27;5;81~", "\034\033[92;5uDETACH");
    assert_keys("ctrl-^", "\033[54:94;6u", "DETACH");
    assert_keys(KEYS_DEFAULT, "\033[92;5:2u\033[92;5:3ua", "a");
}

TEST(other_input_passes_the_key_filter)
{
    static const char *const inputs[] = {
        "\\\033[92u\033[92;7u\033[92;6u\033[13;2u\033[27;2;13~\033OA\033\033[A",
        "\033[200~a\034\033[92;5u\033[201~",
    };

    for (size_t i = 0; i < COUNT(inputs); i++)
        assert_keys(KEYS_DEFAULT, inputs[i], inputs[i]);
    assert_keys("none", "\034\033[92;5u", "\034\033[92;5u");
    assert_keys(KEYS_DEFAULT, "\033[200~\034\033[201~\034", "\033[200~\034\033[201~DETACH");
}

TEST(a_lone_escape_and_an_endless_paste_expire)
{
    struct key_filter filter = {.key = {'\\'}};
    autobuf struct buf out = {0};
    assert_int_equal(keys_timeout_ms(&filter), -1);

    /* Esc is held back, and passes after a time-out. The key is still seen if it follows late. */
    keys_filter(&filter, "\033", 1, &out);
    assert_true(out.len == 0 && keys_timeout_ms(&filter) > 0);
    keys_expire(&filter, &out);
    assert_string_equal(buf_text(&out), "\033");
    assert_true(keys_filter(&filter, "[92;5u", 6, &out));

    /* The key counts again once the paste has timed out. */
    assert_false(keys_filter(&filter, "\033[200~\034", 7, &out));
    keys_expire(&filter, &out);
    assert_true(keys_filter(&filter, "\034", 1, &out));
}

TEST(reports_from_the_terminal_are_not_typing)
{
    static const char *const reports[] = {"\033[I",        "\033[?62;22c",   "\033[<35;1;1M",
                                          "\033[122;5:3u", "\033]11;#000\a", "\033[7;1R"};
    static const char *const typing[] = {"a", "\033", "\033[A", "\033[122;5u", "\033[Ixy"};
    for (size_t i = 0; i < COUNT(reports); i++)
        assert_false(keys_summarize(reports[i], strlen(reports[i])).typed);
    for (size_t i = 0; i < COUNT(typing); i++)
        assert_true(keys_summarize(typing[i], strlen(typing[i])).typed);
    assert_int_equal(keys_summarize("\033[7;1R", 6).cursor_row, 7);
}

static void expect_reply(struct replies *replies, const char *query)
{
    struct token token;
    assert_true(scan_plain_csi(query, query + strlen(query), &token));
    replies_expect(replies, &token);
}

static void assert_input(struct replies *replies, const char *input, const char *expected)
{
    autobuf struct buf out = {0};
    replies_filter(replies, input, strlen(input), &out);
    assert_string_equal(buf_text(&out), expected);
}

TEST(only_unanswered_queries_are_settled_and_each_late_reply_is_dropped_once)
{
    struct replies replies = {0};
    struct token query;

    expect_reply(&replies, "\033[?u");
    expect_reply(&replies, "\033[6n");
    expect_reply(&replies, "\033[0c");
    assert_input(&replies, "a\033[3;4R", "a\033[3;4R");

    assert_true(replies_take_owed(&replies, &query));
    assert_int_equal(token_id(&query), 'c');
    assert_false(replies_take_owed(&replies, &query));
    assert_input(&replies, "\033[?0ua\033[?1;2cb\033[?1;2c\033", "\033[?0uab\033[?1;2c\033");
}

TEST(a_reply_that_never_came_does_not_cost_the_next_query_its_own)
{
    struct replies replies = {0};
    struct token query;

    expect_reply(&replies, "\033[5n");
    assert_true(replies_take_owed(&replies, &query));
    expect_reply(&replies, "\033[5n");
    assert_input(&replies, "\033[0n", "\033[0n");
    assert_false(replies_take_owed(&replies, &query));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_output_passes_unchanged_however_it_is_split),
        cmocka_unit_test(the_pen_after_a_run_of_colours_is_as_after_each_in_turn),
        cmocka_unit_test(clipboard_reads_are_dropped_in_every_spelling),
        cmocka_unit_test(what_is_left_around_a_dropped_sequence_forms_no_clipboard_read),
        cmocka_unit_test(random_output_is_filtered_alike_in_any_pieces),
        cmocka_unit_test(each_mode_is_undone_and_redone),
        cmocka_unit_test(a_terminal_can_leave_and_join_in_the_middle_of_an_image),
        cmocka_unit_test(queries_are_recognised_and_answered),
        cmocka_unit_test(key_names_are_parsed),
        cmocka_unit_test(the_detach_key_is_seen_in_every_encoding_and_split),
        cmocka_unit_test(other_input_passes_the_key_filter),
        cmocka_unit_test(a_lone_escape_and_an_endless_paste_expire),
        cmocka_unit_test(reports_from_the_terminal_are_not_typing),
        cmocka_unit_test(only_unanswered_queries_are_settled_and_each_late_reply_is_dropped_once),
        cmocka_unit_test(a_reply_that_never_came_does_not_cost_the_next_query_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
