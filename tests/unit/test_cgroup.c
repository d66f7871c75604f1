/* Where a job's cgroup goes, decided on a tree of plain folders. */
#include "base/files.h"
#include "base/path.h"
#include "sandbox/backend/cgroup.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unit.h"

static char root[sizeof("/tmp/cgroups-XXXXXX")];
static struct error err;

static void put(const char *group, const char *name, const char *text)
{
    autofree char *path = path_join(root, group);
    autoclose int folder = dir_ensure_trusted(path);
    assert_int_equal(file_replace(folder, name, text, strlen(text), false), 0);
}

static int make_session(void **state __attribute__((unused)))
{
    memcpy(root, "/tmp/cgroups-XXXXXX", sizeof(root));
    assert_non_null(mkdtemp(root));
    put("user", "cgroup.procs", "");
    put("user/apps", "cgroup.procs", "");
    put("user/apps", "cgroup.subtree_control", "cpu memory pids\n");
    put("user/apps/terminal", "cgroup.procs", "");
    put("user/apps/terminal", "memory.max", "max\n");
    put("user/apps/terminal", "cpu.max", "max 100000\n");
    return 0;
}

static int remove_session(void **state __attribute__((unused)))
{
    return tree_remove(AT_FDCWD, root);
}

static void expect_parent(const char *own, const char *group)
{
    autofree char *found = cgroup_choose_parent(root, own, &err);
    assert_string_equal(found ? path_below(found, root) : "none", group);
}

TEST(the_nearest_cgroup_with_both_controllers_is_chosen)
{
    expect_parent("user/apps/terminal", "user/apps");
    put("user/apps", "cgroup.subtree_control", "pids\n");
    expect_parent("user/apps/terminal", "none");
    put("user", "cgroup.subtree_control", "memory pids\n");
    expect_parent("user/apps/terminal", "user");
}

TEST(a_cgroup_that_the_user_cannot_write_is_not_used)
{
    autofree char *procs = path_join(root, "user/apps/cgroup.procs");
    assert_int_equal(chmod(procs, 0444), 0);
    expect_parent("user/apps/terminal", "none");
    assert_non_null(strstr(err.text, "delegated"));
}

TEST(a_job_is_not_moved_out_of_the_callers_own_ceiling)
{
    put("user/apps/terminal", "memory.max", "1073741824\n");
    expect_parent("user/apps/terminal", "none");
    assert_non_null(strstr(err.text, "terminal/memory.max"));
}

TEST(a_caller_outside_the_mounted_tree_gets_none)
{
    autofree char *inner = path_join(root, "user/apps/terminal");
    assert_null(cgroup_choose_parent(inner, "..", &err));
}

#define IN_SESSION(test) cmocka_unit_test_setup_teardown(test, make_session, remove_session)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SESSION(the_nearest_cgroup_with_both_controllers_is_chosen),
        IN_SESSION(a_cgroup_that_the_user_cannot_write_is_not_used),
        IN_SESSION(a_job_is_not_moved_out_of_the_callers_own_ceiling),
        IN_SESSION(a_caller_outside_the_mounted_tree_gets_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
