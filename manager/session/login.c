/* Boxes share a login of their own, apart from the host's.
 *
 * An OAuth refresh token works once, so a copy would log out both sides; and the host's file must
 * not be writable, as an agent may run a command that it finds there. Only API keys come across. */
#include "session/agent_home.h"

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

static int import_keys(const struct places *places, int dir, const char *folder, const char *name,
                       const cJSON *keys, struct error *err)
{
    autoclose int lock = registry_lock(places, err);
    if (lock < 0)
        return -1;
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

int login_import(const struct places *places, const struct agent *agent, const char *folder,
                 struct strv *notices, struct error *err)
{
    const cJSON *login = json_get(agent->json, "login"), *rule = json_get(login, "import");
    autoclose int dir = dir_ensure_trusted(folder);
    if (dir < 0)
        return fail_errno(err, "cannot make the login folder %s", folder);
    const char *name = json_string(rule, "file", NULL);
    autofree char *host_folder = name ? agent_host_folder(agent, places) : NULL;
    if (!host_folder)
        return 0;
    autofree char *source = path_join(host_folder, name);
    autobuf struct buf text = {0};
    autojson cJSON *host = parse(file_read_trusted(source, LOGIN_MAX, &text), &text);
    if (!host) {
        strv_add_owned(notices, xformat("no keys imported: %s is not readable JSON", source));
        return 0;
    }
    autojson cJSON *keys = cJSON_CreateObject(), *shared = read_at(dir, name);
    autostrv struct strv left_out = {0};
    const cJSON *entry;
    cJSON_ArrayForEach (entry, host) {
        if (text_is(json_string(entry, json_string(rule, "key", ""), ""),
                    json_string(rule, "value", NULL)))
            json_set(keys, entry->string, cJSON_Duplicate(entry, true));
        else if (!json_get(shared, entry->string))
            strv_add(&left_out, entry->string);
    }
    autofree char *providers = strv_join(&left_out, ", ");
    if (left_out.count)
        strv_add_owned(notices, xformat("your OAuth login (%s) stays on the host, as a copy would "
                                        "break it. Log in once for all boxes: %s",
                                        providers, json_string(login, "hint", "use the agent")));
    return import_keys(places, dir, folder, name, keys, err);
}
