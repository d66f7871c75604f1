/* A policy: option values in the order of their layers. Lists add up; else the last one counts. */
#pragma once

#include "base/json.h"
#include "sandbox/policy/options.h"

enum {
    POLICY_VERSION = 1,
    POLICY_RULES_MAX = 4096
};

struct rule {
    enum option_id option;
    char *value; /* in its standard form */
    char *layer; /* where it comes from, for people */
};

struct policy {
    struct rule *rules;
    size_t count;
};

#define autopolicy CLEANUP(policy_free)

/* Runs the statement with `const struct rule *name` bound to each rule of an option. */
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here
#define policy_each(name, policy, id) \
    for (const struct rule *name = policy_next(policy, id, NULL); name; \
         (name) = policy_next(policy, id, name))
// NOLINTEND(bugprone-macro-parentheses)

const struct rule *policy_next(const struct policy *policy, enum option_id id,
                               const struct rule *after);

int policy_add(struct policy *policy, enum option_id id, const char *value, const char *layer,
               struct error *err);
void policy_add_rule(struct policy *policy, const struct rule *rule);
void policy_extend(struct policy *policy, const struct policy *later);

/* Adds one key of a JSON object, or all of them but "version" and "$schema". */
int policy_add_item(struct policy *policy, const cJSON *item, const char *layer, struct error *err);
int policy_add_json(struct policy *policy, const cJSON *object, const char *layer,
                    struct error *err);

/* The values that count, as an object that policy_add_json reads. */
cJSON *policy_to_json(const struct policy *policy);

/* The rule that decides an option which is not a list, or NULL. */
const struct rule *policy_last(const struct policy *policy, enum option_id id);

/* These fall back on the option's default. */
const char *policy_text(const struct policy *policy, enum option_id id);
bool policy_is_on(const struct policy *policy, enum option_id id);
uint64_t policy_number(const struct policy *policy, enum option_id id);
uint64_t policy_ms(const struct policy *policy, enum option_id id);

bool policy_has(const struct policy *policy, enum option_id id, const char *value);

/* Rewrites paths given in the folder `cwd`, so that relative ones start at the project. */
void policy_anchor(struct policy *policy, const char *cwd, const char *project);

/* A rule as the flag that would give it, and what sets a box apart, such as "home,x11". */
NEVER_NULL char *policy_flag(const struct rule *rule);
NEVER_NULL char *policy_modes(const struct policy *policy);

void policy_free(struct policy *policy);
