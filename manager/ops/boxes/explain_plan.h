/* The policy and the plan that the three explain operations describe. */
#pragma once

#include "ops/context.h"
#include "sandbox/plan/plan.h"

struct explained_box {
    struct record record;
    struct layers layers;
    struct plan plan;

    /* The policy of the running box. It is empty if the box does not run, and also if the caller
     * has given options, which ask what a start with those would do. */
    struct policy running;

    struct policy running_only; /* the rules in `running` that the files do not give now */
};

#define autoexplainedbox CLEANUP(explained_box_free)

/* Finds the box, which need not exist yet, and plans it. Changes nothing. */
int explained_box_load(struct op_context *op, const char *name, struct explained_box *box,
                       struct error *err);
void explained_box_free(struct explained_box *box);

/* Whether a rule of `policy` counts: it is part of a list, or no later rule overrides it. */
bool explain_rule_counts(const struct policy *policy, const struct rule *rule);
