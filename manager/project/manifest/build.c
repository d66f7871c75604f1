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
    OUTPUT_SHOWN_MAX = 1000 /* bytes at the end of box-unpack's output */
};

struct builder {
    const struct build *build;
    struct quota quota; /* shared by all items */
    int top;            /* the draft's tree */
    struct strv *notices;
};

static int write_inline_file(const struct item *item, int scratch, struct error *err)
{
    autoclose int fd = file_open(scratch, UNPACK_RESULT, O_WRONLY | O_CREAT | O_EXCL, 0666);
    if (fd < 0 || io_write_all(fd, item->content.data, item->content.len) < 0)
        return fail_errno(err, "cannot write it");
    return 0;
}

static void add_number(struct strv *argv, uint64_t number)
{
    strv_add_owned(argv, xformat("%" PRIu64, number));
}

/* See programs/unpack/protocol.h. `token_variable` may be NULL. */
static void make_arguments(const struct item *item, const struct quota *quota,
                           const char *token_variable, struct strv *argv)
{
    strv_add(argv, UNPACK_PROGRAM);
    add_number(argv, quota->left[QUOTA_INPUT]);
    add_number(argv, quota->left[QUOTA_UNPACKED]);
    add_number(argv, quota->left[QUOTA_MEMBERS]);

    if (item->kind == ITEM_LOCAL) {
        strv_add(argv, "copy");
        return;
    }

    if (item->kind == ITEM_ARCHIVE) {
        strv_add(argv, "archive");
        add_number(argv, item->strip);
        return;
    }

    strv_add(argv, "git");
    strv_add(argv, item->source);
    strv_add(argv, item->ref ? item->ref : "");
    if (item->depth)
        add_number(argv, item->depth);
    else
        strv_add(argv, "");
    strv_add(argv, token_variable ? token_variable : "");
}

/* Returns the end of what a box has printed, as one line. */
static char *output_as_line(const struct buf *output)
{
    const char *text = buf_text(output);
    if (output->len > OUTPUT_SHOWN_MAX)
        text += output->len - OUTPUT_SHOWN_MAX;

    autostrv struct strv lines = {0};
    strv_split(&lines, text, '\n');
    return strv_join(&lines, "; ");
}

/* A notice names its item in the same way as an error does. */
static void add_notice(struct builder *builder, const struct item *item, const char *text)
{
    struct error line;
    error_set(&line, "%s", text);
    manifest_blame(builder->build->manifest, item, &line);
    strv_add(builder->notices, line.text);
}

/* Fails unless box-unpack has succeeded. An exceeded limit is recorded in the quota. */
static int check_unpack_result(struct builder *builder, const struct item *item,
                               const struct foreground_result *result, struct error *err)
{
    const struct job_ending *ending = &result->ending;

    /* The box enforces memory and time, and box-unpack itself the other limits. */
    if (ending->limit == LIMIT_MEMORY)
        return quota_exceed(&builder->quota, QUOTA_MEMORY);
    if (ending->limit != LIMIT_NONE)
        return quota_exceed(&builder->quota, QUOTA_SECONDS);

    int exceeded = ending->code - UNPACK_EXCEEDED;
    if (exceeded >= QUOTA_INPUT && exceeded <= QUOTA_MEMBERS)
        return quota_exceed(&builder->quota, exceeded);

    if (ending->code != 0) {
        autofree char *reason = output_as_line(&result->err);
        if (!*reason)
            return fail(err, "box-unpack has ended with status %d", ending->code);
        return fail(err, "%s", reason);
    }

    autofree char *remarks = output_as_line(&result->out);
    if (*remarks)
        add_notice(builder, item, remarks);
    return 0;
}

/* Has box-unpack put the item's source into the scratch folder, and checks what it has made. */
static int fetch_source(struct builder *builder, const struct item *item, int scratch,
                        struct error *err)
{
    const struct build *build = builder->build;

    autopolicy struct policy policy = {0};
    autofree char *token_variable = access_policy(build->callers, build->manifest, item, &policy);
    autostrv struct strv argv = {0};
    make_arguments(item, &builder->quota, token_variable, &argv);

    struct foreground_result result = {0};
    int status = build->run(build->data, build->draft->scratch, &policy, &argv, &result, err);
    if (status >= 0)
        status = check_unpack_result(builder, item, &result, err);
    buf_free(&result.out);
    buf_free(&result.err);
    if (status < 0)
        return -1;

    unsigned dropped = 0;
    if (place_inspect(scratch, UNPACK_RESULT, &builder->quota, &dropped, err) < 0)
        return -1;
    if (dropped)
        add_notice(builder, item, "left out its .box, as only box makes those");
    return 0;
}

/* A folder gets its mode later, from build_set_folder_modes. */
static int set_file_mode(const struct item *item, int scratch, struct error *err)
{
    if (item->mode == ITEM_NO_MODE)
        return 0;

    struct stat info;
    if (fstatat(scratch, UNPACK_RESULT, &info, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(info.st_mode))
        return 0;

    if (fchmodat(scratch, UNPACK_RESULT, (mode_t)item->mode, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(err, "cannot set its mode");
    return 0;
}

static int open_empty_scratch(const struct draft *draft, struct error *err)
{
    const char *name = path_name(draft->scratch);
    if (tree_remove(draft->folder_fd, name) < 0)
        return fail_errno(err, "cannot make %s", draft->scratch);

    int scratch = dir_ensure(draft->folder_fd, name);
    if (scratch < 0)
        return fail_errno(err, "cannot make %s", draft->scratch);
    return scratch;
}

static int add_item(struct builder *builder, const struct item *item, struct error *err)
{
    if (item->kind == ITEM_FOLDER) {
        autoclose int folder = paths_ensure_dir(builder->top, item->path, NULL, err);
        return folder < 0 ? -1 : 0;
    }

    /* Everything else is made in the scratch folder, and then moved into the tree. */
    autoclose int scratch = open_empty_scratch(builder->build->draft, err);
    if (scratch < 0)
        return -1;

    int status;
    if (item->source)
        status = fetch_source(builder, item, scratch, err);
    else
        status = write_inline_file(item, scratch, err);
    if (status < 0)
        return -1;

    if (set_file_mode(item, scratch, err) < 0)
        return -1;
    return place_merge(scratch, UNPACK_RESULT, builder->top, item->path, err);
}

static void explain_exceeded_limit(const struct manifest *manifest, enum quota_id id,
                                   struct error *err)
{
    error_set(err,
              "this takes more than %" PRIu64 " %s; if that is right, raise \"%s\" in a "
              "manifest's \"limits\"",
              manifest->limits[id], manifest_limits[id].unit_text, manifest_limits[id].key);
}

int build_entries(const struct build *build, struct strv *notices, struct error *err)
{
    const struct manifest *manifest = build->manifest;
    autoclose int top = dir_open(AT_FDCWD, build->draft->tree);
    if (top < 0)
        return fail_errno(err, "cannot open %s", build->draft->tree);

    struct builder builder = {.build = build, .top = top, .notices = notices};
    for (int id = 0; id < QUOTA_COUNT; id++)
        builder.quota.left[id] = manifest->limits[id] * manifest_limits[id].quota_per_unit;

    for (size_t i = 0; i < manifest->count; i++) {
        const struct item *item = &manifest->items[i];
        if (add_item(&builder, item, err) < 0) {
            if (builder.quota.is_exceeded)
                explain_exceeded_limit(manifest, builder.quota.exceeded, err);
            return manifest_blame(manifest, item, err);
        }
    }
    return 0;
}

/* Sorts what lies in a folder before that folder. Items for one path keep the manifest's order. */
static int compare_inner_first(const void *a, const void *b)
{
    const struct item *first = *(const struct item *const *)a;
    const struct item *second = *(const struct item *const *)b;

    int order = strcmp(second->path, first->path);
    if (order != 0)
        return order;
    return first < second ? -1 : 1;
}

/* Does nothing if the item is a file or a link. Returns -1 with errno. */
static int set_folder_mode(int top, const struct item *item)
{
    autoclose int folder = dir_open(top, *item->path ? item->path : ".");
    if (folder >= 0)
        return fchmod(folder, (mode_t)item->mode);

    bool is_no_folder = errno == ENOTDIR || errno == ELOOP;
    return is_no_folder ? 0 : -1;
}

int build_set_folder_modes(const struct manifest *manifest, const char *path, struct error *err)
{
    autofree const struct item **sorted = xalloc((manifest->count + 1) * sizeof(struct item *));
    size_t count = 0;
    for (size_t i = 0; i < manifest->count; i++) {
        if (manifest->items[i].mode != ITEM_NO_MODE)
            sorted[count++] = &manifest->items[i];
    }
    qsort((void *)sorted, count, sizeof(struct item *), compare_inner_first);

    autoclose int top = dir_open(AT_FDCWD, path);
    for (size_t i = 0; i < count; i++) {
        /* Of several items for one path, the last one sets the mode. */
        if (i + 1 < count && text_is(sorted[i]->path, sorted[i + 1]->path))
            continue;

        if (set_folder_mode(top, sorted[i]) < 0) {
            error_set_errno(err, "cannot set its mode");
            return manifest_blame(manifest, sorted[i], err);
        }
    }
    return 0;
}
