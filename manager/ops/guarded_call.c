#include "ops/guarded_call.h"

#include <string.h>

enum {
    ACTOR_MAX = 128
};

int op_check_call(struct op_context *op, struct guard_call call, struct error *err)
{
    if (op->actor && (!*op->actor || strlen(op->actor) > ACTOR_MAX))
        return fail(err, "--actor takes a name of 1 to %d bytes", ACTOR_MAX);

    call.actor = op->actor;
    call.has_users_flags = op->policy_is_users;
    if (call.box.record)
        call.tightened = &op->policy;

    /* A caller that names itself is a program, and would take a notice for the command's output. */
    if (!op->actor) {
        call.announce = op->callbacks->approval_pending;
        call.announce_data = op->callback_data;
    }

    return guard_check(&call, err);
}
