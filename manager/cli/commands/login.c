/* box login: logs an agent in for all boxes. */
#include "cli/commands/commands.h"

#include "cli/job_output.h"
#include "ops/login/login.h"

int cmd_login(struct cli *cli)
{
    struct login_request request = {.agent = cli_operand(cli, 0), .args = &cli->rest};
    autojobresult struct job_result result = {0};
    int status = op_login(&cli->op, &request, &result, &cli->err);

    return job_finish_command(status, &result, false);
}
