/* Parses the arguments into a request. Options for the environment take effect at once. */
#include "helper.h"

#include <errno.h>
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

enum setting {
    SET_ARGS = OP_REMOUNT_RO + 1,
    SET_UNSHARE,
    SET_UNSHARE_TRY_USER,
    SET_SHARE_NET,
    SET_DISABLE_USERNS,
    SET_UID,
    SET_GID,
    SET_HOSTNAME,
    SET_CHDIR,
    SET_ENV,
    SET_UNSET_ENV,
    SET_CLEAR_ENV,
    SET_ARGV0,
    SET_SECCOMP,
    SET_CAP_DROP,
    SET_NEW_SESSION,
    SET_DIE_WITH_PARENT,
    SET_AS_PID_1,
    SET_STATUS_FD,
    SET_PERMS,
    SET_SIZE,
    SET_HELP,
    SET_VERSION,
};

static const struct option {
    const char *name;
    const char *operands; /* their names, each after a space */
    int action;           /* an op_kind or a setting */
    unsigned flags;       /* of the operation, or the namespaces to unshare */
    mode_t mode;          /* the default, if --perms applies */
} options[] = {
    {"--ro-bind", " SRC DEST", OP_BIND, OP_READ_ONLY, 0},
    {"--bind", " SRC DEST", OP_BIND, 0, 0},
    {"--dev-bind", " SRC DEST", OP_BIND, OP_DEVICES, 0},
    {"--ro-bind-try", " SRC DEST", OP_BIND, OP_READ_ONLY | OP_OPTIONAL, 0},
    {"--bind-try", " SRC DEST", OP_BIND, OP_OPTIONAL, 0},
    {"--dev-bind-try", " SRC DEST", OP_BIND, OP_DEVICES | OP_OPTIONAL, 0},
    {"--ro-bind-fd", " FD DEST", OP_BIND_FD, OP_READ_ONLY, 0},
    {"--bind-fd", " FD DEST", OP_BIND_FD, 0, 0},
    {"--ro-bind-data", " FD DEST", OP_BIND_DATA, OP_READ_ONLY, 0600},
    {"--bind-data", " FD DEST", OP_BIND_DATA, 0, 0600},
    {"--file", " FD DEST", OP_FILE, 0, 0666},
    {"--dir", " DEST", OP_DIR, 0, 0755},
    {"--symlink", " TARGET DEST", OP_SYMLINK, 0, 0},
    {"--mount-symlink", " TARGET DEST", OP_MOUNT_SYMLINK, OP_READ_ONLY, 0},
    {"--tmpfs", " DEST", OP_TMPFS, 0, 0755},
    {"--proc", " DEST", OP_PROC, 0, 0},
    {"--dev", " DEST", OP_DEV, 0, 0},
    {"--overlay-src", " SRC", OP_OVERLAY_SRC, 0, 0},
    {"--overlay", " RWSRC WORKDIR DEST", OP_OVERLAY, 0, 0},
    {"--tmp-overlay", " DEST", OP_OVERLAY, 0, 0},
    {"--ro-overlay", " DEST", OP_OVERLAY, OP_READ_ONLY, 0},
    {"--chmod", " OCTAL DEST", OP_CHMOD, 0, 0},
    {"--remount-ro", " DEST", OP_REMOUNT_RO, 0, 0},
    {"--perms", " OCTAL", SET_PERMS, 0, 0},
    {"--size", " BYTES", SET_SIZE, 0, 0},
    {"--unshare-all", "", SET_UNSHARE_TRY_USER, ALL_NAMESPACES, 0},
    {"--unshare-user", "", SET_UNSHARE, CLONE_NEWUSER, 0},
    {"--unshare-user-try", "", SET_UNSHARE_TRY_USER, 0, 0},
    {"--unshare-ipc", "", SET_UNSHARE, CLONE_NEWIPC, 0},
    {"--unshare-pid", "", SET_UNSHARE, CLONE_NEWPID, 0},
    {"--unshare-net", "", SET_UNSHARE, CLONE_NEWNET, 0},
    {"--unshare-uts", "", SET_UNSHARE, CLONE_NEWUTS, 0},
    {"--unshare-cgroup", "", SET_UNSHARE, CLONE_NEWCGROUP, 0},
    /* Every supported kernel accepts this namespace, so there is nothing to try. */
    {"--unshare-cgroup-try", "", SET_UNSHARE, CLONE_NEWCGROUP, 0},
    {"--share-net", "", SET_SHARE_NET, 0, 0},
    {"--disable-userns", "", SET_DISABLE_USERNS, 0, 0},
    {"--uid", " UID", SET_UID, 0, 0},
    {"--gid", " GID", SET_GID, 0, 0},
    {"--hostname", " NAME", SET_HOSTNAME, 0, 0},
    {"--chdir", " DIR", SET_CHDIR, 0, 0},
    {"--setenv", " VAR VALUE", SET_ENV, 0, 0},
    {"--unsetenv", " VAR", SET_UNSET_ENV, 0, 0},
    {"--clearenv", "", SET_CLEAR_ENV, 0, 0},
    {"--argv0", " VALUE", SET_ARGV0, 0, 0},
    {"--seccomp", " FD", SET_SECCOMP, 0, 0},
    {"--cap-drop", " CAP", SET_CAP_DROP, 0, 0},
    {"--new-session", "", SET_NEW_SESSION, 0, 0},
    {"--die-with-parent", "", SET_DIE_WITH_PARENT, 0, 0},
    {"--as-pid-1", "", SET_AS_PID_1, 0, 0},
    {"--json-status-fd", " FD", SET_STATUS_FD, 0, 0},
    {"--args", " FD", SET_ARGS, 0, 0},
    {"--help", "", SET_HELP, 0, 0},
    {"--version", "", SET_VERSION, 0, 0},
};

/* The request so far, and the options that wait for the next operation. */
struct parser {
    struct request *request;
    size_t op_room, layers;
    bool has_perms;
    mode_t perms;
    const char *size;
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

static void parse_filter(struct sock_fprog *filter, const char *option, const char *text)
{
    size_t size, unit = sizeof(struct sock_filter);
    free(filter->filter);
    filter->filter =
        (void *)fd_read_all(parse_fd(option, text), BPF_MAXINSNS * unit, &size, option);
    if (size == 0 || size % unit)
        fail("%s: %zu bytes are not a compiled BPF program", option, size);
    filter->len = (unsigned short)(size / unit);
}

static _Noreturn void print_and_exit(bool help)
{
    puts(help ? "Usage: box-helper [OPTION...] [--] COMMAND [ARG...]\n"
                "Run COMMAND in a new, empty root. box-helper(1) explains these options:\n"
              : "box-helper " BOX_VERSION);
    for (size_t i = 0; help && i < COUNT(options); i++)
        printf("  %s%s\n", options[i].name, options[i].operands);
    MUST(fflush(stdout), "cannot write to standard output");
    _exit(0);
}

/* Fails if an option that modifies the next operation stands before one it does not apply to. */
static void check_pending(const struct parser *parser, int action, bool takes_perms)
{
    if (parser->has_perms && !takes_perms && action != SET_SIZE)
        fail("--perms must be followed by --dir, --tmpfs, --file or --[ro-]bind-data");
    if (parser->size && action != OP_TMPFS && action != SET_PERMS)
        fail("--size must be followed by --tmpfs");
    if (parser->layers && action != OP_OVERLAY_SRC && action != OP_OVERLAY)
        fail("--overlay-src must be followed by --overlay, --tmp-overlay or --ro-overlay");
}

static struct op *append_op(struct parser *parser)
{
    struct request *request = parser->request;
    if (request->op_count == MAX_OPS)
        fail("more than %d file system options", MAX_OPS);
    if (request->op_count == parser->op_room) {
        parser->op_room = parser->op_room ? 2 * parser->op_room : 64;
        request->ops = reallocarray(request->ops, parser->op_room, sizeof *request->ops);
        if (!request->ops)
            fail("out of memory");
    }
    return &request->ops[request->op_count++];
}

static void add_op(struct parser *parser, const struct option *option, char **args, int count)
{
    struct op *op = append_op(parser);
    *op = (struct op){
        .kind = (enum op_kind)option->action,
        .flags = option->flags,
        .source = count > 1 || option->action == OP_OVERLAY_SRC ? args[0] : NULL,
        .workdir = count > 2 ? args[1] : NULL,
        .dest = args[count - 1],
        .size = parser->size,
        .fd = strncmp(option->operands, " FD", 3) == 0 ? parse_fd(option->name, args[0]) : -1,
        .mode = parser->has_perms ? parser->perms : (option->mode ? option->mode : 0755),
        .layers = parser->layers,
    };
    if (op->kind == OP_CHMOD)
        op->mode = (mode_t)parse_number(option->name, args[0], 8, 07777);
    if (op->kind == OP_OVERLAY && op->layers < (op->flags & OP_READ_ONLY ? 2 : 1))
        fail("%s needs %s --overlay-src before it", option->name, op->flags ? "two" : "an");
    parser->layers = op->kind == OP_OVERLAY_SRC ? parser->layers + 1 : 0;
    if (parser->layers > MAX_LAYERS)
        fail("more than %d --overlay-src for one overlay", MAX_LAYERS);
    parser->has_perms = false;
    parser->size = NULL;
}

static void apply_setting(struct parser *parser, const struct option *option, char **args)
{
    struct request *request = parser->request;
    const char *name = option->name;
    switch ((enum setting)option->action) {
    case SET_UNSHARE_TRY_USER:
        request->try_userns = true;
        request->namespaces |= option->flags;
        break;
    case SET_UNSHARE:
        request->namespaces |= option->flags;
        break;
    case SET_SHARE_NET:
        request->namespaces &= ~(unsigned)CLONE_NEWNET;
        break;
    case SET_DISABLE_USERNS:
        request->disable_userns = true;
        break;
    case SET_UID:
        request->uid = (uid_t)parse_number(name, args[0], 10, UINT32_MAX - 1);
        break;
    case SET_GID:
        request->gid = (gid_t)parse_number(name, args[0], 10, UINT32_MAX - 1);
        break;
    case SET_HOSTNAME:
        request->hostname = args[0];
        break;
    case SET_CHDIR:
        request->chdir = args[0];
        break;
    case SET_ENV:
        MUST(setenv(args[0], args[1], 1), "%s %s", name, args[0]);
        break;
    case SET_UNSET_ENV:
        MUST(unsetenv(args[0]), "%s %s", name, args[0]);
        break;
    case SET_CLEAR_ENV:
        clearenv();
        break;
    case SET_ARGV0:
        request->argv0 = args[0];
        break;
    case SET_SECCOMP:
        parse_filter(&request->filter, name, args[0]);
        break;
    case SET_CAP_DROP: /* all are dropped in any case */
        if (strcasecmp(args[0], "ALL") != 0 && cap_from_name(args[0], &(cap_value_t){0}) < 0)
            fail("%s: unknown capability '%s'", name, args[0]);
        break;
    case SET_NEW_SESSION:
        request->new_session = true;
        break;
    case SET_DIE_WITH_PARENT:
        request->die_with_parent = true;
        break;
    case SET_AS_PID_1:
        request->as_pid_1 = true;
        break;
    case SET_STATUS_FD:
        request->status_fd = parse_fd(name, args[0]);
        break;
    case SET_PERMS:
        parser->perms = (mode_t)parse_number(name, args[0], 8, 07777);
        parser->has_perms = true;
        break;
    case SET_SIZE:
        if (parse_number(name, args[0], 10, SIZE_MAX / 2) == 0)
            fail("%s must be more than 0", name);
        parser->size = args[0] + strspn(args[0], "0"); /* the kernel would read 010 as octal */
        break;
    case SET_ARGS:
        fail("%s cannot stand in the data of another %s", name, name);
    case SET_HELP:
    case SET_VERSION:
        print_and_exit(option->action == SET_HELP);
    }
}

/* Takes one option with its operands, and returns what follows. */
static char **parse_option(struct parser *parser, char **args)
{
    const struct option *option = options;
    while (strcmp(option->name, args[0]) != 0)
        if (++option == options + COUNT(options))
            fail("unsupported option %s (--help lists the supported ones)", args[0]);
    int count = 0;
    for (const char *c = option->operands; *c; c++)
        if (*c == ' ' && !args[++count])
            fail("%s takes%s", option->name, option->operands);
    int action = option->action;
    if (parser->request->setuid && (action == OP_OVERLAY || action == SET_UID || action == SET_GID))
        fail("%s is not available when box-helper is setuid", option->name);
    check_pending(parser, action, option->mode != 0);
    if (action < SET_ARGS)
        add_op(parser, option, args + 1, count);
    else
        apply_setting(parser, option, args + 1);
    return args + 1 + count;
}

/* The request points into the data, which therefore stays allocated. */
static void parse_args_file(struct parser *parser, const char *fd)
{
    size_t size, count = 0;
    char *data = fd_read_all(parse_fd("--args", fd), MAX_ARGS_BYTES, &size, "--args");
    for (char *word = data; word < data + size; word += strlen(word) + 1)
        count++;
    char **words = calloc(count + 1, sizeof *words);
    if (!words)
        fail("out of memory");
    for (size_t i = 0; i < count; i++, data += strlen(data) + 1)
        words[i] = data;
    for (char **rest = words; *rest;)
        rest = parse_option(parser, rest);
    free(words);
}

/* Checks the options against each other, and settles whether to create a user namespace. */
static void settle(struct request *request)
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

void options_parse(struct request *request, char **argv)
{
    struct parser parser = {.request = request};
    request->status_fd = -1;
    while (*argv && argv[0][0] == '-') {
        if (strcmp(*argv, "--") == 0) {
            argv++;
            break;
        }
        if (strcmp(*argv, "--args") == 0 && argv[1]) {
            parse_args_file(&parser, argv[1]);
            argv += 2;
        } else {
            argv = parse_option(&parser, argv);
        }
    }
    check_pending(&parser, SET_HELP, false);
    if (!*argv)
        fail("no command to run (see --help)");
    request->command = argv;
    settle(request);
}
