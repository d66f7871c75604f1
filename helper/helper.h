/* What the parts of box-helper share: the parsed request and each part's entry points.
 * No function here returns an error: whatever fails ends the process through fail(). */
#ifndef BOX_HELPER_H
#define BOX_HELPER_H

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum {
    MAX_ARGS_BYTES = 16 << 20, /* in one --args file */
    MAX_OPS = 65536,
    MAX_LAYERS = 128, /* of one overlay, whose options must fit a page */
};

enum op_kind {
    OP_BIND,
    OP_BIND_FD,
    OP_BIND_DATA,
    OP_MOUNT_SYMLINK,
    OP_TMPFS,
    OP_PROC,
    OP_DEV,
    OP_OVERLAY_SRC,
    OP_OVERLAY,
    OP_DIR,
    OP_FILE,
    OP_SYMLINK,
    OP_CHMOD,
    OP_REMOUNT_RO,
};

enum op_flag {
    OP_READ_ONLY = 1 << 0,
    OP_DEVICES = 1 << 1,
    OP_OPTIONAL = 1 << 2, /* a missing source is no error */
};

/* One step in building the new root. */
struct op {
    enum op_kind kind;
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
    const char *hostname, *chdir, *argv0;
    int status_fd; /* or -1 */
    struct sock_fprog filter;
    struct op *ops;
    size_t op_count;
    char **command;
};

/* fail.c */
enum {
    REPORT_FAILED = -1,
};
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail_errno(const char *format, ...) __attribute__((format(printf, 1, 2)));
void fail_report_to(int channel);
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
void fd_close_others(int *keep, size_t count);
void fd_reserve_standard(void);

/* setuid.c */
bool setuid_enter(void);

/* options.c */
void options_parse(struct request *request, char **argv);

/* namespaces.c */
pid_t namespaces_fork(struct request *request, int *pidfd);
void namespaces_configure(const struct request *request);
void namespaces_forbid_nesting(void);

/* privileges.c */
void privileges_keep_for_setup(void);
void privileges_drop(void);

/* target.c */
enum target_kind {
    TARGET_FOLDER,
    TARGET_FILE,
};
void target_set_root(const char *path);
int target_open(const char *path, int flags);
int target_parent(const char *path, mode_t mode, char *name);
int target_make(const char *path, enum target_kind kind, mode_t mode);

/* mount.c */
int mount_new(const char *type, unsigned attributes, const char *const *options);
int mount_clone(int dir, const char *path, int flags);
void mount_restrict(int tree, unsigned op_flags, const char *name);
void mount_attach(int tree, int dir, const char *path, const char *name);
int mount_clone_foreign(int fd);
const char *mount_host_path(const struct request *request, const char *path);

/* special.c */
void special_proc(const struct request *request, const struct op *op, int target);
void special_dev(const struct request *request, const struct op *op, int target);
void special_overlay(const struct request *request, const struct op *op, int target);

/* root.c */
void root_build(const struct request *request);

/* command.c */
_Noreturn void command_run(const struct request *request, int channel);

/* monitor.c */
int monitor_watch_parent(pid_t parent);
void monitor_join(const struct request *request, int channel);
int monitor_run(const struct request *request, pid_t child, int pidfd, int channel, int parent);
int monitor_exit_code(int wait_status);

#endif
