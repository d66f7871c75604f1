/* What the parts of box-helper share: the parsed request and each part's entry points.
 * No function here returns an error: whatever fails ends the process through fail(). */
#pragma once

#include <errno.h>
#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define UNUSED __attribute__((unused))
#define COUNT(array) (sizeof(array) / sizeof *(array))

#define MAX_ARGS_BYTES (16 << 20) /* in one --args file */
#define MAX_OPS 65536
#define MAX_LAYERS 128 /* of one overlay, whose options must fit a page */

#define OP_READ_ONLY 1U
#define OP_DEVICES 2U
#define OP_OPTIONAL 4U /* a missing source is no error */

struct request;
struct op;
typedef void op_function(const struct request *request, const struct op *op);

/* One step in building the new root. */
struct op {
    op_function *run; /* NULL for a layer of an overlay */
    unsigned flags;
    const char *source;  /* a host path or a link's text */
    const char *workdir; /* of an overlay with a source */
    const char *dest;
    const char *size; /* of a tmpfs, or NULL */
    int fd;           /* consumed by this step, or -1 */
    mode_t mode;
    size_t layers; /* of an overlay: this many steps before it name them */
};

struct request {
    bool setuid;      /* already inside a user namespace that root made */
    bool caller_root; /* owns /proc and /dev, and so needs no capability to change them */
    uid_t caller_uid, uid;
    gid_t caller_gid, gid;
    const char *caller_cwd; /* NULL if it has no name */
    unsigned namespaces;    /* CLONE_NEW* */
    bool try_userns, disable_userns, new_session, die_with_parent, as_pid_1;
    bool exact_sources, all_local;
    const char *hostname, *chdir, *argv0;
    int status_fd; /* or -1 */
    struct sock_fprog filter;
    char **command;
    size_t op_count;
    struct op ops[MAX_OPS];
};

/* fail.c */
#define REPORT_FAILED (-1)
_Noreturn void fail_with(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define fail(...) fail_with(0, __VA_ARGS__)
#define fail_errno(...) fail_with(errno, __VA_ARGS__)
extern int fail_channel; /* once set, a failure also sends REPORT_FAILED to the monitor */
/* Gives the result of a system call, unless it is negative. */
#define MUST(call, ...) \
    ({ \
        long result_ = (call); \
        if (result_ < 0) \
            fail_errno(__VA_ARGS__); \
        (int)result_; \
    })

/* fd.c */
struct fd_path {
    char text[32];
};
struct fd_path fd_path(int fd);
char *fd_read_all(int fd, size_t limit, size_t *size, const char *option);
void fd_copy(int from, int to, const char *name);
void fd_close_others(const int *keep, size_t count);
void fd_reserve_standard(void);

/* namespaces.c and privileges.c */
pid_t namespaces_fork(struct request *request, int *pidfd);
void namespaces_configure(const struct request *request);
void namespaces_forbid_nesting(void);
void privileges_keep_for_setup(void);
void privileges_drop(void);

/* target.c */
#define TARGET_FOLDER 1U
#define TARGET_FILE 2U /* anything but a folder or a link */
#define TARGET_LINK 4U
#define TARGET_EXISTING ((mode_t)-1) /* in place of a mode: create nothing */
int target_open(const char *path, unsigned kinds, mode_t mode);
int target_parent(const char *path, mode_t mode, char *name);

/* mount.c */
int mount_new(const char *type, unsigned attributes, const char *const *options);
int mount_clone(const char *path, int flags);
int mount_clone_exact(const char *path);
int mount_clone_foreign(int fd);
void mount_change(int mount, int at_flags, unsigned set, unsigned clear, const char *name);
void mount_restrict(int tree, unsigned op_flags, const char *name);
void mount_attach(int tree, int dir, const char *path, const char *name);
const char *mount_host_path(const struct request *request, const char *path);

/* ops.c, filesystems.c and root.c */
op_function op_bind, op_bind_fd, op_bind_data, op_mount_symlink, op_remount_ro;
op_function op_dir, op_file, op_symlink, op_chmod;
op_function op_tmpfs, op_proc, op_dev, op_overlay;
const char *root_scratch_name(void);
void root_build(const struct request *request);

/* setuid.c, options.c, command.c and monitor.c */
bool setuid_enter(void);
void options_parse(struct request *into, char **argv);
_Noreturn void command_run(const struct request *request, int channel);
int monitor_watch_parent(pid_t parent);
void monitor_join(const struct request *request, int channel);
int monitor_run(const struct request *request, pid_t child, int pidfd, int channel, int parent);
#define EXIT_CODE(status) (WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status))
