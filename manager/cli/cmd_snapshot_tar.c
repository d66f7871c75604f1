/* box snapshot export and import: open the user's tar file, and report on it. */
#include "cli/snapshots.h"

#include "base/landlock.h"
#include "base/path.h"
#include "base/text.h"
#include "project/snapshot/tarball.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file gets its name only when it is whole, where the file system can do that. */
struct output {
    const char *path;
    int fd;
    enum {
        OUTPUT_STREAM,
        OUTPUT_UNNAMED,
        OUTPUT_NAMED
    } kind;
};

/* An old file is replaced and never written to, since it may be a link that a box has made. */
static int open_output(struct cli *cli, struct output *output)
{
    const char *path = output->path;
    struct stat info;
    if (text_is(path, "-")) {
        output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (path_within(path, "/proc") ||
               (path_within(path, "/dev") && !path_within(path, "/dev/shm"))) {
        output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    } else {
        bool exists = lstat(path, &info) == 0;
        if (exists && S_ISDIR(info.st_mode))
            return fail(&cli->err, "%s is a folder; name a file, such as snapshot.tar", path);
        if (exists && !cli->flags[FLAG_FORCE])
            return fail(&cli->err, "%s exists; add -f to replace it", path);
        autofree char *folder = xformat("%.*s.", (int)(path_name(path) - path), path);
        output->fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
        output->kind = output->fd < 0 && errno == EOPNOTSUPP ? OUTPUT_NAMED : OUTPUT_UNNAMED;
        if (output->kind == OUTPUT_NAMED && (!exists || unlink(path) == 0))
            output->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    return output->fd < 0 ? fail_errno(&cli->err, "cannot write %s", path) : 0;
}

static int finish_output(struct cli *cli, const struct output *output)
{
    if (output->kind == OUTPUT_STREAM)
        return 0;
    if (fdatasync(output->fd) < 0)
        return fail_errno(&cli->err, "cannot write %s", output->path);
    if (output->kind == OUTPUT_NAMED)
        return 0;
    if (cli->flags[FLAG_FORCE])
        unlink(output->path);
    if (linkat(AT_FDCWD, fd_path(output->fd).text, AT_FDCWD, output->path, AT_SYMLINK_FOLLOW) < 0)
        return fail_errno(&cli->err, "cannot write %s", output->path);
    return 0;
}

static int export_to(struct cli *cli, struct store *store, const struct snapshot *snapshot,
                     const char *path)
{
    struct output output = {.path = path};
    if (open_output(cli, &output) < 0)
        return -1;
    autoclose int fd = output.fd;
    struct tarball tarball = {.fd = fd, .progress = progress_begin()};
    int exported = tarball_export(store, snapshot, &tarball, &cli->err);
    progress_end();
    autostrv struct strv notices = tarball.notices;
    if (exported == 0 && finish_output(cli, &output) == 0) {
        say_all(&notices);
        return 0;
    }
    if (output.kind == OUTPUT_NAMED)
        unlink(path);
    return fail_in(&cli->err, "cannot export snapshot %" PRIu64, snapshot->id);
}

int cmd_snapshot_export(struct cli *cli)
{
    const char *path = cli->words.items[2];
    bool is_stdout = text_is(path, "-");
    if (is_stdout && cli->flags[FLAG_JSON])
        return misuse(cli, "--json and the tar file cannot share standard output; name a file");
    if (is_stdout && isatty(STDOUT_FILENO))
        return misuse(cli, "a tar file would garble the terminal; name a file, or use a pipe");
    autoworkspace struct workspace workspace = {0};
    autosnapshot struct snapshot snapshot = {0};
    if (workspace_open(cli, STORE_READ, &workspace) < 0 ||
        snapshot_find(workspace.store, cli->words.items[1], &snapshot, &cli->err) < 0 ||
        export_to(cli, workspace.store, &snapshot, path) < 0)
        return FAILED;
    if (cli->flags[FLAG_JSON]) {
        autojson cJSON *json = snapshot_to_json(&snapshot);
        json_set_string(json, "file", path);
        print_json(json);
    } else if (!is_stdout) {
        say("wrote snapshot %" PRIu64 " to %s", snapshot.id, path);
    }
    return 0;
}

/* A tar file may be anyone's, and only Landlock keeps its parser from the user's files. */
static int check_landlock(struct cli *cli, const struct policy *policy)
{
    const struct rule *strict = policy_last(policy, OPT_STRICT_SANDBOX);
    if (landlock_abi() != 0)
        return 0;
    if (policy_is_on(policy, OPT_STRICT_SANDBOX))
        return fail(&cli->err,
                    "strict_sandbox (%s) needs Landlock to confine box-archive, and this kernel "
                    "has none; see `box doctor`",
                    strict->layer);
    if (!strict)
        say("this kernel has no Landlock, so box-archive reads the tar file unconfined; see "
            "`box doctor`");
    return 0;
}

int cmd_snapshot_import(struct cli *cli)
{
    const char *path = cli->words.items[1];
    bool is_stdin = text_is(path, "-");
    if (is_stdin && isatty(STDIN_FILENO))
        return misuse(cli, "standard input is a terminal; name a tar file, or use a pipe");
    autoclose int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return fail_errno(&cli->err, "cannot read %s", path);
    autoworkspace struct workspace workspace = {0};
    autoscope struct scope scope = {0};
    if (workspace_open(cli, STORE_WRITE, &workspace) < 0 ||
        scope_from_policy(&workspace.policy, &cli->op.places, workspace.project, &scope,
                          &cli->err) < 0)
        return FAILED;
    if (check_landlock(cli, &workspace.policy) < 0)
        return FAILED;
    autosnapshot struct snapshot snapshot = {0};
    struct tarball tarball = {.fd = fd, .progress = progress_begin()};
    uint64_t budget = policy_number(&workspace.policy, OPT_SNAPSHOT_MB) << 20;
    int imported = tarball_import(workspace.store, &tarball, &scope, budget, &snapshot, &cli->err);
    progress_end();
    autostrv struct strv notices = tarball.notices;
    if (imported < 0)
        return fail_in(&cli->err, "cannot import %s", is_stdin ? "standard input" : path);
    say_all(&notices);
    snapshots_report_new(cli, "imported", &snapshot);
    if (!cli->flags[FLAG_JSON])
        say("the project is unchanged; `box snapshot restore %" PRIu64 "` brings the files in",
            snapshot.id);
    return 0;
}
