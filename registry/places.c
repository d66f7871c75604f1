#include "registry/places.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TENANT_NAME_MAX = 64
};

/* The XDG rules say to ignore a relative path. */
static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

static char *resolved(const char *dir, const char *name)
{
    autofree char *path = path_join(dir, name);
    char *real = path_resolve(path, NULL);
    return real ? real : path_clean(path);
}

static char *xdg_folder(const char *variable, const char *home, const char *fallback)
{
    const char *base = absolute_variable(variable);
    return base ? resolved(base, "box") : resolved(home, fallback);
}

static void find_runtime(struct places *places)
{
    /* After su or sudo the variable may still name another user's folder. */
    const char *base = absolute_variable("XDG_RUNTIME_DIR");
    struct stat info;
    bool own = base && stat(base, &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == getuid();
    autofree char *tmp = resolved("/tmp", "");
    places->runtimes[0] = xformat("%s/box-%u", tmp, getuid());
    places->runtimes[1] = xformat("/run/user/%u/box", getuid());
    places->runtimes[2] = own ? resolved(base, "box") : xstrdup(places->runtimes[0]);
    places->runtime = xstrdup(places->runtimes[2]);
}

int places_find(struct places *places, struct error *err)
{
    /* cppcheck-suppress getpwuidCalled ; no other thread looks up accounts */
    const struct passwd *account = getpwuid(getuid());
    const char *account_home = account && account->pw_dir[0] == '/' ? account->pw_dir : NULL;
    const char *home = absolute_variable("HOME"), *shell = absolute_variable("SHELL");
    const char *data = getenv("BOX_HOME");
    if (!home && !(home = account_home))
        return fail(err, "cannot find your home folder; set HOME to its absolute path");
    if (data && *data && data[0] != '/')
        return fail(err, "BOX_HOME is '%s'; set it to an absolute path", data);
    if (!shell)
        shell = account && account->pw_shell[0] == '/' ? account->pw_shell : "/bin/sh";
    *places = (struct places){
        .home = resolved(home, ""),
        .account_home = resolved(account_home ? account_home : home, ""),
        .user = xstrdup(account ? account->pw_name : "user"),
        .shell = xstrdup(shell),
        .state = data && *data ? resolved(data, "")
                               : xdg_folder("XDG_DATA_HOME", home, ".local/share/box"),
        .config = xdg_folder("XDG_CONFIG_HOME", home, ".config/box"),
        .cwd = getcwd(NULL, 0),
    };
    places->data = xstrdup(places->state);
    find_runtime(places);
    const char *tenant = getenv("BOX_TENANT");
    if (!tenant || !*tenant || places_set_tenant(places, tenant, err) == 0)
        return 0;
    places_free(places);
    return fail_in(err, "BOX_TENANT");
}

static char *socket_folder(const struct places *places, const char *runtime)
{
    return places->tenant ? xformat("%s/tenant-%s", runtime, places->tenant) : xstrdup(runtime);
}

void places_socket_folders(const struct places *places, struct strv *folders)
{
    for (size_t i = 0; i < COUNT(places->runtimes); i++) {
        autofree char *folder = socket_folder(places, places->runtimes[i]);
        strv_add_unique(folders, folder);
    }
}

int places_set_tenant(struct places *places, const char *name, struct error *err)
{
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
    if (!len || name[len] || len > TENANT_NAME_MAX || *name == '-')
        return fail(err, "'%s' cannot be a tenant; use up to %d letters, digits, - and _", name,
                    TENANT_NAME_MAX);
    free(places->tenant);
    free(places->data);
    free(places->runtime);
    places->tenant = xstrdup(name);
    places->data = xformat("%s/" PLACES_TENANTS "/%s", places->state, name);
    places->runtime = socket_folder(places, places->runtimes[2]);
    return 0;
}

void places_free(struct places *places)
{
    free(places->home);
    free(places->account_home);
    free(places->user);
    free(places->shell);
    free(places->tenant);
    free(places->state);
    free(places->data);
    free(places->config);
    free(places->runtime);
    for (size_t i = 0; i < COUNT(places->runtimes); i++)
        free(places->runtimes[i]);
    free(places->cwd);
    *places = (struct places){0};
}

static int open_private(const char *path, struct error *err)
{
    struct stat info;
    if (mkdir(path, 0700) < 0 && errno != EEXIST) {
        error_set_errno(err, "cannot create %s", path);
        return fail_hint(err, "set XDG_RUNTIME_DIR to a writable folder of your own");
    }
    autoclose int dir = dir_open(AT_FDCWD, path);
    if (dir < 0 || fstat(dir, &info) < 0 || info.st_uid != getuid() || (info.st_mode & 077))
        return fail(err,
                    "%s is not a folder that only you can open; remove it, or set "
                    "XDG_RUNTIME_DIR to a folder of your own",
                    path);
    return fd_take(&dir);
}

int places_open_runtime(const struct places *places, struct error *err)
{
    autoclose int all = open_private(places->runtimes[2], err);
    return all >= 0 && places->tenant ? open_private(places->runtime, err) : fd_take(&all);
}

const char *places_refusal(const struct places *places, const char *path)
{
    if (text_is(path, "/"))
        return "is the root folder";
    if (path_is_same_file(path, places->home) || path_is_same_file(path, places->account_home))
        return "is your home folder";
    if (path_within(places->home, path) || path_within(places->account_home, path))
        return "holds your home folder";
    if (path_within(places->config, path))
        return "holds box's settings, which no box may change";
    const char *own[] = {places->state, places->config, places->runtimes[0], places->runtimes[1],
                         places->runtimes[2]};
    for (size_t i = 0; i < COUNT(own); i++)
        if (path_within(own[i], path) || path_within(path, own[i]))
            return "overlaps box's own state or settings";
    if (path_within(path, "/proc") || path_within(path, "/sys") || text_is(path, "/dev"))
        return "belongs to the kernel";
    return NULL;
}

char *places_folder(const struct places *places, const char *given, struct error *err)
{
    if (!*given) {
        error_set(err, "the path is empty; `.` is the current folder");
        return NULL;
    }
    if (!places->cwd && given[0] != '/' && !path_within(given, "~")) {
        error_set(err, "the current folder no longer exists; cd to one that does");
        return NULL;
    }
    autofree char *path = path_expand(given, places->home, places->cwd);
    autofree char *real = realpath(path, NULL);
    struct stat info;
    if (!real || stat(real, &info) < 0)
        error_set_errno(err, "cannot use the folder '%s'", given);
    else if (!S_ISDIR(info.st_mode))
        error_set(err, "'%s' is not a folder; name the project's folder", given);
    else
        return TAKE(real);
    return NULL;
}
