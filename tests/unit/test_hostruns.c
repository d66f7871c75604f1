/* The list of host-runs files, with the user's own additions. */
#include "project/hostruns/list.h"

#include "base/files.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "unit.h"

/* Loads the list with a host-runs.json that has these elements in its "files". */
static int load_with_groups(const char *groups, struct hostruns_list *list, struct error *err)
{
    autofree char *text = xformat("{\"files\": [%s]}", groups);
    assert_int_equal(file_replace(AT_FDCWD, "host-runs.json", text, strlen(text), false), 0);

    autofree char *here = getcwd(NULL, 0);
    struct places places = {.home = here, .config = here};
    return hostruns_list_load(&places, list, err);
}

static void expect_refusal(const char *group, const char *message)
{
    autohostrunslist struct hostruns_list list = {0};
    struct error err;

    assert_int_equal(load_with_groups(group, &list, &err), -1);
    assert_non_null(strstr(err.text, message));
}

TEST(a_deletion_counts_only_where_the_glob_finds_a_file)
{
    autohostrunslist struct hostruns_list list = {0};
    struct error err;
    const char *group =
        "{\"why\": \"w\", \"paths\": [\"ci/*.sh\", \"jobs/**\"], \"removal\": true}";
    assert_int_equal(load_with_groups(group, &list, &err), 0);

    assert_non_null(hostruns_list_removal(&list, "ci/a.sh"));
    assert_non_null(hostruns_list_removal(&list, "sub/ci/a.sh"));
    assert_non_null(hostruns_list_removal(&list, "jobs/a/b"));
    assert_non_null(hostruns_list_removal(&list, "sub/box.json"));

    assert_null(hostruns_list_removal(&list, "ci/deeper/a.sh"));
    assert_null(hostruns_list_removal(&list, "box.json/a"));
    assert_null(hostruns_list_removal(&list, ".envrc"));
}

TEST(each_mistake_in_a_group_has_its_own_message)
{
    expect_refusal("1", "needs a text \"why\"");
    expect_refusal("{\"why\": \"w\"}", "needs a text \"why\"");
    expect_refusal("{\"why\": \"w\", \"paths\": [\"\"]}", "needs a text \"why\"");
    expect_refusal("{\"why\": \"w\", \"paths\": [\"a/../b\"]}", "must be relative");
    expect_refusal("{\"why\": \"w\", \"paths\": [\"a/**/b\"]}", "only at its end");
    expect_refusal("{\"why\": \"w\", \"paths\": [], \"containing\": [1]}", "is a list of texts");
    expect_refusal("{\"why\": \"w\", \"paths\": [], \"removal\": 1}",
                   "\"removal\" is true or false");
    expect_refusal("{\"why\": \"w\", \"paths\": [], \"other\": 1}", "\"other\" is not why, paths");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deletion_counts_only_where_the_glob_finds_a_file),
        cmocka_unit_test(each_mistake_in_a_group_has_its_own_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
