/* Git's files, which a box can write: a configuration with its conditions, the index, and a `.git`
 * file. The first byte says which. */
#include "scratch.h"

#include "base/text.h"
#include "project/git/includes.h"
#include "project/git/index.h"
#include "project/git/inert.h"
#include "project/git/layout.h"

#include <fcntl.h>
#include <limits.h>

/* Setting one key gives it just those values, and changes no other. */
static void check_set(const char *text, const struct git_config *before, const char *key,
                      const struct strv *values)
{
    autobuf struct buf edited = {0};
    autogitconfig struct git_config after = {0};
    autostrv struct strv changed = {0}, found = {0};
    buf_add_text(&edited, text);
    git_config_set(&edited, key, values);
    assert(git_config_parse(buf_text(&edited), &after));
    git_config_changes(before, &after, &changed);
    strv_each (name, &changed)
        assert(text_is(name, key));
    git_config_values(&after, key, &found);
    assert(found.count == values->count);
    for (size_t i = 0; i < found.count; i++)
        assert(text_is(found.items[i], values->items[i]));
}

/* Whatever a condition says, the file that it names is the scratch one. */
static void try_condition(const struct git_config *config, const char *key)
{
    static char *included;
    included = included ? included : scratch_write("included", "[a]\nb=c\n", 8);
    struct git_includes includes = {"/home/user", "/home/user/work/.git", config, {0}};
    autogitconfig struct git_config one = {0}, all = {0};
    git_config_add(&one, key, included, false);
    git_includes_expand(&includes, included, &one, &all);
    assert(all.count == 1 + includes.files.count && !all.items->dormant);
    strv_free(&includes.files);
}

/* A value to set may follow the text's NUL. */
static void try_config(const struct buf *bytes)
{
    const char *text = buf_text(bytes);
    autogitconfig struct git_config config = {0};
    autostrv struct strv values = {0}, none = {0};
    if (!git_config_parse(text, &config))
        return;
    strv_add(&values, strlen(text) < bytes->len ? text + strlen(text) + 1 : "value");
    check_set(text, &config, "remote.new \"one\".url", &values);
    if (!config.count)
        return;
    const struct git_entry *entry = &config.items[bytes->len % config.count];
    assert(entry->header <= entry->start && entry->start < entry->end && entry->end <= bytes->len);
    check_set(text, &config, entry->key, &none);
    check_set(text, &config, entry->key, &values);
    try_condition(&config, entry->key);
    struct git_reach reach = {scratch_folder(), &none, &none};
    if (git_setting_travels(entry->key, entry->value, &config, &reach))
        assert(!text_starts(entry->value, "ext::") && !strchr(entry->key, '\n'));
}

static void check_entry(const struct git_index_entry *entry)
{
    assert(strlen(entry->path) <= PATH_MAX);
    if (!git_index_entry_is_valid(entry))
        return;

    autofree char *framed = xformat("/%s/", entry->path);
    assert(!strstr(framed, "//") && !strstr(framed, "/./") && !strstr(framed, "/../"));
    assert(!strcasestr(framed, "/.git/"));
}

/* What can be read can be written, and reads the same again. */
static void try_index(const struct buf *bytes, bool sha256)
{
    autofree char *path = scratch_write("index", buf_text(bytes), bytes->len);
    autogitindex struct git_index index = {0};
    if (git_index_read(AT_FDCWD, path, sha256, &index) < 0)
        return;

    autobuf struct buf encoded = {0};
    git_index_encode(&index, sha256, &encoded);
    autofree char *copy_path = scratch_write("copy", encoded.data, encoded.len);
    autogitindex struct git_index copy = {0};
    assert(git_index_read(AT_FDCWD, copy_path, sha256, &copy) == 0);

    assert(copy.count == index.count);
    for (size_t i = 0; i < index.count; i++) {
        check_entry(&index.entries[i]);
        assert(text_is(copy.entries[i].path, index.entries[i].path));
        assert(copy.entries[i].stage == index.entries[i].stage);
    }
}

static void try_pointer(const struct buf *bytes)
{
    autofree char *path = scratch_write("work/.git", buf_text(bytes), bytes->len);
    autofree char *dir = git_read_pointer(path, "gitdir: ", NULL);
    if (!dir)
        return;
    autofree char *framed = xformat("%s/", dir), *common = git_common_dir(dir);
    assert(*dir == '/' && !strstr(framed, "/../") && path_within(dir, common));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autobuf struct buf bytes = {0};
    if (!size)
        return 0;
    buf_add(&bytes, data + 1, size - 1);
    if (data[0] == 'i' || data[0] == 'I')
        try_index(&bytes, data[0] == 'I');
    else if (data[0] == 'p')
        try_pointer(&bytes);
    else
        try_config(&bytes);
    return 0;
}
