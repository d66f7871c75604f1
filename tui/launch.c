#include "tui/launch.h"

#include "base/io.h"
#include "base/spawn.h"
#include "base/text.h"
#include "tui/console.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MESSAGE_MAX = 8192,
    FAILURES_MAX = 65536
};

static void add_failure(struct menu *menu, const char *text)
{
    if (menu->failures.len < FAILURES_MAX)
        buf_printf(&menu->failures, "%s%s", text, text_ends(text, "\n") ? "" : "\n");
}

/* With `output` the command gets no terminal: it can ask nothing, and no key's signal reaches it.
 */
static pid_t start(struct menu *menu, const char *const *arguments, const struct strv *options,
                   const int *output)
{
    autofree char *program = spawn_program_path("box");
    autostrv struct strv argv = {0};
    struct error err;
    strv_add(&argv, "box");
    while (*arguments)
        strv_add(&argv, *arguments++);
    if (options)
        strv_extend(&argv, options);
    struct spawn spawn = {
        .path = program,
        .argv = strv_argv(&argv),
        .env = environ,
        .fds = output ? (int[]){-1, -1, *output} : (int[]){0, 1, 2},
        .fd_count = 3,
        .new_session = output != NULL,
    };
    pid_t pid = spawn_start(&spawn, &err);
    if (pid < 0)
        add_failure(menu, err.text);
    return pid;
}

static void report(struct menu *menu, int output, int code)
{
    char text[MESSAGE_MAX] = {0};
    if (code == 0)
        return;
    if (pread(output, text, sizeof(text) - 1, 0) <= 0)
        snprintf(text, sizeof(text), "box ended with status %d and gave no reason", code);
    add_failure(menu, text);
}

static bool run_briefly(struct menu *menu, const char *const *arguments, const struct strv *options,
                        int output)
{
    pid_t pid = start(menu, arguments, options, &output);
    if (pid < 0)
        return false;
    int code = spawn_wait(pid);
    report(menu, output, code);
    return code == 0;
}

bool launch_quietly(struct menu *menu, const char *const *arguments, const struct strv *options)
{
    autoclose int output = io_memory_file("", 0);
    return run_briefly(menu, arguments, options, output);
}

void launch_and_tell(struct menu *menu, const char *const *arguments)
{
    char text[MESSAGE_MAX] = {0};
    autoclose int output = io_memory_file("", 0);
    if (run_briefly(menu, arguments, NULL, output) &&
        pread(output, text, sizeof(text) - 1, 0) > 0) {
        mem_free(&menu->notice);
        menu->notice = xstrdup(text);
    }
}

void launch_pending(struct menu *menu, const char *id, const char *state,
                    const char *const *arguments)
{
    if (menu->pending_count == PENDING_MAX) {
        add_failure(menu,
                    "too many boxes are being stopped, deleted or restored; wait for one of them");
        return;
    }
    autoclose int output = io_memory_file("", 0);
    pid_t pid = start(menu, arguments, NULL, &output);
    if (pid < 0)
        return;
    struct pending *pending = &menu->pending[menu->pending_count++];
    *pending = (struct pending){.state = state, .pid = pid, .output = fd_take(&output)};
    snprintf(pending->id, sizeof(pending->id), "%s", id);
}

const char *launch_state(const struct menu *menu, const char *id)
{
    for (size_t i = 0; i < menu->pending_count; i++)
        if (text_is(menu->pending[i].id, id))
            return menu->pending[i].state;
    return NULL;
}

bool launch_collect(struct menu *menu, bool wait)
{
    size_t before = menu->pending_count;
    for (size_t i = before; i-- > 0;) {
        struct pending *pending = &menu->pending[i];
        int status = 0;
        if (waitpid(pending->pid, &status, wait ? 0 : WNOHANG) == 0)
            continue;
        report(menu, pending->output, spawn_exit_code(status));
        tally_forget(&menu->tallies, pending->id);
        fd_close(&pending->output);
        *pending = menu->pending[--menu->pending_count];
    }
    return menu->pending_count < before;
}

int launch_catch_signals(struct error *err)
{
    static const int handled[] = {SIGCHLD, SIGWINCH, SIGTSTP, SIGCONT,
                                  SIGINT,  SIGQUIT,  SIGTERM, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(handled); i++)
        sigaddset(&set, handled[i]);
    /* If it came ignored, the kernel would discard the commands' statuses. */
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int fd = signalfd(-1, &set, SFD_CLOEXEC);
    return fd < 0 ? fail_errno(err, "cannot watch for signals") : fd;
}

int launch_next_signal(struct menu *menu)
{
    struct signalfd_siginfo info;
    if (read(menu->signals, &info, sizeof(info)) != sizeof(info))
        return 0;
    int number = (int)info.ssi_signo;
    if (number == SIGTERM || number == SIGHUP) {
        menu->leaving = true;
        menu->fatal_signal = number;
    }
    return number;
}

static void allow_stops(bool allowed)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTSTP);
    sigprocmask(allowed ? SIG_UNBLOCK : SIG_BLOCK, &set, NULL);
}

void launch_suspend(void)
{
    console_leave();
    kill(0, SIGTSTP);
    allow_stops(true);
    allow_stops(false);
}

/* The command shares the menu's process group: its Ctrl-Z stops both, and `fg` continues both. A
 * Ctrl-C at one of its questions is for the command alone. */
static int wait_in_foreground(struct menu *menu, pid_t pid)
{
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        int number = launch_next_signal(menu);
        if (number == menu->fatal_signal && number)
            kill(pid, number);
        /* A signalfd takes a signal even while it is not blocked. */
        if (number == SIGTSTP)
            raise(SIGTSTP);
    }
    return spawn_exit_code(status);
}

/* Late answers to the agent's queries may still arrive, so not just any byte will do. */
static void wait_until_read(struct menu *menu, int code)
{
    struct pollfd fds[] = {{STDIN_FILENO, POLLIN, 0}, {menu->signals, POLLIN, 0}};
    console_want_keys(true);
    dprintf(STDOUT_FILENO, "\nEnded with status %d. Enter returns to the menu.", code);
    uint32_t key = PRESS_NONE;
    while (!menu->leaving && key != PRESS_ENTER && key != PRESS_ESCAPE && key != CONTROL('C')) {
        unsigned char byte;
        if (poll(fds, COUNT(fds), keyboard_patience_ms(&menu->keyboard)) == 0)
            key = keyboard_expire(&menu->keyboard);
        else if (fds[1].revents)
            launch_next_signal(menu);
        else if (read(STDIN_FILENO, &byte, 1) == 1)
            key = keyboard_feed(&menu->keyboard, byte);
        else
            menu->leaving = true;
    }
    dprintf(STDOUT_FILENO, "\n");
    console_want_keys(false);
}

void launch_on_terminal(struct menu *menu, const char *const *arguments, const struct strv *options)
{
    console_leave();
    allow_stops(true);
    pid_t pid = start(menu, arguments, options, NULL);
    int code = pid < 0 ? 0 : wait_in_foreground(menu, pid);
    allow_stops(false);
    if (code != 0 && code != 128 + SIGINT && !menu->leaving)
        wait_until_read(menu, code);
}
