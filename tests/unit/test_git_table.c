/* The sorted map in which the git sync keeps its state. */
#include "base/files.h"
#include "base/text.h"
#include "project/gitsync/table.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "unit.h"

static void assert_list(const struct strv *list, const char *expected)
{
    autofree char *joined = strv_join(list, " ");
    assert_string_equal(joined, expected);
}

static void assert_names(const struct table *table, const char *expected)
{
    autostrv struct strv names = {0};
    table_names(table, &names);
    assert_list(&names, expected);
}

TEST(rows_are_added_in_order_replaced_and_removed)
{
    autotable struct table table = {0};
    assert_null(table_get(&table, "a"));

    table_set(&table, "c", "3");
    table_set(&table, "a", "1");
    table_set(&table, "b", "2");
    assert_names(&table, "a b c");

    table_set(&table, "a", "");
    table_set(&table, "b", NULL);
    assert_names(&table, "a c");
    assert_string_equal(table_get(&table, "a"), "");
    assert_null(table_get(&table, "b"));
}

TEST(a_table_grows)
{
    const int row_count = 100;
    autotable struct table table = {0};

    for (int i = 0; i < row_count; i++) {
        autofree char *name = xformat("%d", i);
        table_set(&table, name, name);
    }

    assert_int_equal(table.count, row_count);
    for (int i = 0; i < row_count; i++) {
        autofree char *name = xformat("%d", i);
        assert_string_equal(table_get(&table, name), name);
    }
}

TEST(only_a_different_value_is_a_change)
{
    autotable struct table table = {0};
    table_set(&table, "a", "1");
    table.has_changed = false;

    table_set(&table, "a", "1");
    table_set(&table, "missing", NULL);
    assert_false(table.has_changed);

    table_set(&table, "a", "2");
    assert_true(table.has_changed);
}

TEST(kinds_are_kept_apart)
{
    autotable struct table table = {0};
    table_set_in(&table, "ref", "b:c", "1");
    table_set_in(&table, "ref", "a", "2");
    table_set_in(&table, "refs", "a", "3");
    table_set_in(&table, "re", "a", "4");
    assert_string_equal(table_get_in(&table, "ref", "a"), "2");

    autostrv struct strv names = {0};
    table_names_in(&table, "ref", &names);
    assert_list(&names, "a b:c");

    table_remove_kind(&table, "ref");
    assert_names(&table, "re:a refs:a");
}

TEST(sorting_names_removes_duplicates)
{
    autostrv struct strv names = {0};
    strv_split(&names, "b a b c a", ' ');

    table_sort_names(&names);
    assert_list(&names, "a b c");
}

TEST(a_missing_value_equals_only_another)
{
    assert_true(table_same(NULL, NULL));
    assert_false(table_same(NULL, ""));
    assert_false(table_same("", NULL));
}

TEST(a_table_is_saved_only_after_a_change_and_loads_again)
{
    char path[] = "/tmp/box-table-XXXXXX";
    assert_non_null(mkdtemp(path));
    autoclose int dir = dir_open(AT_FDCWD, path);

    autotable struct table saved = {0};
    autotable struct table loaded = {0};
    assert_int_equal(table_save(dir, "table", &saved), 0);
    assert_false(table_load(dir, "table", &loaded));

    table_set(&saved, "a", "two\nlines");
    table_set(&saved, "b", "");
    assert_int_equal(table_save(dir, "table", &saved), 0);
    assert_false(saved.has_changed);

    assert_true(table_load(dir, "table", &loaded));
    assert_false(loaded.has_changed);
    assert_names(&loaded, "a b");
    assert_string_equal(table_get(&loaded, "a"), "two\nlines");
    assert_string_equal(table_get(&loaded, "b"), "");

    assert_int_equal(unlinkat(dir, "table", 0), 0);
    assert_int_equal(rmdir(path), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_are_added_in_order_replaced_and_removed),
        cmocka_unit_test(a_table_grows),
        cmocka_unit_test(only_a_different_value_is_a_change),
        cmocka_unit_test(kinds_are_kept_apart),
        cmocka_unit_test(sorting_names_removes_duplicates),
        cmocka_unit_test(a_missing_value_equals_only_another),
        cmocka_unit_test(a_table_is_saved_only_after_a_change_and_loads_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
