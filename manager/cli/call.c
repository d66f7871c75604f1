#include "cli/call.h"

#include "cli/net.h"

int call_check(struct cli *cli, struct guard_call *call)
{
    call->actor = cli->flags[FLAG_ACTOR];
    call->announce = net_announce;
    call->tightened = &cli->policy;
    return guard_check(call, &cli->err);
}
