/* The guards that hold for one call. They have several sources, and a call must satisfy each: the
 * box's files and saved settings, the box as it runs, and the call's own flags. */
#pragma once

#include "session/guard/guard.h"

enum guard_source {
    GUARD_FILES,
    GUARD_PROJECT, /* what box.json asks for, which no other file replaces */
    GUARD_RUNNING,
    GUARD_AGENT, /* the flags that the running agent was started with */
    GUARD_FLAGS,
    GUARD_SOURCES
};

struct guard_rules {
    struct policy sources[GUARD_SOURCES];
    struct policy all; /* the sources one after the other, and then the strictest of each limit */
};

#define autoguards CLEANUP(guard_rules_free)

/* `running` is NULL unless the box runs. */
int guard_rules_load(const struct guard_call *call, const struct running_box *running,
                     struct guard_rules *rules, struct error *err);
void guard_rules_free(struct guard_rules *rules);

/* Fails for a flag that asks for less than the box has. */
int guard_rules_check_flags(const struct guard_rules *rules, struct error *err);

/* Whether they let a call reach more than the box's other calls do, where the mode of approval is
 * not the caller's own choice. */
bool guard_rules_flags_widen(const struct guard_rules *rules);

/* These fail where deny_commands, or allow_commands, keeps a program from being started. */
int guard_rules_check_denied(const struct guard_rules *rules, const char *program,
                             struct error *err);
int guard_rules_check_allowed(const struct guard_rules *rules, const char *program,
                              struct error *err);

/* Whether PATH or a folder of the system provides it: not so for ./git. */
bool guard_rules_is_systems(const char *program);

/* Whether any layer has a word to say about guards. */
bool guard_rules_are_named(const struct layers *layers);

/* The rule that sets this mode of approval, or NULL. Modes from different sources all hold. */
const struct rule *guard_rules_mode(const struct guard_rules *rules, const char *mode);

/* Whether any call could be refused. */
bool guard_rules_are_on(const struct guard_rules *rules);

/* Adds the rules about a call's output. */
void guard_rules_tighten(const struct guard_rules *rules, struct policy *flags);
