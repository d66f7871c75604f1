#include "sandbox/home/agent_home_files.h"

#include "base/config_text.h"
#include "base/files.h"
#include "base/text.h"
#include "sandbox/agent/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool agent_file_exists(int dir, const char *name, int64_t *written_ns)
{
    struct stat info;
    if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(info.st_mode))
        return false;
    /* A box can set any date. */
    int64_t seconds = info.st_mtim.tv_sec < 0 ? 0 : info.st_mtim.tv_sec & UINT32_MAX;
    *written_ns = seconds * 1000000000 + info.st_mtim.tv_nsec;
    return true;
}

int agent_file_link(int dir, const char *name, const char *target)
{
    autofree char *text = file_link_text(dir, name);
    if (text_is(text, target))
        return 0;
    unlinkat(dir, name, text ? 0 : AT_REMOVEDIR);
    return symlinkat(target, dir, name) < 0 && errno != EEXIST ? -1 : 0;
}

int agent_file_relink(int dir, const char *name, int proper, const char *target)
{
    int64_t stray, kept;
    if (!agent_file_exists(dir, name, &stray))
        return agent_file_link(dir, name, target);
    autobuf struct buf text = {0};
    if (!agent_file_exists(proper, name, &kept) || stray >= kept) {
        struct timespec when = {stray / 1000000000, stray % 1000000000};
        if (file_read(dir, name, AGENT_FILE_MAX, &text) < 0 ||
            file_replace(proper, name, text.data, text.len, true) < 0)
            return -1;
        utimensat(proper, name, (struct timespec[]){when, when}, AT_SYMLINK_NOFOLLOW);
    }
    /* In one step, as the agent may be running. */
    autofree char *draft = xformat(".%s.link", name);
    unlinkat(dir, draft, 0);
    return symlinkat(target, dir, draft) < 0 ? -1 : renameat(dir, draft, dir, name);
}

static bool is_same(const struct buf *a, const struct buf *b)
{
    return a->len == b->len && memcmp(buf_text(a), buf_text(b), a->len) == 0;
}

int agent_file_seed(int dir, int originals, const char *name, const struct buf *fresh)
{
    autobuf struct buf current = {0}, original = {0};
    bool exists = file_read(dir, name, AGENT_FILE_MAX, &current) == 0;
    if (!exists && errno != ENOENT)
        return errno == EFBIG || errno == EACCES ? 0 : -1;
    bool untouched = exists && file_read(originals, name, AGENT_FILE_MAX, &original) == 0 &&
                     is_same(&original, &current);
    if (!fresh)
        return untouched && (unlinkat(dir, name, 0) < 0 || unlinkat(originals, name, 0) < 0) ? -1
                                                                                             : 0;
    if (exists && (!untouched || is_same(fresh, &current)))
        return 0;
    if (file_replace(dir, name, fresh->data, fresh->len, false) < 0)
        return -1;
    return file_replace(originals, name, fresh->data, fresh->len, false);
}

/* A dot in `path` leads into an object. */
static void drop_key(cJSON *object, const char *path)
{
    autostrv struct strv keys = {0};
    strv_split(&keys, path, '.');
    for (size_t i = 0; i + 1 < keys.count; i++)
        object = json_get(object, keys.items[i]);
    if (keys.count && cJSON_IsObject(object))
        json_set(object, keys.items[keys.count - 1], NULL);
}

int agent_file_edit(const cJSON *edit, const char *source, struct buf *text, struct error *err)
{
    if (!json_get(edit, "keep") && !json_get(edit, "drop") && !json_get(edit, "defaults"))
        return 0;
    /* An agent's own state can be larger than any file that people write. */
    autoconfig struct config_text host = {.json = json_parse(buf_text(text), text->len, err)};
    if (!host.json && config_text_parse(source, text, &host, err) < 0)
        return -1;
    autostrv struct strv keep = {0}, drop = {0};
    json_strings(edit, "keep", &keep);
    json_strings(edit, "drop", &drop);
    autojson cJSON *made = cJSON_CreateObject(), *kept = cJSON_CreateObject();
    strv_each (key, &keep)
        json_set(kept, key, cJSON_Duplicate(json_get(host.json, key), true));
    cJSON *wanted = json_get(edit, "keep") ? kept : host.json;
    strv_each (path, &drop)
        drop_key(wanted, path);
    agent_merge(made, json_get(edit, "defaults"));
    agent_merge(made, wanted);
    autofree char *printed = json_print(made, true);
    buf_truncate(text, 0);
    buf_add_text(text, printed);
    return 0;
}
