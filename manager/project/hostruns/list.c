#include "project/hostruns/list.h"

#include "base/glob.h"
#include "base/text.h"
#include "profiles/builtin.h"
#include "project/git/includes.h"
#include "project/hostruns/git_programs.h"
#include "project/hostruns/user_list.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define WILDCARDS "*?[\\"

/* Adds what the user's global git configuration names, which applies in every repository. */
static void add_global_git_paths(const char *home, cJSON *json)
{
    struct git_includes includes = {.home = home};
    autogitconfig struct git_config config = {0};
    git_includes_load_global(&includes, &config);
    strv_free(&includes.files);

    autostrv struct strv hooks_paths = {0};
    git_config_values(&config, "core.hookspath", &hooks_paths);
    json_set_strings(json, "hooks_paths", &hooks_paths);

    /* Each costs a lookup in every repository, so leave out plain words such as `git` and `log`. */
    autostrv struct strv words = {0};
    autostrv struct strv programs = {0};
    git_programs_find(&config, &words);
    strv_each (word, &words) {
        if (strpbrk(word, "/."))
            strv_add(&programs, word);
    }
    json_set_strings(json, "programs", &programs);
}

int hostruns_list_load(const struct places *places, struct hostruns_list *list, struct error *err)
{
    autojson cJSON *json = builtin_load("host-runs");
    if (hostruns_user_list_append(places, json_get(json, "files"), err) < 0)
        return -1;

    /* These go into the JSON too, so that it alone is enough to rebuild the list later. */
    add_global_git_paths(places->home, json);
    json_set_string(json, "home", places->home);

    hostruns_list_adopt(TAKE(json), list);
    return 0;
}

static void add_rule(struct hostruns_list *list, const cJSON *group, const char *glob)
{
    size_t first_len = strcspn(glob, "/");
    const char *rest = glob + first_len;
    if (*rest == '/')
        rest++;

    list->rules = xresize(list->rules, list->count + 1, sizeof(*list->rules));
    list->rules[list->count++] = (struct hostruns_rule){
        .first = xstrndup(glob, first_len),
        .rest = rest,
        .why = json_string(group, "why", ""),
        .containing = json_get(group, "containing"),
        .in_packages = json_bool(group, "in_packages"),
        .removal = json_bool(group, "removal"),
        .special_only = json_bool(group, "special_only"),
    };
}

static void add_rules_of_group(struct hostruns_list *list, const cJSON *group)
{
    const cJSON *paths = json_get(group, "paths");
    const cJSON *path;

    cJSON_ArrayForEach (path, paths) {
        if (cJSON_IsString(path))
            add_rule(list, group, path->valuestring);
    }
}

static bool starts_with_wildcard(const struct hostruns_rule *rule)
{
    return strchr(WILDCARDS, rule->first[0]) != NULL;
}

static void build_chains(struct hostruns_list *list)
{
    /* Each rule goes to the front of its chain, so going backwards keeps the order of the list. */
    for (size_t i = list->count; i > 0; i--) {
        struct hostruns_rule *rule = &list->rules[i - 1];
        const struct hostruns_rule **chain = &list->by_first_byte[(unsigned char)rule->first[0]];
        if (starts_with_wildcard(rule))
            chain = &list->wildcard_rules;

        rule->next = *chain;
        *chain = rule;
    }
}

void hostruns_list_adopt(cJSON *json, struct hostruns_list *list)
{
    *list = (struct hostruns_list){.json = json};

    const cJSON *groups = json_get(json, "files");
    const cJSON *group;
    cJSON_ArrayForEach (group, groups) {
        add_rules_of_group(list, group);
    }
    build_chains(list);

    json_strings(json, "packages", &list->packages);
    json_strings(json, "hook_names", &list->hook_names);
    json_strings(json, "hooks_paths", &list->hooks_paths);
    json_strings(json, "programs", &list->programs);
}

/* This runs for every name in a project, so it avoids fnmatch for the usual shapes of a glob. */
static bool component_matches(const char *glob, const char *name)
{
    bool is_star_and_suffix = glob[0] == '*' && !strpbrk(glob + 1, WILDCARDS);
    if (is_star_and_suffix)
        return text_ends(name, glob + 1);

    size_t literal_len = strcspn(glob, WILDCARDS);
    if (strncmp(glob, name, literal_len) != 0)
        return false;
    return fnmatch(glob, name, 0) == 0;
}

static const struct hostruns_rule *find_in_chain(const struct hostruns_rule *rule, const char *name)
{
    while (rule && !component_matches(rule->first, name))
        rule = rule->next;
    return rule;
}

const struct hostruns_rule *hostruns_list_match(const struct hostruns_list *list, const char *name,
                                                const struct hostruns_rule *previous)
{
    if (name[0] == '\0')
        return NULL;

    /* First comes the chain for the name's first byte, and then that of the wildcard rules. */
    if (previous && starts_with_wildcard(previous))
        return find_in_chain(previous->next, name);

    const struct hostruns_rule *start = list->by_first_byte[(unsigned char)name[0]];
    if (previous)
        start = previous->next;

    const struct hostruns_rule *rule = find_in_chain(start, name);
    if (rule)
        return rule;
    return find_in_chain(list->wildcard_rules, name);
}

/* Like hostruns_list_removal, for the rules that start at one component of the path. */
static const char *removal_reason_at(const struct hostruns_list *list, const char *name,
                                     const char *rest_of_path)
{
    const struct hostruns_rule *rule = hostruns_list_match(list, name, NULL);

    while (rule) {
        struct glob rest = {.pattern = rule->rest};
        if (rule->removal && glob_match(&rest, rest_of_path))
            return rule->why;

        rule = hostruns_list_match(list, name, rule);
    }
    return NULL;
}

const char *hostruns_list_removal(const struct hostruns_list *list, const char *path)
{
    /* A rule applies in every directory, so try each component as its first. */
    const char *rest = path;
    while (*rest != '\0') {
        autofree char *name = xstrndup(rest, strcspn(rest, "/"));
        rest += strlen(name);
        rest += strspn(rest, "/");

        const char *why = removal_reason_at(list, name, rest);
        if (why)
            return why;
    }
    return NULL;
}

bool hostruns_is_disarmed_name(const char *name)
{
    return strstr(name, ".disarmed") != NULL;
}

static bool is_git_anchor(const char *name)
{
    return text_is(name, ".git") || text_is(name, "HEAD") || hostruns_is_disarmed_name(name);
}

bool hostruns_list_is_anchor(const struct hostruns_list *list, const char *name)
{
    return is_git_anchor(name) || hostruns_list_match(list, name, NULL) != NULL;
}

bool hostruns_list_is_regular_anchor(const struct hostruns_list *list, const char *name)
{
    const struct hostruns_rule *rule = hostruns_list_match(list, name, NULL);
    while (rule && rule->special_only)
        rule = hostruns_list_match(list, name, rule);

    return rule || is_git_anchor(name);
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
    strv_free(&list->programs);
    *list = (struct hostruns_list){0};
}
