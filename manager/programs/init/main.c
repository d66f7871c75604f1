/* box-init: finishes the confinement, then forks a keeper for each job that its owner asks for.
 *
 * usage: box-init [--once [--factory]] [--nested] [--unconfined] [--share FOLDER]
 *        [--socket PATH]...
 * with the owner's socket as descriptor 3, and as 4 another for what --share sends
 *
 * Jobs inherit every restriction this way, which a process that joined from outside would not.
 * When the socket closes, init exits, and the kernel ends all that is left in the box. */
#include "programs/init/init.h"

#include "base/io.h"
#include "base/processes.h"
#include "base/text.h"
#include "base/wire.h"
#include "project/fs/temp_names.h"
#include "session/protocol/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CONTROL = 3,
    OUTBOX
};

/* Any other child of init is a stray: part of a job that has killed its keeper. */
static struct {
    pid_t *pids;
    size_t count;
} keepers;

static pid_t *find_keeper(pid_t pid)
{
    for (size_t i = 0; i < keepers.count; i++)
        if (keepers.pids[i] == pid)
            return &keepers.pids[i];
    return NULL;
}

/* The factory counts as a keeper too. */
static void start_keeper(int channel, void (*run)(int channel))
{
    /* If the fork fails, the channel closes, which tells its other end. */
    pid_t pid = fork();
    if (pid > 0) {
        keepers.pids = xresize(keepers.pids, keepers.count + 1, sizeof(pid));
        keepers.pids[keepers.count++] = pid;
    }
    if (pid != 0)
        return;
    if (dup3(channel, CONTROL, O_CLOEXEC) < 0)
        _exit(1);
    io_close_from(CONTROL + 1);
    run(CONTROL);
}

/* Strays would be beyond `box kill` and time limits. Their children are the next round's. */
static void end_strays(void)
{
    autoprocesses struct processes all = {0};
    processes_below(getpid(), &all);
    for (const struct process *each = all.items; each < all.items + all.count; each++) {
        if (each->parent != getpid() || find_keeper(each->pid))
            continue;
        kill(each->pid, SIGKILL);
        if (each->group > 1)
            kill(-each->group, SIGKILL);
    }
}

static void reap(int signals)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof(info)) < 0)
        return;
    int status;
    bool may_have_strays = false;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        pid_t *keeper = find_keeper(pid);
        /* A job can stop its keeper, to the same effect. */
        if (WIFSTOPPED(status)) {
            kill(pid, keeper ? SIGCONT : SIGKILL);
            continue;
        }
        may_have_strays |= !keeper || status != 0;
        if (keeper)
            *keeper = keepers.pids[--keepers.count];
    }
    if (may_have_strays)
        end_strays();
}

static int serve(void)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    struct pollfd watched[] = {{CONTROL, POLLIN, 0},
                               {signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN, 0}};
    autoreader struct wire_reader reader = {0};
    if (watched[1].fd < 0 || wire_send(CONTROL, MSG_READY, NULL, 0) < 0)
        return 1;
    for (;;) {
        if (poll(watched, COUNT(watched), -1) < 0 && errno != EINTR)
            return 1;
        if (watched[1].revents)
            reap(watched[1].fd);
        for (struct message *message; (message = wire_receive(&reader, CONTROL, 0));)
            if ((message->type == MSG_NEW_JOB || message->type == MSG_NEW_FACTORY) &&
                message->fd_count == 1)
                start_keeper(message->fds[0],
                             message->type == MSG_NEW_JOB ? keeper_run : factory_run);
        if (errno != ETIMEDOUT)
            return 0;
    }
}

/* The owner cannot reach into a box by path. One that stays also gets the means to mend mounts. */
static int share(const char *folder, bool once)
{
    const char *const paths[] = {folder, "/", "/proc/self/ns/mnt"};
    int fds[COUNT(paths)];
    unsigned count = 0;
    while (count < (once ? 1 : COUNT(paths)) &&
           (fds[count] = open(paths[count], O_RDONLY | O_CLOEXEC)) >= 0)
        count++;
    return count ? wire_send_fds(OUTBOX, MSG_SHARED, NULL, 0, fds, count) : -1;
}

/* The job is not sent before the proxy has its sockets, so nothing else is read here. */
static void start_factory(void)
{
    autoreader struct wire_reader reader = {0};
    struct message *message = wire_receive(&reader, CONTROL, -1);
    if (message && message->type == MSG_NEW_FACTORY && message->fd_count == 1)
        start_keeper(message->fds[0], factory_run);
}

int main(int argc, char **argv)
{
    autostrv struct strv sockets = {0};
    bool once = false, nested = false, unconfined = false, factory = false;
    const char *shared = NULL;
    struct error err;
    if (argc == 3 && text_is(argv[1], "--dump-state"))
        return shell_state_dump(argv[2]);
    for (int i = 1; i < argc; i++) {
        once |= text_is(argv[i], "--once");
        nested |= text_is(argv[i], "--nested");
        factory |= text_is(argv[i], "--factory");
        unconfined |= text_is(argv[i], "--unconfined");
        if (text_is(argv[i], "--socket") && i + 1 < argc)
            strv_add(&sockets, argv[++i]);
        else if (text_is(argv[i], "--share") && i + 1 < argc)
            shared = argv[++i];
    }
    if (getpid() != 1 && !unconfined) {
        fputs("box-init: only box starts this program\n", stderr);
        return 2;
    }
    if (shared && share(shared, once) < 0) {
        perror("box-init: cannot reach its owner");
        return 1;
    }
    /* Jobs have the same user, and must neither trace init and its keepers nor signal them. */
    sigset_t all;
    sigfillset(&all);
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || sigprocmask(SIG_SETMASK, &all, NULL) < 0 ||
        fcntl(CONTROL, F_SETFD, FD_CLOEXEC) < 0) {
        perror("box-init: cannot shield itself");
        return 1;
    }
    io_close_from(CONTROL + 1);
    if (!unconfined && scopes_apply(&sockets, nested, &err) < 0) {
        fprintf(stderr, "box-init: %s\n", err.text);
        return 1;
    }
    if (factory)
        start_factory();
    if (once)
        keeper_run(CONTROL);
    if (!unconfined)
        fs_temp_enable_journal();
    return serve();
}
