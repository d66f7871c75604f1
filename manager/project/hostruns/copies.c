#include "project/hostruns/copies.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text_set.h"
#include "project/hostruns/state.h"

#include <string.h>
#include <unistd.h>

enum {
    COPIES_MAX = 1 << 20
};

/* In `memory`, this precedes the contents of each copy. */
struct copy_header {
    struct digest digest;
    size_t len;
};

static char *path_of_copy(const struct digest *digest)
{
    return path_join(HOSTRUNS_COPIES_DIR, digest_print(digest).text);
}

static bool add_on_disk(int state_dir, const struct digest *digest, const struct buf *contents)
{
    if (state_dir < 0)
        return false;

    autofree char *path = path_of_copy(digest);
    if (faccessat(state_dir, path, F_OK, 0) == 0)
        return true;
    return hostruns_state_write(state_dir, path, contents);
}

void hostruns_copies_add(struct hostruns_copies *copies, const struct digest *digest,
                         const struct buf *contents)
{
    if (add_on_disk(copies->state_dir, digest, contents))
        return;

    struct copy_header header = {.digest = *digest, .len = contents->len};
    buf_add(&copies->memory, &header, sizeof(header));
    buf_add(&copies->memory, buf_text(contents), contents->len);
}

static bool read_from_memory(const struct buf *memory, const struct digest *digest, struct buf *out)
{
    size_t offset = 0;

    while (offset < memory->len) {
        struct copy_header header;
        memcpy(&header, memory->data + offset, sizeof(header));
        offset += sizeof(header);

        if (digest_equal(&header.digest, digest)) {
            buf_add(out, memory->data + offset, header.len);
            return true;
        }
        offset += header.len;
    }
    return false;
}

bool hostruns_copies_read(const struct hostruns_copies *copies, const struct digest *digest,
                          size_t cap, struct buf *out)
{
    if (read_from_memory(&copies->memory, digest, out))
        return true;

    autofree char *path = path_of_copy(digest);
    if (file_read(copies->state_dir, path, cap, out) < 0)
        return false;

    /* Copies are not synced, so a power cut can have damaged one. */
    struct digest actual = digest_of(buf_text(out), out->len);
    return digest_equal(&actual, digest);
}

void hostruns_copies_prune(const struct hostruns_copies *copies, const struct catalog *needed)
{
    autoclose int dir = dir_open(copies->state_dir, HOSTRUNS_COPIES_DIR);
    if (dir < 0)
        return;

    autostrv struct strv names = {0};
    if (dir_list(dir, COPIES_MAX, &names) < 0)
        return;

    struct text_set needed_names = {0};
    for (size_t i = 0; i < needed->count; i++) {
        struct digest_text name = digest_print(&needed->entries[i].digest);
        text_set_add_owned(&needed_names, xstrdup(name.text));
    }

    strv_each (name, &names) {
        if (!text_set_has(&needed_names, name))
            unlinkat(dir, name, 0);
    }
    text_set_free(&needed_names);
}

void hostruns_copies_free(struct hostruns_copies *copies)
{
    buf_free(&copies->memory);
}
