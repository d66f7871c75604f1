/* $BOX_HOME/trust/ holds a file per project, named by the hash of its path. */
#include "sandbox/policy/trust.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "registry/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <nettle/sha2.h>
#include <nettle/version.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    TRUST_VERSION = 1
};

static void hash_of(const char *bytes, size_t len, char hex[65])
{
    struct sha256_ctx state;
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_init(&state);
    sha256_update(&state, len, (const uint8_t *)bytes);
#if NETTLE_VERSION_MAJOR < 4
    sha256_digest(&state, sizeof(digest), digest);
#else
    sha256_digest(&state, digest);
#endif
    for (size_t i = 0; i < sizeof(digest); i++)
        snprintf(hex + 2 * i, 3, "%02x", digest[i]);
}

static char *entry_path(const struct places *places, const char *project)
{
    char name[65];
    hash_of(project, strlen(project), name);
    return xformat("%s/trust/%s.json", places->data, name);
}

/* An entry that is missing or damaged is NULL, and so trusts nothing. */
static int load_entry(const char *path, cJSON **entry, struct error *err)
{
    autobuf struct buf text = {0};
    if (file_read(AT_FDCWD, path, CONFIG_SIZE_MAX, &text) == 0)
        *entry = json_parse(buf_text(&text), text.len, err);
    if (json_int(*entry, "version", 0) > TRUST_VERSION)
        return fail(err, "a newer box wrote %s; upgrade box", path);
    return 0;
}

int trust_read(const struct places *places, const char *project, struct project_policy *file,
               struct error *err)
{
    autofree char *path = path_join(project, PROJECT_POLICY);
    autobuf struct buf bytes = {0};
    if (file_read(AT_FDCWD, path, CONFIG_SIZE_MAX, &bytes) < 0) {
        if (errno == ENOENT || errno == EISDIR)
            return 0;
        if (errno == EFBIG)
            return fail(err, "%s is over 1 MiB; use globs or folders to shorten it", path);
        if (errno == ELOOP || errno == EINVAL || errno == ENXIO)
            return fail(err, "%s is a link or a special file; make it a plain file", path);
        return fail_errno(err, "cannot read %s", path);
    }
    autofree char *entry_file = entry_path(places, project);
    autojson cJSON *entry = NULL;
    if (load_entry(entry_file, &entry, err) < 0 ||
        config_text_parse(path, &bytes, &file->config, err) < 0)
        return -1;
    hash_of(buf_text(&bytes), bytes.len, file->hash);
    file->trust = !entry                                                  ? TRUST_NONE
                  : text_is(json_string(entry, "sha256", ""), file->hash) ? TRUST_GIVEN
                                                                          : TRUST_OUTDATED;
    return 0;
}

int trust_record(const struct places *places, const char *project, const char *hash,
                 struct error *err)
{
    autofree char *path = entry_path(places, project), *folder = path_parent(path);
    autojson cJSON *before = NULL, *entry = cJSON_CreateObject();
    autoclose int lock = registry_lock(places, err);
    if (lock < 0 || load_entry(path, &before, err) < 0)
        return -1;
    if (!hash)
        return unlink(path) < 0 && errno != ENOENT ? fail_errno(err, "cannot delete %s", path) : 0;
    json_set_int(entry, "version", TRUST_VERSION);
    json_set_string(entry, "path", project);
    json_set_string(entry, "sha256", hash);
    autofree char *text = json_print(entry, true);
    autoclose int dir = dir_ensure_trusted(folder);
    if (dir < 0 || file_replace(dir, path_name(path), text, strlen(text), true) < 0)
        return fail_errno(err, "cannot write %s", path);
    return 0;
}
