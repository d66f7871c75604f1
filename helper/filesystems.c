/* The operations that mount a new file system: tmpfs, /proc, /dev and overlays. */
#include "helper.h"

#include <sys/mount.h>

#include <dirent.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Gives the mounted tree. */
static int mount_on_folder(const struct op *op, int tree)
{
    int target = target_open(op->dest, TARGET_FOLDER, op->mode);
    mount_attach(tree, target, "", op->dest);
    close(target);
    return tree;
}

static int mount_tmpfs(const struct op *op)
{
    char mode[16];
    snprintf(mode, sizeof mode, "%o", op->mode);
    const char *options[] = {"mode", mode, "size", op->size, NULL, NULL};
    return mount_on_folder(op, mount_new("tmpfs", MOUNT_ATTR_NODEV, options));
}

void op_tmpfs(const struct request *request UNUSED, const struct op *op)
{
    close(mount_tmpfs(op));
}

/* Uid 0 needs no capability to write the kernel's settings, or to chmod an entry of /proc for
 * the whole machine. So all that does not belong to a process becomes read-only. Each bind
 * inherits that flag from proc, which has it meanwhile; this takes one call an entry. */
static void protect_proc(int proc, const char *dest)
{
    struct statvfs before;
    MUST(fstatvfs(proc, &before), "cannot examine %s", dest);
    mount_restrict(proc, OP_READ_ONLY, dest);
    int stage = MUST(open(".", O_PATH | O_CLOEXEC), "cannot open the stage");
    MUST(fchdir(proc), "cannot enter %s", dest);
    DIR *dir = opendir(".");
    for (struct dirent *entry; dir && (errno = 0, entry = readdir(dir));) {
        const char *name = entry->d_name;
        if (entry->d_type != DT_LNK && !strchr(".0123456789", name[0]))
            MUST(mount(name, name, NULL, MS_BIND | MS_REC, NULL), "cannot protect /proc/%s", name);
    }
    if (!dir || errno)
        fail_errno("cannot list %s", dest);
    closedir(dir);
    MUST(fchdir(stage), "cannot return to the stage");
    close(stage);
    if (!(before.f_flag & ST_RDONLY))
        mount_change(proc, 0, 0, MOUNT_ATTR_RDONLY, dest);
}

void op_proc(const struct request *request, const struct op *op)
{
    int proc;
    if (request->namespaces & CLONE_NEWPID) {
        proc = mount_new("proc", MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC, NULL);
    } else {
        /* Only the owner of a PID namespace can mount a new proc for it. */
        proc = MUST(mount_clone("/proc", 0), "cannot bind /proc");
        mount_restrict(proc, 0, op->dest);
    }
    mount_on_folder(op, proc);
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

void op_dev(const struct request *request, const struct op *op)
{
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    static const char *const links[][2] = {
        {"stdin", "/proc/self/fd/0"}, {"stdout", "/proc/self/fd/1"}, {"stderr", "/proc/self/fd/2"},
        {"fd", "/proc/self/fd"},      {"core", "/proc/kcore"},       {"ptmx", "pts/ptmx"},
    };
    int dev = mount_tmpfs(op);
    for (size_t i = 0; i < COUNT(devices); i++)
        add_device(request, dev, devices[i] + strlen("/dev/"),
                   MUST(mount_clone(devices[i], 0), "cannot bind %s", devices[i]));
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

/* The caller's folder at path, or without one a new folder on the stage. */
static int open_layer(const struct request *request, const char *path)
{
    const char *found = path ? mount_host_path(request, path) : root_scratch_name();
    if (!path)
        MUST(mkdir(found, 0755), "cannot create a folder for --tmp-overlay");
    return MUST(open(found, O_PATH | O_DIRECTORY | O_CLOEXEC), "cannot open the layer %s", found);
}

/* Folders are named by descriptor, which needs no quoting. This takes mount(2), because
 * fsconfig limits the list of layers to 255 bytes. */
void op_overlay(const struct request *request, const struct op *op)
{
    int target = target_open(op->dest, TARGET_FOLDER, op->mode);
    char options[4096], *end = stpcpy(options, "userxattr");
    _Static_assert((MAX_LAYERS + 4) * sizeof ":/proc/self/fd/2147483647" < sizeof options, "");
    int folders[MAX_LAYERS + 2];
    size_t count = 0;
    for (; count < op->layers; count++) {
        folders[count] = open_layer(request, (op - 1 - count)->source);
        end = stpcpy(stpcpy(end, count ? ":" : ",lowerdir="), fd_path(folders[count]).text);
    }
    if (!(op->flags & OP_READ_ONLY)) {
        folders[count] = open_layer(request, op->source);
        end = stpcpy(stpcpy(end, ",upperdir="), fd_path(folders[count++]).text);
        folders[count] = open_layer(request, op->workdir);
        stpcpy(stpcpy(end, ",workdir="), fd_path(folders[count++]).text);
    }
    MUST(mount("overlay", fd_path(target).text, "overlay", MS_NOSUID | MS_NODEV, options),
         "cannot mount an overlay on %s (no layer may contain another, or a mount)", op->dest);
    while (count > 0)
        close(folders[--count]);
    close(target);
}
