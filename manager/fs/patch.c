#include "fs/serve.h"

int fs_patch(struct fs_call *call)
{
    return fail(&call->err, "this build has no `box fs patch`");
}
