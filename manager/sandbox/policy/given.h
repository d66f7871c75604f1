/* The values of secrets that come with --policy.
 *
 * Rules are copied, shown and sent on, so a rule says only {"given": true}. The value stays here,
 * in the memory of the process that has read it, until it goes to the proxy. */
#pragma once

#include "sandbox/policy/policy.h"

enum {
    SECRET_VALUE_MAX = 16 << 10
};

#define GIVEN_ADVICE \
    "pass it with --policy on each call, or say where it comes from with \"env\", \"file\" or " \
    "\"command\""

/* Fails unless the proxy can put the value into a request. */
int given_check_value(const char *name, const char *value, struct error *err);

/* Moves each "value" out of a policy's object "secrets". `file` is where that is stored, or NULL.
 */
int given_take(cJSON *secrets, const char *file, struct error *err);

/* NULL if there is none. */
const char *given_value(const char *name);
const char *given_file(void);

/* Fails if a policy that is to be saved has such a secret. */
int given_refuse_saving(const struct policy *policy, struct error *err);

/* Salted hashes of the values, by which a later call can tell whether a running box has its own. */
cJSON *given_marks(void);
int given_check_marks(const cJSON *marks, struct error *err);
