/* Compiles a box's seccomp filter to BPF at build time, and prints it as C arrays.
 *
 * The filter denies the system calls that reach past the namespaces, or that add much attack
 * surface in the kernel. All others are allowed: debuggers and Unix sockets are part of real work.
 *
 * Usage: make-filter [ARCH], where ARCH is libseccomp's name for the target of a cross build. */
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define VERSION_NUMBER(major, minor, micro) (10000 * (major) + 100 * (minor) + (micro))

/* The kernel reads only this part of an argument of type int, so a rule must ignore the rest. */
#define LOW_32_BITS UINT32_MAX

enum {
    OPTIMIZE_BINARY_TREE = 2, /* a value of SCMP_FLTATR_CTL_OPTIMIZE */
    INIT_PID = 1,
    BYTES_PER_LINE = 16
};

static const char *const denied_calls[] = {
    /* Keyrings are not namespaced. */
    "add_key", "request_key", "keyctl",
    /* These add much attack surface. */
    "io_uring_setup", "io_uring_enter", "io_uring_register", "bpf", "perf_event_open",
    "userfaultfd",
    /* These act on the machine itself. */
    "init_module", "finit_module", "delete_module", "kexec_load", "kexec_file_load", "syslog",
    "open_by_handle_at", "acct", "swapon", "swapoff"};

/* Programs of the machine's other ABIs run too, under the same rules. Any further ABI is killed. */
static const struct {
    uint32_t native;
    uint32_t other;
} other_abis[] = {
    {SCMP_ARCH_X86_64, SCMP_ARCH_X86},
    {SCMP_ARCH_X86_64, SCMP_ARCH_X32},
    {SCMP_ARCH_AARCH64, SCMP_ARCH_ARM},
    {SCMP_ARCH_S390X, SCMP_ARCH_S390},
};

static _Noreturn void die(const char *what, int error)
{
    fprintf(stderr, "make-filter: %s: %s\n", what, strerror(error));
    exit(1);
}

/* libseccomp returns a negative errno on failure. */
static void check(int result, const char *what)
{
    if (result < 0)
        die(what, -result);
}

static void deny(scmp_filter_ctx filter, const char *call, int error)
{
    int number = seccomp_syscall_resolve_name(call);

    check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(error), number, 0), call);
}

/* Denies a call when (argument & mask) == value. Arguments count from 0. */
static void deny_when(scmp_filter_ctx filter, const char *call, unsigned argument, uint64_t mask,
                      uint64_t value)
{
    int number = seccomp_syscall_resolve_name(call);
    struct scmp_arg_cmp condition = SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, mask, value);

    check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), number, 1, condition), call);
}

/* Returns a filter that allows every call of the target's ABIs. */
static scmp_filter_ctx new_filter(uint32_t arch)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (!filter)
        die("set-up", ENOMEM);

    if (arch != seccomp_arch_native()) {
        check(seccomp_arch_remove(filter, SCMP_ARCH_NATIVE), "architecture");
        check(seccomp_arch_add(filter, arch), "architecture");
    }
    for (size_t i = 0; i < COUNT(other_abis); i++) {
        if (other_abis[i].native == arch)
            check(seccomp_arch_add(filter, other_abis[i].other), "architecture");
    }
    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "attribute");

    /* When the kernel loads a filter, it runs it once for each call's number, and a binary tree
     * makes that quick. Before release 2.5.4, libseccomp built faulty trees. */
    const struct scmp_version *release = seccomp_version();
    if (VERSION_NUMBER(release->major, release->minor, release->micro) >= VERSION_NUMBER(2, 5, 4))
        check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, OPTIMIZE_BINARY_TREE),
              "attribute");

    return filter;
}

static void add_common_rules(scmp_filter_ctx filter)
{
    for (size_t i = 0; i < COUNT(denied_calls); i++)
        deny(filter, denied_calls[i], EPERM);

    /* These would type into the terminal. */
    deny_when(filter, "ioctl", 1, LOW_32_BITS, TIOCSTI);
    deny_when(filter, "ioctl", 1, LOW_32_BITS, TIOCLINUX);

    /* A vsock reaches the hypervisor from any network namespace. The old socketcall of 32-bit x86
     * hides the family from a filter, so libseccomp lets that call create no socket at all. */
    deny_when(filter, "socket", 0, LOW_32_BITS, AF_VSOCK);

    /* Nothing may set init's resource limits: it enforces the limits of jobs, and later jobs
     * inherit its own. Other processes stay open to prlimit, as they do to signals. */
    struct scmp_arg_cmp targets_init = SCMP_A0(SCMP_CMP_MASKED_EQ, LOW_32_BITS, INIT_PID);
    struct scmp_arg_cmp sets_a_limit = SCMP_A2(SCMP_CMP_NE, 0);
    check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(prlimit64), 2, targets_init,
                           sets_a_limit),
          "prlimit64");
}

static void deny_user_namespaces(scmp_filter_ctx filter, uint32_t arch)
{
    /* On s390x, the first two arguments of clone are swapped. */
    unsigned clone_flags_argument = arch == SCMP_ARCH_S390X ? 1 : 0;

    deny_when(filter, "unshare", 0, CLONE_NEWUSER, CLONE_NEWUSER);
    deny_when(filter, "clone", clone_flags_argument, CLONE_NEWUSER, CLONE_NEWUSER);

    /* A filter cannot see the flags of clone3. On ENOSYS, libc falls back to clone. */
    deny(filter, "clone3", ENOSYS);
}

static void print_array(const char *name, scmp_filter_ctx filter)
{
    FILE *program = tmpfile();
    if (!program)
        die("set-up", errno);

    check(seccomp_export_bpf(filter, fileno(program)), "export");
    rewind(program);

    printf("static const unsigned char %s[] = {", name);
    for (size_t count = 0;; count++) {
        int byte = getc(program);
        if (byte == EOF)
            break;

        if (count % BYTES_PER_LINE == 0)
            printf("\n");
        printf("%d,", byte);
    }
    printf("\n};\n");

    fclose(program);
}

static void print_filter(const char *name, uint32_t arch, bool allow_user_namespaces)
{
    scmp_filter_ctx filter = new_filter(arch);

    add_common_rules(filter);
    if (!allow_user_namespaces)
        deny_user_namespaces(filter, arch);

    print_array(name, filter);
    seccomp_release(filter);
}

int main(int argc, char **argv)
{
    uint32_t arch = seccomp_arch_native();
    if (argc > 1)
        arch = seccomp_arch_resolve_name(argv[1]);
    if (arch == 0)
        die("architecture", EINVAL);

    print_filter("filter_strict", arch, false);
    print_filter("filter_nested", arch, true);
    return 0;
}
