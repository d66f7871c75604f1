#include "session/guard/guard.h"

#include "base/text.h"
#include "profiles/builtin.h"
#include "registry/rate.h"
#include "sandbox/policy/tenant.h"
#include "session/guard/question.h"

#include <errno.h>

static int refuse(struct error *err)
{
    err->kind = ERROR_REFUSED;
    err->code = 0;
    return -1;
}

static int check_programs(const struct guard_call *call, const struct guard_rules *rules,
                          const struct script *script, struct error *err)
{
    bool has_lists = policy_last(&rules->all, OPT_DENY_COMMANDS) ||
                     (call->script && policy_last(&rules->all, OPT_ALLOW_COMMANDS));
    if (script->is_cut && has_lists)
        return fail(err,
                    "the command line has over %d commands or %d levels, too many to check "
                    "against the command lists; split it",
                    SCRIPT_COMMANDS_MAX, SCRIPT_DEPTH_MAX);
    for (size_t i = 0; i < script->count; i++) {
        const char *program = script->commands[i].words.items[0];
        bool is_asked_for =
            call->script ? !script_is_listed(json_get(script->lists, "builtins"), program) : i == 0;
        if (guard_rules_check_denied(rules, program, err) < 0 ||
            (is_asked_for && guard_rules_check_allowed(rules, program, err) < 0))
            return -1;
    }
    return 0;
}

/* All that needs no person. `danger` is why the call is high-risk, or NULL. */
static int apply_rules(const struct guard_call *call, const struct guard_rules *rules,
                       const struct script *script, const char *danger, struct error *err)
{
    const struct layers_input *box = &call->box;
    const struct rule *smart = guard_rules_mode(rules, "smart");
    if (guard_rules_check_flags(rules, err) < 0 ||
        (guard_rules_mode(rules, "tenant_isolation") &&
         tenant_check_isolation(box->places, box->project, &rules->all, err) < 0) ||
        check_programs(call, rules, script, err) < 0)
        return refuse(err);
    if (smart && danger) {
        error_set(err, "refused as high-risk by approval smart (%s): %s; leave it to the user",
                  smart->layer, danger);
        return refuse(err);
    }
    int counted = rate_count(box->places, policy_number(&rules->all, OPT_RATE_LIMIT), err);
    if (counted > 0)
        err->kind = ERROR_RATE_LIMITED;
    return counted ? -1 : 0;
}

/* On a running box the flag would count as a change to its network's questions. */
static void drop_ask_timeout(struct policy *flags)
{
    struct policy rest = {0};
    for (const struct rule *rule = flags->rules; rule < flags->rules + flags->count; rule++)
        if (rule->option != OPT_ASK_TIMEOUT)
            policy_add_rule(&rest, rule);
    policy_free(flags);
    *flags = rest;
}

static int decide(const struct guard_call *call, const struct guard_rules *rules,
                  struct client *box, struct error *err)
{
    autojson cJSON *lists = builtin_load("risks");
    autoscript struct script script = {.lists = lists};
    autofree char *danger = NULL;
    CLEANUP(call_record_free) struct call_record record = CALL_RECORD_NONE;
    if (call->command)
        script_add_words(&script, call->command);
    if (call->script)
        script_add_line(&script, call->script);
    enum risk risk = risk_of(call, &script, &danger);
    if (risk == RISK_LOW && !call->has_users_flags && guard_rules_flags_widen(rules))
        risk = RISK_MEDIUM;
    if (call_record_begin(&record, call, rules, lists, risk, err) < 0)
        return -1;
    if (apply_rules(call, rules, &script, danger, err) < 0) {
        struct error unused;
        call_record_decide(&record, "rejected", GUARD_APPROVER, err->text, &unused);
        return -1;
    }
    bool is_smart = guard_rules_mode(rules, "smart");
    if (guard_rules_mode(rules, "manual") || (is_smart && risk != RISK_LOW)) {
        client_close(box); /* which would keep the box up */
        return question_ask(call, &record, policy_ms(&rules->all, OPT_ASK_TIMEOUT), err);
    }
    autofree char *note =
        xformat("approval %s", is_smart                                      ? "smart"
                               : guard_rules_mode(rules, "tenant_isolation") ? "tenant_isolation"
                                                                             : "yolo");
    return call_record_decide(&record, "approved", GUARD_APPROVER, note, err);
}

int guard_check(const struct guard_call *call, struct error *err)
{
    const struct layers_input *input = &call->box;
    autoclient struct client own = CLIENT_NONE;
    autoguards struct guard_rules rules = {0};
    struct client *box = call->client ? call->client : &own;
    if (!input->record && call->loaded && !guard_rules_are_named(call->loaded))
        return 0;
    if (input->record && client_connect(input->places, input->record->id, box, err) < 0 &&
        err->code != ESRCH)
        return -1;
    bool is_running = box->box;
    if (guard_rules_load(call, box->box, &rules, err) < 0 || decide(call, &rules, box, err) < 0)
        return -1;
    if (call->tightened)
        guard_rules_tighten(&rules, call->tightened);
    if (call->tightened && is_running && guard_rules_are_on(&rules))
        drop_ask_timeout(call->tightened);
    return 0;
}
