/* box: parses the command line, runs the command, and turns its result into an exit status. */
#include "cli/args.h"

#include "base/io.h"
#include "base/text.h"
#include "cli/policy_file.h"
#include "cli/status.h"
#include "sandbox/policy/tenant.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int run(struct cli *cli, char **argv)
{
    int parsed = args_parse(cli, argv);
    if (status_open(cli) < 0 || parsed < 0)
        return MISUSED;
    if (cli->flags[FLAG_HELP])
        return help_command(cli->command);
    if (cli->flags[FLAG_VERSION])
        return puts("box " BOX_VERSION) < 0;
    if (policy_file_load(cli) < 0)
        return MISUSED;
    if (places_find(&cli->op.places, &cli->err) < 0 ||
        tenant_choose(&cli->op.places, &cli->op.policy, &cli->err) < 0)
        return FAILED;
    /* For the menu and the MCP server, and the calls that they make. */
    if (cli->op.places.tenant && setenv("BOX_TENANT", cli->op.places.tenant, 1) < 0)
        mem_exhausted();
    cli->op.actor = cli->flags[FLAG_ACTOR];
    return cli->command->run(cli);
}

static int exit_code(const struct cli *cli, int status)
{
    if (status >= 0)
        return status;
    if ((cli->command->traits & JOB_STATUS) || cli->flags[FLAG_PROMPT])
        return EXIT_BOX_FAILED;
    return status == MISUSED || cli->err.kind == ERROR_USAGE ? EXIT_USAGE : 1;
}

int main(int argc, char **argv)
{
    static struct cli cli = {.op.callbacks = &cli_callbacks};
    (void)argc;
    if (io_fill_standard() < 0)
        return EXIT_BOX_FAILED;
    /* Ignored, it would make children vanish before they can be waited for. */
    signal(SIGCHLD, SIG_DFL);
    int status = run(&cli, argv);
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        status = fail_errno(&cli.err, "cannot write the output");
    if (status < 0) {
        error_explain_full_disk(&cli.err);
        say("%s", cli.err.text);
    }
    status_write(&cli, status, exit_code(&cli, status));
    foreground_pass_interrupt();
    return exit_code(&cli, status);
}
