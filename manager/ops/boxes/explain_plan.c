#include "ops/boxes/explain_plan.h"

#include "ops/lookup.h"
#include "sandbox/backend/backend.h"

bool explain_rule_counts(const struct policy *policy, const struct rule *rule)
{
    return option_is_list(rule->option) || rule == policy_last(policy, rule->option);
}

/* Gives a notice for each rule that has been configured since the box started. */
static void warn_of_pending_rules(const struct op_context *op, const struct policy *configured,
                                  const struct policy *running)
{
    for (size_t i = 0; i < configured->count; i++) {
        const struct rule *rule = &configured->rules[i];
        if (!explain_rule_counts(configured, rule))
            continue;
        if (policy_has(running, rule->option, rule->value))
            continue;

        autofree char *flag = policy_flag(rule);
        op_notice(op, "the running box does not have %s (%s) until its next start", flag,
                  rule->layer);
    }
}

/* A running box has the options that it was started with, whatever the files say by now. This
 * makes `input` include them, as if they were flags. */
static int add_running_rules(const struct op_context *op, struct explained_box *box,
                             struct layers_input *input, struct error *err)
{
    bool box_exists = box->record.json != NULL;
    if (op->policy.count > 0 || !box_exists)
        return 0;

    autoclient struct client client = CLIENT_NONE;
    struct error not_running;
    if (client_connect(&op->places, box->record.id, &client, &not_running) < 0)
        return 0;
    policy_extend(&box->running, &client.box->policy);

    autolayers struct layers configured = {0};
    if (layers_load(input, &configured, err) < 0)
        return -1;

    for (size_t i = 0; i < box->running.count; i++) {
        const struct rule *rule = &box->running.rules[i];
        if (!policy_has(&configured.policy, rule->option, rule->value))
            policy_add_rule(&box->running_only, rule);
    }
    input->flags = &box->running_only;

    warn_of_pending_rules(op, &configured.policy, &box->running);
    return 0;
}

int explained_box_load(struct op_context *op, const char *name, struct explained_box *box,
                       struct error *err)
{
    if (lookup_box_or_preview(op, name, &box->record, err) < 0)
        return -1;
    policy_anchor(&op->policy, op->places.cwd, box->record.path);

    struct layers_input input = op_layers_input(op, box->record.path, &box->record);
    if (add_running_rules(op, box, &input, err) < 0)
        return -1;
    if (layers_load(&input, &box->layers, err) < 0)
        return -1;
    if (backend_make_plan(&input, &box->layers, &box->plan, err) < 0)
        return -1;

    op_notices(op, &box->plan.notices);
    return 0;
}

void explained_box_free(struct explained_box *box)
{
    plan_free(&box->plan);
    layers_free(&box->layers);
    policy_free(&box->running);
    policy_free(&box->running_only);
    record_free(&box->record);
}
