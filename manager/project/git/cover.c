/* Puts the link back over a config that the host has replaced, in a box that is running. */
#include "project/git/guard.h"

#include "base/files.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SCRATCH_LINK "cover.lock" /* such a name sets off no further check */

/* Only a process can join; its owner has every right in the box's user namespace. */
static bool enter(int mounts)
{
    autoclose int users = ioctl(mounts, NS_GET_USERNS);
    return users >= 0 && prctl(PR_SET_DUMPABLE, 0) == 0 && setns(users, CLONE_NEWUSER) == 0 &&
           setns(mounts, CLONE_NEWNS) == 0;
}

/* The box can swap the scratch link, so what counts is the text of the mount made from it. */
static bool mount_link(int scratch, const char *text, const char *place)
{
    autoclose int target = file_open(AT_FDCWD, place, O_PATH | O_NOFOLLOW, 0);
    autofree char *present = file_link_text(target, "");
    struct statx about;
    if (target < 0 || statx(target, "", AT_EMPTY_PATH, 0, &about) < 0)
        return false;
    if (about.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return text_is(present, text);
    unlinkat(scratch, SCRATCH_LINK, 0);
    if (symlinkat(text, scratch, SCRATCH_LINK) < 0)
        return false;
    autoclose int tree = (int)syscall(SYS_open_tree, scratch, SCRATCH_LINK,
                                      OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_SYMLINK_NOFOLLOW);
    autofree char *made = tree < 0 ? NULL : file_link_text(tree, "");
    return text_is(made, text) && syscall(SYS_move_mount, tree, "", target, "",
                                          MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

static bool mount_links(const struct git_guard *guard, const cJSON *copy)
{
    autostrv struct strv places = {0};
    autofree char *text = path_join(INSIDE_GIT, json_string(copy, "name", ""));
    json_strings(copy, "places", &places);
    bool good = enter(guard->mounts);
    strv_each (place, &places)
        good = good && mount_link(guard->copies, text, place);
    return good;
}

static bool is_covered(const struct git_guard *guard, const cJSON *copy)
{
    autostrv struct strv places = {0};
    json_strings(copy, "places", &places);
    strv_each (place, &places) {
        struct statx about;
        autoclose int fd = file_open(guard->root, place + 1, O_PATH | O_NOFOLLOW, 0);
        if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, 0, &about) < 0 ||
            !(about.stx_attributes & STATX_ATTR_MOUNT_ROOT))
            return false;
    }
    return true;
}

bool git_cover_restore(const struct git_guard *guard, const cJSON *copy)
{
    if (is_covered(guard, copy))
        return true;
    pid_t child = fork();
    if (child == 0)
        _exit(!mount_links(guard, copy));
    return child > 0 && spawn_wait(child) == 0;
}
