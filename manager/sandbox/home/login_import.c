/* What a box's login takes from the host's: API keys, and nothing else. A tenant's takes nothing.
 */
#include "sandbox/home/login.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOGIN_MAX = 1 << 20,
    LOCK_WAIT_MS = 3000
};

/* A missing or empty file is an empty object; one that makes no sense is NULL. */
static cJSON *parse(int result, const struct buf *text)
{
    struct error unused;
    if (result < 0 ? errno == ENOENT : text->len == 0)
        return cJSON_CreateObject();
    return result < 0 ? NULL : json_parse(buf_text(text), text->len, &unused);
}

static cJSON *read_at(int dir, const char *name)
{
    autobuf struct buf text = {0};
    return parse(file_read(dir, name, LOGIN_MAX, &text), &text);
}

static int write_at(int dir, const char *name, const cJSON *json)
{
    autofree char *text = json_print(json, true);
    return file_replace(dir, name, text, strlen(text), true);
}

/* Carries over what has changed on the host since `before`. A login made in a box stays. */
static void merge(cJSON *shared, const cJSON *before, const cJSON *keys)
{
    const cJSON *entry;
    cJSON_ArrayForEach (entry, before)
        if (!json_get(keys, entry->string) &&
            cJSON_Compare(entry, json_get(shared, entry->string), true))
            json_set(shared, entry->string, NULL);
    cJSON_ArrayForEach (entry, keys) {
        const cJSON *old = json_get(before, entry->string), *own = json_get(shared, entry->string);
        if (!cJSON_Compare(entry, old, true) && (!own || cJSON_Compare(own, old, true)))
            json_set(shared, entry->string, cJSON_Duplicate(entry, true));
    }
}

/* Agents that refresh a token hold the folder NAME.lock meanwhile. */
static int update(int dir, const char *name, const cJSON *before, const cJSON *keys)
{
    autofree char *lock = xformat("%s.lock", name);
    int64_t deadline = io_clock_ms() + LOCK_WAIT_MS;
    bool locked;
    while (!(locked = mkdirat(dir, lock, 0700) == 0) && errno == EEXIST && io_clock_ms() < deadline)
        usleep(20000);
    autojson cJSON *shared = read_at(dir, name);
    if (!shared)
        shared = cJSON_CreateObject();
    merge(shared, before, keys);
    int result = write_at(dir, name, shared), saved = errno;
    if (locked)
        unlinkat(dir, lock, AT_REMOVEDIR);
    errno = saved;
    return result;
}

static int import_keys(int dir, const char *folder, const char *name, const cJSON *keys,
                       struct error *err)
{
    /* What was last imported is kept beside the folder, where no box can change it. */
    autofree char *parent_path = path_parent(folder);
    autofree char *ledger = xformat("%s.imported", path_name(folder));
    autoclose int parent = dir_open(AT_FDCWD, parent_path);
    bool is_new = faccessat(dir, name, F_OK, AT_SYMLINK_NOFOLLOW) < 0;
    autojson cJSON *before = is_new ? cJSON_CreateObject() : read_at(parent, ledger);
    if (cJSON_Compare(before, keys, true))
        return 0;
    if (update(dir, name, before, keys) < 0 || write_at(parent, ledger, keys) < 0)
        return fail_errno(err, "cannot write the login %s/%s", folder, name);
    return 0;
}

static cJSON *read_host(const char *folder, const char *name)
{
    autofree char *source = path_join(folder, name);
    autobuf struct buf text = {0};
    return parse(file_read_trusted(source, LOGIN_MAX, &text), &text);
}

/* Whether the host has an OAuth login, while the box has no login of any kind. */
static bool misses_oauth(const cJSON *login, const char *host_folder, int dir)
{
    const cJSON *rule = json_get(login, "oauth");
    const char *name = json_string(rule, "file", NULL);
    autojson cJSON *host = name ? read_host(host_folder, name) : NULL;
    const cJSON *token = json_get(host, json_string(rule, "key", ""));
    autostrv struct strv files = {0};
    json_strings(login, "files", &files);
    struct stat info;
    return token && !cJSON_IsNull(token) && files.count &&
           (fstatat(dir, files.items[0], &info, AT_SYMLINK_NOFOLLOW) < 0 || info.st_size <= 3);
}

/* A login is either one entry for each provider, with its kind in it, or has keys by name. */
static void sort_entries(const cJSON *rule, const cJSON *host, const cJSON *shared, cJSON *keys,
                         struct strv *left_out)
{
    autostrv struct strv names = {0};
    json_strings(rule, "names", &names);
    const cJSON *entry;
    cJSON_ArrayForEach (entry, host) {
        const char *kind = json_string(entry, json_string(rule, "key", ""), NULL);
        if (kind ? text_is(kind, json_string(rule, "value", ""))
                 : cJSON_IsString(entry) && strv_has(&names, entry->string))
            json_set(keys, entry->string, cJSON_Duplicate(entry, true));
        else if (kind && !json_get(shared, entry->string))
            strv_add(left_out, entry->string);
    }
}

int login_import(const struct places *places, const struct agent *agent, int dir,
                 const char *folder, struct strv *notices, struct error *err)
{
    const cJSON *login = json_get(agent->json, "login"), *rule = json_get(login, "import");
    const char *name = json_string(rule, "file", NULL);
    autofree char *host_folder = agent_host_login(agent, places);
    if (!host_folder || places->tenant)
        return 0;
    autostrv struct strv left_out = {0};
    autojson cJSON *host = name ? read_host(host_folder, name) : NULL;
    if (name && !host)
        strv_add_owned(notices,
                       xformat("no keys imported: %s/%s is not readable JSON", host_folder, name));
    if (host) {
        autojson cJSON *keys = cJSON_CreateObject(), *shared = read_at(dir, name);
        sort_entries(rule, host, shared, keys, &left_out);
        if (import_keys(dir, folder, name, keys, err) < 0)
            return -1;
    }
    if (misses_oauth(login, host_folder, dir))
        strv_add(&left_out, agent->name);
    autofree char *providers = strv_join(&left_out, ", "),
                  *boxes = path_join(places->data, "boxes");
    if (left_out.count)
        strv_add_owned(notices,
                       xformat("your OAuth login (%s) stays on the host, as a copy would break it. "
                               "Log in once for %s: %s",
                               providers, path_within(folder, boxes) ? "this box" : "all boxes",
                               json_string(login, "hint", "use the agent")));
    return 0;
}
