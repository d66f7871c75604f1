/* Finding the toolchains that the user has in use.
 *
 * Only the data file and the user's own variables say where a toolchain may be. A link or a venv,
 * which a box could have written, is a mere hint: it picks among those places, and adds none. */
#include "sandbox/plan/toolchains.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "profiles/builtin.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FOLDER_ENTRIES_MAX = 512,
    VENV_CONFIG_MAX = 16 << 10,
};

/* A place where a toolchain may be installed. */
struct root {
    const cJSON *toolchain;
    char *path;
    bool tried;
    bool shown;
};

struct finder {
    struct builder *builder;
    cJSON *data;
    struct root *roots; /* those of one toolchain are neighbours, the preferred one first */
    size_t count;
    struct strv shown; /* without links */
};

static void finder_free(struct finder *finder)
{
    for (size_t i = 0; i < finder->count; i++)
        free(finder->roots[i].path);
    free(finder->roots);
    strv_free(&finder->shown);
    cJSON_Delete(finder->data);
}

static void list_roots(struct finder *finder)
{
    const cJSON *toolchains = json_get(finder->data, "toolchains"), *toolchain, *item;
    cJSON_ArrayForEach (toolchain, toolchains) {
        const cJSON *roots = json_get(toolchain, "roots");
        autostrv struct strv paths = {0};
        cJSON_ArrayForEach (item, roots)
            builtin_expand(item->valuestring, finder->builder->places->home, &paths);
        finder->roots = xresize(finder->roots, finder->count + paths.count, sizeof(struct root));
        strv_each (path, &paths)
            finder->roots[finder->count++] = (struct root){toolchain, .path = xstrdup(path)};
    }
}

static bool show(struct finder *finder, const cJSON *toolchain, const char *root, bool contained)
{
    struct error unused;
    autofree char *real = grants_resolve(finder->builder, root, true, &unused);
    if (!real || programs_folder_is_shared(finder->builder, real) ||
        secrets_covering(&finder->builder->secrets, real) ||
        path_within_any(real, &finder->builder->denied))
        return false;
    if (!strv_has(&finder->shown, real)) {
        strv_add(&finder->shown, real);
        toolchain_show(finder->builder, toolchain, real, contained);
    }
    return true;
}

static bool show_root(struct finder *finder, struct root *root)
{
    if (!root->tried)
        root->shown = show(finder, root->toolchain, root->path, false);
    root->tried = true;
    return root->shown;
}

/* Shows each known root that a path lies in, or leads through. */
static void take_hint(struct finder *finder, const char *path)
{
    autostrv struct strv names = {0};
    char *real = path_resolve(path, &names);
    if (!real)
        return;
    strv_add_owned(&names, real);
    strv_add_unique(&names, path);
    for (size_t i = 0; i < finder->count; i++)
        strv_each (name, &names)
            if (path_within(name, finder->roots[i].path))
                show_root(finder, &finder->roots[i]);
}

/* A venv needs the interpreter that it was made from, of which it has a link or a copy. */
static void take_venv_hints(struct finder *finder, const char *venv)
{
    autofree char *config = path_join(venv, "pyvenv.cfg"), *python = path_join(venv, "bin/python");
    autobuf struct buf text = {0};
    if (file_read(AT_FDCWD, config, VENV_CONFIG_MAX, &text) < 0)
        return;
    take_hint(finder, python);
    const char *home = strstr(buf_text(&text), "home = /");
    if (home) {
        home += strlen("home = ");
        autofree char *folder = xstrndup(home, strcspn(home, "\r\n"));
        take_hint(finder, folder);
    }
}

/* An installation that can be anywhere is known by a file beside its bin folder. */
static void show_by_marker(struct finder *finder, const char *prefix)
{
    autoclose int dir = file_open(AT_FDCWD, prefix, O_PATH | O_DIRECTORY, 0);
    const cJSON *toolchains = dir < 0 ? NULL : json_get(finder->data, "toolchains");
    const cJSON *toolchain, *marker;
    cJSON_ArrayForEach (toolchain, toolchains) {
        const cJSON *markers = json_get(toolchain, "markers");
        cJSON_ArrayForEach (marker, markers) {
            if (faccessat(dir, marker->valuestring, F_OK, 0) == 0) {
                show(finder, toolchain, prefix, true);
                return;
            }
        }
    }
}

static bool is_compiled(int dir, const char *name)
{
    char start[4];
    autoclose int fd = file_open(dir, name, O_RDONLY, 0);
    return fd >= 0 && read(fd, start, sizeof(start)) == sizeof(start) &&
           memcmp(start, "\177ELF", sizeof(start)) == 0;
}

/* Repeats a link that leads into the system or a toolchain, or to a program beside it. */
static void show_link(struct finder *finder, const char *folder, const char *link)
{
    struct builder *builder = finder->builder;
    struct error unused;
    autofree char *real = grants_resolve(builder, link, false, &unused);
    if (!real)
        return;
    autofree char *bin = path_parent(real), *prefix = path_parent(bin);
    take_hint(finder, link);
    if (path_within_any(real, &finder->shown))
        take_venv_hints(finder, prefix);
    else if (!programs_in_system(builder, real) &&
             !(text_is(bin, folder) && is_compiled(AT_FDCWD, real)))
        return;
    free(grants_resolve(builder, link, true, &unused));
}

/* In a folder such as ~/bin, scripts stay out: people write tokens into them. */
static void show_programs(struct finder *finder, const char *folder)
{
    autoclose int dir = dir_open(AT_FDCWD, folder);
    autostrv struct strv names = {0};
    if (dir < 0 || dir_list(dir, FOLDER_ENTRIES_MAX, &names) < 0)
        return;
    strv_each (name, &names) {
        struct stat info;
        if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        autofree char *path = path_join(folder, name);
        if (S_ISLNK(info.st_mode))
            show_link(finder, folder, path);
        else if (S_ISREG(info.st_mode) && (info.st_mode & 0111) && is_compiled(dir, name))
            grants_imply(finder->builder, path, "a program on your PATH");
    }
}

static void show_path_folder(struct finder *finder, const char *folder)
{
    struct builder *builder = finder->builder;
    struct error unused;
    autofree char *real = grants_resolve(builder, folder, false, &unused);
    if (!real || secrets_covering(&builder->secrets, real))
        return;
    take_hint(finder, folder);
    autofree char *prefix = path_parent(real);
    if (!path_within_any(prefix, &finder->shown) && !programs_folder_is_shared(builder, prefix))
        show_by_marker(finder, prefix);
    if (path_within_any(real, &finder->shown)) {
        take_venv_hints(finder, prefix);
        free(grants_resolve(builder, folder, true, &unused));
    } else if (path_within(real, builder->places->home) &&
               !path_within_any(real, &builder->projects)) {
        show_programs(finder, real);
    }
}

/* Some managers keep their installations apart from the program that is on the PATH. */
static void show_by_program(struct finder *finder)
{
    const cJSON *done = NULL;
    for (struct root *root = finder->roots; root < finder->roots + finder->count; root++) {
        const char *program = json_string(root->toolchain, "program", NULL);
        if (!program || root->toolchain == done || access(root->path, F_OK) < 0)
            continue;
        done = root->toolchain;
        autofree char *found = agent_search_path(program);
        if (found)
            show_root(finder, root);
    }
}

void toolchains_add(struct builder *builder, const struct strv *path)
{
    CLEANUP(finder_free)
    struct finder finder = {.builder = builder, .data = builtin_load("toolchains")};
    autostrv struct strv usual = {0}, venvs = {0}, own = {0};
    list_roots(&finder);
    json_strings(builder->system, "path", &usual);
    strv_each (folder, path)
        if (!strv_has(&usual, folder))
            show_path_folder(&finder, folder);
    show_by_program(&finder);
    if (builder->project)
        json_strings(finder.data, "venvs", &venvs);
    strv_each (name, &venvs) {
        autofree char *venv = path_join(builder->project, name);
        take_venv_hints(&finder, venv);
    }
    /* tools_set_path puts the user's folders before these. */
    json_strings(finder.data, "own_path", &own);
    autofree char *joined = strv_join(&own, ":");
    strv_set(&builder->plan->env, "PATH", joined);
}
