#include "ops/changes/snapshot_tar.h"

#include "base/landlock.h"
#include "base/path.h"
#include "ops/changes/snapshot_create.h"
#include "project/snapshot/tarball.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum output_kind {
    OUTPUT_STREAM,  /* the caller's descriptor, or a device */
    OUTPUT_UNNAMED, /* a file that gets its name only when it is complete */
    OUTPUT_NAMED,   /* where the file system has no unnamed files */
};

struct output {
    enum output_kind kind;
    int fd;
};

static void output_close(struct output *output)
{
    fd_close(&output->fd);
}

static int fail_to_write(const char *path, struct error *err)
{
    return fail_errno(err, "cannot write %s", path);
}

/* Such as /dev/stdout or /proc/self/fd/3. */
static bool is_stream_path(const char *path)
{
    if (path_within(path, "/dev"))
        return !path_within(path, "/dev/shm");
    return path_within(path, "/proc");
}

/* An existing file is replaced and never written to, since it may be a link that a box has made. */
static int create_output_file(const char *path, bool force, struct output *output,
                              struct error *err)
{
    struct stat info;
    bool exists = lstat(path, &info) == 0;
    if (exists && S_ISDIR(info.st_mode))
        return fail(err, "%s is a folder; name a file, such as snapshot.tar", path);
    if (exists && !force)
        return fail(err, "%s exists; add -f to replace it", path);

    /* "a/b.tar" gives "a/.", and "b.tar" gives ".". */
    autofree char *folder = xformat("%.*s.", (int)(path_name(path) - path), path);
    output->kind = OUTPUT_UNNAMED;
    output->fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (output->fd >= 0)
        return 0;
    if (errno != EOPNOTSUPP)
        return fail_to_write(path, err);

    if (exists && unlink(path) < 0)
        return fail_to_write(path, err);
    output->kind = OUTPUT_NAMED;
    output->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (output->fd < 0)
        return fail_to_write(path, err);
    return 0;
}

static int open_output(const struct snapshot_export_request *request, struct output *output,
                       struct error *err)
{
    const char *path = request->file;
    if (path && !is_stream_path(path))
        return create_output_file(path, request->force, output, err);

    output->kind = OUTPUT_STREAM;
    if (path)
        output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    else
        output->fd = fcntl(request->fd, F_DUPFD_CLOEXEC, 0);

    if (output->fd < 0)
        return fail_to_write(path ? path : "-", err);
    return 0;
}

/* Makes a complete file durable, and gives it its name. */
static int finish_output(const struct snapshot_export_request *request, const struct output *output,
                         struct error *err)
{
    if (output->kind == OUTPUT_STREAM)
        return 0;

    if (fdatasync(output->fd) < 0)
        return fail_to_write(request->file, err);
    if (output->kind == OUTPUT_NAMED)
        return 0;

    if (request->force)
        unlink(request->file);
    if (linkat(AT_FDCWD, fd_path(output->fd).text, AT_FDCWD, request->file, AT_SYMLINK_FOLLOW) < 0)
        return fail_to_write(request->file, err);
    return 0;
}

int op_snapshot_export(const struct op_context *op, const struct snapshot_export_request *request,
                       struct snapshot *result, struct error *err)
{
    autoworkspace struct workspace workspace = {0};
    if (workspace_open_box(op, request->box, STORE_READ, &workspace, err) < 0)
        return -1;
    if (snapshot_find(workspace.store, request->snapshot, result, err) < 0)
        return -1;

    CLEANUP(output_close) struct output output = {.fd = -1};
    if (open_output(request, &output, err) < 0)
        return -1;

    struct tarball tarball = {.fd = output.fd, .progress = op_progress_begin(op)};
    int status = tarball_export(workspace.store, result, &tarball, err);
    op_progress_end(op);
    autostrv struct strv notices = tarball.notices;

    if (status == 0)
        status = finish_output(request, &output, err);
    if (status < 0) {
        if (output.kind == OUTPUT_NAMED)
            unlink(request->file);
        return fail_in(err, "cannot export snapshot %" PRIu64, result->id);
    }

    op_notices(op, &notices);
    return 0;
}

/* A tar file may come from anyone, and only Landlock keeps its parser from the user's files. */
static int check_landlock(const struct op_context *op, const struct policy *policy,
                          struct error *err)
{
    if (landlock_abi() != 0)
        return 0;

    const struct rule *strict = policy_last(policy, OPT_STRICT_SANDBOX);
    if (policy_is_on(policy, OPT_STRICT_SANDBOX))
        return fail(err,
                    "strict_sandbox (%s) needs Landlock to confine box-archive, and this kernel "
                    "has none; see `box doctor`",
                    strict->layer);

    /* A user who has turned strict_sandbox off explicitly needs no warning. */
    if (!strict)
        op_notice(op, "this kernel has no Landlock, so box-archive reads the tar file unconfined; "
                      "see `box doctor`");
    return 0;
}

int op_snapshot_import(const struct op_context *op, const struct snapshot_import_request *request,
                       struct snapshot *result, struct error *err)
{
    autoworkspace struct workspace workspace = {0};
    if (workspace_open_box(op, request->box, STORE_WRITE, &workspace, err) < 0)
        return -1;

    /* This scope is for a tar file that does not record one of its own. */
    autoscope struct scope scope = {0};
    if (scope_from_policy(&workspace.policy, &op->places, workspace.project, &scope, err) < 0)
        return -1;
    if (check_landlock(op, &workspace.policy, err) < 0)
        return -1;

    struct tarball tarball = {.fd = request->fd, .progress = op_progress_begin(op)};
    uint64_t budget = snapshot_budget(&workspace.policy);
    int status = tarball_import(workspace.store, &tarball, &scope, budget, result, err);
    op_progress_end(op);
    autostrv struct strv notices = tarball.notices;
    if (status < 0)
        return fail_in(err, "cannot import %s", request->source_name);

    op_notices(op, &notices);
    return 0;
}
