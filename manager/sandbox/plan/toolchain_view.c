/* One installation of a toolchain in a box: its files without its credentials, and the variables
 * that let it find them although the home is another. */
#include "sandbox/plan/toolchains.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "profiles/builtin.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    VERSIONS_MAX = 4096,
    REPLACED_MAX = 64, /* for one pattern; each takes a descriptor */
    SETTINGS_MAX = 256 << 10,
};

struct installation {
    struct builder *builder;
    const cJSON *toolchain;
    const char *root;
    char *why;
};

/* Adds what exists of a pattern below a folder, without links in its folders. A part that is `*`
 * stands for every name. */
static void find_matches(const char *folder, const char *pattern, struct strv *found)
{
    const char *star = strchr(pattern, '*');
    autofree char *head = star ? xstrndup(pattern, (size_t)(star - pattern)) : xstrdup(pattern);
    autofree char *path = path_join(folder, head);
    struct stat info;
    if (lstat(path, &info) < 0)
        return;
    autofree char *parent = star ? xstrdup(path) : path_parent(path);
    autofree char *real = path_resolve(parent, NULL);
    if (!real)
        return;
    if (!star) {
        autofree char *match = path_join(real, path_name(path));
        strv_add_unique(found, match);
        return;
    }
    autostrv struct strv names = {0};
    dir_list_at(AT_FDCWD, real, VERSIONS_MAX, &names);
    strv_each (name, &names) {
        autofree char *inner = path_join(real, name);
        find_matches(inner, star + strlen("*/"), found);
    }
}

static void show_parts(const struct installation *it, bool contained)
{
    const cJSON *parts = json_get(it->toolchain, "show"), *part;
    if (!parts)
        grants_imply(it->builder, it->root, it->why);
    cJSON_ArrayForEach (part, parts) {
        autofree char *path = path_join(it->root, part->valuestring);
        autofree char *real = contained ? path_resolve(path, NULL) : NULL;
        if (!contained || (real && path_within(real, it->root) && !text_is(real, it->root)))
            grants_imply(it->builder, path, it->why);
    }
}

/* Each folder above a secret is shown entry by entry. That is cheap for the root, so its names are
 * kept out even if they appear later; it would not be for every installed version. */
static void hide_credentials(const struct installation *it)
{
    const cJSON *patterns = json_get(it->toolchain, "hide"), *pattern;
    struct strv *secrets = &it->builder->secrets.paths;
    cJSON_ArrayForEach (pattern, patterns) {
        if (strchr(pattern->valuestring, '/'))
            find_matches(it->root, pattern->valuestring, secrets);
        else
            strv_add_owned(secrets, path_join(it->root, pattern->valuestring));
    }
}

static bool is_writable(const struct builder *builder, const char *path)
{
    policy_each (rule, builder->policy, OPT_ALLOW_WRITE) {
        autofree char *named = path_expand(rule->value, builder->places->home, "/");
        autofree char *real = path_resolve(named, NULL);
        if (real && path_within(path, real))
            return true;
    }
    return policy_is_on(builder->policy, OPT_ALLOW_ALL);
}

static void replace_file(const struct installation *it, const char *file, const char *text)
{
    struct builder *builder = it->builder;
    struct stat info;
    if (lstat(file, &info) < 0 || !S_ISREG(info.st_mode) || is_writable(builder, file) ||
        path_within_any(file, &builder->denied) || path_within_any(file, &builder->projects) ||
        secrets_covering(&builder->secrets, file))
        return;
    autofree char *place = grants_place(builder, file);
    const struct mount *there = plan_find(builder->plan, place);
    if (!there || there->kind != MOUNT_DATA)
        plan_add(builder->plan, (struct mount){MOUNT_DATA, .source = (char *)text, .target = place,
                                               .why = it->why, .mode = info.st_mode & 0755});
}

static void replace_files(const struct installation *it)
{
    const cJSON *patterns = json_get(it->toolchain, "replace"), *pattern;
    cJSON_ArrayForEach (pattern, patterns) {
        autostrv struct strv files = {0};
        find_matches(it->root, pattern->string, &files);
        for (size_t i = 0; i < files.count; i++) {
            if (i < REPLACED_MAX)
                replace_file(it, files.items[i], pattern->valuestring);
            else
                strv_add(&it->builder->secrets.paths, files.items[i]);
        }
    }
}

/* A file of the user's that may be shown, without links; or NULL. */
static char *resolve_settings(struct builder *builder, const char *path)
{
    struct error unused;
    autofree char *real = grants_resolve(builder, path, false, &unused);
    if (!real || secrets_covering(&builder->secrets, real) ||
        path_within_any(real, &builder->denied))
        return NULL;
    return TAKE(real);
}

static void show_home_files(const struct installation *it)
{
    const cJSON *names = json_get(it->toolchain, "home_files"), *name;
    cJSON_ArrayForEach (name, names) {
        autofree char *path = path_join(it->builder->places->home, name->valuestring);
        autofree char *real = resolve_settings(it->builder, path);
        autofree char *target = path_join(INSIDE_HOME, name->valuestring);
        if (real)
            grants_add(it->builder,
                       (struct grant){GRANT_IMPLIED, real, target, it->why, .writable = false});
    }
}

/* Copies a TOML table and its sub-tables, but not the comments between their lines. */
static void copy_table(const char *text, const char *table, struct buf *out)
{
    autofree char *header = xformat("[%s]", table), *inner = xformat("[%s.", table);
    autostrv struct strv lines = {0};
    strv_split(&lines, text, '\n');
    bool wanted = false;
    strv_each (line, &lines) {
        const char *start = line + strspn(line, " \t");
        if (*start == '[')
            wanted = text_starts(start, header) || text_starts(start, inner);
        if (wanted && *start != '#')
            buf_printf(out, "%s\n", line);
    }
}

/* For a settings file that holds the default versions, and may hold tokens beside them. */
static void show_excerpt(const struct installation *it)
{
    const cJSON *excerpt = json_get(it->toolchain, "excerpt"), *file;
    const cJSON *files = json_get(excerpt, "files");
    const char *variable = json_string(excerpt, "env", "");
    struct plan *plan = it->builder->plan;
    autostrv struct strv paths = {0};
    cJSON_ArrayForEach (file, files)
        builtin_expand(file->valuestring, it->builder->places->home, &paths);
    strv_each (path, &paths) {
        autofree char *real = resolve_settings(it->builder, path);
        autobuf struct buf text = {0}, table = {0};
        if (!real || strv_get(&plan->env, variable) ||
            file_read(AT_FDCWD, real, SETTINGS_MAX, &text) < 0)
            continue;
        copy_table(buf_text(&text), json_string(excerpt, "table", ""), &table);
        autofree char *target = xformat(INSIDE_OWN "/%s/config.toml", it->toolchain->string);
        plan_add(plan, (struct mount){MOUNT_DATA, .source = (char *)buf_text(&table),
                                      .target = target, .why = it->why, .mode = 0644});
        strv_set(&plan->env, variable, target);
    }
}

/* Of two installations, the one that comes first on the PATH decides. */
static void set_once(struct builder *builder, const char *name, const char *value)
{
    if (!strv_get(&builder->plan->env, name))
        strv_set(&builder->plan->env, name, value);
}

/* A path is of use only if it leads into this installation. */
static void pass_variable(const struct installation *it, const char *name)
{
    const char *value = getenv(name);
    if (value && value[0] != '/')
        set_once(it->builder, name, value);
    autofree char *real = value && value[0] == '/' ? path_resolve(value, NULL) : NULL;
    if (real && path_within(real, it->root)) {
        autofree char *inside = grants_place(it->builder, real);
        set_once(it->builder, name, inside);
    }
}

static void set_variables(const struct installation *it)
{
    const cJSON *roots = json_get(it->toolchain, "root_env"), *item;
    const cJSON *fixed = json_get(it->toolchain, "env");
    const cJSON *passed = json_get(it->toolchain, "pass_env");
    autofree char *inside = grants_place(it->builder, it->root);
    cJSON_ArrayForEach (item, roots)
        set_once(it->builder, item->valuestring, inside);
    cJSON_ArrayForEach (item, fixed)
        set_once(it->builder, item->string, item->valuestring);
    cJSON_ArrayForEach (item, passed)
        pass_variable(it, item->valuestring);
}

void toolchain_show(struct builder *builder, const cJSON *toolchain, const char *root,
                    bool contained)
{
    autofree char *why = xformat("toolchain %s", toolchain->string);
    struct installation it = {builder, toolchain, root, why};
    /* This project shows anyway, and another is none of this box's business. */
    if (!path_within_any(root, &builder->projects)) {
        hide_credentials(&it);
        show_parts(&it, contained);
        replace_files(&it);
    } else if (!builder->project || !path_within(root, builder->project)) {
        return;
    }
    show_home_files(&it);
    show_excerpt(&it);
    set_variables(&it);
}
