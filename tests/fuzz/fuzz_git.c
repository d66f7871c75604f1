/* Fuzzes the parsers of git's files that a box can write. The first byte selects the file: `i` for
 * an index, `I` for one with SHA-256, `p` for a `.git` file, and any other for a configuration. */
#include "scratch.h"

#include "base/text.h"
#include "project/git/includes.h"
#include "project/git/index.h"
#include "project/git/inert.h"
#include "project/git/layout.h"

#include <fcntl.h>
#include <limits.h>

/* Setting one key gives it just those values, and changes no other key. */
static void check_set(const char *text, const struct git_config *before, const char *key,
                      const struct strv *values)
{
    autobuf struct buf edited = {0};
    buf_add_text(&edited, text);
    git_config_set(&edited, key, values);

    autogitconfig struct git_config after = {0};
    assert(git_config_parse(buf_text(&edited), &after));

    autostrv struct strv changed = {0};
    git_config_changes(before, &after, &changed);
    strv_each (name, &changed)
        assert(text_is(name, key));

    autostrv struct strv found = {0};
    git_config_values(&after, key, &found);
    assert(found.count == values->count);
    for (size_t i = 0; i < found.count; i++)
        assert(text_is(found.items[i], values->items[i]));
}

/* Evaluates the key as a possible include. Its value is always a scratch file with one entry. */
static void try_include(const struct git_config *config, const char *key)
{
    static const char included_text[] = "[a]\nb=c\n";
    static char *included_path;
    if (!included_path)
        included_path = scratch_write("included", included_text, strlen(included_text));

    autogitconfig struct git_config parsed = {0};
    git_config_add(&parsed, key, included_path, false);

    struct git_includes includes = {
        .home = "/home/user",
        .git_dir = "/home/user/work/.git",
        .local = config,
    };
    autogitconfig struct git_config expanded = {0};
    git_includes_expand(&includes, included_path, &parsed, &expanded);

    /* The key itself comes first, and each included file adds one entry. */
    assert(expanded.count == 1 + includes.files.count);
    assert(!expanded.items[0].dormant);
    strv_free(&includes.files);
}

/* A setting that may be copied to the host runs no command, and has no newline in its key. */
static void check_travel(const struct git_config *config, const struct git_entry *entry)
{
    const struct strv none = {0};
    struct git_reach reach = {.base = scratch_folder(), .writable = &none, .guarded = &none};
    if (!git_setting_travels(entry->key, entry->value, config, &reach))
        return;

    assert(!text_starts(entry->value, "ext::"));
    assert(!strchr(entry->key, '\n'));
}

/* The input is a configuration, optionally followed by a NUL and a value to set. */
static void try_config(const struct buf *bytes)
{
    const char *text = buf_text(bytes);
    autogitconfig struct git_config config = {0};
    if (!git_config_parse(text, &config))
        return;

    autostrv struct strv values = {0};
    size_t text_len = strlen(text);
    if (text_len < bytes->len)
        strv_add(&values, text + text_len + 1);
    else
        strv_add(&values, "value");

    check_set(text, &config, "remote.new \"one\".url", &values);
    if (config.count == 0)
        return;

    /* The input's length picks the entry for the other checks. */
    const struct git_entry *entry = &config.items[bytes->len % config.count];
    assert(entry->header <= entry->start);
    assert(entry->start < entry->end);
    assert(entry->end <= bytes->len);

    const struct strv no_values = {0};
    check_set(text, &config, entry->key, &no_values);
    check_set(text, &config, entry->key, &values);
    try_include(&config, entry->key);
    check_travel(&config, entry);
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

/* A `.git` file yields an absolute path without `..`, at or below its common git folder. */
static void try_pointer(const struct buf *bytes)
{
    autofree char *path = scratch_write("work/.git", buf_text(bytes), bytes->len);
    autofree char *dir = git_read_pointer(path, "gitdir: ", NULL);
    if (!dir)
        return;

    autofree char *framed = xformat("%s/", dir);
    assert(*dir == '/');
    assert(!strstr(framed, "/../"));

    autofree char *common = git_common_dir(dir);
    assert(path_within(dir, common));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    autobuf struct buf bytes = {0};
    buf_add(&bytes, data + 1, size - 1);

    switch (data[0]) {
    case 'i':
        try_index(&bytes, false);
        break;
    case 'I':
        try_index(&bytes, true);
        break;
    case 'p':
        try_pointer(&bytes);
        break;
    default:
        try_config(&bytes);
        break;
    }
    return 0;
}
