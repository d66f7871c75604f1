/* The last steps before a job's command runs. */
#include "programs/init/init.h"

#include "base/io.h"
#include "base/text.h"
#include "project/fs/protocol.h"
#include "project/fs/serve.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static _Noreturn void give_up(int status, const char *name, const char *what)
{
    autofree char *shown = text_escape(name);
    dprintf(STDERR_FILENO, "box: %s: %s\n", shown, what);
    _exit(status);
}

static _Noreturn void fail_setup(struct error *failure, const char *name, const char *what)
{
    const char *why = xformat("%s: %s", what, strerror(errno));
    error_set(failure, "%s: %s", name, why);
    give_up(125, name, why);
}

static void enter(const char *folder, struct error *failure)
{
    if (folder && chdir(folder) < 0)
        fail_setup(failure, folder, "cannot start in this folder of the box");
}

/* Should the machine run out of memory before the watcher looks, the kernel picks this job. */
static void volunteer_for_oom(void)
{
    /* Only a dumpable process owns its files in /proc, and other jobs can take what it has open. */
    io_close_from(3);
    prctl(PR_SET_DUMPABLE, 1);
    autoclose int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0)
        dprintf(score, "1000");
}

void command_exec(struct job_spec *spec, const int streams[3], int terminal, pid_t keeper,
                  const struct watcher *watcher, struct error *failure)
{
    const char *name = spec->argv.items[0];
    /* In a group of its own, below the keeper, Ctrl-Z really stops it. */
    if (setpgid(0, 0) < 0 || (terminal >= 0 && tcsetpgrp(terminal, getpid()) < 0))
        fail_setup(failure, name, "cannot give it a process group");
    for (int i = 0; i < 3; i++)
        if (dup2(streams[i], i) < 0)
            fail_setup(failure, name, "cannot give it its streams");
    if (watcher_enter(watcher) < 0)
        fail_setup(failure, name, "cannot apply the job's limits");
    if (text_is(name, FS_PROGRAM))
        _exit(fs_serve(spec));
    if (spec->settings.memory_mb)
        volunteer_for_oom();
    if (spec->session && !shell_state_enter(spec, keeper))
        give_up(125, spec->session, "a newer box wrote this session; upgrade box, or name another");
    strv_each (pair, &spec->env_over)
        strv_put(&spec->env, pair);
    enter(spec->cwd, failure);
    enter(spec->cwd_over, failure);
    autofree char *here = getcwd(NULL, 0);
    if (here)
        strv_set(&spec->env, "PWD", here);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    const char *program = spec->argv.items[0];
    environ = (char **)strv_argv(&spec->env);
    execvp(program, spec->argv.items);
    if (errno != ENOENT)
        give_up(126, program, strerror(errno));
    if (strchr(program, '/') && access(program, F_OK) == 0)
        give_up(127, program, "its interpreter is not in the box; --allow-read PATH shows it");
    give_up(127, program, "command not found in the box; --allow-read PATH shows more of the host");
}
