/* The guards that hold for one call. They come from several sources, and the call must satisfy each
 * source by itself, so that none can loosen another. */
#pragma once

#include "session/guard/guard.h"

/* Those before GUARD_FLAGS are the box's, and not the caller's choice. */
enum guard_source {
    GUARD_FILES,   /* the configuration files and the box's saved settings, as they are now */
    GUARD_PROJECT, /* what box.json asks for, which no other file can replace */
    GUARD_RUNNING, /* what the running box was started with */
    GUARD_AGENT,   /* the flags that the running agent was started with */
    GUARD_FLAGS,   /* the call's own flags */
    GUARD_SOURCES
};

struct guard_rules {
    struct policy sources[GUARD_SOURCES];

    /* All sources merged. For redact, redact_pii, max_output and rate_limit, the strictest wins. */
    struct policy all;
};

#define autoguards CLEANUP(guard_rules_free)

/* Collects the rules for a call. `running` is NULL unless the box is running. */
int guard_rules_load(const struct guard_call *call, const struct running_box *running,
                     struct guard_rules *rules, struct error *err);
void guard_rules_free(struct guard_rules *rules);

/* Fails for a flag that would loosen one of the box's guards. */
int guard_rules_check_flags(const struct guard_rules *rules, struct error *err);

/* Whether the call's flags let it reach more than the box's other calls do. Always false if the box
 * itself asks for no approval. */
bool guard_rules_flags_widen(const struct guard_rules *rules);

/* Fails if deny_commands names the program. */
int guard_rules_check_denied(const struct guard_rules *rules, const char *program,
                             struct error *err);

/* Fails if a source has allow_commands, and that does not name the program. */
int guard_rules_check_allowed(const struct guard_rules *rules, const char *program,
                              struct error *err);

/* Whether a program comes from PATH or from a folder of the system, unlike ./git. */
bool guard_rules_is_system_program(const char *program);

/* Whether the layers say anything that the guards would have to check. */
bool guard_rules_are_named(const struct layers *layers);

/* Returns the rule that sets this mode of approval, or NULL. The modes of all sources hold. */
const struct rule *guard_rules_mode(const struct guard_rules *rules, const char *mode);

/* Whether any call could be refused. */
bool guard_rules_are_on(const struct guard_rules *rules);

/* Adds the strictest rules about a call's output to `flags`. */
void guard_rules_tighten(const struct guard_rules *rules, struct policy *flags);
