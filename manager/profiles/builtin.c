#include "profiles/builtin.h"

#include "base/path.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name, *text;
} files[] = {
#include "builtin.inc"
};

cJSON *builtin_load(const char *name)
{
    for (size_t i = 0; i < COUNT(files); i++) {
        if (!text_is(files[i].name, name))
            continue;
        /* A unit test parses each of them strictly. */
        cJSON *json = cJSON_Parse(files[i].text);
        if (!json)
            mem_exhausted();
        return json;
    }
    return NULL;
}

void builtin_list(const char *folder, struct strv *names)
{
    for (size_t i = 0; i < COUNT(files); i++)
        if (path_within(files[i].name, folder))
            strv_add_unique(names, path_below(files[i].name, folder));
}

static void add_below_variable(const char *name, const char *rest, struct strv *out)
{
    const char *value = getenv(name);
    if (!value || value[0] != '/')
        return;
    autofree char *path = path_join(value, rest);
    strv_add_owned(out, path_clean(path));
}

void builtin_expand(const char *path, const char *home, struct strv *out)
{
    static const struct {
        const char *word, *variable, *fallback;
    } xdg[] = {{"{config}", "XDG_CONFIG_HOME", ".config"},
               {"{data}", "XDG_DATA_HOME", ".local/share"},
               {"{state}", "XDG_STATE_HOME", ".local/state"},
               {"{cache}", "XDG_CACHE_HOME", ".cache"}};
    if (path[0] == '$') {
        autofree char *name = xstrndup(path + 1, strcspn(path + 1, "/"));
        add_below_variable(name, path_below(path + 1, name), out);
        return;
    }
    for (size_t i = 0; path[0] == '{' && i < COUNT(xdg); i++) {
        const char *rest = path_below(path, xdg[i].word);
        if (!rest)
            continue;
        size_t before = out->count;
        add_below_variable(xdg[i].variable, rest, out);
        autofree char *folder = path_join(home, xdg[i].fallback), *usual = path_join(folder, rest);
        if (out->count == before || !text_is(out->items[before], usual))
            strv_add(out, usual);
        return;
    }
    strv_add_owned(out, path_expand(path, home, "/"));
}
