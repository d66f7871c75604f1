/* The shared building blocks: paths, text, JSON, files and framing. */
#include "base/files.h"
#include "base/io.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "base/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unit.h"

static void expect_text(char *actual, const char *expected)
{
    assert_non_null(actual);
    assert_string_equal(actual, expected);
    free(actual);
}

TEST(paths_compare_by_whole_names)
{
    assert_string_equal(path_below("/a/b/c", "/a"), "b/c");
    assert_string_equal(path_below("/a", "/a"), "");
    assert_string_equal(path_below("/a", "/"), "a");
    assert_null(path_below("/ab", "/a"));

    expect_text(path_clean("//a/./b/../../../c/"), "/c");
    expect_text(path_expand("~/x", "/h", "/b"), "/h/x");
    expect_text(path_expand("~x", "/h", "/b"), "/b/~x");
    expect_text(path_abbreviate("/h/x", "/h"), "~/x");
}

TEST(resolving_follows_links_to_missing_ends_and_refuses_loops)
{
    autofree char *here = getcwd(NULL, 0);
    autofree char *start = path_join(here, "one/end");
    autofree char *end = path_join(here, "missing/end");
    autofree char *loop = path_join(here, "loop");
    assert_int_equal(symlink("two", "one"), 0);
    assert_int_equal(symlink("missing", "two"), 0);
    assert_int_equal(symlink(loop, loop), 0);

    autostrv struct strv links = {0};
    expect_text(path_resolve(start, &links), end);
    assert_int_equal(links.count, 2);

    assert_null(path_resolve(loop, NULL));

    /* A link after a missing directory and ".." is still followed. */
    autofree char *detour = path_join(here, "missing/../one/end");
    expect_text(path_resolve(detour, NULL), end);
}

TEST(hostile_text_is_escaped)
{
    expect_text(text_escape("a\033[2J\n\xff\xc2\x9b\xe2\x80\x8f日"),
                "a\\x1b[2J\\n\\xff\\u009b\\u200f日");
    expect_text(text_quote("it's"), "'it'\\''s'");
    expect_text(text_quote("a\n'"), "$'a\\n\\''");

    assert_false(text_is_utf8("\xc0\xaf", 2));
    assert_false(text_is_utf8("a\0b", 3));
}

TEST(base64_round_trips)
{
    for (size_t len = 0; len <= 6; len++) {
        autobuf struct buf text = {0};
        autobuf struct buf bytes = {0};

        text_base64("\xff\0\x80xyz", len, &text);
        assert_int_equal(text_unbase64(buf_text(&text), &bytes), 0);
        assert_int_equal(bytes.len, len);
        assert_memory_equal(buf_text(&bytes), "\xff\0\x80xyz", len);
    }
}

TEST(numbers_stop_at_their_limit)
{
    uint64_t number = 0;
    assert_true(text_number("255", 255, &number));
    assert_int_equal(number, 255);

    assert_false(text_number("256", 255, &number));
    assert_false(text_number("-1", 255, &number));
    assert_false(text_number("18446744073709551616", UINT64_MAX, &number));
}

TEST(json_that_would_be_misread_is_refused)
{
    static const char *const cases[][2] = {
        {"{\"a\":{\"b\":1,\"b\":2}}", "twice"},
        {"{\"a\":\"x\\u0000y\"}", "NUL"},
        {"{}\n\nx", "line 3"},
        {"[]", "object"},
    };
    struct error err;
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_null(json_parse(cases[i][0], strlen(cases[i][0]), &err));
        assert_non_null(strstr(err.text, cases[i][1]));
    }

    const char *fine = "{\"a\":\"x\\\\u0000\"}";
    autojson cJSON *json = json_parse(fine, strlen(fine), &err);
    assert_string_equal(json_string(json, "a", ""), "x\\u0000");
}

TEST(files_are_not_read_through_links_or_from_fifos)
{
    autobuf struct buf text = {0};
    autoclose int dir = dir_ensure(AT_FDCWD, "real/inner");
    assert_int_equal(file_replace(dir, "file", "text", 4, false), 0);
    assert_int_equal(symlink("real", "alias"), 0);
    assert_int_equal(mkfifo("fifo", 0600), 0);

    assert_int_equal(file_read(AT_FDCWD, "alias/inner/file", 4, &text), -1);
    assert_int_equal(errno, ELOOP);
    assert_int_equal(file_read(AT_FDCWD, "fifo", 4, &text), -1);

    assert_int_equal(file_read(AT_FDCWD, "real/inner/file", 3, &text), -1);
    assert_int_equal(file_read(AT_FDCWD, "real/inner/file", 4, &text), 0);
    assert_string_equal(text.data, "text");
}

TEST(deep_and_locked_trees_are_removed_without_following_links)
{
    autoclose int kept = dir_ensure(AT_FDCWD, "kept/inner");
    autoclose int at = dir_ensure(AT_FDCWD, "deep");
    assert_int_equal(symlinkat("../kept", at, "link"), 0);
    for (int depth = 0; depth < 3000; depth++) {
        int next = dir_ensure(at, "d");
        assert_int_equal(fchmod(at, 0), 0);
        close(at);
        at = next;
    }

    assert_int_equal(tree_remove(AT_FDCWD, "deep"), 0);
    assert_int_equal(access("deep", F_OK), -1);
    assert_int_equal(access("kept/inner", F_OK), 0);
}

TEST(messages_keep_their_descriptors_and_oversized_ones_are_refused)
{
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    autoclose int file = io_memory_file("x", 1);

    assert_int_equal(wire_send(pair[0], 1, "first", 5), 0);
    assert_int_equal(wire_send_fds(pair[0], 2, NULL, 0, &file, 1), 0);
    struct wire_header huge = {.len = WIRE_PAYLOAD_MAX + 1};
    assert_int_equal(io_write_all(pair[0], &huge, sizeof(huge)), 0);

    autoreader struct wire_reader reader = {0};
    struct message *message = wire_receive(&reader, pair[1], 0);
    assert_int_equal(message->fd_count, 0);
    assert_memory_equal(message->data, "first", 5);

    message = wire_receive(&reader, pair[1], 0);
    char byte = 0;
    assert_int_equal(read(message->fds[0], &byte, 1), 1);
    assert_int_equal(byte, 'x');

    assert_null(wire_receive(&reader, pair[1], 0));
    assert_int_equal(errno, EPROTO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_compare_by_whole_names),
        cmocka_unit_test(resolving_follows_links_to_missing_ends_and_refuses_loops),
        cmocka_unit_test(hostile_text_is_escaped),
        cmocka_unit_test(base64_round_trips),
        cmocka_unit_test(numbers_stop_at_their_limit),
        cmocka_unit_test(json_that_would_be_misread_is_refused),
        cmocka_unit_test(files_are_not_read_through_links_or_from_fifos),
        cmocka_unit_test(deep_and_locked_trees_are_removed_without_following_links),
        cmocka_unit_test(messages_keep_their_descriptors_and_oversized_ones_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
