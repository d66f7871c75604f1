/* Mounts the file systems that take more than one step: /proc, /dev and overlays. */
#include "helper.h"

#include <sys/mount.h>

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Uid 0 needs no capability to write the kernel's settings, or to chmod an entry of /proc for
 * the whole machine. So all that does not belong to a process becomes read-only. */
static void protect_proc(int proc, const char *dest)
{
    DIR *dir = fdopendir(openat(proc, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!dir)
        fail_errno("cannot list %s", dest);
    for (struct dirent *entry; errno = 0, entry = readdir(dir);) {
        const char *name = entry->d_name;
        if (entry->d_type == DT_LNK || name[0] == '.' || isdigit((unsigned char)name[0]))
            continue;
        int tree = MUST(mount_clone(proc, name, 0), "cannot protect %s/%s", dest, name);
        mount_restrict(tree, OP_READ_ONLY, name);
        mount_attach(tree, proc, name, name);
        close(tree);
    }
    if (errno)
        fail_errno("cannot list %s", dest);
    closedir(dir);
}

void special_proc(const struct request *request, const struct op *op, int target)
{
    int proc;
    if (request->namespaces & CLONE_NEWPID) {
        proc = mount_new("proc", MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC, NULL);
    } else {
        /* Only the owner of a PID namespace can mount a new proc for it. */
        proc = MUST(mount_clone(AT_FDCWD, "/proc", 0), "cannot bind /proc");
        mount_restrict(proc, 0, op->dest);
    }
    mount_attach(proc, target, "", op->dest);
    if (request->caller_root)
        protect_proc(proc, op->dest);
    close(proc);
}

/* A read-only mount lets a device be written, but keeps its owner from changing the host's node. */
static void add_device(const struct request *request, int dev, const char *name, int tree)
{
    mount_restrict(tree, OP_DEVICES | (request->caller_root ? OP_READ_ONLY : 0), name);
    MUST(mknodat(dev, name, S_IFREG | 0444, 0), "cannot create the device %s", name);
    mount_attach(tree, dev, name, name);
    close(tree);
}

void special_dev(const struct request *request, const struct op *op, int target)
{
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    static const char *const links[][2] = {
        {"stdin", "/proc/self/fd/0"}, {"stdout", "/proc/self/fd/1"}, {"stderr", "/proc/self/fd/2"},
        {"fd", "/proc/self/fd"},      {"core", "/proc/kcore"},       {"ptmx", "pts/ptmx"},
    };
    int dev = mount_new("tmpfs", MOUNT_ATTR_NODEV, (const char *[]){"mode", "755", NULL, NULL});
    mount_attach(dev, target, "", op->dest);
    for (size_t i = 0; i < COUNT(devices); i++)
        add_device(request, dev, devices[i] + strlen("/dev/"),
                   MUST(mount_clone(AT_FDCWD, devices[i], 0), "cannot bind %s", devices[i]));
    for (size_t i = 0; i < COUNT(links); i++)
        MUST(symlinkat(links[i][1], dev, links[i][0]), "cannot create the link %s", links[i][0]);
    MUST(mkdirat(dev, "shm", 0755), "cannot create %s/shm", op->dest);
    MUST(mkdirat(dev, "pts", 0755), "cannot create %s/pts", op->dest);
    int pts = mount_new("devpts", MOUNT_ATTR_NOEXEC,
                        (const char *[]){"mode", "620", "ptmxmode", "666", NULL, NULL});
    mount_attach(pts, dev, "pts", "pts");
    close(pts);

    /* A terminal that has no name on the host gives no console. */
    int console = isatty(STDOUT_FILENO) ? mount_clone_foreign(STDOUT_FILENO) : -1;
    if (console >= 0)
        add_device(request, dev, "console", console);
    close(dev);
}

static int open_layer(const struct request *request, const char *path)
{
    return MUST(open(mount_host_path(request, path), O_PATH | O_DIRECTORY | O_CLOEXEC),
                "cannot open the overlay folder %s", path);
}

static int scratch_layer(const char *role, const struct request *request, const struct op *op)
{
    char name[32];
    snprintf(name, sizeof name, "%s%td", role, op - request->ops);
    MUST(mkdir(name, 0755), "cannot create a folder for the overlay %s", op->dest);
    return MUST(open(name, O_PATH | O_CLOEXEC), "cannot open a folder for %s", op->dest);
}

/* Folders are named by descriptor, which needs no quoting. This takes mount(2), because
 * fsconfig limits the list of layers to 255 bytes. */
void special_overlay(const struct request *request, const struct op *op, int target)
{
    char options[4096], *end = stpcpy(options, "userxattr");
    _Static_assert((MAX_LAYERS + 4) * sizeof ":/proc/self/fd/2147483647" < sizeof options, "");
    int folders[MAX_LAYERS + 2];
    size_t count = 0;
    for (; count < op->layers; count++) {
        folders[count] = open_layer(request, (op - 1 - count)->source);
        end = stpcpy(stpcpy(end, count ? ":" : ",lowerdir="), fd_path(folders[count]).text);
    }
    if (!(op->flags & OP_READ_ONLY)) {
        int upper = op->source ? open_layer(request, op->source) : scratch_layer("up", request, op);
        int work = op->source ? open_layer(request, op->workdir) : scratch_layer("wd", request, op);
        end = stpcpy(stpcpy(end, ",upperdir="), fd_path(upper).text);
        stpcpy(stpcpy(end, ",workdir="), fd_path(work).text);
        folders[count++] = upper;
        folders[count++] = work;
    }
    MUST(mount("overlay", fd_path(target).text, "overlay", MS_NOSUID | MS_NODEV, options),
         "cannot mount an overlay on %s (no layer may contain another, or a mount)", op->dest);
    while (count > 0)
        close(folders[--count]);
}
