#include "cli/call.h"

#include "cli/net.h"

#include <string.h>

enum {
    ACTOR_MAX = 128
};

int call_check(struct cli *cli, struct guard_call *call)
{
    call->actor = cli->flags[FLAG_ACTOR];
    if (call->actor && (!*call->actor || strlen(call->actor) > ACTOR_MAX))
        return fail(&cli->err, "--actor takes a name of 1 to %d bytes", ACTOR_MAX);
    /* A program, which names itself, takes standard error for the command's. */
    call->announce = call->actor ? NULL : net_announce;
    call->has_users_flags = cli->is_server;
    call->tightened = call->box.record ? &cli->policy : NULL;
    return guard_check(call, &cli->err);
}
