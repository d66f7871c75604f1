#include "base/spawn.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Runs between vfork and exec, so it makes system calls only. Returns errno. */
static int become(const struct spawn *spawn, int *staged)
{
    static char *const no_env[] = {NULL};
    int count = (int)spawn->fd_count;
    /* Sources first move above every target, so that no move overwrites a later source. */
    for (int i = 0; i < count; i++) {
        int source = spawn->fds[i] >= 0 ? spawn->fds[i] : open("/dev/null", O_RDWR | O_CLOEXEC);
        staged[i] = source >= count ? source : fcntl(source, F_DUPFD_CLOEXEC, count);
        if (staged[i] < 0)
            return errno;
    }
    for (int i = 0; i < count; i++)
        if (dup2(staged[i], i) < 0)
            return errno;
    io_close_from(count);
    if (spawn->new_session && setsid() < 0)
        return errno;
    /* libc will not reset its own two signals, which its posix_spawn leaves ignored. */
    static const struct sigaction by_default;
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, &by_default, NULL, (size_t)NSIG / 8);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(spawn->path, spawn->argv, spawn->env ? spawn->env : no_env);
    return errno;
}

pid_t spawn_start(const struct spawn *spawn, struct error *err)
{
    int *staged = xresize(NULL, spawn->fd_count, sizeof(int));
    volatile int failure = 0;
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    // NOLINTBEGIN(*vfork*,*Vfork*): posix_spawn cannot close unknown descriptors before glibc 2.34
    pid_t pid = vfork();
    if (pid == 0) {
        failure = become(spawn, staged);
        _exit(127);
    }
    // NOLINTEND(*vfork*,*Vfork*)
    if (pid < 0)
        failure = errno;
    sigprocmask(SIG_SETMASK, &before, NULL);
    mem_free(&staged);
    if (!failure)
        return pid;
    if (pid > 0)
        spawn_wait(pid);
    errno = failure;
    error_set_errno(err, "cannot start %s", spawn->path);
    return failure == ENOENT ? fail_hint(err, "install box again") : -1;
}

int spawn_exit_code(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int spawn_wait(pid_t pid)
{
    int status;
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return -1;
    return spawn_exit_code(status);
}

char *spawn_program_path(const char *name)
{
    autofree char *self = file_link_text(AT_FDCWD, "/proc/self/exe");
    autofree char *folder = path_parent(self ? self : "/usr/bin/box");
    autofree char *path =
        xformat("%s/%s/%s/%s", folder, text_ends(folder, "/libexec/box") ? "../.." : "..",
                text_is(name, "box") ? "bin" : "libexec/box", name);
    return path_clean(path);
}
