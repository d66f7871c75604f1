#include "cli/call.h"

#include "cli/net.h"
#include "ops/guarded_call.h"

int call_check(struct cli *cli, struct guard_call *call)
{
    return op_check_call(&cli->op, *call, &cli->err);
}
