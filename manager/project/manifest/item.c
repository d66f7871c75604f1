/* Reads one of a manifest's entries. */
#include "project/manifest/manifest.h"

#include "base/path.h"
#include "base/text.h"
#include "programs/unpack/paths.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static int read_text(const char *value, struct item *item, struct error *err)
{
    (void)err;
    buf_add_text(&item->content, value);
    return 0;
}

static int read_base64(const char *value, struct item *item, struct error *err)
{
    autobuf struct buf packed = {0};
    for (; *value; value++)
        if (!strchr(" \t\r\n", *value))
            buf_add_char(&packed, *value);
    if (strcspn(buf_text(&packed), "=") % 4 == 1 ||
        text_unbase64(buf_text(&packed), &item->content) < 0)
        return fail(err, "this is not base64, or is cut short; `base64 -w0 FILE` makes it");
    return 0;
}

static int read_host_path(const char *value, struct item *item, struct error *err)
{
    if (!*value || strlen(value) >= PATH_MAX)
        return fail(err, "the source is %s", *value ? "too long" : "empty; \".\" is this folder");
    if (strstr(value, "://"))
        return fail(err, "only \"git\" takes a URL; download the file, and name its path");
    item->source = xstrdup(value);
    return 0;
}

static int read_url(const char *url, uint16_t default_port, struct item *item, struct error *err)
{
    const char *host = strstr(url, "://") + strlen("://"), *end = host + strcspn(host, "/?#");
    const char *at = memrchr(host, '@', (size_t)(end - host));
    host = at ? at + 1 : host;
    if (strlen(url) >= PATH_MAX ||
        !endpoint_parse(host, (size_t)(end - host), default_port, &item->server))
        return fail(err, "the URL has no usable host; write it like https://example.com/a/b.git");
    item->source = xstrdup(url);
    return 0;
}

static int read_repository(const char *value, struct item *item, struct error *err)
{
    static const struct {
        const char *prefix;
        uint16_t port;
    } schemes[] = {{"https://", 443}, {"http://", 80}, {"git://", 9418}};
    for (size_t i = 0; i < COUNT(schemes); i++)
        if (text_starts(value, schemes[i].prefix))
            return read_url(value, schemes[i].port, item, err);
    if (text_starts(value, "file:///"))
        return read_host_path(value + strlen("file://"), item, err);
    /* As for git, a colon before the first slash makes it no path. */
    if (value[strcspn(value, ":/")] == ':')
        return fail(err, "\"git\" takes an https, http or git URL, or a path; a box has no ssh "
                         "keys, so use https, or clone it yourself and name that folder");
    return read_host_path(value, item, err);
}

static const struct kind_def {
    const char *key;
    enum item_kind kind;
    int (*read)(const char *value, struct item *item, struct error *err); /* NULL: takes true */
} kinds[] = {
    {"text", ITEM_FILE, read_text},     {"base64", ITEM_FILE, read_base64},
    {"folder", ITEM_FOLDER, NULL},      {"local", ITEM_LOCAL, read_host_path},
    {"git", ITEM_GIT, read_repository}, {"archive", ITEM_ARCHIVE, read_host_path},
};

static int read_kind(const cJSON *json, struct item *item, struct error *err)
{
    const struct kind_def *found = NULL;
    for (const struct kind_def *each = kinds; each < kinds + COUNT(kinds); each++) {
        if (found && json_get(json, each->key))
            return fail(err, "\"%s\" and \"%s\" do not go together; make two entries", found->key,
                        each->key);
        found = json_get(json, each->key) ? each : found;
    }
    if (!found)
        return fail(err,
                    "say what it holds, with one of text, base64, folder, local, git, archive");
    const cJSON *value = json_get(json, found->key);
    item->kind = found->kind;
    if (!found->read)
        return cJSON_IsTrue(value) ? 0 : fail(err, "\"folder\" takes true; \"local\" copies one");
    if (!cJSON_IsString(value))
        return fail(err, "\"%s\" takes a string", found->key);
    return found->read(value->valuestring, item, err);
}

static int read_path(const cJSON *json, struct item *item, struct error *err)
{
    const char *given = json_string(json, "path", "");
    if (!*given)
        return fail(err, "\"path\" must be a string that says where it goes; \".\" is the top");
    if (path_within(given, "~"))
        return fail(err, "'%s' names your home; paths start at the workspace", given);
    if (!(item->path = paths_relative(given, err)))
        return -1;
    return paths_is_reserved(item->path) ? fail(err, "that name is box's own; choose another") : 0;
}

static int read_mode(const cJSON *member, struct item *item, struct error *err)
{
    const char *digits = cJSON_IsString(member) ? member->valuestring : "";
    digits += text_starts(digits, "0o") ? 2 : 0;
    size_t len = strlen(digits);
    /* A bare number may be meant as octal or as decimal. */
    if (len < 3 || len > 4 || strspn(digits, "01234567") != len)
        return fail(err, "\"mode\" takes octal digits in quotes, like \"644\" or \"0755\"");
    item->mode = (int)strtol(digits, NULL, 8);
    if (item->mode > 0777)
        return fail(err, "\"mode\" cannot have a setuid, setgid or sticky bit; use \"%s\"",
                    digits + 1);
    if (!*item->path && (item->mode & 0700) != 0700)
        return fail(err, "the mode of the workspace itself must start with 7");
    return 0;
}

static int read_ref(const cJSON *member, struct item *item, struct error *err)
{
    const char *ref = cJSON_IsString(member) ? member->valuestring : "";
    bool is_plain = *ref && !strchr("-+", *ref) && !strpbrk(ref, " ~^:?*[\\") && strlen(ref) < 1024;
    for (const char *at = ref; *at; at++)
        is_plain &= !iscntrl((unsigned char)*at);
    if (!is_plain)
        return fail(err, "\"ref\" takes the name of a branch or tag, or a commit's id, in quotes");
    item->ref = xstrdup(ref);
    return 0;
}

static int read_detail(const cJSON *member, struct item *item, struct error *err)
{
    const char *key = member->string;
    if (text_is(key, "mode"))
        return read_mode(member, item, err);
    if (text_is(key, "strip"))
        return item->kind == ITEM_ARCHIVE ? keys_number(member, 0, &item->strip, err)
                                          : fail(err, "\"strip\" goes with \"archive\"");
    if (!text_is(key, "ref") && !text_is(key, "depth"))
        return 0;
    if (item->kind != ITEM_GIT)
        return fail(err, "\"%s\" goes with \"git\"", key);
    return text_is(key, "ref") ? read_ref(member, item, err)
                               : keys_number(member, 1, &item->depth, err);
}

int item_parse(const cJSON *json, struct item *item, struct error *err)
{
    static const char *const known[] = {"path", "text",  "base64",  "folder", "local", "git",
                                        "ref",  "depth", "archive", "strip",  "mode",  NULL};
    const cJSON *member;
    *item = (struct item){.mode = -1};
    if (!cJSON_IsObject(json))
        return fail(err, "an entry is an object, like {\"path\": \"a.txt\", \"text\": \"hello\"}");
    cJSON_ArrayForEach (member, json)
        if (keys_check(member->string, known, err) < 0)
            return -1;
    if (read_path(json, item, err) < 0 || read_kind(json, item, err) < 0)
        return -1;
    if (item->kind == ITEM_FILE && !*item->path)
        return fail(err, "a file needs a name as its \"path\"");
    cJSON_ArrayForEach (member, json)
        if (read_detail(member, item, err) < 0)
            return -1;
    return 0;
}

void item_free(struct item *item)
{
    free(item->path);
    free(item->source);
    free(item->ref);
    buf_free(&item->content);
}
