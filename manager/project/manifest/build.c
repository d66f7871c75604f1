#include "project/manifest/build.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "programs/unpack/paths.h"
#include "programs/unpack/protocol.h"
#include "project/manifest/access.h"
#include "project/manifest/place.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OUTPUT_SHOWN = 1000
};

struct builder {
    const struct build *build;
    struct quota quota;
    int top;
    struct strv *notices;
    struct error *err;
};

static int write_inline(const struct item *item, int scratch, struct error *err)
{
    autoclose int fd = file_open(scratch, UNPACK_RESULT, O_WRONLY | O_CREAT | O_EXCL, 0666);
    if (fd < 0 || io_write_all(fd, item->content.data, item->content.len) < 0)
        return fail_errno(err, "cannot write it");
    return 0;
}

static void make_arguments(const struct item *item, const struct quota *quota, const char *token,
                           struct strv *argv)
{
    strv_add(argv, UNPACK_PROGRAM);
    for (int id = 0; id <= QUOTA_MEMBERS; id++)
        strv_add_owned(argv, xformat("%" PRIu64, quota->left[id]));
    strv_add(argv, item->kind == ITEM_GIT ? "git" : item->kind == ITEM_LOCAL ? "copy" : "archive");
    if (item->kind == ITEM_ARCHIVE)
        strv_add_owned(argv, xformat("%" PRIu64, item->strip));
    if (item->kind != ITEM_GIT)
        return;
    strv_add(argv, item->source);
    strv_add(argv, item->ref ? item->ref : "");
    strv_add_owned(argv, item->depth ? xformat("%" PRIu64, item->depth) : xstrdup(""));
    strv_add(argv, token ? token : "");
}

/* The end of what a box has printed, as one line. */
static char *one_line(const struct buf *output)
{
    autostrv struct strv lines = {0};
    size_t skipped = output->len > OUTPUT_SHOWN ? output->len - OUTPUT_SHOWN : 0;
    strv_split(&lines, buf_text(output) + skipped, '\n');
    return strv_join(&lines, "; ");
}

static void note(struct builder *builder, const struct item *item, const char *text)
{
    struct error line;
    error_set(&line, "%s", text);
    manifest_blame(builder->build->manifest, item, &line);
    strv_add(builder->notices, line.text);
}

static int judge(struct builder *builder, const struct item *item,
                 const struct foreground_result *result)
{
    const struct job_ending *ending = &result->ending;
    int exceeded = ending->code - UNPACK_EXCEEDED;
    if (ending->limit != LIMIT_NONE)
        return quota_exceed(&builder->quota,
                            ending->limit == LIMIT_MEMORY ? QUOTA_MEMORY : QUOTA_SECONDS);
    if (exceeded >= 0 && exceeded <= QUOTA_MEMBERS)
        return quota_exceed(&builder->quota, exceeded);
    autofree char *text = one_line(ending->code ? &result->err : &result->out);
    if (ending->code && !*text)
        return fail(builder->err, "box-unpack has ended with status %d", ending->code);
    if (ending->code)
        return fail(builder->err, "%s", text);
    if (*text)
        note(builder, item, text);
    return 0;
}

static int fetch(struct builder *builder, const struct item *item, int scratch)
{
    const struct build *build = builder->build;
    autopolicy struct policy policy = {0};
    autostrv struct strv argv = {0};
    autofree char *token = access_policy(build->callers, build->manifest, item, &policy);
    struct foreground_result result = {0};
    unsigned dropped = 0;
    make_arguments(item, &builder->quota, token, &argv);
    int ran = build->run(build->data, build->draft->scratch, &policy, &argv, &result, builder->err);
    autobuf struct buf out = result.out, complaints = result.err;
    if (ran < 0 || judge(builder, item, &result) < 0 ||
        place_inspect(scratch, UNPACK_RESULT, &builder->quota, &dropped, builder->err) < 0)
        return -1;
    if (dropped)
        note(builder, item, "left out its .box, as only box makes those");
    return 0;
}

static int set_file_mode(const struct item *item, int scratch, struct error *err)
{
    struct stat info;
    if (item->mode >= 0 && fstatat(scratch, UNPACK_RESULT, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(info.st_mode) &&
        fchmodat(scratch, UNPACK_RESULT, (mode_t)item->mode, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(err, "cannot set its mode");
    return 0;
}

static int add_item(struct builder *builder, const struct item *item)
{
    struct error *err = builder->err;
    const struct draft *draft = builder->build->draft;
    const char *name = path_name(draft->scratch);
    if (item->kind == ITEM_FOLDER) {
        autoclose int folder = paths_open_folder(builder->top, item->path, NULL, err);
        return folder < 0 ? -1 : 0;
    }
    autoclose int scratch = tree_remove(draft->lock, name) < 0 ? -1 : dir_ensure(draft->lock, name);
    if (scratch < 0)
        return fail_errno(err, "cannot make %s", draft->scratch);
    if ((item->source ? fetch(builder, item, scratch) : write_inline(item, scratch, err)) < 0 ||
        set_file_mode(item, scratch, err) < 0)
        return -1;
    return place_merge(scratch, UNPACK_RESULT, builder->top, item->path, err);
}

static void word_excess(const struct manifest *manifest, enum quota_id id, struct error *err)
{
    error_set(err,
              "this takes more than %" PRIu64 " %s; if that is right, raise \"%s\" in a "
              "manifest's \"limits\"",
              manifest->limits[id], limit_table[id].excess, limit_table[id].key);
}

int build_entries(const struct build *build, struct strv *notices, struct error *err)
{
    const struct manifest *manifest = build->manifest;
    autoclose int top = dir_open(AT_FDCWD, build->draft->tree);
    struct builder builder = {build, .top = top, .notices = notices, .err = err};
    if (top < 0)
        return fail_errno(err, "cannot open %s", build->draft->tree);
    for (int id = 0; id < QUOTA_COUNT; id++)
        builder.quota.left[id] = manifest->limits[id] << limit_table[id].shift;
    for (const struct item *item = manifest->items; item < manifest->items + manifest->count;
         item++) {
        if (add_item(&builder, item) == 0)
            continue;
        if (builder.quota.is_exceeded)
            word_excess(manifest, builder.quota.exceeded, err);
        return manifest_blame(manifest, item, err);
    }
    return 0;
}

/* What lies in a folder comes before it; and of two entries for one path, the later one last. */
static int inner_first(const void *a, const void *b)
{
    const struct item *first = *(const struct item *const *)a;
    const struct item *second = *(const struct item *const *)b;
    int order = strcmp(second->path, first->path);
    return order ? order : first < second ? -1 : 1;
}

int build_set_folder_modes(const struct manifest *manifest, const char *path, struct error *err)
{
    autofree const struct item **order = xalloc((manifest->count + 1) * sizeof(struct item *));
    autoclose int top = dir_open(AT_FDCWD, path);
    size_t count = 0;
    for (size_t i = 0; i < manifest->count; i++)
        if (manifest->items[i].mode >= 0)
            order[count++] = &manifest->items[i];
    qsort((void *)order, count, sizeof(struct item *), inner_first);
    for (size_t i = 0; i < count; i++) {
        const struct item *item = order[i];
        if (i + 1 < count && text_is(item->path, order[i + 1]->path))
            continue;
        autoclose int folder = dir_open(top, *item->path ? item->path : ".");
        if (folder < 0 ? errno != ENOTDIR && errno != ELOOP
                       : fchmod(folder, (mode_t)item->mode) < 0) {
            error_set_errno(err, "cannot set its mode");
            return manifest_blame(manifest, item, err);
        }
    }
    return 0;
}
