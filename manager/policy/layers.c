#include "policy/layers.h"

#include "base/text.h"

static int choose_agent(const struct places *places, const char *wanted, struct layers *layers,
                        struct error *err)
{
    if (wanted)
        return agent_load(places, wanted, &layers->agent, err);
    autostrv struct strv names = {0};
    agent_names(places, &names);
    strv_each (name, &names) {
        agent_free(&layers->agent);
        if (agent_load(places, name, &layers->agent, err) < 0)
            return -1;
        autofree char *program = agent_find(&layers->agent, places);
        if (program)
            break;
    }
    layers->agent_is_stand_in = text_is(layers->agent.name, "shell");
    return 0;
}

int layers_load(const struct layers_input *input, struct layers *layers, struct error *err)
{
    autolayers struct layers made = {0};
    autopolicy struct policy above = {0};
    const cJSON *saved = input->record ? json_get(input->record->json, "settings") : NULL;
    if (policy_add_json(&above, saved, "saved settings", err) < 0)
        return -1;
    policy_extend(&above, input->flags);

    /* The agent's profile is the lowest layer, yet the others say which agent it is. */
    if (input->record) {
        if (choose_agent(input->places, policy_text(&above, OPT_AGENT), &made, err) < 0)
            return -1;
        autofree char *layer = xformat("agent %s", made.agent.name);
        if (policy_add(&made.policy, OPT_AGENT, made.agent.name, "base", err) < 0 ||
            policy_add_json(&made.policy, json_get(made.agent.json, "policy"), layer, err) < 0)
            return -1;
    }
    policy_extend(&made.policy, &above);
    *layers = made;
    made = (struct layers){0};
    return 0;
}

void layers_free(struct layers *layers)
{
    policy_free(&layers->policy);
    agent_free(&layers->agent);
    strv_free(&layers->notices);
}
