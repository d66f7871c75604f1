#include "project/manifest/manifest.h"

#include "base/config_text.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const struct limit_def limit_table[QUOTA_COUNT] = {
    [QUOTA_INPUT] = {"input_mb", 1024, 20, "MiB to read"},
    [QUOTA_UNPACKED] = {"unpacked_mb", 4096, 20, "MiB of files"},
    [QUOTA_MEMBERS] = {"members", 200000, 0, "files, folders and links"},
    [QUOTA_MEMORY] = {"memory_mb", 2048, 0, "MiB of memory"},
    [QUOTA_SECONDS] = {"seconds", 600, 0, "seconds"},
};

void manifest_init(struct manifest *manifest, const char *name)
{
    *manifest = (struct manifest){.name = name ? xstrdup(name) : NULL};
    for (int id = 0; id < QUOTA_COUNT; id++)
        manifest->limits[id] = limit_table[id].base;
}

int manifest_blame(const struct manifest *manifest, const struct item *item, struct error *err)
{
    size_t number = (size_t)(item - manifest->items) + 1;
    if (!manifest->name)
        return fail_in(err, "%s", item->source);
    if (!item->path)
        return fail_in(err, "%s: entry %zu", manifest->name, number);
    return fail_in(err, "%s: entry %zu (%.200s)", manifest->name, number,
                   *item->path ? item->path : ".");
}

static int read_items(const cJSON *list, struct manifest *manifest, struct error *err)
{
    const cJSON *json;
    manifest->items = xalloc(((size_t)cJSON_GetArraySize(list) + 1) * sizeof(struct item));
    cJSON_ArrayForEach (json, list) {
        struct item *item = &manifest->items[manifest->count++];
        if (item_parse(json, item, err) < 0)
            return manifest_blame(manifest, item, err);
    }
    return 0;
}

static int read_limits(const cJSON *object, struct manifest *manifest, struct error *err)
{
    const char *known[QUOTA_COUNT + 1] = {0};
    const cJSON *member;
    if (!cJSON_IsObject(object))
        return fail(err, "\"limits\" takes an object, like {\"unpacked_mb\": 100}");
    for (int id = 0; id < QUOTA_COUNT; id++) {
        known[id] = limit_table[id].key;
        member = json_get(object, known[id]);
        if (member && keys_number(member, 1, &manifest->limits[id], err) < 0)
            return -1;
    }
    cJSON_ArrayForEach (member, object)
        if (keys_check(member->string, known, err) < 0)
            return -1;
    return 0;
}

static int check_version(const cJSON *version, struct error *err)
{
    double number = cJSON_IsNumber(version) ? version->valuedouble : 0;
    if (number > MANIFEST_VERSION)
        return fail(err, "this manifest is of format %g, for a newer box; upgrade box", number);
    return number == MANIFEST_VERSION
               ? 0
               : fail(err, "\"version\" must be %d, without quotes", MANIFEST_VERSION);
}

static int read_member(const cJSON *member, struct manifest *manifest, struct error *err)
{
    static const char *const known[] = {"entries", "env",     "allow_read", "allow_write", "user",
                                        "limits",  "version", "$schema",    NULL};
    const char *key = member->string;
    if (keys_check(key, known, err) < 0) {
        for (int id = 0; id < OPT_COUNT; id++)
            if (text_is(key, option_table[id].key))
                return fail(err, "a manifest cannot set \"%s\"; give `box create` the flag --%s",
                            key, option_table[id].flag);
        return -1;
    }
    if (text_is(key, "limits"))
        return read_limits(member, manifest, err);
    if (!text_is(key, "entries"))
        return text_is(key, "version")
                   ? 0
                   : policy_add_item(&manifest->policy, member, "manifest", err);
    if (!cJSON_IsArray(member))
        return fail(err, "\"entries\" takes a list, like [{\"path\": \"out\", \"folder\": true}]");
    if (cJSON_GetArraySize(member) > MANIFEST_ITEMS_MAX)
        return fail(err, "a manifest holds at most %d entries; pack them in an archive",
                    MANIFEST_ITEMS_MAX);
    return 0;
}

int manifest_parse(const char *name, const struct buf *bytes, struct manifest *manifest,
                   struct error *err)
{
    autoconfig struct config_text file = {0};
    automanifest struct manifest made;
    manifest_init(&made, name);
    if (config_text_parse(name, bytes, &file, err) < 0)
        return -1;
    /* That is what comes through a pipe from a program that has failed. */
    if (!file.json->child)
        return fail(err, "%s is empty; box-manifest(5) has an example", name);
    /* First, as a newer format may have any keys. */
    const cJSON *member = json_get(file.json, "version");
    if (member && check_version(member, err) < 0)
        return config_text_blame(&file, "version", err);
    cJSON_ArrayForEach (member, file.json)
        if (read_member(member, &made, err) < 0)
            return config_text_blame(&file, member->string, err);
    if (read_items(json_get(file.json, "entries"), &made, err) < 0)
        return -1;
    *manifest = made;
    made = (struct manifest){0};
    return 0;
}

/* The inherited descriptor that a path stands for, or -1. A socket could not be opened again. */
static int descriptor_named(const char *path)
{
    const char *rest = path_below(path, "/dev/fd");
    uint64_t number;
    if (text_is(path, "-") || text_is(path, "/dev/stdin"))
        return STDIN_FILENO;
    rest = rest ? rest : path_below(path, "/proc/self/fd");
    return rest && text_number(rest, INT32_MAX, &number) ? (int)number : -1;
}

int manifest_load(const char *path, struct manifest *manifest, struct error *err)
{
    int given = descriptor_named(path);
    const char *name = given == STDIN_FILENO ? "standard input" : path;
    autoclose int fd =
        given < 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY) : fcntl(given, F_DUPFD_CLOEXEC, 3);
    autobuf struct buf bytes = {0};
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return fail_errno(err, "cannot open the manifest %s", name);
    /* A caller that has just written a file of its own may not have gone back to the start. */
    if (given > STDIN_FILENO && S_ISREG(info.st_mode))
        lseek(fd, 0, SEEK_SET);
    if (io_read_all(fd, MANIFEST_SIZE_MAX, &bytes) < 0)
        return errno == EFBIG ? fail(err, "%s is over %d MiB; bring large files in with \"local\"",
                                     name, MANIFEST_SIZE_MAX >> 20)
                              : fail_errno(err, "cannot read the manifest %s", name);
    if (manifest_parse(name, &bytes, manifest, err) < 0)
        return -1;
    autofree char *folder = xformat("%.*s.", (int)(path_name(path) - path), path);
    manifest->folder = given < 0 && S_ISREG(info.st_mode) ? realpath(folder, NULL) : NULL;
    return 0;
}

void manifest_free(struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->count; i++)
        item_free(&manifest->items[i]);
    free(manifest->items);
    free(manifest->name);
    free(manifest->folder);
    policy_free(&manifest->policy);
    *manifest = (struct manifest){0};
}
