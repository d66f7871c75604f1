#include "project/hostruns/list.h"

#include "base/config_text.h"
#include "base/path.h"
#include "base/text.h"
#include "profiles/builtin.h"
#include "project/git/includes.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum {
    LIST_VERSION = 1,
    OWN_PATHS_MAX = 1024
};

#define WILDCARDS "*?[\\"

static bool is_texts(const cJSON *json)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, json) {
        if (!cJSON_IsString(item) || !*item->valuestring)
            return false;
    }
    return cJSON_IsArray(json);
}

static int check_path(const char *path, struct error *err)
{
    autofree char *framed = xformat("/%s/", path);
    const char *any_depth = strstr(path, "**");
    if (strstr(framed, "//") || strstr(framed, "/./") || strstr(framed, "/../"))
        return fail(err, "'%s' must be relative, without empty, `.` or `..` parts", path);
    if (any_depth && (any_depth == path || any_depth[-1] != '/' || any_depth[2]))
        return fail(err, "'%s' may have `**` only at its end: it holds in every folder anyway",
                    path);
    return 0;
}

static int check_group(const cJSON *group, size_t *paths, struct error *err)
{
    const cJSON *item, *listed = json_get(group, "paths");
    if (!json_string(group, "why", NULL) || !is_texts(listed))
        return fail(err, "each of \"files\" needs a text \"why\" and a list of \"paths\"");
    cJSON_ArrayForEach (item, group) {
        const char *key = item->string;
        bool is_switch = text_is(key, "in_packages") || text_is(key, "removal");
        if (is_switch && !cJSON_IsBool(item))
            return fail(err, "\"%s\" is true or false", key);
        if (text_is(key, "containing") && !is_texts(item))
            return fail(err, "\"containing\" is a list of texts");
        if (!is_switch && !text_is(key, "containing") && !text_is(key, "why") && item != listed)
            return fail(err, "\"%s\" is not why, paths, containing, in_packages or removal", key);
    }
    cJSON_ArrayForEach (item, listed) {
        if (++*paths > OWN_PATHS_MAX)
            return fail(err, "there are more than %d paths", OWN_PATHS_MAX);
        if (check_path(item->valuestring, err) < 0)
            return -1;
    }
    return 0;
}

static int check_key(const cJSON *item, struct error *err)
{
    const cJSON *group;
    size_t paths = 0;
    if (text_is(item->string, "version"))
        return cJSON_IsNumber(item) && item->valueint == LIST_VERSION
                   ? 0
                   : fail(err, "this box reads version %d only; upgrade it", LIST_VERSION);
    if (!text_is(item->string, "files") || !cJSON_IsArray(item))
        return fail(err, "the keys are \"version\" and \"files\", which is a list");
    cJSON_ArrayForEach (group, item) {
        if (check_group(group, &paths, err) < 0)
            return -1;
    }
    return 0;
}

static int add_own(const struct places *places, cJSON *json, struct error *err)
{
    autoconfig struct config_text own = {0};
    autofree char *path = path_join(places->config, "host-runs.json");
    const cJSON *item;
    if (config_text_load(path, &own, err) < 0)
        return -1;
    cJSON_ArrayForEach (item, own.json) {
        if (check_key(item, err) < 0)
            return config_text_blame(&own, item->string, err);
    }
    const cJSON *groups = json_get(own.json, "files");
    cJSON_ArrayForEach (item, groups) {
        cJSON_AddItemToArray(json_get(json, "files"), cJSON_Duplicate(item, true));
    }
    return 0;
}

int hostruns_list_load(const struct places *places, struct hostruns_list *list, struct error *err)
{
    autojson cJSON *json = builtin_load("host-runs");
    autogitconfig struct git_config config = {0};
    autostrv struct strv values = {0};
    struct git_includes includes = {.home = places->home};
    if (add_own(places, json, err) < 0)
        return -1;
    git_includes_load_global(&includes, &config);
    strv_free(&includes.files);
    git_config_values(&config, "core.hookspath", &values);
    json_set_strings(json, "hooks_paths", &values);
    json_set_string(json, "home", places->home);
    hostruns_list_adopt(TAKE(json), list);
    return 0;
}

static void add_rule(struct hostruns_list *list, const cJSON *group, const char *path)
{
    size_t len = strcspn(path, "/");
    list->rules = xresize(list->rules, list->count + 1, sizeof(*list->rules));
    list->rules[list->count++] =
        (struct hostruns_rule){.first = xstrndup(path, len),
                               .rest = path + len + (path[len] == '/'),
                               .why = json_string(group, "why", ""),
                               .containing = json_get(group, "containing"),
                               .in_packages = json_bool(group, "in_packages"),
                               .removal = json_bool(group, "removal")};
}

void hostruns_list_adopt(cJSON *json, struct hostruns_list *list)
{
    const cJSON *groups = json_get(json, "files"), *group, *path;
    *list = (struct hostruns_list){.json = json};
    cJSON_ArrayForEach (group, groups) {
        const cJSON *paths = json_get(group, "paths");
        cJSON_ArrayForEach (path, paths) {
            if (cJSON_IsString(path))
                add_rule(list, group, path->valuestring);
        }
    }
    for (size_t i = list->count; i-- > 0;) {
        struct hostruns_rule *rule = &list->rules[i];
        unsigned char byte = strchr(WILDCARDS, *rule->first) ? 0 : (unsigned char)*rule->first;
        rule->next = list->by_byte[byte];
        list->by_byte[byte] = rule;
    }
    json_strings(json, "packages", &list->packages);
    json_strings(json, "hook_names", &list->hook_names);
    json_strings(json, "hooks_paths", &list->hooks_paths);
}

/* This sees every name in a project, so the usual shapes of a glob are spared fnmatch. */
static const struct hostruns_rule *first_match(const struct hostruns_rule *rule, const char *name)
{
    for (; rule; rule = rule->next) {
        const char *glob = rule->first;
        size_t plain = strcspn(glob, WILDCARDS);
        if (*glob == '*' && !strpbrk(glob + 1, WILDCARDS)
                ? text_ends(name, glob + 1)
                : strncmp(glob, name, plain) == 0 && fnmatch(glob, name, 0) == 0)
            return rule;
    }
    return NULL;
}

const struct hostruns_rule *hostruns_list_match(const struct hostruns_list *list, const char *name,
                                                const struct hostruns_rule *after)
{
    if (!*name || (after && strchr(WILDCARDS, *after->first)))
        return after ? first_match(after->next, name) : NULL;
    const struct hostruns_rule *rule =
        first_match(after ? after->next : list->by_byte[(unsigned char)*name], name);
    return rule ? rule : first_match(list->by_byte[0], name);
}

const char *hostruns_list_removal(const struct hostruns_list *list, const char *path)
{
    for (const char *part = path; *part; part += strspn(part, "/")) {
        autofree char *name = xstrndup(part, strcspn(part, "/"));
        const struct hostruns_rule *rule = NULL;
        part += strlen(name);
        while ((rule = hostruns_list_match(list, name, rule)))
            if (rule->removal && fnmatch(rule->rest, part + (*part == '/'), 0) == 0)
                return rule->why;
    }
    return NULL;
}

bool hostruns_list_is_anchor(const struct hostruns_list *list, const char *name)
{
    return text_is(name, ".git") || text_is(name, "HEAD") || hostruns_list_match(list, name, NULL);
}

void hostruns_list_free(struct hostruns_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->rules[i].first);
    free(list->rules);
    cJSON_Delete(list->json);
    strv_free(&list->packages);
    strv_free(&list->hook_names);
    strv_free(&list->hooks_paths);
    *list = (struct hostruns_list){0};
}
