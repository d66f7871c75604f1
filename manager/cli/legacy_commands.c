/* The old names of functions that are operations now, for callers that have not moved yet. */
#include "cli/create.h"

#include "ops/boxes/config.h"

int config_save(struct cli *cli, const char *id, const struct policy *given, const char *unset)
{
    (void)unset;
    return config_save_settings(&cli->op, id, given, &cli->err);
}
