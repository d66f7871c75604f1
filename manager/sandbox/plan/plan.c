#include "sandbox/plan/plan.h"

#include "base/path.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

struct mount *plan_add(struct plan *plan, struct mount mount)
{
    if (mount.source) {
        if (!mount.source_len)
            mount.source_len = strlen(mount.source);
        mount.source = memcpy(xalloc(mount.source_len + 1), mount.source, mount.source_len);
    }
    mount.target = xstrdup(mount.target);
    mount.why = xstrdup(mount.why ? mount.why : "base");
    if (plan->count % 64 == 0)
        plan->mounts = xresize(plan->mounts, plan->count + 64, sizeof(mount));
    plan->mounts[plan->count] = mount;
    return &plan->mounts[plan->count++];
}

bool plan_is_data(const struct mount *mount)
{
    return mount->kind == MOUNT_DATA || mount->kind == MOUNT_FILE || mount->kind == MOUNT_STAND_IN;
}

static void mount_free(struct mount *mount)
{
    free(mount->source);
    free(mount->target);
    free(mount->why);
}

void plan_remove(struct plan *plan, size_t index)
{
    struct mount *mount = &plan->mounts[index];
    mount_free(mount);
    memmove(mount, mount + 1, (--plan->count - index) * sizeof(*mount));
}

struct mount *plan_find(const struct plan *plan, const char *inside)
{
    struct mount *best = NULL;
    for (size_t i = 0; i < plan->count; i++) {
        struct mount *mount = &plan->mounts[i];
        if (mount->kind != MOUNT_DIR && path_within(inside, mount->target) &&
            (!best || strlen(mount->target) >= strlen(best->target)))
            best = mount;
    }
    return best;
}

char *plan_host_path(const struct plan *plan, const char *inside)
{
    const struct mount *mount = plan_find(plan, inside);
    if (!mount || (mount->kind != MOUNT_BIND && mount->kind != MOUNT_DEVICE))
        return NULL;
    return path_join(mount->source, path_below(inside, mount->target));
}

/* A folder's name is a prefix of all that lies in it, and so sorts first. Ties keep their order. */
static int by_target(const void *a, const void *b)
{
    const struct mount *first = *(struct mount *const *)a, *second = *(struct mount *const *)b;
    int order = strcmp(first->target, second->target);
    return order ? order : first < second ? -1 : 1;
}

void plan_sort(struct plan *plan)
{
    autofree struct mount **order = xresize(NULL, plan->count, sizeof(struct mount *));
    autofree struct mount *before = plan->mounts;
    for (size_t i = 0; i < plan->count; i++)
        order[i] = &before[i];
    qsort(order, plan->count, sizeof(struct mount *), by_target);
    plan->mounts = xresize(NULL, plan->count + 64, sizeof(struct mount));
    for (size_t i = 0; i < plan->count; i++)
        plan->mounts[i] = *order[i];
}

static __attribute__((sentinel)) void add(struct strv *args, ...)
{
    va_list words;
    va_start(words, args);
    for (const char *word; (word = va_arg(words, const char *));)
        strv_add(args, word);
    va_end(words);
}

static void add_mount(const struct mount *mount, int *data_fd, struct strv *args)
{
    static const char *const flags[] = {
        [MOUNT_BIND] = "--ro-bind",
        [MOUNT_DEVICE] = "--dev-bind",
        [MOUNT_TMPFS] = "--tmpfs",
        [MOUNT_DIR] = "--dir",
        [MOUNT_LINK] = "--symlink",
        [MOUNT_LINK_OVER] = "--mount-symlink",
        [MOUNT_DATA] = "--ro-bind-data",
        [MOUNT_PROC] = "--proc",
        [MOUNT_DEV] = "--dev",
        [MOUNT_MASK_FILE] = "--ro-bind",
        [MOUNT_MASK_DIR] = "--tmpfs",
        [MOUNT_FILE] = "--file",
        [MOUNT_STAND_IN] = "--ro-bind-data",
    };
    if (mount->mode) {
        strv_add(args, "--perms");
        strv_add_owned(args, xformat("%04o", mount->mode));
    }
    const char *flag = mount->kind == MOUNT_BIND && mount->writable ? "--bind" : flags[mount->kind];
    strv_add_owned(args, xformat("%s%s", flag, mount->optional ? "-try" : ""));
    if (plan_is_data(mount))
        strv_add_owned(args, xformat("%d", (*data_fd)++));
    else if (mount->kind == MOUNT_MASK_FILE)
        strv_add(args, "/dev/null"); /* as a plain bind is nodev, opening it is denied */
    else if (mount->source && mount->kind != MOUNT_MASK_DIR)
        strv_add(args, mount->source);
    strv_add(args, mount->target);
}

void plan_helper_args(const struct plan *plan, int first_data_fd, struct strv *args)
{
    add(args, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
        "--unshare-cgroup-try", "--as-pid-1", "--die-with-parent", "--new-session", "--clearenv",
        "--exact-sources", NULL);
    if (!plan->network)
        add(args, "--unshare-net", NULL);
    if (plan->filtered)
        add(args, "--all-local", NULL);
    if (plan->hostname)
        add(args, "--hostname", plan->hostname, NULL);
    for (size_t i = 0; i < plan->count; i++)
        add_mount(&plan->mounts[i], &first_data_fd, args);
    /* Last, as mount points are made in them. A write that would be lost had better fail. */
    for (size_t i = 0; i < plan->count; i++) {
        const struct mount *mount = &plan->mounts[i];
        bool covered = i + 1 < plan->count && text_is(mount[1].target, mount->target);
        if ((mount->kind == MOUNT_TMPFS || mount->kind == MOUNT_MASK_DIR) && !mount->writable &&
            !covered)
            add(args, "--remount-ro", mount->target, NULL);
    }
    add(args, "--remount-ro", "/", "--chdir", "/", NULL);
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        mount_free(&plan->mounts[i]);
    free(plan->mounts);
    strv_free(&plan->env);
    strv_free(&plan->withheld);
    strv_free(&plan->sockets);
    strv_free(&plan->notices);
    strv_free(&plan->shared);
    strv_free(&plan->denials);
    cJSON_Delete(plan->git);
    free(plan->work);
    free(plan->program);
    free(plan->login);
    free(plan->hostname);
    *plan = (struct plan){0};
}
