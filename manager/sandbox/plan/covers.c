/* Hiding and protecting paths inside mounts that stay whole, such as the project.
 *
 * This is best effort: a cover needs its path to exist, and goes when the host replaces it. */
#include "sandbox/plan/builder.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void covers_add(struct builder *builder, struct cover cover)
{
    cover.path = xstrdup(cover.path);
    cover.why = xstrdup(cover.why);
    cover.link = cover.link ? xstrdup(cover.link) : NULL;
    if (builder->cover_count % 64 == 0)
        builder->covers = xresize(builder->covers, builder->cover_count + 64, sizeof(cover));
    builder->covers[builder->cover_count++] = cover;
}

/* A mount point cannot be renamed, so making one of each folder above a cover keeps a box from
 * moving the covered path to where the next start would not look for it. */
static void pin_parents(struct plan *plan, struct mount outer, const char *rest)
{
    for (const char *slash = rest; (slash = strchr(slash, '/')); slash++) {
        autofree char *part = xstrndup(rest, (size_t)(slash - rest));
        autofree char *source = path_join(outer.source, part),
                      *target = path_join(outer.target, part);
        plan_add(plan, (struct mount){MOUNT_BIND, .source = source, .target = target,
                                      .why = outer.why, .writable = true, .own = outer.own});
    }
}

static void cover_whole(struct mount *mount, const struct cover *cover)
{
    struct stat info;
    if (cover->kind == COVER_HIDE) {
        bool folder = stat(mount->source, &info) == 0 && S_ISDIR(info.st_mode);
        mount->kind = folder ? MOUNT_MASK_DIR : MOUNT_MASK_FILE;
        mount->optional = false;
    } else if (cover->kind != COVER_READ_ONLY || !mount->writable) {
        return;
    }
    mount->writable = false;
    free(mount->why);
    mount->why = xstrdup(cover->why);
}

/* A box could close a folder of the user's for the next start, and open it again afterwards. */
static int refuse_closed(const struct cover *cover, const char *path, struct error *err)
{
    autofree char *folder = path_parent(path);
    struct stat info;
    if (lstat(folder, &info) < 0)
        return errno == EACCES ? refuse_closed(cover, folder, err) : 0;
    if (info.st_uid != getuid())
        return 0;
    return fail(err, "cannot cover %s (%s), as %s is closed; open it with `chmod u+rx`",
                cover->path, cover->why, folder);
}

static int cover_inside(struct plan *plan, size_t index, const struct cover *cover,
                        struct error *err)
{
    struct mount outer = plan->mounts[index];
    const char *rest = path_below(cover->path, outer.source);
    autofree char *target = path_join(outer.target, rest);
    if (plan_find(plan, target) != &plan->mounts[index] ||
        (!outer.writable && (cover->kind == COVER_READ_ONLY || cover->kind == COVER_PIN)))
        return 0;
    autoclose int fd = file_open(AT_FDCWD, cover->path, O_PATH | O_NOFOLLOW, 0);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return errno == EACCES && outer.writable ? refuse_closed(cover, cover->path, err) : 0;
    struct mount mount = {MOUNT_BIND, .source = cover->path, .target = target, .why = cover->why,
                          .writable = cover->kind == COVER_PIN};
    autofree char *text = S_ISLNK(info.st_mode) ? file_link_text(fd, "") : NULL;
    if (text || cover->kind == COVER_LINK) {
        /* A link hides nothing itself, but must not be swapped for another. */
        if (S_ISDIR(info.st_mode) || (text && !outer.writable))
            return 0;
        mount.kind = MOUNT_LINK_OVER;
        mount.source = cover->kind == COVER_LINK ? cover->link : text;
    } else if (cover->kind == COVER_TEXT && S_ISREG(info.st_mode)) {
        mount = (struct mount){MOUNT_DATA, cover->link, .target = target, .why = cover->why};
    } else if (cover->kind == COVER_HIDE) {
        mount.kind = S_ISDIR(info.st_mode) ? MOUNT_MASK_DIR : MOUNT_MASK_FILE;
    }
    if (outer.writable)
        pin_parents(plan, outer, rest);
    plan_add(plan, mount);
    return 0;
}

/* Outer paths first, so that what lies in a hidden or read-only folder needs nothing more. */
static int by_path(const void *a, const void *b)
{
    const struct cover *first = a, *second = b;
    int order = strcmp(first->path, second->path);
    return order ? order : (int)first->kind - (int)second->kind;
}

int covers_apply(struct builder *builder, struct error *err)
{
    struct plan *plan = builder->plan;
    if (builder->cover_count > 1)
        qsort(builder->covers, builder->cover_count, sizeof(struct cover), by_path);
    for (size_t n = 0; n < builder->cover_count && plan->count <= PLAN_MOUNTS_MAX; n++) {
        const struct cover *cover = &builder->covers[n];
        /* The same host path may show in several places. */
        for (size_t i = 0, count = plan->count; i < count; i++) {
            struct mount *mount = &plan->mounts[i];
            if (mount->kind != MOUNT_BIND || mount->own != cover->own)
                continue;
            if (!path_within(mount->source, cover->path)) {
                if (path_within(cover->path, mount->source) &&
                    cover_inside(plan, i, cover, err) < 0)
                    return -1;
            } else if (cover->absolute || mount->optional) {
                cover_whole(mount, cover);
            }
        }
    }
    return 0;
}
