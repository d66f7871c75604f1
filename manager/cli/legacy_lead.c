/* Which box a command means. */
#include "cli/cli.h"

#include "cli/call.h"
#include "cli/net.h"
#include "ops/guarded_call.h"
#include "ops/lookup.h"
#include <stdarg.h>

static unsigned claim_flags(const struct cli *cli, bool create)
{
    return (create ? CLAIM_CREATE : 0) | (cli->flags[FLAG_FORCE] ? CLAIM_ADOPT : 0);
}

int target_claim(struct cli *cli, const char *path, bool create, struct record *record)
{
    return lookup_project_box(&cli->op, path, create ? claim_flags(cli, true) : 0, record,
                              &cli->err);
}

char *target_search(const struct cli *cli, const char *folder)
{
    return lookup_project(&cli->op.places, folder);
}

int target_find(struct cli *cli, bool or_only_running, struct record *record)
{
    const char *name;
    if (cli_box_name(cli, &name) < 0)
        return -1;
    if (or_only_running)
        return lookup_box_or_only_running(&cli->op, name, record, &cli->err);
    return lookup_box(&cli->op, name, record, &cli->err);
}

int target_open(struct cli *cli, const char *folder, bool create, struct record *record)
{
    if (cli->flags[FLAG_BOX])
        return lookup_usable_box(&cli->op, cli->flags[FLAG_BOX], record, &cli->err);
    return lookup_folder_box(&cli->op, folder, claim_flags(cli, create), record, &cli->err);
}

int target_connect(struct cli *cli, struct client *client)
{
    autorecord struct record record = {0};
    if (target_find(cli, false, &record) < 0)
        return -1;
    return lookup_connect(&cli->op, &record, client, &cli->err);
}

int preview_record(struct cli *cli, struct record *record)
{
    return lookup_box_or_preview(&cli->op, cli->flags[FLAG_BOX], record, &cli->err);
}

int call_check(struct cli *cli, struct guard_call *call)
{
    return op_check_call(&cli->op, *call, &cli->err);
}
int say_news(const struct cli *cli, const char *id, int status)
{
    op_pass_on_news(&cli->op, id);
    return status;
}
int ask(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    autofree char *text = xvformat(format, args);
    va_end(args);
    enum op_answer answer = cli_callbacks.confirm(NULL, text);
    return answer == OP_CANNOT_ASK ? -1 : answer == OP_YES;
}
#include "cli/create.h"
#include "ops/start/unpack.h"
int create_run_unpack(void *data, const char *project, const struct policy *policy, const struct strv *argv, struct foreground_result *result, struct error *err) { return unpack_in_box(&((struct cli *)data)->op, project, policy, argv, result, err); }
