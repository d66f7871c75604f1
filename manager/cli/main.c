/* box: parses the command line, runs the command, and turns its result into an exit status. */
#include "cli/cli.h"

#include "base/io.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

static int run(struct cli *cli, char **argv)
{
    if (args_parse(cli, argv) < 0)
        return MISUSED;
    if (cli->flags[FLAG_HELP])
        return help_command(cli->command);
    if (cli->flags[FLAG_VERSION])
        return puts("box " BOX_VERSION) < 0;
    return places_find(&cli->places, &cli->err) < 0 ? FAILED : cli->command->run(cli);
}

int main(int argc, char **argv)
{
    static struct cli cli;
    (void)argc;
    if (io_fill_standard() < 0)
        return EXIT_BOX_FAILED;
    /* Ignored, it would make children vanish before they can be waited for. */
    signal(SIGCHLD, SIG_DFL);
    int status = run(&cli, argv);
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        status = fail_errno(&cli.err, "cannot write the output");
    if (status < 0)
        say("%s", cli.err.text);
    foreground_pass_interrupt();
    if (status >= 0)
        return status;
    if ((cli.command->traits & JOB_STATUS) || cli.flags[FLAG_PROMPT])
        return EXIT_BOX_FAILED;
    return status == MISUSED ? EXIT_USAGE : 1;
}
