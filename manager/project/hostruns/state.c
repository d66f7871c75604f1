#include "project/hostruns/state.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text_set.h"
#include "registry/registry.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FILE_MAX = 512 << 20,
    NAMES_MAX = 1 << 20,
    UNUSED_SECONDS = 30 * 24 * 3600
};

#define KEPT "kept"

static void remove_unused(int all)
{
    autostrv struct strv names = {0};
    dir_list(all, NAMES_MAX, &names);
    strv_each (name, &names) {
        autoclose int folder = dir_open(all, name);
        struct stat info;
        if (folder >= 0 && fstat(folder, &info) == 0 &&
            info.st_mtime < time(NULL) - UNUSED_SECONDS && flock(folder, LOCK_EX | LOCK_NB) == 0)
            tree_remove(all, name);
    }
}

int hostruns_state_open(const struct places *places, const char *project, const char *id,
                        bool create)
{
    struct digest hash = digest_of(project, strlen(project));
    struct digest_text name = digest_print(&hash);
    autofree char *path = id ? registry_path(places, id, "watch")
                             : xformat("%s/watch/%.32s", places->data, name.text);
    int folder = dir_open(AT_FDCWD, path);
    if (folder >= 0 || !create)
        return folder;
    autofree char *above = path_parent(path);
    autoclose int parent = id ? dir_open(AT_FDCWD, above) : dir_ensure_trusted(above);
    if (parent >= 0 && !id)
        remove_unused(parent);
    return parent < 0 ? -1 : dir_ensure(parent, path_name(path));
}

bool hostruns_state_load(int folder, const char *name, struct hostruns_header *header,
                         struct catalog *catalog)
{
    autoclose int fd = file_open(folder, name, O_RDONLY, 0);
    autobuf struct buf bytes = {0};
    struct error unused;
    *header = (struct hostruns_header){0};
    if (fd < 0 || read(fd, header, sizeof(*header)) != sizeof(*header) ||
        header->version != HOSTRUNS_VERSION)
        return false;
    return !catalog || (io_read_all(fd, FILE_MAX, &bytes) == 0 &&
                        catalog_decode(buf_text(&bytes), bytes.len, catalog, &unused) == 0);
}

/* Several throw-away boxes may write at once, so each has a draft of its own. Taking the old file
 * away first spares the flush that ext4 makes for a rename over one. */
static bool put(int folder, const char *name, const struct buf *bytes, bool is_cache)
{
    if (folder < 0)
        return false;
    autofree char *draft = xformat(KEPT "/draft-%d", getpid());
    mkdirat(folder, KEPT, 0700);
    autoclose int fd = file_open(folder, draft, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    bool is_written = fd >= 0 && io_write_all(fd, buf_text(bytes), bytes->len) == 0;
    if (is_written && is_cache)
        unlinkat(folder, name, 0);
    if (is_written && renameat(folder, draft, folder, name) == 0)
        return true;
    unlinkat(folder, draft, 0);
    return false;
}

bool hostruns_state_save(int folder, const char *name, struct hostruns_header header,
                         const struct catalog *catalog)
{
    autobuf struct buf bytes = {0}, encoded = {0};
    header.version = HOSTRUNS_VERSION;
    header.count = (uint32_t)catalog->count;
    catalog_encode(catalog, &encoded);
    buf_add(&bytes, &header, sizeof(header));
    buf_add(&bytes, encoded.data, encoded.len);
    return put(folder, name, &bytes, !header.seconds);
}

/* In memory, this precedes each file's contents. */
struct copy {
    struct digest digest;
    size_t len;
};

void hostruns_copies_keep(struct hostruns_copies *copies, const struct digest *digest,
                          const struct buf *contents)
{
    autofree char *name = path_join(KEPT, digest_print(digest).text);
    if (copies->folder >= 0 && (faccessat(copies->folder, name, F_OK, 0) == 0 ||
                                put(copies->folder, name, contents, false)))
        return;
    struct copy copy = {*digest, contents->len};
    buf_add(&copies->memory, &copy, sizeof(copy));
    buf_add(&copies->memory, buf_text(contents), contents->len);
}

bool hostruns_copies_recall(const struct hostruns_copies *copies, const struct digest *digest,
                            size_t cap, struct buf *out)
{
    autofree char *name = path_join(KEPT, digest_print(digest).text);
    struct copy copy;
    for (size_t at = 0; at < copies->memory.len; at += sizeof(copy) + copy.len) {
        memcpy(&copy, copies->memory.data + at, sizeof(copy));
        if (digest_is(&copy.digest, digest)) {
            buf_add(out, copies->memory.data + at + sizeof(copy), copy.len);
            return true;
        }
    }
    if (file_read(copies->folder, name, cap, out) < 0)
        return false;
    struct digest found = digest_of(buf_text(out), out->len);
    return digest_is(&found, digest);
}

void hostruns_state_prune(int folder, const struct catalog *needed)
{
    autoclose int kept = dir_open(folder, KEPT);
    autostrv struct strv names = {0};
    CLEANUP(text_set_free) struct text_set wanted = {0};
    if (kept < 0 || dir_list(kept, NAMES_MAX, &names) < 0)
        return;
    for (size_t i = 0; i < needed->count; i++)
        text_set_add_owned(&wanted, xstrdup(digest_print(&needed->entries[i].digest).text));
    strv_each (name, &names)
        if (!text_set_has(&wanted, name))
            unlinkat(kept, name, 0);
}
