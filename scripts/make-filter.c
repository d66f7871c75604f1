/* Compiles the system call filter of a box to BPF at build time, and prints it as C arrays.
 *
 * It denies what reaches past the namespaces or adds much kernel attack surface. Everything else
 * is allowed: debuggers and Unix sockets are part of real work. */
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

static const char *const denied[] = {
    /* Keyrings are not namespaced. */
    "add_key", "request_key", "keyctl",
    /* Attack surface. */
    "io_uring_setup", "io_uring_enter", "io_uring_register", "bpf", "perf_event_open",
    "userfaultfd",
    /* The machine itself. */
    "init_module", "finit_module", "delete_module", "kexec_load", "kexec_file_load", "syslog",
    "open_by_handle_at", "acct", "swapon", "swapoff"};

/* Programs of the machine's other ABIs run too, under the same rules. Any further ABI is killed. */
static const struct {
    uint32_t native, other;
} companions[] = {{SCMP_ARCH_X86_64, SCMP_ARCH_X86},
                  {SCMP_ARCH_X86_64, SCMP_ARCH_X32},
                  {SCMP_ARCH_AARCH64, SCMP_ARCH_ARM},
                  {SCMP_ARCH_S390X, SCMP_ARCH_S390}};

static void check(int result, const char *what)
{
    if (result < 0) {
        fprintf(stderr, "make-filter: %s: %s\n", what, strerror(-result));
        exit(1);
    }
}

static void deny(scmp_filter_ctx filter, const char *call, int code)
{
    check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(code), seccomp_syscall_resolve_name(call), 0),
          call);
}

static void deny_when(scmp_filter_ctx filter, const char *call, unsigned argument, uint64_t mask,
                      uint64_t value)
{
    check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), seccomp_syscall_resolve_name(call), 1,
                           SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, mask, value)),
          call);
}

static void print_filter(const char *name, uint32_t arch, bool nested)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    FILE *program = tmpfile();
    check(filter && program ? 0 : -ENOMEM, "set-up");
    if (arch != seccomp_arch_native()) {
        check(seccomp_arch_remove(filter, SCMP_ARCH_NATIVE), "architecture");
        check(seccomp_arch_add(filter, arch), "architecture");
    }
    for (size_t i = 0; i < COUNT(companions); i++)
        if (companions[i].native == arch)
            check(seccomp_arch_add(filter, companions[i].other), "architecture");
    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "attribute");
    /* On loading a filter the kernel runs it for every call's number, which a tree makes quick.
     * Earlier releases of libseccomp had faults in their trees. */
    const struct scmp_version *release = seccomp_version();
    if (release->major * 10000 + release->minor * 100 + release->micro >= 20504)
        check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "attribute");

    for (size_t i = 0; i < COUNT(denied); i++)
        deny(filter, denied[i], EPERM);
    /* The kernel reads only the low 32 bits of these arguments. */
    deny_when(filter, "ioctl", 1, UINT32_MAX, TIOCSTI);
    deny_when(filter, "ioctl", 1, UINT32_MAX, TIOCLINUX);
    /* It reaches the hypervisor from any network namespace. The old socketcall of 32-bit x86 hides
     * the family from a filter, so libseccomp lets it make no socket at all. */
    deny_when(filter, "socket", 0, UINT32_MAX, AF_VSOCK);
    /* Init enforces the limits of jobs, and later jobs inherit its own. Other processes stay open
     * to prlimit, as they do to signals. */
    check(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(prlimit64), 2,
                           SCMP_A0(SCMP_CMP_MASKED_EQ, UINT32_MAX, 1), SCMP_A2(SCMP_CMP_NE, 0)),
          "prlimit64");
    if (!nested) {
        deny_when(filter, "unshare", 0, CLONE_NEWUSER, CLONE_NEWUSER);
        deny_when(filter, "clone", arch == SCMP_ARCH_S390X, CLONE_NEWUSER, CLONE_NEWUSER);
        /* Its flags are out of a filter's sight; on ENOSYS libc falls back to clone. */
        deny(filter, "clone3", ENOSYS);
    }
    check(seccomp_export_bpf(filter, fileno(program)), "export");
    rewind(program);
    printf("static const unsigned char %s[] = {", name);
    for (int byte, count = 0; (byte = getc(program)) != EOF; count++)
        printf("%s%d,", count % 16 ? "" : "\n", byte);
    printf("\n};\n");
    fclose(program);
    seccomp_release(filter);
}

/* The argument is libseccomp's name for the target, when cross-compiling. */
int main(int argc, char **argv)
{
    uint32_t arch = argc > 1 ? seccomp_arch_resolve_name(argv[1]) : seccomp_arch_native();
    check(arch ? 0 : -EINVAL, "architecture");
    print_filter("filter_strict", arch, false);
    print_filter("filter_nested", arch, true);
    return 0;
}
