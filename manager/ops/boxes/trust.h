/* Records the user's approval of what a project's box.json widens. Without that approval, only the
 * rules in the file that take access away apply. */
#pragma once

#include "ops/context.h"

/* A rule that needs trust. */
struct trust_item {
    const struct rule *rule;
    bool exposes_secrets; /* it names a path that is known to hold secrets */
};

struct trust_request {
    const char *box;
    bool force; /* do not ask */

    /* Shows what the file asks for, before the user is asked. Not called if that is nothing. */
    void (*preview)(void *data, const char *project, const struct trust_item *items, size_t count);
    void *data;
};

enum trust_outcome {
    TRUST_NOT_NEEDED, /* the file widens nothing, so nothing was recorded */
    TRUST_ALREADY_RECORDED,
    TRUST_NOW_RECORDED,
};

struct trust_result {
    char *project;
    enum trust_outcome outcome;
};

#define autotrustresult CLEANUP(trust_result_free)

void trust_result_free(struct trust_result *result);

/* The project need not have a box yet. Fails if the user does not agree. */
int op_trust(struct op_context *op, const struct trust_request *request,
             struct trust_result *result, struct error *err);

struct trust_revoke_request {
    const char *box;
};

/* Forgets the approval, if there is one. */
int op_trust_revoke(struct op_context *op, const struct trust_revoke_request *request,
                    struct error *err);
