/* box exec and box shell: a job in the project's box, which is started for it if need be. */
#include "cli/host_runs.h"
#include "cli/job_box.h"
#include "cli/workspace.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static int start_background(struct cli *cli, struct client *client, const struct job_spec *spec)
{
    if (foreground_send_spec(client, spec, NULL, 0, &cli->err) < 0)
        return FAILED;
    struct message *answer = client_receive(client, CLIENT_PATIENCE_MS, &cli->err);
    autojson cJSON *job = answer ? json_parse(answer->data, answer->len, &cli->err) : NULL;
    if (!job)
        return FAILED;
    if (cli->flags[FLAG_JSON])
        print_json(job);
    else
        printf("%" PRId64 "\n", json_int(job, "id", 0));
    return 0;
}

static int open_box(struct cli *cli, const struct strv *words, struct job_box *box)
{
    autojson cJSON *arguments = cJSON_CreateObject();
    autostrv struct strv shell = {0};
    strv_add(&shell, cli->op.places.shell);
    if (cli->flags[FLAG_SESSION])
        json_set_string(arguments, "session", cli->flags[FLAG_SESSION]);
    if (cli->flags[FLAG_BACKGROUND])
        json_set_bool(arguments, "background", true);
    struct guard_call call = {.tool = words ? "exec" : "shell",
                              .command = words ? words : &shell,
                              .arguments = arguments,
                              .reads_input = !cli->flags[FLAG_BACKGROUND]};
    return job_box_open(cli, call, box);
}

/* `words` NULL: the user's shell. */
static int run_job(struct cli *cli, const struct strv *words)
{
    autojobbox struct job_box box = {.client = CLIENT_NONE};
    struct job_spec *spec = &box.spec;
    if (workspace_refuse_restore(cli) < 0)
        return MISUSED;
    if (open_box(cli, words, &box) < 0)
        return FAILED;
    const char *shell = strv_get(&spec->env, "SHELL");
    if (words)
        strv_extend(&spec->argv, words);
    else
        strv_add(&spec->argv, shell ? shell : "/bin/sh");
    if (cli->flags[FLAG_SESSION])
        spec->session = xstrdup(cli->flags[FLAG_SESSION]);
    autojson cJSON *kind = cJSON_CreateObject();
    json_set_bool(kind, "background", cli->flags[FLAG_BACKGROUND]);
    client_send(&box.client, MSG_JOB_START, kind);
    int status = cli->flags[FLAG_BACKGROUND]
                     ? start_background(cli, &box.client, spec)
                     : job_run(cli, &box.client, spec, &box.policy, INPUT_AS_IS);
    return host_runs_tell(cli, &box.record, words ? AFTER_JOB : AFTER_RUN, status);
}

int cmd_exec(struct cli *cli)
{
    if (cli->flags[FLAG_SESSION] && option_check_name(cli->flags[FLAG_SESSION], &cli->err) < 0)
        return fail_in(&cli->err, "--session");
    return run_job(cli, &cli->words);
}

int cmd_shell(struct cli *cli)
{
    return run_job(cli, NULL);
}
