/* The last steps inside the finished sandbox: start the command, under a PID 1 if it needs one. */
#include "helper.h"

#include <linux/seccomp.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void enter_folder(const struct request *request)
{
    const char *folder = "/", *home = getenv("HOME");
    if (request->chdir) {
        folder = request->chdir;
        MUST(chdir(folder), "cannot change to %s", folder);
    } else if (request->caller_cwd && chdir(request->caller_cwd) == 0) {
        folder = request->caller_cwd;
    } else if (home && chdir(home) == 0) {
        folder = home;
    }
    MUST(setenv("PWD", folder, 1), "cannot set PWD");
}

/* PID 1: reports the command's status at once, and stays until every process has gone. It runs
 * without the filter, which could deny it these calls; nothing inside can trace it. */
static _Noreturn void reap(pid_t command, int channel)
{
    fd_close_others(&channel, 1);
    int status, code = 1;
    for (pid_t ended; (ended = wait(&status)) > 0;) {
        if (ended != command)
            continue;
        command = 0;
        code = EXIT_CODE(status);
        /* A monitor that is gone or misses this is no reason to end the other processes. */
        if (write(channel, &code, sizeof code) < 0)
            close(channel);
    }
    _exit(code);
}

void command_run(const struct request *request, int channel)
{
    enter_folder(request);
    if (request->new_session)
        MUST(setsid(), "cannot start a new session");
    if ((request->namespaces & CLONE_NEWPID) && !request->as_pid_1) {
        /* PID 1 keeps the caller's environment, and its executable is a file of the host. */
        MUST(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "cannot forbid tracing");
        pid_t command = MUST(fork(), "cannot fork");
        if (command > 0)
            reap(command, channel);
    }
    const char *program = request->command[0];
    if (request->argv0)
        request->command[0] = (char *)request->argv0;
    if (request->filter.len)
        MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &request->filter, 0, 0),
             "cannot load the seccomp filter");
    execvp(program, request->command);
    fail_errno("cannot run %s", program);
}
