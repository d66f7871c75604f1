/* Which box a command means. */
#include "cli/cli.h"

#include "ops/lookup.h"

static unsigned claim_flags(const struct cli *cli, bool create)
{
    return (create ? CLAIM_CREATE : 0) | (cli->flags[FLAG_FORCE] ? CLAIM_ADOPT : 0);
}

int target_claim(struct cli *cli, const char *path, bool create, struct record *record)
{
    return lookup_project_box(&cli->op, path, create ? claim_flags(cli, true) : 0, record,
                              &cli->err);
}

int cli_box_name(struct cli *cli, const char **name)
{
    *name = cli->flags[FLAG_BOX];
    if (!(cli->command->traits & NAMES_BOX) || !cli->words.count)
        return 0;

    if (*name)
        return fail_usage(&cli->err, "the box is named twice; keep -b or '%s'",
                          cli->words.items[0]);
    *name = cli->words.items[0];
    return 0;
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
