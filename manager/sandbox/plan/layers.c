#include "sandbox/plan/layers.h"

#include "base/path.h"
#include "base/text.h"
#include "profiles/builtin.h"
#include "registry/project.h"
#include "sandbox/agent/sealed.h"
#include "sandbox/policy/net_options.h"
#include "sandbox/policy/tenant.h"
#include "sandbox/policy/trust.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PROFILES_MAX = 64
};

/* The layers above the agent's, each by itself. */
struct stack {
    const struct places *places;
    struct policy config, profiles, project, saved;
    struct policy project_profiles; /* those that only box.json names, and so no better than it */
    struct strv profile_names;
    struct project_policy file;
};

static void stack_free(struct stack *stack)
{
    struct policy *all[] = {&stack->config, &stack->profiles, &stack->project, &stack->saved,
                            &stack->project_profiles};
    for (size_t i = 0; i < COUNT(all); i++)
        policy_free(all[i]);
    strv_free(&stack->profile_names);
    config_text_free(&stack->file.config);
}

int layers_add_file(struct policy *policy, const struct config_text *file, const char *layer,
                    struct error *err)
{
    const cJSON *item, *version = json_get(file->json, "version");
    /* First, as a newer format may have any keys. */
    if (version && policy_add_item(policy, version, layer, err) < 0)
        return config_text_blame(file, "version", err);
    cJSON_ArrayForEach (item, file->json)
        if (policy_add_item(policy, item, layer, err) < 0)
            return config_text_blame(file, item->string, err);
    return 0;
}

void layers_profile_names(const struct places *places, struct strv *names)
{
    builtin_list("named", names);
    config_text_list(places->config, "profiles", names);
}

static int add_profiles(struct stack *stack, const struct policy *naming, struct policy *into,
                        struct error *err);

static int add_profile(struct stack *stack, const struct rule *naming, struct policy *into,
                       struct error *err)
{
    const char *name = naming->value;
    if (strv_has(&stack->profile_names, name))
        return 0;
    if (stack->profile_names.count == PROFILES_MAX)
        return fail(err, "a box takes at most %d profiles", PROFILES_MAX);
    strv_add(&stack->profile_names, name);
    autofree char *path = xformat("%s/profiles/%s.json", stack->places->config, name);
    autofree char *layer = xformat("profile %s", name), *builtin = path_join("named", name);
    autoconfig struct config_text file = {0};
    autopolicy struct policy rules = {0};
    if (config_text_load(path, &file, err) < 0)
        return -1;
    if (!file.json && !(file.json = builtin_load(builtin))) {
        autostrv struct strv names = {0};
        layers_profile_names(stack->places, &names);
        autofree char *list = strv_join(&names, ", ");
        return fail(err, "there is no profile '%s' (%s); choose one of %s, or write %s", name,
                    naming->layer, list, path);
    }
    /* A profile builds on those that it names. */
    if (layers_add_file(&rules, &file, layer, err) < 0 ||
        add_profiles(stack, &rules, into, err) < 0)
        return -1;
    if (policy_last(&rules, OPT_TENANT))
        return fail(err, "%s: a profile cannot choose the tenant; " TENANT_ADVICE, path);
    policy_extend(into, &rules);
    return 0;
}

static int add_profiles(struct stack *stack, const struct policy *naming, struct policy *into,
                        struct error *err)
{
    policy_each (rule, naming, OPT_PROFILE)
        if (add_profile(stack, rule, into, err) < 0)
            return -1;
    return 0;
}

/* A throw-away box keeps to what the project's own box has saved. */
static int load_saved(const struct layers_input *input, struct policy *saved, struct error *err)
{
    autorecord struct record found = {0};
    autofree char *marker = input->project ? path_join(input->project, ".box/id") : NULL;
    autofree char *notice = NULL;
    struct stat info;
    if (!input->record && marker && lstat(marker, &info) == 0 && info.st_uid == getuid() &&
        project_claim(input->places, input->project, 0, &found, &notice, err) < 0 &&
        err->code != EEXIST && err->code != ENOENT && err->kind != ERROR_REFUSED)
        return -1;
    const cJSON *settings = json_get((input->record ? input->record : &found)->json, "settings");
    if (policy_add_json(saved, settings, "saved settings", err) < 0)
        return fail_hint(err, "`box config unset KEY` removes it");
    return 0;
}

static int load_stack(const struct layers_input *input, struct stack *stack, struct error *err)
{
    autofree char *path = path_join(input->places->config, "config.json");
    autoconfig struct config_text config = {0};
    if (config_text_load(path, &config, err) < 0 ||
        layers_add_file(&stack->config, &config, "config.json", err) < 0 ||
        (input->project && trust_read(input->places, input->project, &stack->file, err) < 0) ||
        layers_add_file(&stack->project, &stack->file.config, PROJECT_POLICY, err) < 0 ||
        load_saved(input, &stack->saved, err) < 0)
        return -1;
    const struct policy *users[] = {&stack->config, &stack->saved, input->flags};
    for (size_t i = 0; i < COUNT(users); i++)
        if (add_profiles(stack, users[i], &stack->profiles, err) < 0)
            return -1;
    return add_profiles(stack, &stack->project, &stack->project_profiles, err);
}

static int choose_agent(const struct stack *stack, const struct policy *flags,
                        struct layers *layers, struct error *err)
{
    const struct policy *rising[] = {&stack->config,  &stack->profiles, &stack->project_profiles,
                                     &stack->project, &stack->saved,    flags};
    for (size_t i = COUNT(rising); i-- > 0;) {
        const struct rule *wanted = policy_last(rising[i], OPT_AGENT);
        bool is_the_projects =
            rising[i] == &stack->project || rising[i] == &stack->project_profiles;
        if (wanted && (!is_the_projects || stack->file.trust == TRUST_GIVEN))
            return agent_load(stack->places, wanted->value, &layers->agent, err);
    }
    autostrv struct strv names = {0};
    agent_names(stack->places, &names);
    strv_each (name, &names) {
        agent_free(&layers->agent);
        if (agent_load(stack->places, name, &layers->agent, err) < 0)
            return -1;
        autofree char *program = agent_find(&layers->agent, stack->places);
        if (program)
            break;
    }
    layers->agent_is_stand_in = text_is(layers->agent.name, "shell");
    return 0;
}

/* Whether a rule gives no more than the layers below it do. */
static bool only_tightens(const struct rule *rule, const struct policy *below,
                          bool has_whole_network)
{
    /* Any filter is less than the host's whole network; but a list would add to the user's own. */
    if (rule->option == OPT_ALLOW_NET)
        return text_is(rule->value, "false") ||
               (has_whole_network && !text_is(rule->value, "true"));
    if (rule->option == OPT_ASK_NET || rule->option == OPT_SEALED)
        return has_whole_network;
    unsigned traits = option_table[rule->option].traits;
    if (traits & LIMITS) {
        struct policy alone = {(struct rule *)rule, 1};
        uint64_t wanted = policy_ms(&alone, rule->option), given = policy_ms(below, rule->option);
        return given == 0 || (wanted != 0 && wanted <= given);
    }
    if (rule->option == OPT_LOGIN && text_is(rule->value, "private"))
        return true;
    return traits & (TIGHTENS | (text_is(rule->value, "true") ? ON_IS_SAFE : OFF_IS_SAFE));
}

/* In `policy` it would replace the user's mode or lengthen their list, unless they have none. */
static void add_project_guard(const struct rule *rule, const struct policy *users,
                              struct layers *layers)
{
    if (rule->option == OPT_APPROVAL ? policy_has(users, OPT_APPROVAL, "yolo")
                                     : !policy_last(users, rule->option))
        policy_add_rule(&layers->policy, rule);
    policy_add_rule(&layers->project_guards, rule);
}

static void add_project_rules(const struct policy *rules, const struct policy *users,
                              struct layers *layers)
{
    bool has_whole_network = net_mode_of(users) == NET_HOST;
    for (const struct rule *rule = rules->rules; rule < rules->rules + rules->count; rule++) {
        if (rule->option == OPT_APPROVAL || rule->option == OPT_ALLOW_COMMANDS) {
            add_project_guard(rule, users, layers);
            continue;
        }
        const struct option_def *option = &option_table[rule->option];
        bool tightens = only_tightens(rule, &layers->policy, has_whole_network);
        if (!tightens && (option->traits & USER_ONLY)) {
            strv_add_owned(&layers->notices, xformat("%s never comes from " PROJECT_POLICY
                                                     "; give --%s if you mean it",
                                                     option->key, option->flag));
            continue;
        }
        /* A list of hosts that narrows an agent's network widens that of `box run`. */
        if (!only_tightens(rule, &layers->policy, false))
            policy_add_rule(&layers->widening, rule);
        if (tightens || layers->project_trusted)
            policy_add_rule(&layers->policy, rule);
        else
            policy_add_rule(&layers->left_out, rule);
    }
}

static void note_left_out(const struct stack *stack, struct layers *layers)
{
    autostrv struct strv keys = {0};
    for (size_t i = 0; i < layers->left_out.count; i++)
        strv_add_unique(&keys, option_table[layers->left_out.rules[i].option].key);
    autofree char *list = strv_join(&keys, ", ");
    if (keys.count)
        strv_add_owned(
            &layers->notices,
            xformat(PROJECT_POLICY " %s, so what it widens is left out (%s); `box trust` "
                                   "shows that and asks",
                    stack->file.trust == TRUST_OUTDATED ? "has changed since you trusted it"
                                                        : "is not trusted",
                    list));
}

/* What allow_all and no_sandbox stand for, below every other layer: a deny still beats them. */
static void add_implied(const struct policy *given, struct policy *into)
{
    const char *layer = policy_is_on(given, OPT_NO_SANDBOX)  ? "no_sandbox"
                        : policy_is_on(given, OPT_ALLOW_ALL) ? "allow_all"
                                                             : NULL;
    if (!layer)
        return;
    policy_add_rule(into, &(struct rule){OPT_ALLOW_NET, "true", (char *)layer});
    policy_add_rule(into, &(struct rule){OPT_ALLOW_ENV, "*", (char *)layer});
}

int layers_load(const struct layers_input *input, struct layers *layers, struct error *err)
{
    CLEANUP(stack_free) struct stack stack = {.places = input->places};
    autolayers struct layers made = {0};
    if (load_stack(input, &stack, err) < 0)
        return -1;
    memcpy(made.project_hash, stack.file.hash, sizeof(made.project_hash));
    made.project_trusted = stack.file.trust == TRUST_GIVEN;

    /* The agent's profile is the lowest layer, yet the others say which agent it is. */
    if (input->record) {
        if (choose_agent(&stack, input->flags, &made, err) < 0)
            return -1;
        autofree char *layer = xformat("agent %s", made.agent.name);
        if (policy_add(&made.policy, OPT_AGENT, made.agent.name, "base", err) < 0 ||
            policy_add_json(&made.policy, json_get(made.agent.json, "policy"), layer, err) < 0)
            return -1;
        /* The keys in the caller's environment are not a tenant's, unless a later layer says so. */
        if (input->places->tenant)
            sealed_narrow_policy(&made.agent, &made.policy);
    }
    policy_extend(&made.policy, &stack.config);
    policy_extend(&made.policy, &stack.profiles);
    autopolicy struct policy without_project = {0};
    policy_extend(&without_project, &made.policy);
    policy_extend(&without_project, &stack.saved);
    policy_extend(&without_project, input->flags);
    add_project_rules(&stack.project_profiles, &without_project, &made);
    add_project_rules(&stack.project, &without_project, &made);
    note_left_out(&stack, &made);
    policy_extend(&made.policy, &stack.saved);
    policy_extend(&made.policy, input->flags);

    struct policy whole = {0};
    policy_add_rule(&whole, &(struct rule){OPT_PROFILE, "workspace", "base"});
    add_implied(&made.policy, &whole);
    policy_extend(&whole, &made.policy);
    if (input->places->tenant)
        policy_add_rule(&whole, &(struct rule){OPT_TENANT, input->places->tenant, "this call"});
    policy_free(&made.policy);
    made.policy = whole;
    *layers = made;
    made = (struct layers){0};
    return 0;
}

void layers_free(struct layers *layers)
{
    policy_free(&layers->policy);
    policy_free(&layers->widening);
    policy_free(&layers->left_out);
    policy_free(&layers->project_guards);
    agent_free(&layers->agent);
    strv_free(&layers->notices);
}
