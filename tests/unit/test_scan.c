/* Scopes, and when a scan believes its stat cache. */
#include "project/snapshot/scan.h"

#include "base/files.h"
#include "base/io.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unit.h"

static int scope_of(const char *text, struct scope *scope)
{
    struct places places = {
        .home = "/h", .state = "/h/d/box", .config = "/h/c", .runtimes[2] = "/r"};
    struct error err;
    autopolicy struct policy policy = {0};
    autojson cJSON *json = json_parse(text, strlen(text), &err);
    assert_int_equal(policy_add_json(&policy, json, "test", &err), 0);
    return scope_from_policy(&policy, &places, "/h/p", scope, &err);
}

/* Paths with spaces between them; a folder's ends with a slash. */
static void expect_cover(const struct scope *scope, const char *paths, bool wanted)
{
    autostrv struct strv list = {0};
    strv_split(&list, paths, ' ');
    strv_each (path, &list) {
        bool is_folder = path[strlen(path) - 1] == '/';
        autofree char *bare = xstrndup(path, strlen(path) - is_folder);
        if (scope_covers(scope, bare, is_folder) != wanted)
            print_error("%s\n", path);
        assert_int_equal(scope_covers(scope, bare, is_folder), wanted);
    }
}

static void expect_scope(const char *policy, const char *covered, const char *left_out)
{
    autoscope struct scope made = {0}, stored = {0};
    struct error err;
    assert_int_equal(scope_of(policy, &made), 0);
    autojson cJSON *json = scope_to_json(&made);
    assert_int_equal(scope_from_json(json, &stored, &err), 0);
    expect_cover(&stored, covered, true);
    expect_cover(&stored, left_out, false);
}

TEST(only_folders_outside_repositories_count_as_rebuildable)
{
    expect_scope("{}", ".env node_modules build/ .git/refs/heads/node_modules/x a.git/.cache/",
                 "node_modules/ a/b/.venv/x .box/ a/.box/id /h/other");
}

TEST(a_named_path_brings_a_rebuildable_folder_back_whole)
{
    expect_scope("{\"snapshot_paths\": [\".\", \"node_modules\", \"/work/.cache/mine\"]}",
                 "a node_modules/ node_modules/a/node_modules/b .cache/mine/x",
                 "a/node_modules/ .cache/ .cache/other");
}

TEST(globs_match_as_those_of_deny_read_do_and_beat_a_named_path)
{
    expect_scope("{\"snapshot_exclude\": [\"*.log\", \"**/*.iso\", \"a/**/z\", \"[x]\"]}",
                 "a/b.log .git/x.iso a/zz b/z", ".a.log a.iso b/c/d.iso a/z a/z/y a/b/c/z/y [x]");
    expect_scope("{\"snapshot_paths\": [\"a/b\", \"c\"], \"snapshot_exclude\": \"a\"}", "c/d",
                 "a/b a/b/c cc");
}

TEST(a_root_around_the_project_leaves_out_what_is_the_programs_own)
{
    expect_scope("{\"snapshot_paths\": \"~\"}", "/h/x /h/d/ file", "/h/d/box/ /h/c/x /h/p/file");
}

TEST(scopes_that_cannot_be_meant_are_refused)
{
    static const char *const policies[] = {
        "{\"snapshot_paths\": \".box\"}",  "{\"snapshot_paths\": \"/\"}",
        "{\"snapshot_paths\": \"src/*\"}", "{\"snapshot_paths\": \"~/d/box/boxes\"}",
        "{\"snapshot_exclude\": \".\"}",   "{\"snapshot_exclude\": \"{a,b}\"}"};
    static const char *const stored[] = {"{}", "{\"roots\": [\"a/../..\"]}", "{\"roots\": [1]}",
                                         "{\"roots\": [\"/\"]}", "{\"roots\": [\"a//b\"]}"};
    struct scope scope;
    struct error err;
    for (size_t i = 0; i < COUNT(policies); i++)
        assert_int_equal(scope_of(policies[i], &scope), -1);
    for (size_t i = 0; i < COUNT(stored); i++) {
        autojson cJSON *json = json_parse(stored[i], strlen(stored[i]), &err);
        assert_int_equal(scope_from_json(json, &scope, &err), -1);
    }
}

/* Scans the current folder, and returns the entry of "file". */
static struct entry *scan_here(const struct catalog *known, bool is_live, struct catalog *catalog)
{
    autofree char *here = getcwd(NULL, 0);
    autoscope struct scope scope = {0};
    struct error err;
    strv_add(&scope.roots, "");
    struct scan_request request = {here, &scope, known, .is_live = is_live};
    assert_int_equal(scan_run(&request, catalog, &err), 0);
    assert_non_null(catalog_find(catalog, "file"));
    return (struct entry *)catalog_find(catalog, "file");
}

static void write_as_of_old(const char *text)
{
    autoclose int fd = open("file", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    assert_int_equal(io_write_all(fd, text, strlen(text)), 0);
    assert_int_equal(futimens(fd, (struct timespec[]){{1000, 0}, {1000, 0}}), 0);
}

static struct entry *scan_until_trusted(bool is_live, struct catalog *catalog)
{
    for (int tries = 0; tries < 500; tries++, usleep(10000)) {
        catalog_free(catalog);
        struct entry *entry = scan_here(NULL, is_live, catalog);
        if (!entry->flags)
            return entry;
    }
    abort();
}

TEST(a_file_is_read_again_only_once_its_status_has_changed)
{
    autocatalog struct catalog known = {0}, same = {0}, edited = {0};
    write_as_of_old("one");
    struct entry *old = scan_until_trusted(false, &known);
    memset(&old->digest, 7, DIGEST_SIZE);
    assert_memory_equal(&scan_here(&known, false, &same)->digest, &old->digest, DIGEST_SIZE);
    write_as_of_old("two");
    assert_memory_not_equal(&scan_here(&known, false, &edited)->digest, &old->digest, DIGEST_SIZE);
}

TEST(a_file_read_in_the_tick_of_its_last_change_is_read_again)
{
    autocatalog struct catalog known = {0}, again = {0};
    struct entry *old;
    int64_t began;
    do {
        catalog_free(&known);
        began = io_clock_ms();
        write_as_of_old("one");
        old = scan_here(NULL, false, &known);
    } while (io_clock_ms() - began > 10);
    struct digest real = old->digest;
    memset(&old->digest, 7, DIGEST_SIZE);
    assert_memory_equal(&scan_here(&known, false, &again)->digest, &real, DIGEST_SIZE);
}

TEST(a_file_that_a_live_box_has_mapped_is_read_again)
{
    autocatalog struct catalog known = {0}, again = {0};
    write_as_of_old("one");
    scan_until_trusted(true, &known);
    int fd = open("file", O_RDWR | O_CLOEXEC);
    char *mapped = mmap(NULL, 3, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    fd_close(&fd);
    mapped[0] = 'a';
    scan_until_trusted(false, &known);
    catalog_free(&known);
    const struct entry *old = scan_here(NULL, true, &known);
    mapped[0] = 'b';
    assert_memory_not_equal(&scan_here(&known, true, &again)->digest, &old->digest, DIGEST_SIZE);
    munmap(mapped, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_folders_outside_repositories_count_as_rebuildable),
        cmocka_unit_test(a_named_path_brings_a_rebuildable_folder_back_whole),
        cmocka_unit_test(globs_match_as_those_of_deny_read_do_and_beat_a_named_path),
        cmocka_unit_test(a_root_around_the_project_leaves_out_what_is_the_programs_own),
        cmocka_unit_test(scopes_that_cannot_be_meant_are_refused),
        cmocka_unit_test(a_file_is_read_again_only_once_its_status_has_changed),
        cmocka_unit_test(a_file_read_in_the_tick_of_its_last_change_is_read_again),
        cmocka_unit_test(a_file_that_a_live_box_has_mapped_is_read_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
