#include "session/guard/rules.h"

#include "base/path.h"
#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

static const char *const system_folders[] = {"/bin", "/sbin", "/usr/bin", "/usr/sbin",
                                             "/usr/local/bin"};

static const enum option_id graded[] = {OPT_REDACT, OPT_REDACT_PII, OPT_MAX_OUTPUT, OPT_RATE_LIMIT};

/* Greater is stricter; 0 is off. */
static uint64_t strictness(const struct policy *policy, enum option_id id)
{
    if (option_table[id].type == TYPE_SWITCH)
        return policy_is_on(policy, id);
    return policy_number(policy, id) ? UINT64_MAX - policy_number(policy, id) : 0;
}

/* Of the sources before `end`. */
static const struct policy *strictest(const struct guard_rules *rules, size_t end,
                                      enum option_id id)
{
    const struct policy *best = rules->sources;
    for (size_t i = 1; i < end; i++)
        if (strictness(&rules->sources[i], id) > strictness(best, id))
            best = &rules->sources[i];
    return best;
}

static int load_files(const struct layers_input *box, const struct policy *flags,
                      struct layers *layers, struct error *err)
{
    return layers_load(&(struct layers_input){box->places, box->project, box->record, flags},
                       layers, err);
}

/* A profile that a flag names is the call's too, and must not replace what config.json says. */
static int load_flags(const struct layers_input *box, struct guard_rules *rules, struct error *err)
{
    autolayers struct layers with_profiles = {0};
    if (policy_last(box->flags, OPT_PROFILE) &&
        load_files(box, box->flags, &with_profiles, err) < 0)
        return -1;
    for (size_t i = 0; i < with_profiles.policy.count; i++) {
        const struct rule *rule = &with_profiles.policy.rules[i];
        bool is_the_boxes = false;
        policy_each (known, &rules->sources[GUARD_FILES], rule->option)
            is_the_boxes |= text_is(known->layer, rule->layer);
        if (!is_the_boxes && text_starts(rule->layer, "profile "))
            policy_add_rule(&rules->sources[GUARD_FLAGS], rule);
    }
    policy_extend(&rules->sources[GUARD_FLAGS], box->flags);
    return 0;
}

int guard_rules_load(const struct guard_call *call, const struct running_box *running,
                     struct guard_rules *rules, struct error *err)
{
    struct policy *sources = rules->sources;
    autolayers struct layers fresh = {0};
    const struct layers *files = call->loaded && !call->box.flags->count ? call->loaded : &fresh;
    if (files == &fresh && load_files(&call->box, &(struct policy){0}, &fresh, err) < 0)
        return -1;
    policy_extend(&sources[GUARD_FILES], &files->policy);
    policy_extend(&sources[GUARD_PROJECT], &files->project_guards);
    if (running)
        policy_extend(&sources[GUARD_RUNNING], &running->policy);
    if (running && running->agent_running)
        policy_extend(&sources[GUARD_AGENT], &running->agent_flags);
    if (load_flags(&call->box, rules, err) < 0)
        return -1;
    static const enum guard_source rising[] = {GUARD_RUNNING, GUARD_FILES, GUARD_PROJECT,
                                               GUARD_AGENT, GUARD_FLAGS};
    for (size_t i = 0; i < COUNT(rising); i++)
        policy_extend(&rules->all, &sources[rising[i]]);
    for (size_t i = 0; i < COUNT(graded); i++) {
        const struct policy *best = strictest(rules, GUARD_SOURCES, graded[i]);
        if (strictness(best, graded[i]))
            policy_add_rule(&rules->all, policy_last(best, graded[i]));
    }
    return 0;
}

void guard_rules_free(struct guard_rules *rules)
{
    for (size_t i = 0; i < GUARD_SOURCES; i++)
        policy_free(&rules->sources[i]);
    policy_free(&rules->all);
}

static int refuse_loosening(const struct rule *flag, const struct rule *kept, struct error *err)
{
    autofree char *given = policy_flag(flag);
    return fail(err,
                "%s would loosen %s %s (%s), and a call can only tighten the guards; leave it "
                "out, or change the box's settings",
                given, option_table[kept->option].key, kept->value, kept->layer);
}

int guard_rules_check_flags(const struct guard_rules *rules, struct error *err)
{
    const struct policy *flags = &rules->sources[GUARD_FLAGS];
    for (size_t i = 0; i < COUNT(graded); i++) {
        const struct policy *box = strictest(rules, GUARD_FLAGS, graded[i]);
        const struct rule *flag = policy_last(flags, graded[i]);
        if (flag && strictness(flags, graded[i]) < strictness(box, graded[i]))
            return refuse_loosening(flag, policy_last(box, graded[i]), err);
    }
    const struct rule *flag = policy_last(flags, OPT_APPROVAL);
    for (size_t i = 0; flag && text_is(flag->value, "yolo") && i < GUARD_FLAGS; i++)
        if (!policy_has(&rules->sources[i], OPT_APPROVAL, "yolo"))
            return refuse_loosening(flag, policy_last(&rules->sources[i], OPT_APPROVAL), err);
    return 0;
}

bool guard_rules_flags_widen(const struct guard_rules *rules)
{
    const struct policy *sources = rules->sources, *flags = &sources[GUARD_FLAGS];
    bool is_imposed = false;
    for (size_t i = 0; i < GUARD_FLAGS; i++)
        is_imposed |= !policy_has(&sources[i], OPT_APPROVAL, "yolo");
    for (const struct rule *rule = flags->rules; rule < flags->rules + flags->count; rule++) {
        const struct option_def *option = &option_table[rule->option];
        unsigned safe = TIGHTENS | LIMITS | PER_CLIENT |
                        (text_is(rule->value, "true") ? ON_IS_SAFE : OFF_IS_SAFE);
        bool is_harmless = (option->traits & safe) || rule->option == OPT_CWD ||
                           rule->option == OPT_ASK_TIMEOUT ||
                           policy_has(&sources[GUARD_FILES], rule->option, rule->value) ||
                           policy_has(&sources[GUARD_RUNNING], rule->option, rule->value);
        if (is_imposed && !is_harmless)
            return true;
    }
    return false;
}

bool guard_rules_is_systems(const char *program)
{
    autofree char *folder = path_parent(program);
    bool found = !strchr(program, '/');
    for (size_t i = 0; i < COUNT(system_folders); i++)
        found |= text_is(folder, system_folders[i]);
    return found;
}

/* A pattern with a slash is about the path as given. One without is about the name: a denial in
 * any folder, but a permission only where PATH or the system provides it, so not for ./git. */
static bool names_program(const char *pattern, const char *program, bool denies)
{
    autofree char *path = program[0] == '/' ? path_clean(program) : xstrdup(program);
    if (!denies && !text_is(pattern, "*") && strstr(program, "../"))
        return text_is(pattern, program);
    if (strchr(pattern, '/') && denies && !strchr(program, '/')) {
        for (size_t i = 0; i < COUNT(system_folders); i++) {
            autofree char *likely = path_join(system_folders[i], program);
            if (fnmatch(pattern, likely, 0) == 0)
                return true;
        }
    }
    if (strchr(pattern, '/'))
        return fnmatch(pattern, path, 0) == 0;
    bool by_name = denies || text_is(pattern, "*") || guard_rules_is_systems(path);
    return by_name && fnmatch(pattern, path_name(path), 0) == 0;
}

int guard_rules_check_denied(const struct guard_rules *rules, const char *program,
                             struct error *err)
{
    for (size_t i = 0; i < GUARD_SOURCES; i++)
        policy_each (rule, &rules->sources[i], OPT_DENY_COMMANDS)
            if (names_program(rule->value, program, true))
                return fail(err, "%s is refused by the rule deny_commands %s (%s)", program,
                            rule->value, rule->layer);
    return 0;
}

int guard_rules_check_allowed(const struct guard_rules *rules, const char *program,
                              struct error *err)
{
    for (size_t i = 0; i < GUARD_SOURCES; i++) {
        autostrv struct strv listed = {0};
        const struct rule *last = policy_last(&rules->sources[i], OPT_ALLOW_COMMANDS);
        bool found = false;
        policy_each (rule, &rules->sources[i], OPT_ALLOW_COMMANDS) {
            found |= names_program(rule->value, program, false);
            strv_add(&listed, rule->value);
        }
        autofree char *list = strv_join(&listed, ", ");
        if (last && !found)
            return fail(err, "%s is refused, as allow_commands (%s) lists only %s", program,
                        last->layer, list);
    }
    return 0;
}

const struct rule *guard_rules_mode(const struct guard_rules *rules, const char *mode)
{
    for (size_t i = 0; i < GUARD_SOURCES; i++) {
        const struct rule *rule = policy_last(&rules->sources[i], OPT_APPROVAL);
        if (rule && text_is(rule->value, mode))
            return rule;
    }
    return NULL;
}

bool guard_rules_are_named(const struct layers *layers)
{
    static const enum option_id guards[] = {OPT_APPROVAL, OPT_ALLOW_COMMANDS, OPT_DENY_COMMANDS,
                                            OPT_TENANT, OPT_RATE_LIMIT};
    bool found = layers->project_guards.count;
    for (size_t i = 0; i < COUNT(guards); i++)
        found |= policy_last(&layers->policy, guards[i]) != NULL;
    /* A later layer may have turned one off, and a flag must not. */
    for (size_t i = 0; i < COUNT(graded); i++)
        found |= policy_next(&layers->policy, graded[i], NULL) !=
                 policy_last(&layers->policy, graded[i]);
    return found;
}

bool guard_rules_are_on(const struct guard_rules *rules)
{
    for (size_t i = 0; i < GUARD_SOURCES; i++)
        if (!policy_has(&rules->sources[i], OPT_APPROVAL, "yolo"))
            return true;
    return policy_last(&rules->all, OPT_ALLOW_COMMANDS) ||
           policy_last(&rules->all, OPT_DENY_COMMANDS) || strictness(&rules->all, OPT_RATE_LIMIT);
}

void guard_rules_tighten(const struct guard_rules *rules, struct policy *flags)
{
    for (size_t i = 0; i < COUNT(graded); i++) {
        const struct rule *rule = policy_last(&rules->all, graded[i]);
        if (graded[i] != OPT_RATE_LIMIT && strictness(&rules->all, graded[i]))
            policy_add_rule(flags, rule);
    }
}
