/* A job's keeper: its session leader, and the adoptive parent of all that it leaves behind, so
 * that the whole tree can be found and ended. In a throw-away box init itself is the keeper. */
#include "programs/init/init.h"

#include "base/io.h"
#include "base/processes.h"
#include "base/spawn.h"
#include "base/wire.h"
#include "session/protocol/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GRACE_MS = 2000,
    KILL_AGAIN_MS = 20,
    NEVER = -1
};

struct keeper {
    int channel; /* -1 once the owner is gone */
    int terminal;
    struct job_spec spec;
    struct watcher watcher;
    pid_t leader;
    bool leader_ended, reported;
    struct job_ending ending;
    struct error *failure; /* shared with the leader until its exec, so no command can forge one */
    int64_t timeout_at;
    int64_t kill_at; /* set once the job is being ended */
};

static _Noreturn void refuse(int channel, const char *what)
{
    struct error err;
    error_set_errno(&err, "%s", what);
    wire_send(channel, MSG_ERROR, err.text, strlen(err.text));
    _exit(1);
}

/* A PTY from the box's own /dev/pts, as the session's controlling terminal. Returns the master. */
static int open_terminal(struct keeper *keeper)
{
    const struct job_settings *settings = &keeper->spec.settings;
    int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC), unlocked = 0;
    if (master < 0 || ioctl(master, TIOCSPTLCK, &unlocked) < 0 ||
        (keeper->terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        ioctl(keeper->terminal, TIOCSCTTY, 0) < 0 || ioctl(master, TIOCSWINSZ, &settings->size) < 0)
        refuse(keeper->channel, "cannot make the job's terminal");
    struct termios modes = settings->modes;
    if (!settings->has_modes && tcgetattr(keeper->terminal, &modes) == 0)
        modes.c_iflag |= IUTF8;
    tcsetattr(keeper->terminal, TCSANOW, &modes);
    return master;
}

static void start(struct keeper *keeper, struct message *request)
{
    errno = EPROTO;
    if (request->type != MSG_SPAWN || !job_spec_unpack(request->data, request->len, &keeper->spec))
        refuse(keeper->channel, "cannot read the job");
    const struct job_settings *settings = &keeper->spec.settings;
    if (getsid(0) != getpid())
        setsid();
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        refuse(keeper->channel, "cannot watch over the job");
    autoclose int master = settings->pty_streams ? open_terminal(keeper) : -1;
    autoclose int null = settings->null_streams ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    int streams[3];
    for (unsigned i = 0, next = 0; i < 3; i++)
        streams[i] = settings->pty_streams & 1u << i    ? keeper->terminal
                     : settings->null_streams & 1u << i ? null
                                                        : request->fds[next++];
    watcher_begin(&keeper->watcher, &keeper->spec);
    keeper->failure = mmap(NULL, sizeof(*keeper->failure), PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (keeper->failure == MAP_FAILED)
        refuse(keeper->channel, "cannot start the job");
    pid_t self = getpid();
    keeper->leader = fork();
    if (keeper->leader == 0)
        command_exec(&keeper->spec, streams, keeper->terminal, self, &keeper->watcher,
                     keeper->failure);
    if (keeper->leader < 0)
        refuse(keeper->channel, "cannot start the job");
    /* On both sides, so that a signal for the group is never too early. */
    setpgid(keeper->leader, keeper->leader);
    keeper->timeout_at =
        settings->timeout_ms ? io_clock_ms() + (int64_t)settings->timeout_ms : NEVER;
    wire_send_fds(keeper->channel, MSG_STARTED, NULL, 0, &master, master >= 0);
}

static void signal_tree(int number)
{
    autoprocesses struct processes tree = {0};
    if (getpid() == 1) {
        kill(-1, number);
        return;
    }
    processes_below(getpid(), &tree);
    for (const struct process *each = tree.items; each < tree.items + tree.count; each++) {
        kill(each->pid, number);
        /* One that keeps forking and exiting is never where the list says, but its group is. */
        if (number == SIGKILL && each->group > 1 && each->group != getpid())
            kill(-each->group, SIGKILL);
    }
}

static void terminate(struct keeper *keeper, int number)
{
    int64_t kill_at = io_clock_ms() + (number == SIGKILL ? KILL_AGAIN_MS : GRACE_MS);
    if (keeper->kill_at == NEVER || kill_at < keeper->kill_at)
        keeper->kill_at = kill_at;
    signal_tree(number);
    if (number != SIGKILL)
        signal_tree(SIGCONT);
}

static void obey(struct keeper *keeper, const struct message *message)
{
    int32_t number;
    if (!message_read(message, &number, sizeof(number)))
        return;
    if (message->type == MSG_TERMINATE)
        terminate(keeper, number);
    else if (message->type == MSG_SIGNAL && !keeper->leader_ended &&
             kill(-keeper->leader, number) < 0)
        kill(keeper->leader, number);
}

static void reach_limit(struct keeper *keeper, enum job_limit limit)
{
    /* Any grace would let the job take more of what it has used up. */
    terminate(keeper, limit == LIMIT_TIMEOUT ? SIGTERM : SIGKILL);
    if (keeper->ending.limit != LIMIT_NONE)
        return;
    keeper->ending.limit = limit;
    /* It was what the command has left behind. */
    if (keeper->reported)
        wire_send(keeper->channel, MSG_EXITED, &keeper->ending, sizeof(keeper->ending));
}

static void watch(struct keeper *keeper)
{
    if (keeper->watcher.look_at == NEVER)
        return;
    int limit = watcher_look(&keeper->watcher);
    if (limit == LIMIT_NONE)
        return;
    keeper->watcher.look_at = NEVER;
    /* A job does not run unwatched. */
    if (limit < 0)
        terminate(keeper, SIGKILL);
    else
        reach_limit(keeper, limit);
}

/* Returns whether any process is left. */
static bool reap(struct keeper *keeper)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
        if (pid != keeper->leader || keeper->leader_ended)
            continue;
        if (WIFSTOPPED(status)) {
            wire_send(keeper->channel, MSG_STOPPED, NULL, 0);
            continue;
        }
        keeper->leader_ended = true;
        keeper->ending.code = spawn_exit_code(status);
        keeper->ending.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        /* One of the kernel's limits may be why, or have struck since the last look. */
        if (status != 0 || keeper->ending.in_cgroup)
            watch(keeper);
        /* A throw-away box ends with its command. */
        if (getpid() == 1)
            terminate(keeper, SIGKILL);
    }
    return pid == 0;
}

static void report(struct keeper *keeper, bool any_left)
{
    const char *why = keeper->failure->text;
    if (keeper->ending.code == 125 && *why)
        wire_send(keeper->channel, MSG_NOT_RUN, why, strnlen(why, sizeof(keeper->failure->text)));
    if (any_left)
        wire_send(keeper->channel, MSG_LINGERING, NULL, 0);
    if (keeper->spec.session)
        shell_state_keep(&keeper->spec, getpid());
    if (keeper->ending.limit != LIMIT_NONE)
        keeper->ending.code = keeper->ending.limit == LIMIT_TIMEOUT ? 124 : 128 + SIGKILL;
    fd_close(&keeper->terminal);
    wire_send(keeper->channel, MSG_EXITED, &keeper->ending, sizeof(keeper->ending));
    keeper->reported = true;
}

/* Acts on the deadline that has come, and returns the time until the next. */
static int keep_time(struct keeper *keeper)
{
    int64_t now = io_clock_ms();
    if (keeper->kill_at == NEVER && keeper->timeout_at != NEVER && now >= keeper->timeout_at)
        reach_limit(keeper, LIMIT_TIMEOUT);
    if (now >= keeper->watcher.look_at)
        watch(keeper);
    if (keeper->kill_at != NEVER && now >= keeper->kill_at) {
        signal_tree(SIGKILL);
        keeper->kill_at = now + KILL_AGAIN_MS;
    }
    int64_t next = keeper->kill_at != NEVER ? keeper->kill_at : keeper->timeout_at;
    int64_t look_at = keeper->watcher.look_at;
    if (next == NEVER || (look_at != NEVER && look_at < next))
        next = look_at;
    return next == NEVER ? -1 : (int)MIN(MAX(next - io_clock_ms(), 0), INT32_MAX);
}

/* Takes the job's cgroup, if that comes first. */
static struct message *receive_job(struct keeper *keeper, struct wire_reader *reader)
{
    struct message *message = wire_receive(reader, keeper->channel, -1);
    bool in_cgroup = message && message->type == MSG_CGROUP && message->fd_count == CGROUP_FILES;
    for (int i = 0; i < CGROUP_FILES; i++)
        keeper->watcher.cgroup[i] = in_cgroup ? fd_take(&message->fds[i]) : -1;
    keeper->ending.in_cgroup = in_cgroup;
    return in_cgroup ? wire_receive(reader, keeper->channel, -1) : message;
}

void keeper_run(int channel)
{
    struct keeper keeper = {.channel = channel, .terminal = -1, .kill_at = NEVER};
    struct wire_reader reader = {0};
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    int signals = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
    struct message *message = signals < 0 ? NULL : receive_job(&keeper, &reader);
    if (!message)
        refuse(channel, "cannot receive the job");
    start(&keeper, message);
    for (;;) {
        while (keeper.channel >= 0 && (message = wire_receive(&reader, keeper.channel, 0)))
            obey(&keeper, message);
        if (keeper.channel >= 0 && errno != ETIMEDOUT) {
            fd_close(&keeper.channel);
            terminate(&keeper, SIGKILL);
        }
        bool any_left = reap(&keeper);
        /* A job that is being ended counts as over only when all of it is. */
        if (keeper.leader_ended && !keeper.reported && (!any_left || keeper.kill_at == NEVER))
            report(&keeper, any_left);
        if (!any_left)
            _exit(0);
        struct pollfd watched[] = {{keeper.channel, POLLIN, 0}, {signals, POLLIN, 0}};
        struct signalfd_siginfo info;
        if (poll(watched, COUNT(watched), keep_time(&keeper)) > 0 && watched[1].revents &&
            read(signals, &info, sizeof(info)) < 0 && errno != EAGAIN)
            _exit(1);
    }
}
