#include "sandbox/plan/secrets.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "profiles/builtin.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HOME_ENTRIES_MAX = 1 << 20,
    INNER_DEPTH = 2, /* how far to look for links inside a credentials folder */
    INNER_ENTRIES_MAX = 512,
    HARD_LINK_ENTRIES_MAX = 300000,
    HARD_LINK_DEPTH = 32,
    MOUNTINFO_MAX = 16 << 20,
};

struct search {
    const struct strv *public;
    bool thorough;
    struct secrets *secrets;
    const char *home;
    struct strv home_entries; /* most secrets do not exist, and this tells so without a call */
    bool home_is_listed;
    bool in_logins; /* boxes write to the last level of these */
};

static void note_hard_links(struct secrets *secrets, const struct stat *info)
{
    if (!S_ISREG(info->st_mode) || info->st_nlink < 2 || secrets->linked_count == SECRET_INODES_MAX)
        return;
    secrets->linked[secrets->linked_count].device = info->st_dev;
    secrets->linked[secrets->linked_count++].inode = info->st_ino;
}

/* Dotfile managers keep the real file elsewhere and link to it: that place is secret too. */
static void follow(struct search *search, const char *path, int depth)
{
    struct stat info;
    if (lstat(path, &info) < 0)
        return;
    note_hard_links(search->secrets, &info);
    if (S_ISLNK(info.st_mode) && (depth > 0 || !search->in_logins)) {
        autofree char *real = path_resolve(path, &search->secrets->links);
        if (!real || path_within_any(real, &search->secrets->paths) ||
            path_within(search->home, real) || path_within(real, "/dev") ||
            (path_within_any(real, search->public) && !path_within(real, search->home)))
            return;
        strv_add(&search->secrets->paths, real);
        follow(search, real, depth);
    } else if (S_ISDIR(info.st_mode) && depth > 0) {
        autostrv struct strv names = {0};
        dir_list_at(AT_FDCWD, path, INNER_ENTRIES_MAX, &names);
        strv_each (name, &names) {
            autofree char *inner = path_join(path, name);
            follow(search, inner, depth - 1);
        }
    }
}

static bool may_exist(const struct search *search, const char *path)
{
    const char *rest = path_below(path, search->home);
    if (!rest || !search->home_is_listed)
        return true;
    size_t len = strcspn(rest, "/");
    strv_each (name, &search->home_entries)
        if (strncmp(name, rest, len) == 0 && name[len] == '\0')
            return true;
    return false;
}

static void add_secret(struct search *search, const char *path, int depth)
{
    struct secrets *secrets = search->secrets;
    if (!may_exist(search, path)) {
        strv_add(&secrets->paths, path);
        return;
    }
    autofree char *parent = path_parent(path);
    autoclose int direct = file_open(AT_FDCWD, parent, O_PATH, 0);
    autofree char *real_parent =
        direct >= 0 ? xstrdup(parent) : path_resolve(parent, &secrets->links);
    autofree char *place = path_join(real_parent ? real_parent : parent, path_name(path));
    /* A variable may be set to /dev/null, or to a whole folder of other things. */
    if (path_within(search->home, place) || path_within(place, "/dev") ||
        strv_has(&secrets->paths, place))
        return;
    strv_add(&secrets->paths, place);
    follow(search, place, depth);
}

static void add_list(struct search *search, const cJSON *data, const char *key, int depth)
{
    const cJSON *list = json_get(data, key), *item;
    cJSON_ArrayForEach (item, list) {
        autostrv struct strv paths = {0};
        builtin_expand(item->valuestring, search->home, &paths);
        strv_each (path, &paths) {
            if (!strchr(item->valuestring, '*')) {
                add_secret(search, path, depth);
                continue;
            }
            /* Patterns name entries of the home itself. */
            strv_add(&search->secrets->patterns, path);
            strv_each (name, &search->home_entries) {
                autofree char *match =
                    fnmatch(path_name(path), name, 0) == 0 ? path_join(search->home, name) : NULL;
                if (match)
                    add_secret(search, match, depth);
            }
        }
    }
}

static void search_home(struct search *search, const cJSON *data, const char *home)
{
    search->home = home;
    search->home_is_listed =
        dir_list_at(AT_FDCWD, home, HOME_ENTRIES_MAX, &search->home_entries) == 0;
    add_list(search, data, "credentials", INNER_DEPTH);
    add_list(search, data, "stores", search->thorough ? INNER_DEPTH : 0);
    strv_free(&search->home_entries);
}

void secrets_find(const struct places *places, const struct strv *public, bool thorough,
                  struct secrets *secrets)
{
    autojson cJSON *data = builtin_load("secrets");
    struct search search = {.public = public, .thorough = thorough, .secrets = secrets};
    search_home(&search, data, places->home);
    if (!text_is(places->account_home, places->home) && access(places->account_home, X_OK) == 0 &&
        !path_within_any(places->account_home, public))
        search_home(&search, data, places->account_home);
    strv_add(&secrets->paths, places->state);
    strv_add(&secrets->paths, places->config);
    for (size_t i = 0; i < COUNT(places->runtimes); i++)
        strv_add(&secrets->paths, places->runtimes[i]);
    follow(&search, places->config, INNER_DEPTH);
    autofree char *logins = path_join(places->data, "logins");
    search.in_logins = true;
    follow(&search, logins, INNER_DEPTH);

    autostrv struct strv system = {0};
    json_strings(data, "system", &system);
    strv_each (path, &system)
        if (access(path, R_OK) == 0)
            strv_add(&secrets->system, path);

    autobuf struct buf mountinfo = {0};
    if (file_read_trusted("/proc/self/mountinfo", MOUNTINFO_MAX, &mountinfo) == 0)
        secrets_add_aliases(&secrets->paths, buf_text(&mountinfo));
}

static bool search_hard_links(struct secrets *secrets, const char *path, int depth, size_t *budget)
{
    autoclose int dir = dir_open(AT_FDCWD, path);
    autostrv struct strv names = {0};
    struct stat info;
    /* A box could open a folder of the user's that cannot be searched now. */
    if (depth > 0 && (dir < 0 || fstatat(dir, ".", &info, 0) < 0) && errno == EACCES &&
        lstat(path, &info) == 0 && info.st_uid == getuid())
        strv_add_unique(&secrets->paths, path);
    if (dir < 0)
        return true;
    if (depth == HARD_LINK_DEPTH || dir_list(dir, *budget, &names) < 0)
        return false;
    *budget -= names.count;
    bool complete = true;
    strv_each (name, &names) {
        if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
            continue;
        autofree char *inner = path_join(path, name);
        bool same_disk = false;
        for (size_t i = 0; i < secrets->linked_count; i++) {
            same_disk |= secrets->linked[i].device == info.st_dev;
            if (secrets->linked[i].device == info.st_dev && secrets->linked[i].inode == info.st_ino)
                strv_add_unique(&secrets->paths, inner);
        }
        if (S_ISDIR(info.st_mode) && same_disk && !secrets_covering(secrets, inner))
            complete &= search_hard_links(secrets, inner, depth + 1, budget);
    }
    return complete;
}

bool secrets_find_hard_links(struct secrets *secrets, const char *folder)
{
    size_t budget = HARD_LINK_ENTRIES_MAX;
    return secrets->linked_count == 0 || search_hard_links(secrets, folder, 0, &budget);
}

const char *secrets_covering(const struct secrets *secrets, const char *path)
{
    strv_each (secret, &secrets->paths)
        if (path_within(path, secret))
            return secret;
    strv_each (pattern, &secrets->patterns) {
        size_t folder = (size_t)(path_name(pattern) - pattern);
        if (strncmp(path, pattern, folder) == 0 &&
            fnmatch(pattern + folder, path + folder, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
            return pattern;
    }
    return NULL;
}

bool secrets_below(const struct secrets *secrets, const char *folder)
{
    strv_each (secret, &secrets->paths)
        if (path_within(secret, folder) && !text_is(secret, folder))
            return true;
    return false;
}

void secrets_free(struct secrets *secrets)
{
    strv_free(&secrets->paths);
    strv_free(&secrets->patterns);
    strv_free(&secrets->system);
    strv_free(&secrets->links);
}
