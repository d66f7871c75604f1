#include "programs/unpack/git_command.h"

#include "base/io.h"
#include "base/spawn.h"
#include "base/strv.h"
#include "base/tree.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum {
    MEASURE_INTERVAL_MS = 100,
    GIT_OWN_FILES = 100, /* an allowance for what a repository has beside objects and refs */
    DISCARDED_OUTPUT_MAX = 64 << 10,
    DISCARD_BLOCK_SIZE = 4096,
    STATUS_NOT_FOUND = 127, /* from env(1) */
};

int git_command_start(struct unpack *job, const char *const *arguments, struct git_command *command)
{
    /* env(1) searches PATH, which spawn_start does not. */
    autostrv struct strv argv = {0};
    strv_add(&argv, "env");
    strv_add(&argv, "git");
    for (size_t i = 0; arguments[i]; i++) {
        if (arguments[i][0] != '\0')
            strv_add(&argv, arguments[i]);
    }

    int pipe_ends[2];
    if (pipe2(pipe_ends, O_CLOEXEC) < 0)
        return fail_errno(&job->err, "cannot start git");
    autoclose int reading_end = pipe_ends[0];
    autoclose int writing_end = pipe_ends[1];

    const int fds[] = {-1, writing_end, STDERR_FILENO};
    struct spawn spawn = {
        .path = "/usr/bin/env",
        .argv = strv_argv(&argv),
        .env = environ,
        .fds = fds,
        .fd_count = COUNT(fds),
    };
    pid_t pid = spawn_start(&spawn, &job->err);
    if (pid < 0)
        return -1;

    *command = (struct git_command){.pid = pid, .stdout_fd = fd_take(&reading_end)};
    return 0;
}

int git_command_finish(struct unpack *job, struct git_command *command)
{
    /* Any children that git leaves running end with the box. */
    if (job->quota.is_exceeded)
        kill(command->pid, SIGKILL);

    fd_close(&command->stdout_fd);
    int status = spawn_wait(command->pid);

    if (job->quota.is_exceeded)
        return -1;
    if (status == STATUS_NOT_FOUND)
        return fail(&job->err, "install git");
    if (status != 0)
        return fail(&job->err, "check the repository and the ref");
    return 0;
}

int git_command_run(struct unpack *job, const char *const *arguments)
{
    struct git_command command;
    if (git_command_start(job, arguments, &command) < 0)
        return -1;

    autobuf struct buf discarded = {0};
    io_read_all(command.stdout_fd, DISCARDED_OUTPUT_MAX, &discarded);
    return git_command_finish(job, &command);
}

/* Measures the result so far, and marks the quota as exceeded if it is too large. */
static void check_disk_usage(struct unpack *job, enum quota_id id, uint64_t bytes_max)
{
    struct tree_usage usage = {0};
    tree_measure(job->dir, UNPACK_RESULT, INT64_MAX, &usage);

    if (usage.bytes >= bytes_max)
        quota_exceed(&job->quota, id);
    else if (usage.files > job->quota.left[QUOTA_MEMBERS] + GIT_OWN_FILES)
        quota_exceed(&job->quota, QUOTA_MEMBERS);
}

int git_command_run_limited(struct unpack *job, enum quota_id id, uint64_t bytes_max,
                            const char *const *arguments)
{
    struct git_command command;
    if (git_command_start(job, arguments, &command) < 0)
        return -1;

    /* Measure at intervals until git's stdout closes, which it does when git exits. */
    while (!job->quota.is_exceeded) {
        bool timed_out = io_wait(command.stdout_fd, POLLIN, MEASURE_INTERVAL_MS) == 0;
        if (timed_out) {
            check_disk_usage(job, id, bytes_max);
            continue;
        }

        char discarded[DISCARD_BLOCK_SIZE];
        if (read(command.stdout_fd, discarded, sizeof(discarded)) <= 0)
            break;
    }

    check_disk_usage(job, id, bytes_max);
    return git_command_finish(job, &command);
}
