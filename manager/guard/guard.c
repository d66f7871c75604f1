#include "guard/guard.h"

#include "guard/rules.h"

int guard_check(const struct guard_call *call, struct error *err)
{
    autoclient struct client box = CLIENT_NONE;
    autoguards struct guard_rules rules = {0};
    if (call->box.record && client_connect(call->box.places, call->box.record->id, &box, err) < 0 &&
        err->code != ESRCH)
        return -1;
    if (guard_rules_load(call, box.box, &rules, err) < 0)
        return -1;
    if (guard_rules_check_flags(&rules, err) < 0 ||
        (call->command && guard_rules_check_program(&rules, call->command->items[0], err) < 0)) {
        err->code = GUARD_REFUSED;
        return -1;
    }
    if (call->tightened)
        guard_rules_tighten(&rules, call->tightened);
    return 0;
}
