/* Runs a command, and lists the system calls of all that it starts, or spoils exactly one.
 *
 * usage: saboteur LOG UID list - - 0 COMMAND...
 *        saboteur LOG UID ACTION ROLE CALL N COMMAND...
 *
 * A role is a program's name, with a + for each fork since it was executed. The Nth CALL of a
 * role meets the ACTION: SIGKILL `before` or `after` it, or an errno, with which it returns undone.
 * strace counts in each process, and so cannot spoil a child's first call but not its parent's.
 *
 * LOG gets "ROLE CALL" for each call that is listed or spoilt. The saboteur runs as root, which
 * leaves setuid bits in force, and stays until the last process has gone. */
#include <elf.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TRACEES_MAX = 1024,
    ROLE_MAX = 32,
    FAILED = 99,
    SYSCALL_STOP = SIGTRAP | 0x80
};

static struct tracee {
    pid_t pid;
    bool doomed; /* it is inside the chosen call */
    char role[ROLE_MAX];
} tracees[TRACEES_MAX];

static struct {
    const char *action, *role;
    int log, call;
    long left;
    bool lists;
} plot;

static long trace(int request, pid_t pid, long address, long data)
{
    return ptrace(request, pid, address, data);
}

static struct tracee *find(pid_t pid)
{
    for (struct tracee *each = tracees; each < tracees + TRACEES_MAX; each++)
        if (each->pid == pid)
            return each;
    return NULL;
}

/* A number from a process's status, or -1 if it has gone. */
static pid_t relative(pid_t pid, const char *key)
{
    char line[256];
    pid_t found = -1;
    snprintf(line, sizeof(line), "/proc/%d/status", pid);
    FILE *file = fopen(line, "re");
    if (!file)
        return -1;
    while (found < 0 && fgets(line, sizeof(line), file))
        if (strncmp(line, key, strlen(key)) == 0)
            found = (pid_t)strtol(line + strlen(key), NULL, 10);
    fclose(file);
    return found;
}

static void name_role(struct tracee *tracee)
{
    char link[32], program[PATH_MAX] = "";
    snprintf(link, sizeof(link), "/proc/%d/exe", tracee->pid);
    if (readlink(link, program, sizeof(program) - 1) > 0)
        snprintf(tracee->role, ROLE_MAX, "%.20s", basename(program));
}

/* A child's first stop may come before its parent's report of the fork, or after it. */
static struct tracee *enroll(pid_t pid)
{
    struct tracee *tracee = find(pid);
    if (tracee)
        return tracee;
    pid_t leader = relative(pid, "Tgid:\t");
    const struct tracee *origin = find(leader == pid ? relative(pid, "PPid:\t") : leader);
    struct tracee made = {.pid = pid};
    snprintf(made.role, ROLE_MAX, "%.30s%s", origin ? origin->role : "", leader == pid ? "+" : "");
    if (!(tracee = find(0)))
        errx(FAILED, "too many processes");
    *tracee = made;
    return tracee;
}

/* On entry, this cancels the call; on exit, it sets the result. */
static void overrule(pid_t pid, bool entry, long result)
{
    struct user_regs_struct registers;
    struct iovec all = {&registers, sizeof(registers)};
    trace(PTRACE_GETREGSET, pid, NT_PRSTATUS, (long)&all);
#if defined(__x86_64__)
    *(entry ? &registers.orig_rax : &registers.rax) = (unsigned long long)(entry ? -1 : result);
#elif defined(__aarch64__)
    if (entry)
        trace(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL,
              (long)&(struct iovec){&(int){-1}, sizeof(int)});
    else
        registers.regs[0] = (unsigned long long)result;
#else
    errx(FAILED, "cannot make a call fail on this architecture");
#endif
    trace(PTRACE_SETREGSET, pid, NT_PRSTATUS, (long)&all);
}

static void note(const char *role, int call)
{
    char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call);
    dprintf(plot.log, "%s %s\n", role, name ? name : "unknown");
    free(name);
}

static void at_call(struct tracee *tracee)
{
    struct __ptrace_syscall_info info;
    if (trace(PTRACE_GET_SYSCALL_INFO, tracee->pid, sizeof(info), (long)&info) < 0)
        return;
    bool entry = info.op == PTRACE_SYSCALL_INFO_ENTRY;
    if (entry && plot.lists)
        note(tracee->role, (int)info.entry.nr);
    else if (entry)
        tracee->doomed = (int)info.entry.nr == plot.call && --plot.left == 0;
    if (!tracee->doomed)
        return;
    if (strcmp(plot.action, entry ? "before" : "after") == 0) {
        note(plot.role, plot.call);
        if (kill(tracee->pid, SIGKILL) < 0)
            err(FAILED, "cannot kill %d", tracee->pid);
    } else if (strcmp(plot.action, "after") != 0) {
        overrule(tracee->pid, entry, -strtol(plot.action, NULL, 10));
        if (!entry)
            note(plot.role, plot.call);
    }
    tracee->doomed = entry;
}

static void at_stop(struct tracee *tracee, int status)
{
    int event = status >> 16, number = WSTOPSIG(status);
    unsigned long child;
    if (number == SYSCALL_STOP)
        at_call(tracee);
    else if (event == PTRACE_EVENT_EXEC)
        name_role(tracee);
    else if (event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_CLONE &&
             trace(PTRACE_GETEVENTMSG, tracee->pid, 0, (long)&child) == 0 &&
             relative((pid_t)child, "Tgid:\t") > 0)
        enroll((pid_t)child);
    /* All others run at full speed. */
    bool watched =
        plot.lists || tracee->doomed || (plot.left > 0 && strcmp(tracee->role, plot.role) == 0);
    if (event == PTRACE_EVENT_STOP && number != SIGTRAP)
        trace(PTRACE_LISTEN, tracee->pid, 0, 0);
    else
        trace(watched ? PTRACE_SYSCALL : PTRACE_CONT, tracee->pid, 0,
              event || number == SYSCALL_STOP ? 0 : number);
}

static pid_t start(uid_t uid, char **command)
{
    int gate[2];
    pid_t pid = pipe2(gate, O_CLOEXEC) < 0 ? -1 : fork();
    if (pid == 0) {
        char byte;
        if (read(gate[0], &byte, 1) == 1 && setgid(uid) == 0 && setuid(uid) == 0)
            execvp(command[0], command);
        err(FAILED, "cannot run %s", command[0]);
    }
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                   PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    if (pid < 0 || trace(PTRACE_SEIZE, pid, 0, options) < 0 || write(gate[1], "", 1) < 0)
        err(FAILED, "cannot trace %s", command[0]);
    return pid;
}

int main(int argc, char **argv)
{
    if (argc < 8)
        errx(FAILED, "usage: saboteur LOG UID ACTION ROLE CALL N COMMAND...");
    plot.log = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    plot.action = argv[3];
    plot.lists = strcmp(plot.action, "list") == 0;
    plot.role = argv[4];
    plot.call = seccomp_syscall_resolve_name(argv[5]);
    plot.left = strtol(argv[6], NULL, 10);
    if (plot.log < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        err(FAILED, "cannot set up");
    pid_t command = start((uid_t)strtol(argv[2], NULL, 10), argv + 7);
    /* The output then ends with the command, though a box may stay. */
    close(STDOUT_FILENO);
    int status, code = FAILED;
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        struct tracee *tracee = enroll(pid);
        if (WIFSTOPPED(status)) {
            at_stop(tracee, status);
            continue;
        }
        tracee->pid = 0;
        if (pid == command)
            code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return code;
}
