/* The parts of making a plan that do not look at the host. */
#include "sandbox/plan/plan.h"
#include "sandbox/plan/secrets.h"
#include "sandbox/plan/xauthority.h"
#include "sandbox/policy/environment.h"

#include <string.h>

#include "unit.h"

static void assert_list(const struct strv *list, const char *expected)
{
    autofree char *joined = strv_join(list, "|");
    assert_string_equal(joined, expected);
}

static void assert_aliases(const char *path, const char *expected)
{
    static const char mountinfo[] = "1 0 8:1 / / rw - ext4 /dev/a rw\n"
                                    "2 1 8:2 /@home /home rw - btrfs /dev/b rw\n"
                                    "3 1 8:2 / /mnt/all\\040disk rw - btrfs /dev/b rw\n"
                                    "4 1 8:2 /@home/u/.ssh/old /srv/keys rw - btrfs /dev/b rw\n"
                                    "5 1 8:2 /@home/u/.sshx /srv/other rw - btrfs /dev/b rw\n"
                                    "cut short\n";

    autostrv struct strv paths = {0};
    strv_add(&paths, path);
    secrets_add_aliases(&paths, mountinfo);
    assert_list(&paths, expected);
}

TEST(mounts_of_a_parent_or_a_part_are_aliases)
{
    assert_aliases("/home/u/.ssh", "/home/u/.ssh|/mnt/all disk/@home/u/.ssh|/srv/keys");
}

TEST(a_disk_that_is_mounted_once_has_no_aliases)
{
    assert_aliases("/root/.ssh", "/root/.ssh");
}

TEST(secrets_cover_whole_names_only)
{
    CLEANUP(secrets_free) struct secrets secrets = {0};
    strv_add(&secrets.paths, "/h[1]/.config/gh");
    strv_add(&secrets.patterns, "/h[1]/.*history");

    assert_non_null(secrets_covering(&secrets, "/h[1]/.config/gh/hosts.yml"));
    assert_non_null(secrets_covering(&secrets, "/h[1]/.new_history"));
    assert_null(secrets_covering(&secrets, "/h[1]/.config/ghc"));
    assert_null(secrets_covering(&secrets, "/h[1]/.app/history"));

    assert_true(secrets_below(&secrets, "/h[1]/.config"));
    assert_false(secrets_below(&secrets, "/h[1]/.config/gh"));
}

static void add_bind(struct plan *plan, const char *source, const char *target)
{
    plan_add(plan, (struct mount){.kind = MOUNT_BIND, .source = source, .target = target});
}

TEST(outer_mounts_come_first_and_ties_keep_their_order)
{
    autoplan struct plan plan = {0};
    add_bind(&plan, "inner", "/a/b");
    add_bind(&plan, "gone", "/a");
    add_bind(&plan, "under", "/a");
    add_bind(&plan, "beside", "/a-b");
    add_bind(&plan, "over", "/a");

    plan_remove(&plan, 1);
    plan_sort(&plan);

    autostrv struct strv sources = {0};
    for (size_t i = 0; i < plan.count; i++)
        strv_add(&sources, plan.mounts[i].source);
    assert_list(&sources, "under|over|beside|inner");
}

TEST(the_innermost_and_latest_mount_decides)
{
    autoplan struct plan plan = {0};
    add_bind(&plan, "/under", "/a");
    add_bind(&plan, "/over", "/a");
    plan_add(&plan, (struct mount){.kind = MOUNT_TMPFS, .target = "/a/empty"});

    autofree char *host = plan_host_path(&plan, "/a/emptyish");
    assert_string_equal(host, "/over/emptyish");
    assert_null(plan_host_path(&plan, "/a/empty/file"));
    assert_null(plan_find(&plan, "/ab"));
}

TEST(a_tmpfs_turns_read_only_after_its_entries_are_mounted)
{
    autoplan struct plan plan = {0};
    plan_add(&plan, (struct mount){.kind = MOUNT_TMPFS, .target = "/h"});
    plan_add(&plan,
             (struct mount){.kind = MOUNT_DATA, .source = "text", .target = "/h/a", .mode = 0600});
    plan_add(&plan, (struct mount){
                        .kind = MOUNT_BIND, .source = "/b", .target = "/h/b", .optional = true});

    autostrv struct strv args = {0};
    plan_helper_args(&plan, 7, &args);
    autofree char *line = strv_join(&args, " ");
    assert_non_null(strstr(line, "--tmpfs /h --perms 0600 --ro-bind-data 7 /h/a "
                                 "--ro-bind-try /b /h/b --remount-ro /h --remount-ro / "));
}

static void assert_environment(const struct policy *policy, const char *expected)
{
    char *caller[] = {"TERM=t", "HOME=/h", "AWS_A=1", "AWS_B=2", "https_proxy=p", "TZ", NULL};
    autostrv struct strv fixed = {0};
    strv_add(&fixed, "HOME=/box");

    autostrv struct strv env = {0};
    environment_build(policy, &fixed, caller, &env);
    strv_sort(&env);
    assert_list(&env, expected);
}

static void add_rule(struct policy *policy, enum option_id option, const char *value)
{
    policy_add_standard(policy, option, value, "test");
}

TEST(the_environment_is_built_from_nothing_and_a_deny_wins)
{
    autopolicy struct policy policy = {0};
    assert_environment(&policy, "HOME=/box|TERM=t");

    add_rule(&policy, OPT_ALLOW_NET, "true");
    assert_environment(&policy, "HOME=/box|TERM=t|https_proxy=p");

    add_rule(&policy, OPT_DENY_ENV, "*_B");
    add_rule(&policy, OPT_ALLOW_ENV, "*");
    add_rule(&policy, OPT_ENV, "TERM=a=b");
    assert_environment(&policy, "AWS_A=1|HOME=/box|TERM=a=b|https_proxy=p");
}

TEST(only_whole_entries_for_the_one_display_are_copied)
{
    /* Each line has a family, and then a length before each of address, display, method, cookie. */
    // clang-format off
    static const char entries[] = "\1\0" "\0\1h" "\0\1" "7" "\0\1m" "\0\4mine"
                                  "\1\0" "\0\1h" "\0\1" "8" "\0\1m" "\0\5other"
                                  "\0\0" "\0\1h" "\0\1" "7" "\0\1m" "\0\6remote"
                                  "\1\0" "\0\1h" "\0\1" "7" "\0\1m" "\0\7short";
    static const char expected[] = "\xff\xff" "\0\0" "\0\2" "42" "\0\1m" "\0\4mine";
    // clang-format on
    autobuf struct buf file = {0};
    buf_add(&file, entries, sizeof(entries) - 1);

    autobuf struct buf copied = {0};
    xauthority_copy_cookies(&file, "7", "42", &copied);

    assert_int_equal(copied.len, sizeof(expected) - 1);
    assert_memory_equal(copied.data, expected, copied.len);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mounts_of_a_parent_or_a_part_are_aliases),
        cmocka_unit_test(a_disk_that_is_mounted_once_has_no_aliases),
        cmocka_unit_test(secrets_cover_whole_names_only),
        cmocka_unit_test(outer_mounts_come_first_and_ties_keep_their_order),
        cmocka_unit_test(the_innermost_and_latest_mount_decides),
        cmocka_unit_test(a_tmpfs_turns_read_only_after_its_entries_are_mounted),
        cmocka_unit_test(the_environment_is_built_from_nothing_and_a_deny_wins),
        cmocka_unit_test(only_whole_entries_for_the_one_display_are_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
