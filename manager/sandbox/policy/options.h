/* The one table of policy options. It gives the flags, the JSON keys, the help and the completions.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum option_id {
    OPT_ALLOW_READ,
    OPT_DENY_READ,
    OPT_ALLOW_WRITE,
    OPT_DENY_WRITE,
    OPT_VOLUMES,
    OPT_HOME,
    OPT_X11,
    OPT_SAME_PATH,
    OPT_CWD,
    OPT_ALLOW_NET,
    OPT_DENY_NET,
    OPT_ASK_NET,
    OPT_ASK_TIMEOUT,
    OPT_SECRETS,
    OPT_SEALED,
    OPT_PUBLISH,
    OPT_HOST_PORTS,
    OPT_ENV,
    OPT_ALLOW_ENV,
    OPT_DENY_ENV,
    OPT_TIMEOUT,
    OPT_CPU_SECONDS,
    OPT_MEMORY_MB,
    OPT_PIDS,
    OPT_MAX_OUTPUT,
    OPT_RATE_LIMIT,
    OPT_IDLE_TIMEOUT,
    OPT_SNAPSHOT,
    OPT_RESTORE,
    OPT_SNAPSHOT_PATHS,
    OPT_SNAPSHOT_EXCLUDE,
    OPT_SNAPSHOT_MB,
    OPT_APPROVAL,
    OPT_ALLOW_COMMANDS,
    OPT_DENY_COMMANDS,
    OPT_REDACT,
    OPT_REDACT_PII,
    OPT_TENANT,
    OPT_PROFILE,
    OPT_AGENT,
    OPT_LOGIN,
    OPT_USER,
    OPT_ALLOW_NESTED,
    OPT_STRICT_SANDBOX,
    OPT_ALLOW_ALL,
    OPT_NO_SANDBOX,
    OPT_DETACH_KEY,
    OPT_DEBUG,
    OPT_COUNT,
};

enum option_type {
    TYPE_SWITCH,  /* "true" or "false"; the flag has a --no- form */
    TYPE_SECONDS, /* may have a fraction */
    TYPE_NUMBER,
    TYPE_TEXT,
    /* The rest are lists. */
    TYPE_PATHS,   /* absolute, or relative to the project */
    TYPE_VOLUMES, /* SRC:DST:MODE, with such a path as SRC */
    TYPE_NAMES,   /* a flag takes several, with commas between */
    TYPE_HOSTS,   /* likewise; see net_options.h for allow_net */
    TYPE_PORTS,   /* likewise; numbers or strings in JSON */
    TYPE_SECRETS,
    TYPE_PAIRS, /* NAME=VALUE; an object in JSON */
};

enum option_trait {
    PER_JOB = 1,      /* may differ between the jobs of one running box */
    PER_CLIENT = 2,   /* concerns only the client that gives it */
    TIGHTENS = 4,     /* any value only takes access away */
    LIMITS = 8,       /* a smaller value takes access away; 0 is no limit */
    OFF_IS_SAFE = 16, /* false only takes access away */
    ON_IS_SAFE = 32,  /* true does */
    BY_NAME = 64,     /* never comes from a project's box.json, trusted or not */
};

struct option_def {
    const char *key;
    const char *flag; /* without the dashes */
    char letter;      /* or 0 */
    enum option_type type;
    unsigned traits;
    const char *value; /* its name in the help */
    const char *topic;
    const char *help;
    const char *base; /* the default, where that is not empty */
    int (*check)(const char *value, struct error *err);
};

extern const struct option_def option_table[OPT_COUNT];

static inline bool option_is_list(enum option_id id)
{
    return option_table[id].type >= TYPE_PATHS;
}

static inline bool option_takes_commas(enum option_id id)
{
    return option_table[id].type >= TYPE_NAMES && option_table[id].type <= TYPE_PORTS;
}

/* The option with that JSON key; else -1, and an error that suggests the nearest. */
int option_by_key(const char *key, struct error *err);

/* Checks a value as people write it, and returns its one standard form. */
char *option_normalize(enum option_id id, const char *value, struct error *err);

/* For the names of agents, profiles and sessions, which become file names. */
int option_check_name(const char *value, struct error *err);

struct volume {
    char *source, *target;
    bool writable;
};

#define autovolume CLEANUP(volume_free)

int volume_parse(const char *text, struct volume *volume, struct error *err);
NEVER_NULL char *volume_print(const char *source, const struct volume *volume);
void volume_free(struct volume *volume);
