#include "sandbox/home/login_import.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/home/login_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    EMPTY_LOGIN_SIZE = 3 /* "{}" and a newline */
};

struct import {
    const cJSON *login; /* that object of the agent's profile */
    const char *host_folder;
    const char *box_folder;
    int box_dir;
    struct strv *notices;
    struct strv *oauth_logins; /* the names of those that the host has and the box lacks */
};

/* Parses a login file, given the result of reading it. A missing or empty file counts as an empty
 * object. Returns NULL for a file that cannot be read or parsed. */
static cJSON *parse_login(int read_result, const struct buf *text)
{
    if (read_result < 0 && errno != ENOENT)
        return NULL;
    if (read_result < 0 || text->len == 0)
        return cJSON_CreateObject();

    struct error ignored;
    return json_parse(buf_text(text), text->len, &ignored);
}

static cJSON *read_login_at(int dir, const char *name)
{
    autobuf struct buf text = {0};
    int result = file_read(dir, name, LOGIN_SIZE_MAX, &text);
    return parse_login(result, &text);
}

static cJSON *read_host_login(const struct import *import, const char *name)
{
    autofree char *path = path_join(import->host_folder, name);
    autobuf struct buf text = {0};
    int result = file_read_trusted(path, LOGIN_SIZE_MAX, &text);
    return parse_login(result, &text);
}

static int write_login_at(int dir, const char *name, const cJSON *json)
{
    autofree char *text = json_print(json, true);
    return file_replace(dir, name, text, strlen(text), true);
}

static bool is_equal(const cJSON *a, const cJSON *b)
{
    return cJSON_Compare(a, b, true);
}

/* A three-way merge: applies to `box_login` what has changed from `baseline` to `host_keys`. An
 * entry that was made or changed in a box stays. */
static void merge_keys(cJSON *box_login, const cJSON *baseline, const cJSON *host_keys)
{
    const cJSON *old_entry;
    cJSON_ArrayForEach (old_entry, baseline) {
        const char *name = old_entry->string;
        bool removed_on_host = !json_get(host_keys, name);
        if (removed_on_host && is_equal(old_entry, json_get(box_login, name)))
            json_set(box_login, name, NULL);
    }

    const cJSON *host_entry;
    cJSON_ArrayForEach (host_entry, host_keys) {
        const char *name = host_entry->string;
        const cJSON *box_entry = json_get(box_login, name);
        old_entry = json_get(baseline, name);

        bool changed_on_host = !is_equal(host_entry, old_entry);
        bool changed_in_box = box_entry && !is_equal(box_entry, old_entry);
        if (changed_on_host && !changed_in_box)
            json_set(box_login, name, cJSON_Duplicate(host_entry, true));
    }
}

/* Merges the host's changes into the login file `name`. Sets errno on failure. */
static int update_box_login(int dir, const char *name, const cJSON *baseline,
                            const cJSON *host_keys)
{
    autojson cJSON *box_login = read_login_at(dir, name);
    if (!box_login)
        box_login = cJSON_CreateObject();
    merge_keys(box_login, baseline, host_keys);
    return write_login_at(dir, name, box_login);
}

static int import_keys(const struct import *import, const char *name, const cJSON *host_keys,
                       struct error *err)
{
    /* The baseline is what was last imported. It lies beside the folder, where no box can write. */
    autofree char *parent = path_parent(import->box_folder);
    autoclose int parent_dir = dir_open(AT_FDCWD, parent);
    autofree char *baseline_name = xformat("%s.imported", path_name(import->box_folder));

    /* If the login file is gone, import everything again. */
    autojson cJSON *baseline = NULL;
    if (faccessat(import->box_dir, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        baseline = read_login_at(parent_dir, baseline_name);
    else
        baseline = cJSON_CreateObject();

    if (is_equal(baseline, host_keys))
        return 0;

    if (update_box_login(import->box_dir, name, baseline, host_keys) < 0)
        return fail_errno(err, "cannot write the login %s/%s", import->box_folder, name);
    if (write_login_at(parent_dir, baseline_name, host_keys) < 0)
        return fail_errno(err, "cannot write the login %s/%s", import->box_folder, name);
    return 0;
}

/* Returns the entries of the host's login that are API keys, and notes the OAuth logins among the
 * rest. `rule` is the profile's "import". An entry is either a provider's object, whose member
 * "key" says which kind of login it is, or a string whose key is one of "names". */
static cJSON *select_api_keys(const struct import *import, const cJSON *rule,
                              const cJSON *host_login, const cJSON *box_login)
{
    const char *kind_member = json_string(rule, "key", "");
    const char *api_key_kind = json_string(rule, "value", "");
    autostrv struct strv key_names = {0};
    json_strings(rule, "names", &key_names);

    cJSON *keys = cJSON_CreateObject();
    const cJSON *entry;
    cJSON_ArrayForEach (entry, host_login) {
        const char *kind = json_string(entry, kind_member, NULL);
        bool is_named_key = cJSON_IsString(entry) && strv_has(&key_names, entry->string);

        if (is_named_key || text_is(kind, api_key_kind))
            json_set(keys, entry->string, cJSON_Duplicate(entry, true));
        else if (kind && !json_get(box_login, entry->string))
            strv_add(import->oauth_logins, entry->string);
    }
    return keys;
}

/* Imports from the file that the profile's "import" names, if it names one. */
static int import_file(const struct import *import, struct error *err)
{
    const cJSON *rule = json_get(import->login, "import");
    const char *name = json_string(rule, "file", NULL);
    if (!name)
        return 0;

    autojson cJSON *host_login = read_host_login(import, name);
    if (!host_login) {
        strv_add_owned(import->notices, xformat("no keys imported: %s/%s is not readable JSON",
                                                import->host_folder, name));
        return 0;
    }

    autojson cJSON *box_login = read_login_at(import->box_dir, name);
    autojson cJSON *host_keys = select_api_keys(import, rule, host_login, box_login);
    return import_keys(import, name, host_keys, err);
}

/* Whether the host has the token that the profile's "oauth" describes. */
static bool host_has_oauth_token(const struct import *import)
{
    const cJSON *rule = json_get(import->login, "oauth");
    const char *name = json_string(rule, "file", NULL);
    if (!name)
        return false;

    autojson cJSON *host_login = read_host_login(import, name);
    const cJSON *token = json_get(host_login, json_string(rule, "key", ""));
    return token && !cJSON_IsNull(token);
}

/* Whether the agent's main login file, the first of its "files", is missing or empty in the box. */
static bool box_lacks_login(const struct import *import)
{
    autostrv struct strv files = {0};
    json_strings(import->login, "files", &files);
    if (files.count == 0)
        return false;

    struct stat info;
    if (fstatat(import->box_dir, files.items[0], &info, AT_SYMLINK_NOFOLLOW) < 0)
        return true;
    return info.st_size <= EMPTY_LOGIN_SIZE;
}

static void report_oauth_logins(const struct import *import, const struct places *places,
                                const char *agent)
{
    /* A private login lies in the box's own folder of the registry. */
    autofree char *boxes = path_join(places->data, "boxes");
    const char *hint = json_string(import->login, "hint", "use the agent");
    autofree char *advice = NULL;
    if (path_within(import->box_folder, boxes))
        advice = xformat("this box: %s", hint);
    else
        advice = xformat("all boxes: run `box login %s`, or %s", agent, hint);

    autofree char *names = strv_join(import->oauth_logins, ", ");
    strv_add_owned(import->notices,
                   xformat("your OAuth login (%s) stays on the host, as a copy would break it. "
                           "Log in once for %s",
                           names, advice));
}

int login_import(const struct places *places, const struct agent *agent, int dir,
                 const char *folder, struct strv *notices, struct error *err)
{
    autofree char *host_folder = agent_host_login(agent, places);
    if (!host_folder || places->tenant)
        return 0;

    autostrv struct strv oauth_logins = {0};
    struct import import = {
        .login = json_get(agent->json, "login"),
        .host_folder = host_folder,
        .box_folder = folder,
        .box_dir = dir,
        .notices = notices,
        .oauth_logins = &oauth_logins,
    };
    if (import_file(&import, err) < 0)
        return -1;

    if (host_has_oauth_token(&import) && box_lacks_login(&import))
        strv_add(&oauth_logins, agent->name);
    if (oauth_logins.count > 0)
        report_oauth_logins(&import, places, agent->name);
    return 0;
}
