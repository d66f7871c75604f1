/* Reading and changing git's configuration. */
#include "base/text.h"
#include "project/git/inert.h"

#include <string.h>

#include "unit.h"

static void assert_value(const char *text, const char *key, const char *value)
{
    autogitconfig struct git_config config = {0};
    assert_true(git_config_parse(text, &config));
    assert_non_null(git_config_get(&config, key));
    assert_string_equal(git_config_get(&config, key), value);
}

static void assert_set(const char *before, const char *key, const char *value, const char *after)
{
    autobuf struct buf text = {0};
    autostrv struct strv values = {0};
    buf_add_text(&text, before);
    strv_split(&values, value, ',');
    git_config_set(&text, key, &values);
    assert_string_equal(buf_text(&text), after);
}

TEST(values_read_as_git_reads_them)
{
    assert_value("\xef\xbb\xbf[A]\r\nB = c  d \r\n", "a.b", "c  d");
    assert_value("[a \"S.\\\"x\"] b", "a.S.\"x.b", "true");
    assert_value("[a.S]b=1\nb=2", "a.s.b", "2");
    assert_value("[a]b = \" x;\" y\\\n z\\n # comment", "a.b", " x; y z\n");
    assert_value("[a]\n#b=1\\\nb=", "a.b", "");
}

TEST(what_git_refuses_is_refused)
{
    static const char *const texts[] = {
        "[", "[a", "[]", "[a \"b]", "[a \"b\\", "[a]b=\"c\n", "[a]b=\\q\n", "[a]1b=c", "[a]b c"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        autogitconfig struct git_config config = {0};
        assert_false(git_config_parse(texts[i], &config));
    }
}

TEST(a_written_value_reads_back_and_adds_no_key)
{
    static const char *const values[] = {"", " a ", "a\n[core]\npager=x", "\\", "\"", "a#b", "\t"};
    for (size_t i = 0; i < COUNT(values); i++) {
        autobuf struct buf text = {0};
        autogitconfig struct git_config config = {0};
        buf_add_text(&text, "[x]y=z\\");
        git_config_append(&text, "a.b\"]\\.c", values[i]);
        assert_value(text.data, "a.b\"]\\.c", values[i]);
        git_config_parse(text.data, &config);
        assert_int_equal(config.count, 2);
    }
}

TEST(setting_a_key_keeps_the_rest)
{
    assert_set("[a]\n b=1 ;x\n c=2\n[d]\n", "a.b", "3,4", "[a]\n c=2\n\tb = 3\n\tb = 4\n[d]\n");
    assert_set("[a]b=1\n[c]d=2", "c.e", "3", "[a]b=1\n[c]d=2\n\te = 3\n");
    assert_set("[a]\n\tb=1\n[c]\nd=2\n", "a.b", "", "[c]\nd=2\n");
    assert_set("[a]\n# why\nb=1\n", "a.b", "", "[a]\n# why\n");
    assert_set("#x", "a.S.b", "1", "#x\n[a \"S\"]\n\tb = 1\n");
}

TEST(changes_are_by_key_and_by_the_order_of_its_values)
{
    autogitconfig struct git_config a = {0}, b = {0};
    autostrv struct strv keys = {0};
    git_config_parse("[s]same=1\ngone=1\nturned=1\nturned=2", &a);
    git_config_parse("[s]turned=2\nnew=1\nturned=1\n[S]SAME=1", &b);
    git_config_changes(&a, &b, &keys);
    autofree char *all = strv_join(&keys, " ");
    assert_string_equal(all, "s.gone s.new s.turned");
}

TEST(a_local_remote_is_inert_only_out_of_every_boxs_reach)
{
    autostrv struct strv writable = {0}, guarded = {0};
    struct git_reach reach = {"/usr", &writable, &guarded};
    assert_true(git_url_is_inert("../etc", &reach));
    assert_false(git_url_is_inert("share/../../etc", &reach));
    strv_add(&writable, "/etc");
    assert_false(git_url_is_inert("file:///etc", &reach));
    strv_add(&guarded, "/etc");
    assert_true(git_url_is_inert("file:///etc", &reach));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_read_as_git_reads_them),
        cmocka_unit_test(what_git_refuses_is_refused),
        cmocka_unit_test(a_written_value_reads_back_and_adds_no_key),
        cmocka_unit_test(setting_a_key_keeps_the_rest),
        cmocka_unit_test(changes_are_by_key_and_by_the_order_of_its_values),
        cmocka_unit_test(a_local_remote_is_inert_only_out_of_every_boxs_reach),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
