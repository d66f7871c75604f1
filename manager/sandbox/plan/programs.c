/* Showing a program that is installed outside the system's folders: its package, the prefix that
 * holds its libraries, and the same for the interpreter that its first line names. */
#include "sandbox/plan/toolchains.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    INTERPRETERS_MAX = 4
};

bool programs_folder_is_shared(const struct builder *builder, const char *folder)
{
    static const char *const common[] = {"/tmp", "/var", "/var/tmp", "/mnt", "/srv", "/home"};
    autofree char *local = path_join(builder->places->home, ".local/share");
    for (size_t i = 0; i < COUNT(common); i++)
        if (text_is(folder, common[i]))
            return true;
    return path_within(local, folder);
}

bool programs_in_system(const struct builder *builder, const char *path)
{
    return path_within_any(path, &builder->public) && !path_within(path, builder->places->home);
}

static bool has_entry(const char *folder, const char *name)
{
    autofree char *path = path_join(folder, name);
    return access(path, F_OK) == 0;
}

/* The outermost node_modules, which holds the dependencies wherever the installer hoists them; or
 * else the checkout or unpacked release that the file is part of. */
static char *find_package(const struct builder *builder, const char *file)
{
    const char *modules = strstr(file, "/node_modules/");
    if (modules)
        return xstrndup(file, (size_t)(modules - file) + strlen("/node_modules"));
    char *package = NULL;
    autofree char *folder = path_parent(file);
    for (int level = 0; level < 5 && !programs_folder_is_shared(builder, folder); level++) {
        if (has_entry(folder, "package.json") && (!package || has_entry(folder, "node_modules"))) {
            free(package);
            package = xstrdup(folder);
        }
        char *parent = path_parent(folder);
        free(folder);
        folder = parent;
    }
    return package;
}

static void show_prefix(struct builder *builder, const char *prefix, const char *why)
{
    /* Not etc/, where a registry's token may be. */
    static const char *const parts[] = {"lib",     "lib64", "bin", "libexec",
                                        "include", "share", "ssl"};
    size_t count = programs_folder_is_shared(builder, prefix) ? 2 : COUNT(parts);
    for (size_t i = 0; i < count; i++) {
        autofree char *part = path_join(prefix, parts[i]);
        grants_imply(builder, part, why);
    }
}

/* The interpreter that a script's first line names, or NULL. */
static char *find_interpreter(const char *file)
{
    char line[256] = "";
    autoclose int fd = file_open(AT_FDCWD, file, O_RDONLY, 0);
    if (fd < 0 || read(fd, line, sizeof(line) - 1) < 3 || !text_starts(line, "#!"))
        return NULL;
    line[strcspn(line, "\r\n")] = '\0';
    char *rest, *word = strtok_r(line + 2, " \t", &rest);
    if (word && !text_is(path_name(word), "env"))
        return word[0] == '/' ? xstrdup(word) : NULL;
    while (word && (word = strtok_r(NULL, " \t", &rest)))
        if (word[0] != '-' && !strpbrk(word, "=/"))
            return agent_search_path(word);
    return NULL;
}

static bool show(struct builder *builder, const char *path, const char *why, int depth)
{
    struct error unused;
    autofree char *real = grants_resolve(builder, path, false, &unused);
    if (!real || !grants_imply(builder, path, why))
        return false;
    strv_add_owned(&builder->path, path_parent(path));
    bool shown = programs_in_system(builder, real) ||
                 (builder->project && path_within(real, builder->project));
    autofree char *folder = path_parent(real), *prefix = path_parent(folder);
    autofree char *interpreter = find_interpreter(real);
    bool in_bin = text_is(path_name(folder), "bin");
    autofree char *package = shown || (in_bin && !interpreter && !strstr(real, "/node_modules/"))
                                 ? NULL
                                 : find_package(builder, real);
    if (package)
        grants_imply(builder, package, why);
    else if (!shown && in_bin)
        show_prefix(builder, prefix, why);
    /* What a box can write names nothing to be shown: it gets the toolchains, as all else does. */
    if (interpreter && !path_within_any(real, &builder->projects) && depth < INTERPRETERS_MAX)
        show(builder, interpreter, why, depth + 1);
    return true;
}

char *programs_show(struct builder *builder, const char *path, const char *why)
{
    if (!show(builder, path, why, 0))
        return NULL;
    /* By the name that the user has for it, as some programs look at that. */
    autofree char *folder = path_parent(path), *real_folder = path_resolve(folder, NULL);
    autofree char *named = path_join(real_folder ? real_folder : folder, path_name(path));
    autofree char *place = grants_place(builder, named);
    if (text_is(place, named))
        return TAKE(place);
    autofree char *real = path_resolve(path, NULL);
    return real ? grants_place(builder, real) : NULL;
}
