/* The plumbing that many folders share: locks, tree walks, globs and JSON validation. */
#include "base/files.h"
#include "base/glob.h"
#include "base/io.h"
#include "base/json_shape.h"
#include "base/lock.h"
#include "base/text.h"
#include "base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "unit.h"

static int lock_holder = -1;

static void release_lock(int signal_number)
{
    (void)signal_number;
    flock(lock_holder, LOCK_UN);
}

TEST(a_held_lock_times_out_and_a_signal_does_not_end_the_wait)
{
    lock_holder = file_open(AT_FDCWD, "lock", O_RDWR | O_CREAT, 0600);
    autoclose int waiter = file_open(AT_FDCWD, "lock", O_RDWR, 0);
    assert_int_equal(lock_wait(lock_holder, LOCK_SH, 0), 0);

    int64_t start = io_clock_ms();
    assert_int_equal(lock_wait(waiter, LOCK_EX, 30), -1);
    assert_int_equal(errno, EWOULDBLOCK);
    assert_true(io_clock_ms() - start >= 30);

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = release_lock}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
    assert_int_equal(lock_wait(waiter, LOCK_EX, LOCK_NO_TIMEOUT), 0);

    assert_int_equal(lock_wait(-1, LOCK_EX, 1000), -1);
    assert_int_equal(errno, EBADF);
    fd_close(&lock_holder);
}

static int log_visit(struct tree_entry *entry, void *log)
{
    buf_printf(log, "%s ", entry->relative);
    return text_is(entry->name, "skipped") ? TREE_SKIP : TREE_CONTINUE;
}

static int log_enter(struct tree_entry *directory, void *log)
{
    buf_printf(log, "(%zu ", directory->count);
    return TREE_CONTINUE;
}

static int log_leave(struct tree_entry *directory, void *log)
{
    buf_printf(log, "%s) ", directory->path);
    return TREE_CONTINUE;
}

static int log_problem(struct tree_entry *entry, enum tree_problem problem, void *log)
{
    static const char *const names[] = {"stat", "deep", "open", "list"};

    buf_printf(log, "%s:%s ", names[problem], entry->name);
    return TREE_CONTINUE;
}

static void expect_walk(const struct tree_visitor *visitor, const char *top, const char *expected)
{
    autobuf struct buf log = {0};

    assert_int_equal(tree_walk(AT_FDCWD, top, visitor, &log), 0);
    assert_string_equal(buf_text(&log), expected);
}

TEST(a_walk_is_sorted_bounded_and_follows_no_link)
{
    const char *whole = " (3 a (1 a/b (0 top/a/b) top/a) link skipped top) ";
    struct tree_visitor visitor = {
        .visit = log_visit,
        .enter = log_enter,
        .leave = log_leave,
        .on_problem = log_problem,
        .max_depth = 8,
        .max_entries = 8,
    };
    close(dir_ensure(AT_FDCWD, "top/skipped/inner"));
    close(dir_ensure(AT_FDCWD, "top/a/b"));
    assert_int_equal(symlink("a", "top/link"), 0);

    expect_walk(&visitor, "top", whole);
    expect_walk(&visitor, "missing", "stat:missing ");
    visitor.skip_stat = true;
    expect_walk(&visitor, "top", whole);
    visitor.by_path = true;
    expect_walk(&visitor, "top", whole);

    visitor.max_depth = 1;
    expect_walk(&visitor, "top", " (3 a deep:a link skipped top) ");
    visitor.max_entries = 2;
    expect_walk(&visitor, "top", " list:top ");

    struct tree_visitor strict = {.max_depth = 8, .max_entries = 2};
    assert_int_equal(tree_walk(AT_FDCWD, "top", &strict, NULL), -1);
    assert_int_equal(errno, EFBIG);
}

TEST(a_walk_by_path_and_a_removal_go_deeper_than_the_limit_on_descriptors)
{
    autobuf struct buf path = {0};
    for (int i = 0; i < 300; i++)
        buf_add_text(&path, "d/");
    close(dir_ensure(AT_FDCWD, path.data));

    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, before.rlim_max});

    struct tree_visitor visitor = {.max_depth = 1000, .max_entries = 1};
    assert_int_equal(tree_walk(AT_FDCWD, "d", &visitor, NULL), -1);
    visitor.by_path = true;
    assert_int_equal(tree_walk(AT_FDCWD, "d", &visitor, NULL), 0);
    assert_int_equal(tree_remove(AT_FDCWD, "d"), 0);
    assert_int_equal(access("d", F_OK), -1);

    setrlimit(RLIMIT_NOFILE, &before);
}

TEST(measuring_counts_regular_files_and_stops_at_its_deadline)
{
    autoclose int dir = dir_ensure(AT_FDCWD, "measured/inner");
    struct tree_usage usage = {0};
    assert_int_equal(file_replace(dir, "file", "x", 1, false), 0);
    assert_int_equal(symlinkat("file", dir, "link"), 0);

    assert_int_equal(tree_measure(AT_FDCWD, "measured", INT64_MAX, &usage), 0);
    assert_int_equal(usage.files, 1);

    assert_int_equal(tree_measure(AT_FDCWD, "measured", 0, &usage), -1);
    assert_int_equal(errno, ETIMEDOUT);
    assert_int_equal(usage.files, 1);
}

static const char *const git_only[] = {".git", NULL};

TEST(globs_match_whole_paths_or_their_prefixes)
{
    static const struct {
        const char *pattern;
        const char *path;
        bool whole;
        bool prefix;
    } cases[] = {
        {"a/*.c", "a/x.c", true, true},     {"*.c", "a/x.c", false, false},
        {"**/*.c", "x.c", true, true},      {"**/*.c", "/a//b/x.c", true, true},
        {"a/**/b", "a/b/c/b", true, true},  {"a/**/b", "a/b/c", false, true},
        {"a/**", "a", true, true},          {"a/**", "a/.git/x", true, true},
        {"**/x", "a/.git/x", false, false}, {"**/.git/x", "a/.git/x", true, true},
        {"a**", "ab/c", false, true},       {"a\\b", "ab", true, true},
        {"[id]", "[id]", false, false},     {"a", "A", false, false},
        {"a/b", "a", false, false},         {"", "a", false, true},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct glob glob = {.pattern = cases[i].pattern, .barriers = git_only};
        assert_int_equal(glob_match(&glob, cases[i].path), cases[i].whole);
        assert_int_equal(glob_match_prefix(&glob, cases[i].path), cases[i].prefix);
    }

    assert_true(glob_match(&(struct glob){.pattern = "a", .ignore_case = true}, "A"));
    assert_true(glob_match(&(struct glob){.pattern = "[id]", .match_own_spelling = true}, "[id]"));
}

TEST(many_double_stars_take_no_exponential_time)
{
    autobuf struct buf pattern = {0};
    autobuf struct buf path = {0};
    for (int i = 0; i < 200; i++) {
        buf_add_text(&pattern, "**/a/");
        buf_add_text(&path, "a/a/");
    }
    buf_add_text(&pattern, "b");
    struct glob glob = {.pattern = pattern.data};

    assert_false(glob_match(&glob, path.data));
    buf_add_text(&path, "b");
    assert_true(glob_match(&glob, path.data));
}

TEST(stepping_takes_the_literal_start_as_it_is_and_enters_no_file)
{
    struct glob glob = {.pattern = "/**/k/**", .literal_len = strlen("/**")};
    autocursors struct glob_cursors start = {0};
    autocursors struct glob_cursors inside = {0};
    autocursors struct glob_cursors end = {0};
    glob_start(&start, &glob);
    assert_true(glob_is_literal(&start.items[0]));

    glob_step(&start, "other", true, &inside);
    assert_int_equal(inside.count, 0);
    glob_step(&start, "**", true, &inside);
    assert_false(glob_is_literal(&inside.items[0]));

    glob_step(&inside, "k", false, &end);
    assert_int_equal(end.count, 0);
    glob_step(&inside, "k", true, &end);
    assert_true(glob_is_complete(&end.items[1]));
    glob_drop_complete(&end);
    assert_int_equal(end.count, 1);
}

TEST(the_nearest_name_is_the_first_within_the_limit)
{
    autostrv struct strv names = {0};
    strv_split(&names, "start stop shop", ' ');

    assert_string_equal(text_nearest("stpo", &names, 1), "stop");
    assert_string_equal(text_nearest("sop", &names, 2), "stop");
    assert_null(text_nearest("stpo", &names, 0));
}

static int refuse_x(const char *key, struct error *err)
{
    if (!text_is(key, "x"))
        return 0;
    error_set(err, "no x");
    return -1;
}

static int check_not_x(const cJSON *value, struct error *err)
{
    return refuse_x(value->valuestring, err);
}

static const struct json_shape port = {.type = JSON_INTEGER, .min = 1, .max = 9};
static const struct json_shape name = {
    .type = JSON_STRING, .non_empty = true, .check = check_not_x};
static const struct json_shape mode = {
    .type = JSON_STRING,
    .choices = (const char *const[]){"on", "off", NULL},
};
static const struct json_shape flag = {.type = JSON_BOOL, .message = "a switch"};
static const struct json_shape flags = {.type = JSON_MAP, .items = &flag, .check_key = refuse_x};
static const struct json_member server_members[] = {
    {"name", &name},   {"port", &port},
    {"mode", &mode},   {"hosts", &json_string_list_shape},
    {"flags", &flags}, {0},
};
static const struct json_shape server = {
    .type = JSON_OBJECT,
    .members = server_members,
    .required = (const char *const[]){"name", NULL},
    .synonyms = (const struct json_synonym[]){{"title", "name"}, {"size", "elsewhere"}, {0}},
};

/* `expected` is the message, or NULL if the text is valid. */
static void expect_shape(const char *text, const struct json_format *format, const char *expected)
{
    struct error err;
    autojson cJSON *json = json_parse(text, strlen(text), &err);

    assert_int_equal(json_shape_check(&server, json, format, &err), expected ? -1 : 0);
    if (expected)
        assert_string_equal(err.text, expected);
}

TEST(json_of_the_wrong_shape_gets_the_key_and_the_cause)
{
    static const char bad_port[] = "\"port\": expected a whole number from 1 to 9, without quotes";
    static const char *const cases[][2] = {
        {"{\"name\": \"a\", \"port\": 9, \"mode\": \"on\", \"flags\": {\"a\": true}}", NULL},
        {"{}", "the key \"name\" is missing"},
        {"{\"name\": null}", "\"name\": expected a string in quotes"},
        {"{\"name\": \"\"}", "\"name\": must not be empty"},
        {"{\"name\": \"x\"}", "\"name\": no x"},
        {"{\"port\": 1.5}", bad_port},
        {"{\"port\": 0}", bad_port},
        {"{\"port\": 1e99}", bad_port},
        {"{\"mode\": \"up\"}", "\"mode\": must be on or off"},
        {"{\"hosts\": \"a\"}", "\"hosts\": expected a list of strings in [ ]"},
        {"{\"hosts\": [1]}", "\"hosts\": expected a string in quotes"},
        {"{\"flags\": {\"x\": true}}", "\"flags\": no x"},
        {"{\"flags\": {\"a\": 1}}", "\"flags\": a switch"},
        {"{\"prot\": 1}", "unknown key \"prot\"; did you mean \"port\"?"},
        {"{\"Title\": 1}", "unknown key \"Title\"; did you mean \"name\"?"},
        {"{\"size\": 1}", "unknown key \"size\"; the keys here are name, port, mode, hosts, flags"},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        expect_shape(cases[i][0], NULL, cases[i][1]);
}

static int explain_briefly(const struct json_problem *problem, struct error *err)
{
    error_set(err, "bad %s", problem->key);
    return -1;
}

TEST(a_format_chooses_its_wording_and_what_null_means)
{
    struct json_format format = {
        .null_is_absent = true,
        .omit_key_prefix = true,
        .explain = explain_briefly,
    };

    expect_shape("{\"name\": \"a\", \"port\": null, \"flags\": {\"a\": null}}", &format, NULL);
    expect_shape("{\"name\": null}", &format, "bad name");
    expect_shape("{\"other\": null}", &format, "bad other");
    expect_shape("{\"port\": 0}", &format, "bad port");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_held_lock_times_out_and_a_signal_does_not_end_the_wait),
        cmocka_unit_test(a_walk_is_sorted_bounded_and_follows_no_link),
        cmocka_unit_test(a_walk_by_path_and_a_removal_go_deeper_than_the_limit_on_descriptors),
        cmocka_unit_test(measuring_counts_regular_files_and_stops_at_its_deadline),
        cmocka_unit_test(globs_match_whole_paths_or_their_prefixes),
        cmocka_unit_test(many_double_stars_take_no_exponential_time),
        cmocka_unit_test(stepping_takes_the_literal_start_as_it_is_and_enters_no_file),
        cmocka_unit_test(the_nearest_name_is_the_first_within_the_limit),
        cmocka_unit_test(json_of_the_wrong_shape_gets_the_key_and_the_cause),
        cmocka_unit_test(a_format_chooses_its_wording_and_what_null_means),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
