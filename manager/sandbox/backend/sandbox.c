#include "sandbox/backend/sandbox.h"

#include "base/io.h"
#include "base/spawn.h"
#include "base/text.h"
#include "project/git/guard.h"
#include "sandbox/backend/diagnosis.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "filter.inc"

enum {
    ARGS_FD = LAUNCH_FIRST_FD,
    FILTER_FD,
    FIRST_DATA_FD
};

static void add_options(const struct plan *plan, struct strv *args)
{
    strv_add(args, "--seccomp");
    strv_add_owned(args, xformat("%d", FILTER_FD));
    plan_helper_args(plan, FIRST_DATA_FD, args);
}

static void add_command(const struct plan *plan, bool once, struct strv *argv)
{
    strv_add(argv, "--");
    strv_add(argv, INSIDE_INIT);
    if (once)
        strv_add(argv, "--once");
    if (once && plan->has_proxy)
        strv_add(argv, "--factory");
    if (plan->nested)
        strv_add(argv, "--nested");
    if (cJSON_GetArraySize(json_get(plan->git, "copies"))) {
        strv_add(argv, "--share");
        strv_add(argv, INSIDE_GIT);
    }
    strv_each (socket, &plan->sockets) {
        strv_add(argv, "--socket");
        strv_add(argv, socket);
    }
}

/* Init still keeps the jobs, as a plain process. */
static void add_unconfined(bool once, struct strv *argv)
{
    strv_add_owned(argv, spawn_program_path("box-init"));
    strv_add(argv, "--unconfined");
    if (once)
        strv_add(argv, "--once");
}

void sandbox_describe(const struct plan *plan, bool once, struct strv *argv)
{
    if (plan->unconfined) {
        add_unconfined(once, argv);
        return;
    }
    strv_add_owned(argv, spawn_program_path("box-helper"));
    add_options(plan, argv);
    add_command(plan, once, argv);
}

static bool add_file(struct launch *launch, const void *data, size_t len)
{
    launch->fds = xresize(launch->fds, launch->fd_count + 1, sizeof(int));
    return (launch->fds[launch->fd_count++] = io_memory_file(data, len)) >= 0;
}

int sandbox_prepare(const struct plan *plan, bool once, struct launch *launch, struct error *err)
{
    autolaunch struct launch made = {0};
    autostrv struct strv options = {0};
    autobuf struct buf packed = {0};
    if (plan->unconfined) {
        add_unconfined(once, &launch->argv);
        return 0;
    }
    /* By descriptor, as there may be thousands, and other users can read a command line. */
    add_options(plan, &options);
    strv_each (option, &options)
        buf_add(&packed, option, strlen(option) + 1);
    bool good = add_file(&made, packed.data, packed.len) &&
                (plan->nested ? add_file(&made, filter_nested, sizeof(filter_nested))
                              : add_file(&made, filter_strict, sizeof(filter_strict)));
    for (size_t i = 0; i < plan->count && good; i++)
        if (plan_is_data(&plan->mounts[i]))
            good = add_file(&made, plan->mounts[i].source, plan->mounts[i].source_len);
    if (!good)
        return fail_errno(err, "cannot prepare the sandbox");
    strv_add_owned(&made.argv, spawn_program_path("box-helper"));
    strv_add(&made.argv, "--args");
    strv_add_owned(&made.argv, xformat("%d", ARGS_FD));
    add_command(plan, once, &made.argv);
    *launch = made;
    made = (struct launch){0};
    return 0;
}

void launch_free(struct launch *launch)
{
    while (launch->fd_count)
        fd_close(&launch->fds[--launch->fd_count]);
    free(launch->fds);
    strv_free(&launch->argv);
    *launch = (struct launch){0};
}

int sandbox_start(const struct launch *launch, struct sandbox *sandbox, struct error *err)
{
    int control[2] = {-1, -1}, complaints[2] = {-1, -1}, outbox[2] = {-1, -1};
    bool made = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) == 0 &&
                socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, outbox) == 0 &&
                pipe2(complaints, O_CLOEXEC) == 0;
    autoclose int ours = control[0], theirs = control[1];
    autoclose int reader = complaints[0], writer = complaints[1];
    autoclose int receiver = outbox[0], sender = outbox[1];
    if (!made)
        return fail_errno(err, "cannot connect to the sandbox");
    size_t count = LAUNCH_FIRST_FD + launch->fd_count;
    autofree int *fds = xresize(NULL, count, sizeof(int));
    memcpy(fds, (int[LAUNCH_FIRST_FD]){-1, -1, writer, theirs, sender},
           LAUNCH_FIRST_FD * sizeof(int));
    for (size_t i = 0; i < launch->fd_count; i++)
        fds[LAUNCH_FIRST_FD + i] = launch->fds[i];
    /* In a session of its own, the terminal's signals reach the job only as box passes them on. */
    struct spawn helper = {launch->argv.items[0], launch->argv.items, NULL, fds, count, true};
    pid_t pid = spawn_start(&helper, err);
    if (pid < 0)
        return -1;
    *sandbox = (struct sandbox){pid, fd_take(&ours), fd_take(&reader), fd_take(&receiver)};
    return 0;
}

int sandbox_failure(const struct sandbox *sandbox, struct error *err)
{
    char text[1024] = "";
    if (io_wait(sandbox->complaints, POLLIN, 2000) <= 0 ||
        read(sandbox->complaints, text, sizeof(text) - 1) <= 0)
        return fail(err, "the box was killed");
    if (text_ends(text, "\n"))
        text[strlen(text) - 1] = '\0';
    error_set(err, "the box did not start: %s", text);
    diagnosis_blame(err);
    return -1;
}
