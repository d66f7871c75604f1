/* Sends sanitizer reports and coverage counters to files that are mapped before main. Writing to
 * them then takes no descriptor, path or system call, so no confinement or signal loses them. */
#include "tests/probe/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* plugin.py makes and reads this file. `used` goes on counting once the text is full. */
static struct {
    _Atomic unsigned long long used;
    char text[(4 << 20) - 8];
} * reports;

/* The runtimes' interface. Defining the variable leaves the profile's start to this file. */
int __llvm_profile_runtime;
void __llvm_profile_initialize_file(void);
int __llvm_profile_is_continuous_mode_enabled(void);
const char *__asan_default_options(void);
const char *__ubsan_default_options(void);
int __lsan_is_turned_off(void);
void __sanitizer_on_print(const char *text);
void __ubsan_handle_pointer_overflow_abort(void *where, uintptr_t base, uintptr_t result);
void __wrap___ubsan_handle_pointer_overflow(void *where, uintptr_t base, uintptr_t result);
int __real_setrlimit(int resource, const struct rlimit *limit);
int __wrap_setrlimit(int resource, const struct rlimit *limit);

/* A confined process cannot start the symbolizer, so plugin.py names the frames. */
const char *__asan_default_options(void)
{
    return "symbolize=0:handle_abort=1:handle_sigill=1:detect_stack_use_after_return=1:"
           "quarantine_size_mb=16:malloc_context_size=10:max_uar_stack_size_log=16";
}

const char *__ubsan_default_options(void)
{
    return "symbolize=0:print_stacktrace=1";
}

/* In a box, /proc does not show a tracer that is outside, so a child tries to become one. */
static bool can_be_traced(void)
{
    pid_t self = getpid();
    int status = 1;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_UNTRACED, 0, 0, 0, 0);
    if (child == 0)
        syscall(SYS_exit, syscall(SYS_ptrace, PTRACE_SEIZE, self, 0, 0) < 0);
    return child > 0 && waitpid(child, &status, __WALL) == child && status == 0;
}

/* The search for leaks reads /proc and traces the process, which can have only one tracer. */
int __lsan_is_turned_off(void)
{
    char status[1024] = "";
    int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 1;
    bool possible = read(fd, status, sizeof(status) - 1) > 0 && strstr(status, "TracerPid:\t0\n");
    close(fd);
    /* Init lets nothing trace it until the search begins: see plugin.py. */
    bool is_job = getpid() != 1 && strcmp(probe_folder(), PROBE_INSIDE) == 0;
    return !possible || (is_job && !can_be_traced());
}

/* The runtime is in the middle of a report, so this calls nothing that it intercepts. */
void __sanitizer_on_print(const char *text)
{
    size_t len = 0;
    while (((const volatile char *)text)[len])
        len++;
    if (!reports)
        return;
    unsigned long long at = atomic_fetch_add(&reports->used, len);
    for (size_t i = 0; i < len && at + i < sizeof(reports->text); i++)
        ((volatile char *)reports->text)[at + i] = text[i];
}

/* NULL + 0 is the end of an empty list. gcc and clang both define it, as the next C standard
 * does, but older releases of clang report it. */
void __wrap___ubsan_handle_pointer_overflow(void *where, uintptr_t base, uintptr_t result)
{
    if (base || result)
        __ubsan_handle_pointer_overflow_abort(where, base, result);
}

/* ASan's shadow memory counts as data, and is beyond any such limit from the start. */
int __wrap_setrlimit(int resource, const struct rlimit *limit)
{
    return resource == RLIMIT_DATA ? 0 : __real_setrlimit(resource, limit);
}

const char *probe_folder(void)
{
    return access(PROBE_INSIDE, F_OK) == 0 ? PROBE_INSIDE : PROBE_OUTSIDE;
}

/* A process whose reports would be lost must not run. */
static _Noreturn void give_up(const char *path)
{
    fprintf(stderr, "%s: cannot map %s: %s; this build runs only under `make sanitize`\n",
            program_invocation_short_name, path, strerror(errno));
    _exit(99);
}

static void map_reports(const char *folder)
{
    char path[64];
    snprintf(path, sizeof(path), "%s/reports", folder);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    void *mapped = mmap(NULL, sizeof(*reports), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        give_up(path);
    reports = mapped;
    close(fd);
}

/* %m is one file for each program, which all its processes share; %c maps it. */
static void map_counters(const char *folder)
{
    char path[64];
    snprintf(path, sizeof(path), "%s/%%m%%c.profraw", folder);
    char **given = environ, setting[96];
    snprintf(setting, sizeof(setting), "LLVM_PROFILE_FILE=%s", path);
    /* The runtime reads and sets variables, and none of that must show to the program. */
    environ = (char *[]){setting, NULL};
    mode_t mask = umask(0);
    __llvm_profile_initialize_file();
    umask(mask);
    environ = given;
    if (!__llvm_profile_is_continuous_mode_enabled())
        give_up(path);
}

static __attribute__((constructor)) void probe_start(int argc, char **argv)
{
    const char *folder = probe_folder();
    /* `box doctor` runs `box-helper --version` where all is read-only, and checks its status. */
    if (argc == 2 && strcmp(argv[1], "--version") == 0 && access(folder, W_OK) < 0)
        return;
    map_reports(folder);
    map_counters(folder);
    errno = 0;
}
