/* Parses the arguments into a request. Options for the environment take effect at once. */
#include "helper.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/capability.h>
#include <unistd.h>

#define ALL_NAMESPACES (CLONE_NEWIPC | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWCGROUP)
#define TRY_USER 1U /* among CLONE_NEW* flags */

/* The request so far, and the options that wait for the next operation. */
static struct request *request;
static struct {
    size_t layers;
    const char *perms, *size;
} pending;

struct option;
typedef void handler(const struct option *option, char **args);
static handler add_op, add_layer, set_perms, set_size, set_flag, set_text, set_id, unshare_some,
    set_environment, set_filter, set_status_fd, check_capability, read_args, show;

#define OP(op, op_flags, perms) add_op, .run = (op), .flags = (op_flags), .mode = (perms)
#define FIELD(name) .field = offsetof(struct request, name)

static const struct option {
    const char *name;
    const char *operands; /* their names, each after a space */
    handler *handle;
    op_function *run;
    unsigned flags; /* of the operation, or the namespaces to unshare */
    mode_t mode;    /* the default, if --perms applies */
    size_t field;   /* where in the request the value goes */
} options[] = {
    {"--ro-bind", " SRC DEST", OP(op_bind, OP_READ_ONLY, 0)},
    {"--bind", " SRC DEST", OP(op_bind, 0, 0)},
    {"--dev-bind", " SRC DEST", OP(op_bind, OP_DEVICES, 0)},
    {"--ro-bind-try", " SRC DEST", OP(op_bind, OP_READ_ONLY | OP_OPTIONAL, 0)},
    {"--bind-try", " SRC DEST", OP(op_bind, OP_OPTIONAL, 0)},
    {"--dev-bind-try", " SRC DEST", OP(op_bind, OP_DEVICES | OP_OPTIONAL, 0)},
    {"--ro-bind-fd", " FD DEST", OP(op_bind_fd, OP_READ_ONLY, 0)},
    {"--bind-fd", " FD DEST", OP(op_bind_fd, 0, 0)},
    {"--ro-bind-data", " FD DEST", OP(op_bind_data, OP_READ_ONLY, 0600)},
    {"--bind-data", " FD DEST", OP(op_bind_data, 0, 0600)},
    {"--file", " FD DEST", OP(op_file, 0, 0666)},
    {"--dir", " DEST", OP(op_dir, 0, 0755)},
    {"--symlink", " TARGET DEST", OP(op_symlink, 0, 0)},
    {"--mount-symlink", " TARGET DEST", OP(op_mount_symlink, OP_READ_ONLY, 0)},
    {"--tmpfs", " DEST", OP(op_tmpfs, 0, 0755)},
    {"--proc", " DEST", OP(op_proc, 0, 0)},
    {"--dev", " DEST", OP(op_dev, 0, 0)},
    {"--overlay-src", " SRC", .handle = add_layer},
    {"--overlay", " RWSRC WORKDIR DEST", OP(op_overlay, 0, 0)},
    {"--tmp-overlay", " DEST", OP(op_overlay, 0, 0)},
    {"--ro-overlay", " DEST", OP(op_overlay, OP_READ_ONLY, 0)},
    {"--chmod", " OCTAL DEST", OP(op_chmod, 0, 0)},
    {"--remount-ro", " DEST", OP(op_remount_ro, 0, 0)},
    {"--perms", " OCTAL", .handle = set_perms},
    {"--size", " BYTES", .handle = set_size},
    {"--unshare-all", "", unshare_some, .flags = ALL_NAMESPACES | TRY_USER},
    {"--unshare-user", "", unshare_some, .flags = CLONE_NEWUSER},
    {"--unshare-user-try", "", unshare_some, .flags = TRY_USER},
    {"--unshare-ipc", "", unshare_some, .flags = CLONE_NEWIPC},
    {"--unshare-pid", "", unshare_some, .flags = CLONE_NEWPID},
    {"--unshare-net", "", unshare_some, .flags = CLONE_NEWNET},
    {"--unshare-uts", "", unshare_some, .flags = CLONE_NEWUTS},
    {"--unshare-cgroup", "", unshare_some, .flags = CLONE_NEWCGROUP},
    {"--unshare-cgroup-try", "", unshare_some, .flags = CLONE_NEWCGROUP},
    {"--share-net", "", unshare_some, .flags = 0},
    {"--all-local", "", set_flag, FIELD(all_local)},
    {"--disable-userns", "", set_flag, FIELD(disable_userns)},
    {"--uid", " UID", set_id, FIELD(uid)},
    {"--gid", " GID", set_id, FIELD(gid)},
    {"--hostname", " NAME", set_text, FIELD(hostname)},
    {"--chdir", " DIR", set_text, FIELD(chdir)},
    {"--setenv", " VAR VALUE", .handle = set_environment},
    {"--unsetenv", " VAR", .handle = set_environment},
    {"--clearenv", "", .handle = set_environment},
    {"--argv0", " VALUE", set_text, FIELD(argv0)},
    {"--seccomp", " FD", .handle = set_filter},
    {"--cap-drop", " CAP", .handle = check_capability},
    {"--new-session", "", set_flag, FIELD(new_session)},
    {"--die-with-parent", "", set_flag, FIELD(die_with_parent)},
    {"--as-pid-1", "", set_flag, FIELD(as_pid_1)},
    {"--exact-sources", "", set_flag, FIELD(exact_sources)},
    {"--json-status-fd", " FD", .handle = set_status_fd},
    {"--args", " FD", .handle = read_args},
    {"--help", "", .handle = show},
    {"--version", "", .handle = show},
};

static uintmax_t parse_number(const char *option, const char *text, int base, uintmax_t most)
{
    char *end;
    errno = 0;
    uintmax_t value = strtoull(text, &end, base);
    if (text[0] < '0' || text[0] > '9' || *end || errno || value > most)
        fail(base == 8 ? "%s takes an octal number up to %jo, not '%s'"
                       : "%s takes a number up to %ju, not '%s'",
             option, most, text);
    return value;
}

/* The command never inherits a descriptor that an option names. */
static int parse_fd(const char *option, const char *text)
{
    int fd = (int)parse_number(option, text, 10, INT_MAX);
    MUST(fcntl(fd, F_SETFD, FD_CLOEXEC), "%s %d", option, fd);
    return fd;
}

static int count_operands(const struct option *option)
{
    int count = 0;
    for (const char *c = option->operands; *c; c++)
        count += *c == ' ';
    return count;
}

static void append(struct op op)
{
    if (request->op_count == MAX_OPS)
        fail("more than %d file system options", MAX_OPS);
    request->ops[request->op_count++] = op;
}

static void add_op(const struct option *option, char **args)
{
    int count = count_operands(option);
    const char *perms = option->run == op_chmod ? args[0] : pending.perms;
    mode_t mode = option->mode ? option->mode : 0755;
    if (option->run == op_overlay && pending.layers < (option->flags & OP_READ_ONLY ? 2 : 1))
        fail("%s needs %s --overlay-src before it", option->name, option->flags ? "two" : "an");
    append((struct op){
        .run = option->run,
        .flags = option->flags,
        .source = count > 1 ? args[0] : NULL,
        .workdir = count > 2 ? args[1] : NULL,
        .dest = args[count - 1],
        .size = pending.size,
        .fd = strncmp(option->operands, " FD", 3) == 0 ? parse_fd(option->name, args[0]) : -1,
        .mode = perms ? (mode_t)parse_number("a mode", perms, 8, 07777) : mode,
        .layers = pending.layers,
    });
    memset(&pending, 0, sizeof pending);
}

static void add_layer(const struct option *option, char **args)
{
    if (++pending.layers > MAX_LAYERS)
        fail("more than %d %s for one overlay", MAX_LAYERS, option->name);
    append((struct op){.source = args[0], .fd = -1});
}

static void set_perms(const struct option *option UNUSED, char **args)
{
    pending.perms = args[0];
}

static void set_size(const struct option *option, char **args)
{
    if (parse_number(option->name, args[0], 0, SIZE_MAX / 2) == 0)
        fail("%s must be more than 0", option->name);
    pending.size = args[0];
}

static void set_flag(const struct option *option, char **args UNUSED)
{
    *((bool *)request + option->field) = true;
}

static void set_text(const struct option *option, char **args)
{
    memcpy((char *)request + option->field, args, sizeof *args);
}

static void set_id(const struct option *option, char **args)
{
    id_t id = (id_t)parse_number(option->name, args[0], 10, UINT32_MAX - 1);
    memcpy((char *)request + option->field, &id, sizeof id);
}

static void unshare_some(const struct option *option, char **args UNUSED)
{
    request->try_userns |= option->flags & TRY_USER;
    request->namespaces |= option->flags & ~TRY_USER;
    request->namespaces &= option->flags ? ~0U : ~(unsigned)CLONE_NEWNET; /* --share-net */
}

static void set_environment(const struct option *option, char **args)
{
    int count = count_operands(option);
    if (count == 0)
        clearenv();
    else if ((count == 1 ? unsetenv(args[0]) : setenv(args[0], args[1], 1)) < 0)
        fail_with(errno, "%s: cannot change the variable '%s'", option->name, args[0]);
}

static void set_filter(const struct option *option, char **args)
{
    size_t size, unit = sizeof(struct sock_filter);
    int fd = parse_fd(option->name, args[0]);
    void *code = fd_read_all(fd, BPF_MAXINSNS * unit, &size, option->name);
    if (size == 0 || size % unit)
        fail("%s: %zu bytes are not a compiled BPF program", option->name, size);
    free(request->filter.filter);
    request->filter = (struct sock_fprog){(unsigned short)(size / unit), code};
}

static void set_status_fd(const struct option *option, char **args)
{
    request->status_fd = parse_fd(option->name, args[0]);
}

/* Every capability is dropped in any case. */
static void check_capability(const struct option *option, char **args)
{
    if (strcasecmp(args[0], "ALL") != 0 && cap_from_name(args[0], &(cap_value_t){0}) < 0)
        fail("%s: unknown capability '%s'", option->name, args[0]);
}

static void show(const struct option *option, char **args UNUSED)
{
    bool help = strcmp(option->name, "--help") == 0;
    puts(help ? "Usage: box-helper [OPTION...] [--] COMMAND [ARG...]\n"
                "Run COMMAND in a new, empty root. box-helper(1) explains these options:\n"
              : "box-helper " BOX_VERSION);
    for (size_t i = 0; help && i < COUNT(options); i++)
        printf("  %s%s\n", options[i].name, options[i].operands);
    MUST(fflush(stdout), "cannot write to standard output");
    _exit(0);
}

/* Fails if an option that modifies the next operation stands before one it does not apply to. */
static void check_pending(const struct option *next)
{
    if (pending.perms && !next->mode && next->handle != set_size)
        fail("--perms must be followed by --dir, --tmpfs, --file or --[ro-]bind-data");
    if (pending.size && next->run != op_tmpfs && next->handle != set_perms)
        fail("--size must be followed by --tmpfs");
    if (pending.layers && next->run != op_overlay && next->handle != add_layer)
        fail("--overlay-src must be followed by --overlay, --tmp-overlay or --ro-overlay");
}

/* Takes one option with its operands, and returns what follows. */
static char **parse_option(char **args, bool from_file)
{
    const struct option *option = options;
    while (strcmp(option->name, args[0]) != 0)
        if (++option == options + COUNT(options))
            fail("unsupported option %s (--help lists the supported ones)", args[0]);
    int count = count_operands(option);
    for (int i = 1; i <= count; i++)
        if (!args[i])
            fail("%s takes%s", option->name, option->operands);
    if (request->setuid && (option->run == op_overlay || option->handle == set_id))
        fail("%s is not available when box-helper is setuid", option->name);
    if (from_file && option->handle == read_args)
        fail("--args cannot stand in the data of another --args");
    check_pending(option);
    option->handle(option, args + 1);
    return args + 1 + count;
}

/* The request points into the data, which therefore stays allocated. */
static void read_args(const struct option *option, char **args)
{
    size_t size, count = 0;
    char *data = fd_read_all(parse_fd(option->name, args[0]), MAX_ARGS_BYTES, &size, option->name);
    for (char *word = data; word < data + size; word += strlen(word) + 1)
        count++;
    char **words = calloc(count + 1, sizeof *words);
    if (!words)
        fail("out of memory");
    for (size_t i = 0; i < count; i++, data += strlen(data) + 1)
        words[i] = data;
    for (char **rest = words; *rest;)
        rest = parse_option(rest, true);
    free(words);
}

/* Checks the options against each other, and settles whether to create a user namespace. */
static void settle(void)
{
    if (request->disable_userns && !(request->namespaces & CLONE_NEWUSER))
        fail("--disable-userns needs --unshare-user");
    if (request->hostname && !(request->namespaces & CLONE_NEWUTS))
        fail("--hostname needs --unshare-uts");
    if (request->as_pid_1 && !(request->namespaces & CLONE_NEWPID))
        fail("--as-pid-1 needs --unshare-pid");
    bool new_ids = request->uid != request->caller_uid || request->gid != request->caller_gid;
    bool required = request->caller_uid != 0 || (request->namespaces & CLONE_NEWUSER);
    if (new_ids && !required && !request->try_userns)
        fail("--uid and --gid need --unshare-user");
    request->namespaces |= CLONE_NEWNS | (required || request->try_userns ? CLONE_NEWUSER : 0);
    if (required || new_ids)
        request->try_userns = false;
    if (request->setuid)
        request->namespaces &= ~(unsigned)CLONE_NEWUSER;
}

void options_parse(struct request *into, char **argv)
{
    request = into;
    request->status_fd = -1;
    while (*argv && argv[0][0] == '-' && strcmp(*argv, "--") != 0)
        argv = parse_option(argv, false);
    check_pending(&(struct option){0});
    request->command = *argv && strcmp(*argv, "--") == 0 ? argv + 1 : argv;
    if (!request->command[0])
        fail("no command to run (see --help)");
    settle();
}
