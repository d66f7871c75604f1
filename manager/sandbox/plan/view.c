/* From grants to mounts.
 *
 * A mount over a secret vanishes when the host replaces the file, and cannot cover one that
 * appears later. So a folder that has, or could have, a secret in it is never bound: it becomes an
 * empty tmpfs, into which its other entries are bound one by one. */
#include "sandbox/plan/builder.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct view {
    struct builder *builder;
    const struct grant *grant;
    struct secrets absent; /* what is left out of this grant */
};

static void add_those_below(struct strv *out, const struct strv *paths, const char *folder)
{
    strv_each (path, paths)
        if (path_within(path, folder) && !text_is(path, folder))
            strv_add(out, path);
}

static bool has_grant_at(const struct builder *builder, const char *target)
{
    for (size_t i = 0; i < builder->grant_count; i++)
        if (text_is(builder->grants[i].target, target))
            return true;
    return false;
}

static int too_many(const char *source, struct error *err)
{
    return fail(err,
                "showing %s without its secrets takes more than %d mounts; name the folders that "
                "the box needs with --allow-read",
                source, PLAN_MOUNTS_MAX);
}

static int add_entries(struct view *view, const char *source, const char *target,
                       struct error *err);

static int add_entry(struct view *view, int dir, const char *source, const char *target,
                     struct error *err)
{
    struct plan *plan = view->builder->plan;
    struct mount mount = {.target = (char *)target, .why = view->grant->why};
    struct stat info;
    if (secrets_covering(&view->absent, source) ||
        fstatat(dir, path_name(source), &info, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
        return 0;
    if (S_ISLNK(info.st_mode)) {
        /* It resolves inside the box, where a secret is absent. */
        autofree char *text = file_link_text(dir, path_name(source));
        mount.kind = MOUNT_LINK;
        mount.source = text;
        if (text && !has_grant_at(view->builder, target))
            plan_add(plan, mount);
    } else if (S_ISDIR(info.st_mode) && secrets_below(&view->absent, source)) {
        mount.kind = MOUNT_DIR;
        plan_add(plan, mount);
        return add_entries(view, source, target, err);
    } else if (S_ISDIR(info.st_mode) || S_ISREG(info.st_mode)) {
        mount.source = (char *)source;
        mount.writable = view->grant->writable;
        mount.optional = true;
        plan_add(plan, mount);
    }
    return plan->count > PLAN_MOUNTS_MAX ? too_many(view->grant->source, err) : 0;
}

static int add_entries(struct view *view, const char *source, const char *target, struct error *err)
{
    autoclose int dir = dir_open(AT_FDCWD, source);
    autostrv struct strv names = {0};
    if (dir < 0)
        return errno == EACCES ? 0 : fail_errno(err, "cannot read %s", source);
    if (dir_list(dir, PLAN_MOUNTS_MAX, &names) < 0)
        return errno == EFBIG ? too_many(source, err) : fail_errno(err, "cannot read %s", source);
    strv_each (name, &names) {
        autofree char *from = path_join(source, name), *to = path_join(target, name);
        /* The box has its own /proc, and never the host's. */
        if (!text_is(from, "/proc") && add_entry(view, dir, from, to, err) < 0)
            return -1;
    }
    return 0;
}

static void choose_absent(struct view *view)
{
    struct builder *builder = view->builder;
    const struct grant *grant = view->grant;
    struct strv *absent = &view->absent.paths;
    if (grant->kind == GRANT_PROJECT)
        return;
    add_those_below(absent, &builder->secrets.paths, grant->source);
    add_those_below(&view->absent.patterns, &builder->secrets.patterns, grant->source);
    if (!grant->writable) {
        add_those_below(absent, &builder->denied, grant->source);
        add_those_below(absent, &builder->holes, grant->source);
    }
    if (grant->kind == GRANT_SYSTEM && !text_is(builder->places->home, grant->source) &&
        path_within(builder->places->home, grant->source))
        strv_add(absent, builder->places->home);
}

static int add_view(struct builder *builder, const struct grant *grant, struct error *err)
{
    struct view view = {.builder = builder, .grant = grant};
    struct mount mount = {.target = grant->target, .why = grant->why};
    struct stat info;
    int result = 0;
    choose_absent(&view);
    bool found =
        (view.absent.paths.count || grant->kind == GRANT_NAMED) && stat(grant->source, &info) == 0;
    if (view.absent.paths.count && found && S_ISDIR(info.st_mode)) {
        mount.kind = MOUNT_TMPFS;
        plan_add(builder->plan, mount);
        if (grant->writable)
            strv_add_owned(&builder->plan->notices,
                           xformat("%s may hold secrets, so what is in it is writable, but nothing "
                                   "can be added beside them",
                                   grant->source));
        result = add_entries(&view, grant->source, grant->target, err);
    } else {
        bool device = found && grant->writable && path_within(grant->source, "/dev");
        mount.kind = device ? MOUNT_DEVICE : MOUNT_BIND;
        mount.source = grant->source;
        mount.writable = grant->writable;
        plan_add(builder->plan, mount);
    }
    secrets_free(&view.absent);
    return result;
}

static bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* Mounts are sorted in the end, so whatever is planned below a grant would land in its source.
 * The entries of an outer grant give way to it, and so do box's own where it has no place for
 * them. */
static int make_room(struct builder *builder, const struct grant *grant, struct error *err)
{
    struct plan *plan = builder->plan;
    for (size_t i = plan->count; i-- > 0;) {
        const struct mount *mount = &plan->mounts[i];
        const char *rest = path_below(mount->target, grant->target);
        if (!rest || !*rest)
            continue;
        if (i < builder->fixed_count) {
            autofree char *host = path_join(grant->source, rest);
            autoclose int place = file_open(AT_FDCWD, host, O_PATH, 0);
            if (place >= 0 && mount->kind != MOUNT_LINK && mount->kind != MOUNT_DIR)
                continue;
            if (mount->kind == MOUNT_BIND || mount->kind == MOUNT_DEVICE)
                return fail(err, "%s needs %s; mount elsewhere", mount->why, mount->target);
            builder->fixed_count--;
        }
        plan_remove(plan, i);
    }
    return 0;
}

/* Whether the helper can mount at `target` without following a link there, and without leaving a
 * mount point in a folder of the user's. */
static int check_mount_point(struct builder *builder, const struct grant *grant, struct error *err)
{
    const struct mount *outer = plan_find(builder->plan, grant->target);
    autofree char *host = plan_host_path(builder->plan, grant->target);
    if (outer && outer->kind == MOUNT_LINK)
        return fail(err, "%s is a link in the box; mount where it leads", outer->target);
    if (!outer)
        return 0;
    bool same_place = text_is(outer->target, grant->target);
    if (!host && (same_place || outer->kind == MOUNT_DATA) &&
        (outer->kind == MOUNT_DATA) == (!same_place || is_folder(grant->source)))
        return fail(err, "%s is a %s in the box; mount elsewhere", outer->target,
                    outer->kind == MOUNT_DATA ? "file" : "folder");
    if (!host)
        return 0;
    autoclose int place = file_open(AT_FDCWD, host, O_PATH, 0);
    if (place < 0 && errno == ENOENT && outer->own)
        return 0;
    if (place < 0 && errno == ELOOP)
        return fail(err, "%s is or lies behind a link; remove that, or mount elsewhere", host);
    if (place < 0)
        return fail(err,
                    "%s does not exist, and box leaves no mount points in your folders; create "
                    "it, or mount elsewhere, like /mnt/%s",
                    host, path_name(host));
    if (is_folder(host) != is_folder(grant->source))
        return fail(err, "of %s and %s only one is a folder; mount elsewhere", grant->source, host);
    return 0;
}

/* An allow never takes access away: a path that already shows as asked is left as it is. */
static bool is_redundant(const struct builder *builder, const struct grant *grant)
{
    const struct mount *outer = plan_find(builder->plan, grant->target);
    autofree char *host = plan_host_path(builder->plan, grant->target);
    if (outer && outer->kind == MOUNT_TMPFS && grant->kind == GRANT_IMPLIED)
        return !outer->writable && text_is(outer->target, grant->target);
    return outer && text_is(host, grant->source) &&
           (outer->writable == grant->writable || (outer->writable && !grant->exact)) &&
           !(grant->kind == GRANT_NAMED && secrets_covering(&builder->secrets, grant->source));
}

/* The grant that gives most wins, unless a volume is said to be read-only. */
static int rank(const struct grant *grant)
{
    return grant->writable ? 1 : grant->exact ? 2 : 0;
}

/* Outer places first; at one place, the winner last. */
static int by_target(const void *a, const void *b)
{
    const struct grant *first = a, *second = b;
    int order = strcmp(first->target, second->target);
    if (order == 0)
        order = (int)first->kind - (int)second->kind;
    return order ? order : rank(first) - rank(second);
}

/* A read-only folder has no room for a new mount point until it is shown entry by entry. */
static int find_holes(struct builder *builder, struct error *err)
{
    for (size_t i = 0; i < builder->grant_count; i++) {
        const struct grant *grant = &builder->grants[i], *outer = NULL;
        for (size_t j = 0; j < i && grant->kind == GRANT_NAMED; j++)
            if (path_within(grant->target, builder->grants[j].target))
                outer = &builder->grants[j];
        if (!outer)
            continue;
        if (outer->kind == GRANT_NAMED && text_is(outer->target, grant->target) &&
            !text_is(outer->source, grant->source))
            return fail(err, "%s and %s both go to %s; keep one", outer->why, grant->why,
                        grant->target);
        autofree char *host = path_join(outer->source, path_below(grant->target, outer->target));
        struct stat info;
        if (lstat(host, &info) < 0)
            strv_add(&builder->holes, host);
    }
    return 0;
}

static void add_links(struct builder *builder)
{
    strv_sort(&builder->links);
    strv_each (link, &builder->links) {
        autofree char *target = grants_place(builder, link);
        const struct mount *outer = plan_find(builder->plan, target);
        bool occupied = outer && (outer->kind != MOUNT_TMPFS || path_within(target, INSIDE_WORK));
        for (size_t i = 0; i < builder->plan->count && !occupied; i++)
            occupied = path_within(builder->plan->mounts[i].target, target);
        autofree char *real = occupied ? NULL : path_resolve(link, NULL);
        if (!real)
            continue;
        autofree char *text = grants_place(builder, real);
        plan_add(builder->plan, (struct mount){MOUNT_LINK, .source = text, .target = target});
    }
}

/* Installed software is not searched: it is large, and no place where people link their keys. */
static bool may_hold_hard_link(const struct grant *grant)
{
    return grant->kind != GRANT_SYSTEM && !text_starts(grant->why, "toolchain ");
}

static void find_hard_links(struct builder *builder)
{
    autostrv struct strv searched = {0};
    if (policy_is_on(builder->policy, OPT_ALLOW_ALL))
        return;
    for (size_t i = 0; i < builder->grant_count && builder->secrets.linked_count; i++) {
        const struct grant *grant = &builder->grants[i];
        if (!may_hold_hard_link(grant) || strv_has(&searched, grant->source))
            continue;
        strv_add(&searched, grant->source);
        if (!secrets_find_hard_links(&builder->secrets, grant->source))
            strv_add_owned(&builder->plan->notices,
                           xformat("a secret file has further hard links, and %s is too large to "
                                   "search for them",
                                   grant->source));
    }
}

int grants_apply(struct builder *builder, struct error *err)
{
    builder->fixed_count = builder->plan->count;
    qsort(builder->grants, builder->grant_count, sizeof(struct grant), by_target);
    if (find_holes(builder, err) < 0)
        return -1;
    find_hard_links(builder);
    for (size_t i = 0; i < builder->grant_count; i++) {
        const struct grant *grant = &builder->grants[i];
        if (is_redundant(builder, grant) ||
            (grant->kind != GRANT_PROJECT && path_within_any(grant->source, &builder->denied)))
            continue;
        if (check_mount_point(builder, grant, err) == 0 && make_room(builder, grant, err) == 0) {
            if (add_view(builder, grant, err) < 0)
                return -1;
        } else if (grant->kind == GRANT_NAMED) {
            return fail_in(err, "%s", grant->why);
        }
    }
    add_links(builder);
    return 0;
}
