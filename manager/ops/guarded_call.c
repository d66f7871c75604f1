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
    call.flags_from_server = op->policy_from_server;
    if (call.box.record)
        call.tightened = &op->policy;

    /* Only a person is told that the call waits. A caller with an actor's name is a program, which
     * would mistake the notice for the command's output. */
    if (!op->actor) {
        call.announce = op->callbacks->approval_pending;
        call.announce_data = op->callback_data;
    }

    return guard_check(&call, err);
}
