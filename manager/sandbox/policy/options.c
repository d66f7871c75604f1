#include "sandbox/policy/options.h"

#include "base/path.h"
#include "base/text.h"
#include "sandbox/policy/net_options.h"
#include "session/term/keys.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum {
    NUMBER_MAX = 1000000000
};

static int check_variable_pattern(const char *value, struct error *err)
{
    if (value[strspn(value, WORD "*?.-")] != '\0')
        return fail(err, "'%s' is not a variable's name; write NAME, or a pattern like AWS_*",
                    value);
    return 0;
}

static int check_pair(const char *value, struct error *err)
{
    size_t name = strspn(value, WORD ".-");
    if (name == 0 || value[name] != '=')
        return fail(err, "'%s' is not NAME=VALUE; --allow-env NAME passes one of yours on", value);
    return 0;
}

int option_check_name(const char *value, struct error *err)
{
    if (!*value || value[strspn(value, WORD "-")] != '\0' || value[0] == '-' || strlen(value) > 64)
        return fail(err, "'%s' is not a name; use up to 64 letters, digits, - and _", value);
    return 0;
}

static int check_login(const char *value, struct error *err)
{
    if (!text_is(value, "shared") && !text_is(value, "private"))
        return fail(err, "'%s' is neither shared nor private", value);
    return 0;
}

static int check_approval(const char *value, struct error *err)
{
    static const char *const modes[] = {"yolo", "manual", "smart", "tenant_isolation"};
    for (size_t i = 0; i < COUNT(modes); i++)
        if (text_is(value, modes[i]))
            return 0;
    return fail(err, "'%s' is no mode of approval; use yolo, manual, smart or tenant_isolation",
                value);
}

/* An entry with arguments would match nothing, and so deny nothing. */
static int check_program(const char *value, struct error *err)
{
    if (strpbrk(value, " \t"))
        return fail(err,
                    "'%s' has a space, and only programs are matched, not their arguments; name "
                    "the program alone, with ? for a space in its name",
                    value);
    return 0;
}

static int check_key(const char *value, struct error *err)
{
    struct key key;
    if (!keys_parse(value, &key))
        return fail(err, "'%s' cannot be the detach key; write one like ctrl-q, or none", value);
    return 0;
}

// clang-format off
const struct option_def option_table[OPT_COUNT] = {
    [OPT_ALLOW_READ] = {"allow_read", "allow-read", 0, TYPE_PATHS, 0, "PATH", "Files",
        "show a host path, read-only", NULL, NULL},
    [OPT_DENY_READ] = {"deny_read", "deny-read", 0, TYPE_PATHS, TIGHTENS, "GLOB", "Files",
        "hide paths, such as '**/.env'", NULL, NULL},
    [OPT_ALLOW_WRITE] = {"allow_write", "allow-write", 0, TYPE_PATHS, 0, "PATH", "Files",
        "show a host path, writable", NULL, NULL},
    [OPT_DENY_WRITE] = {"deny_write", "deny-write", 0, TYPE_PATHS, TIGHTENS, "GLOB", "Files",
        "make paths read-only", NULL, NULL},
    [OPT_VOLUMES] = {"volumes", "volume", 'v', TYPE_VOLUMES, 0, "SRC:DST[:ro|rw]", "Files",
        "show SRC at DST, read-only unless rw", NULL, NULL},
    [OPT_HOME] = {"home", "home", 'H', TYPE_SWITCH, OFF_IS_SAFE, NULL, "Files",
        "show your home, read-only and without secrets", NULL, NULL},
    [OPT_X11] = {"x11", "x11", 'x', TYPE_SWITCH, OFF_IS_SAFE, NULL, "Files",
        "allow the display, audio and GPU", NULL, NULL},
    [OPT_SAME_PATH] = {"same_path", "same-path", 0, TYPE_SWITCH, TIGHTENS, NULL, "Files",
        "start at the project's host path, not /work", NULL, NULL},
    [OPT_CWD] = {"cwd", "cwd", 0, TYPE_TEXT, PER_JOB | TIGHTENS, "DIR", "Files",
        "start in this folder of the box", NULL, NULL},
    [OPT_ALLOW_NET] = {"allow_net", "allow-net", 0, TYPE_HOSTS, 0, "HOSTS", "Network",
        "reach only these hosts", NULL, NULL},
    [OPT_DENY_NET] = {"deny_net", "deny-net", 0, TYPE_HOSTS, TIGHTENS, "HOSTS", "Network",
        "never reach these", NULL, NULL},
    [OPT_ASK_NET] = {"ask_net", "ask-net", 0, TYPE_SWITCH, 0, NULL, "Network",
        "ask you about hosts that are not listed", NULL, NULL},
    [OPT_ASK_TIMEOUT] = {"ask_timeout", "ask-timeout", 0, TYPE_SECONDS, 0, "SECONDS", "Network",
        "how long a question waits", "60", NULL},
    [OPT_SECRETS] = {"secrets", "secret", 0, TYPE_SECRETS, 0, "NAME@HOSTS", "Network",
        "use your variable there, unseen by the box", NULL, NULL},
    [OPT_SEALED] = {"sealed", "sealed", 0, TYPE_SWITCH, 0, NULL, "Network",
        "hide the agent's keys; ask about other hosts", NULL, NULL},
    [OPT_PUBLISH] = {"publish", "publish", 0, TYPE_PORTS, 0, "[HOSTPORT:]PORT", "Network",
        "put a port of the box on your loopback", NULL, NULL},
    [OPT_HOST_PORTS] = {"host_ports", "host-port", 0, TYPE_PORTS, 0, "PORT", "Network",
        "let the box reach a port on your loopback", NULL, NULL},
    [OPT_ENV] = {"env", "env", 'e', TYPE_PAIRS, PER_JOB, "NAME=VALUE", "Environment",
        "set a variable", NULL, check_pair},
    [OPT_ALLOW_ENV] = {"allow_env", "allow-env", 0, TYPE_NAMES, PER_JOB, "NAMES", "Environment",
        "pass variables of yours on", NULL, check_variable_pattern},
    [OPT_DENY_ENV] = {"deny_env", "deny-env", 0, TYPE_NAMES, PER_JOB | TIGHTENS, "NAMES",
        "Environment", "keep variables out", NULL, check_variable_pattern},
    [OPT_TIMEOUT] = {"timeout", "timeout", 0, TYPE_SECONDS, PER_JOB | LIMITS, "SECONDS", "Limits",
        "end the command after this time", NULL, NULL},
    [OPT_CPU_SECONDS] = {"cpu_seconds", "cpu-seconds", 0, TYPE_SECONDS, PER_JOB | LIMITS, "SECONDS",
        "Limits", "end it after this much processor time", NULL, NULL},
    [OPT_MEMORY_MB] = {"memory_mb", "memory-mb", 0, TYPE_NUMBER, PER_JOB | LIMITS, "MIB", "Limits",
        "end it when it uses more memory", NULL, NULL},
    [OPT_PIDS] = {"pids", "pids", 0, TYPE_NUMBER, PER_JOB | LIMITS, "COUNT", "Limits",
        "end it when it has more processes and threads", NULL, NULL},
    [OPT_MAX_OUTPUT] = {"max_output", "max-output", 0, TYPE_NUMBER, PER_JOB | LIMITS, "BYTES",
        "Limits", "cut each output stream here", NULL, NULL},
    [OPT_RATE_LIMIT] = {"rate_limit", "rate-limit", 0, TYPE_NUMBER, PER_JOB | LIMITS, "CALLS",
        "Limits", "refuse a tenant's calls past this many a minute", NULL, NULL},
    [OPT_IDLE_TIMEOUT] = {"idle_timeout", "idle-timeout", 0, TYPE_SECONDS, 0, "SECONDS",
        "Limits", "keep a box without agent up after its last job", "300", NULL},
    [OPT_SNAPSHOT] = {"snapshot", "snapshot", 0, TYPE_SWITCH, PER_CLIENT, NULL, "Undo",
        "take a snapshot first; on for an agent", NULL, NULL},
    [OPT_RESTORE] = {"restore", "restore", 0, TYPE_SWITCH, PER_CLIENT, NULL, "Undo",
        "with run: take all changes back at the end", NULL, NULL},
    [OPT_SNAPSHOT_PATHS] = {"snapshot_paths", "snapshot-paths", 0, TYPE_PATHS, PER_CLIENT, "PATH",
        "Undo", "cover these paths, not the whole project", NULL, NULL},
    [OPT_SNAPSHOT_EXCLUDE] = {"snapshot_exclude", "snapshot-exclude", 0, TYPE_PATHS, PER_CLIENT,
        "GLOB", "Undo", "leave these out, such as '**/*.iso'", NULL, NULL},
    [OPT_SNAPSHOT_MB] = {"snapshot_mb", "snapshot-mb", 0, TYPE_NUMBER, PER_CLIENT, "MIB", "Undo",
        "the most that one snapshot may cover", "2048", NULL},
    [OPT_APPROVAL] = {"approval", "approval", 0, TYPE_TEXT, PER_JOB, "MODE", "Guards",
        "yolo, manual, smart or tenant_isolation", "yolo", check_approval},
    [OPT_ALLOW_COMMANDS] = {"allow_commands", "allow-commands", 0, TYPE_NAMES, PER_JOB, "NAMES",
        "Guards", "refuse to start any other program", NULL, check_program},
    [OPT_DENY_COMMANDS] = {"deny_commands", "deny-commands", 0, TYPE_NAMES, PER_JOB | TIGHTENS,
        "NAMES", "Guards", "refuse to start these", NULL, check_program},
    [OPT_REDACT] = {"redact", "redact", 0, TYPE_SWITCH, PER_JOB | ON_IS_SAFE, NULL, "Guards",
        "blank out secrets and keys in the output", NULL, NULL},
    [OPT_REDACT_PII] = {"redact_pii", "redact-pii", 0, TYPE_SWITCH, PER_JOB | ON_IS_SAFE, NULL,
        "Guards", "and e-mail addresses, phone and id numbers", NULL, NULL},
    [OPT_TENANT] = {"tenant", "tenant", 0, TYPE_TEXT, PER_CLIENT | BY_NAME, "NAME", "Guards",
        "use this tenant's boxes, logins and snapshots", NULL, option_check_name},
    [OPT_PROFILE] = {"profile", "profile", 0, TYPE_NAMES, TIGHTENS, "NAMES", "Other",
        "add named policies, such as read-only", NULL, option_check_name},
    [OPT_AGENT] = {"agent", "agent", 0, TYPE_TEXT, 0, "NAME", "Other",
        "the agent to start; the box remembers it", NULL, option_check_name},
    [OPT_LOGIN] = {"login", "login", 0, TYPE_TEXT, 0, "shared|private", "Other",
        "use the login of all boxes, or one of its own", "shared", check_login},
    [OPT_USER] = {"user", "user", 0, TYPE_TEXT, TIGHTENS, "NAME", "Other",
        "the user's name inside the box", NULL, option_check_name},
    [OPT_ALLOW_NESTED] = {"allow_nested", "allow-nested", 0, TYPE_SWITCH, OFF_IS_SAFE, NULL, "Other",
        "allow sandboxes inside the box", NULL, NULL},
    [OPT_STRICT_SANDBOX] = {"strict_sandbox", "strict-sandbox", 0, TYPE_SWITCH, ON_IS_SAFE, NULL,
        "Other", "fail if any layer of confinement is missing", NULL, NULL},
    [OPT_ALLOW_ALL] = {"allow_all", "allow-all", 0, TYPE_SWITCH, OFF_IS_SAFE | BY_NAME, NULL, "Other",
        "give all your files, variables and network", NULL, NULL},
    [OPT_NO_SANDBOX] = {"no_sandbox", "no-sandbox", 0, TYPE_SWITCH, OFF_IS_SAFE | BY_NAME, NULL,
        "Other", "run on the host, with no sandbox at all", NULL, NULL},
    [OPT_DETACH_KEY] = {"detach_key", "detach-key", 0, TYPE_TEXT, PER_CLIENT, "KEY", "Other",
        "the key that detaches", "ctrl-\\", check_key},
    [OPT_DEBUG] = {"debug", "debug", 0, TYPE_SWITCH, PER_CLIENT | TIGHTENS, NULL, "Other",
        "print each rule and mount at the start", NULL, NULL},
};
// clang-format on

int option_by_key(const char *key, struct error *err)
{
    const char *nearest = NULL;
    unsigned best = 4;
    for (int id = 0; id < OPT_COUNT; id++)
        if (text_is(option_table[id].key, key))
            return id;
    for (int id = 0; id < OPT_COUNT; id++) {
        unsigned to_key = text_distance(key, option_table[id].key);
        unsigned to_flag = text_distance(key, option_table[id].flag);
        if (to_key < best || to_flag < best) {
            best = to_key < to_flag ? to_key : to_flag;
            nearest = option_table[id].key;
        }
    }
    if (nearest && best < strlen(key))
        return fail(err, "unknown key \"%s\"; did you mean \"%s\"?", key, nearest);
    return fail(err, "unknown key \"%s\"; `box help policy` lists the keys", key);
}

int volume_parse(const char *text, struct volume *volume, struct error *err)
{
    autofree char *rest = xstrdup(text);
    bool writable = text_ends(rest, ":rw");
    if (writable || text_ends(rest, ":ro"))
        rest[strlen(rest) - 3] = '\0';
    /* The source may hold colons; the target may not. */
    char *colon = strrchr(rest, ':');
    if (!colon || colon == rest || (colon[1] != '/' && !path_within(colon + 1, "~")))
        return fail(err, "'%s' is not SRC:DST[:ro|rw] with an absolute DST, like ~/data:/data:rw",
                    text);
    autofree char *target = path_expand(colon + 1, "/box", "/");
    *volume = (struct volume){xstrndup(rest, (size_t)(colon - rest)), path_clean(target), writable};
    return 0;
}

char *volume_print(const char *source, const struct volume *volume)
{
    return xformat("%s:%s:%s", source, volume->target, volume->writable ? "rw" : "ro");
}

void volume_free(struct volume *volume)
{
    free(volume->source);
    free(volume->target);
}

static char *normalize_seconds(const char *value, struct error *err)
{
    char *end;
    double seconds = strtod(value, &end);
    if (value[strspn(value, "0123456789.")] == '\0' && *end == '\0' && seconds <= NUMBER_MAX)
        return xformat("%.13g", seconds > 0 && seconds < 0.001 ? 0.001 : seconds);
    error_set(err, "'%s' is not a number of seconds; write one like 30 or 0.5", value);
    return NULL;
}

char *option_normalize(enum option_id id, const char *value, struct error *err)
{
    const struct option_def *option = &option_table[id];
    autovolume struct volume volume = {0};
    autosecret struct secret_rule secret = {0};
    uint64_t number;
    uint16_t outer, inner;
    if (id == OPT_ALLOW_NET && (!*value || net_is_switch(value) || text_is(value, NET_EMPTY_LIST)))
        return xstrdup(*value ? value : NET_EMPTY_LIST);
    if (!*value || (option->type != TYPE_PAIRS && strlen(value) > 2 * PATH_MAX)) {
        error_set(err, "the value is %s", *value ? "too long" : "empty");
        return NULL;
    }
    if (option->check && option->check(value, err) < 0)
        return NULL;
    switch (option->type) {
    case TYPE_SWITCH:
        if (text_is(value, "true") || text_is(value, "false"))
            return xstrdup(value);
        error_set(err, "'%s' is neither true nor false", value);
        return NULL;
    case TYPE_SECONDS:
        return normalize_seconds(value, err);
    case TYPE_NUMBER:
        if (text_number(value, NUMBER_MAX, &number))
            return xformat("%" PRIu64, number);
        error_set(err, "'%s' is not a whole number from 0 to %d", value, NUMBER_MAX);
        return NULL;
    case TYPE_VOLUMES:
        return volume_parse(value, &volume, err) < 0 ? NULL : volume_print(volume.source, &volume);
    case TYPE_HOSTS:
        return net_normalize_host(value, err);
    case TYPE_PORTS:
        if (net_parse_ports(value, id == OPT_PUBLISH, &outer, &inner, err) < 0)
            return NULL;
        return id == OPT_PUBLISH ? xformat("%u:%u", outer, inner) : xformat("%u", inner);
    case TYPE_SECRETS:
        return secret_rule_parse(value, &secret, err) < 0 ? NULL : secret_rule_print(&secret);
    default:
        return xstrdup(value);
    }
}
