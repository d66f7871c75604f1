#include "cli/cli.h"

#include <unistd.h>

const char *cli_operand(const struct cli *cli, size_t index)
{
    if (index >= cli->words.count)
        return NULL;
    return cli->words.items[index];
}

int cli_box_name(struct cli *cli, const char **name)
{
    const char *operand = cli_operand(cli, 0);
    *name = cli->flags[FLAG_BOX];
    if (!operand || !(cli->command->traits & NAMES_BOX))
        return 0;

    if (*name)
        return fail_usage(&cli->err, "the box is named twice; keep -b or '%s'", operand);
    *name = operand;
    return 0;
}

int cli_blame_usage(struct cli *cli)
{
    /* A refusal stays a refusal. */
    if (cli->err.kind == ERROR_FAILED)
        cli->err.kind = ERROR_USAGE;
    return -1;
}

bool cli_has_terminal(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}
