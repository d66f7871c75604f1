/* Builds the new root from the list of operations, and moves into it.
 *
 * The work is done on a scratch tmpfs, the stage, which is the current folder throughout:
 *   host/  the caller's mounts. The process is chrooted here, so sources mean what they did
 *   root/  the new root, reached only through target.c
 *   ...    the files behind --bind-data, --mount-symlink and --tmp-overlay
 * At the end one unmount, the only one, takes the stage and the host away together. */
#include "helper.h"

#include <sys/mount.h>

#include <fcntl.h>
#include <linux/mount.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An unused name on the stage, valid until the next call. */
const char *root_scratch_name(void)
{
    static char name[32];
    static unsigned count;
    snprintf(name, sizeof name, "data%u", count++);
    return name;
}

static void enter_stage(void)
{
    /* Nothing mounted here reaches the host, but a source that is automounted still arrives. */
    MUST(mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL), "cannot separate from the host's mounts");
    int stage = mount_new("tmpfs", MOUNT_ATTR_NODEV, NULL);
    mount_attach(stage, AT_FDCWD, "/", "/");
    MUST(fchdir(stage), "cannot enter the stage");
    close(stage);
    MUST(mkdir("host", 0755) | mkdir("root", 0755), "cannot create the new root");
    MUST(mount("root", "root", NULL, MS_BIND, NULL), "cannot mount the new root");
    MUST(syscall(SYS_pivot_root, ".", "host"), "cannot move the host's root aside");
    MUST(chroot("host"), "cannot enter the host's root");
}

static void leave_stage(void)
{
    MUST(chroot("."), "cannot leave the host's root");
    MUST(chdir("root"), "cannot enter the new root");
    /* This stacks the stage on top of the new root, from where it can be unmounted. */
    MUST(syscall(SYS_pivot_root, ".", "."), "cannot switch to the new root");
    MUST(umount2(".", MNT_DETACH), "cannot unmount the host's root");
}

void root_build(const struct request *request)
{
    mode_t mask = (mode_t)MUST(syscall(SYS_umask, 0), "cannot clear the umask");
    enter_stage();
    for (size_t i = 0; i < request->op_count; i++)
        if (request->ops[i].run)
            request->ops[i].run(request, &request->ops[i]);
    /* Not left to exec: a link to /proc/self/fd could make one of them the working folder. */
    for (size_t i = 0; i < request->op_count; i++)
        if (request->ops[i].fd >= 0)
            close(request->ops[i].fd);
    leave_stage();
    MUST(syscall(SYS_umask, mask), "cannot restore the umask");
}
