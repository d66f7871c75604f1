#include "sandbox/backend/sandbox.h"

#include "base/io.h"
#include "base/spawn.h"
#include "base/text.h"
#include "sandbox/backend/diagnosis.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MESSAGE_MAX = 1024,
    MESSAGE_TIMEOUT_MS = 2000
};

/* A pipe or a socket pair between this process and the box. */
struct channel {
    int ours, theirs;
};

#define autochannel CLEANUP(channel_close)

static void channel_close(struct channel *channel)
{
    fd_close(&channel->ours);
    fd_close(&channel->theirs);
}

static int open_socket_channel(struct channel *channel, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "cannot connect to the sandbox");

    *channel = (struct channel){.ours = ends[0], .theirs = ends[1]};
    return 0;
}

/* The box writes, and we read. */
static int open_pipe_channel(struct channel *channel, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot connect to the sandbox");

    *channel = (struct channel){.ours = ends[0], .theirs = ends[1]};
    return 0;
}

void launch_free(struct launch *launch)
{
    for (size_t i = 0; i < launch->fd_count; i++)
        fd_close(&launch->fds[i]);

    free(launch->fds);
    strv_free(&launch->argv);
    *launch = (struct launch){0};
}

int sandbox_start(const struct launch *launch, struct sandbox *sandbox, struct error *err)
{
    autochannel struct channel control = {-1, -1};
    autochannel struct channel errors = {-1, -1};
    if (open_socket_channel(&control, err) < 0)
        return -1;
    if (open_pipe_channel(&errors, err) < 0)
        return -1;

    /* Standard input and output are /dev/null. The launch's own descriptors come last. */
    const int fixed[LAUNCH_FIRST_FD] = {-1, -1, errors.theirs, control.theirs};
    size_t count = LAUNCH_FIRST_FD + launch->fd_count;
    autofree int *fds = xresize(NULL, count, sizeof(int));
    memcpy(fds, fixed, sizeof(fixed));
    for (size_t i = 0; i < launch->fd_count; i++)
        fds[LAUNCH_FIRST_FD + i] = launch->fds[i];

    /* In a session of its own, the terminal's signals reach the job only as box passes them on. */
    struct spawn helper = {
        .path = launch->argv.items[0],
        .argv = launch->argv.items,
        .fds = fds,
        .fd_count = count,
        .new_session = true,
    };
    pid_t pid = spawn_start(&helper, err);
    if (pid < 0)
        return -1;

    *sandbox = (struct sandbox){
        .helper = pid,
        .control = fd_take(&control.ours),
        .stderr_fd = fd_take(&errors.ours),
    };
    return 0;
}

int sandbox_failure(const struct sandbox *sandbox, struct error *err)
{
    /* The helper and init say why they give up, so silence means that they were killed. */
    char message[MESSAGE_MAX] = "";
    if (io_wait(sandbox->stderr_fd, POLLIN, MESSAGE_TIMEOUT_MS) <= 0)
        return fail(err, "the box was killed");
    if (read(sandbox->stderr_fd, message, sizeof(message) - 1) <= 0)
        return fail(err, "the box was killed");

    if (text_ends(message, "\n"))
        message[strlen(message) - 1] = '\0';

    error_set(err, "the box did not start: %s", message);
    diagnosis_blame(err);
    return -1;
}
