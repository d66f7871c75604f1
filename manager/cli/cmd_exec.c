/* box exec and box shell: a job in the project's box, which is started for it if need be. */
#include "cli/call.h"
#include "cli/host_runs.h"
#include "cli/workspace.h"

#include "session/start.h"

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

static int check_job(struct cli *cli, const struct layers_input *box, const struct strv *words,
                     struct client *client)
{
    autojson cJSON *arguments = cJSON_CreateObject();
    autostrv struct strv shell = {0};
    strv_add(&shell, cli->places.shell);
    if (cli->flags[FLAG_SESSION])
        json_set_string(arguments, "session", cli->flags[FLAG_SESSION]);
    if (cli->flags[FLAG_BACKGROUND])
        json_set_bool(arguments, "background", true);
    return call_check(cli, &(struct guard_call){.box = *box,
                                                .tool = words ? "exec" : "shell",
                                                .command = words ? words : &shell,
                                                .arguments = arguments,
                                                .reads_input = !cli->flags[FLAG_BACKGROUND],
                                                .client = client});
}

/* `words` NULL: the user's shell. */
static int run_job(struct cli *cli, const struct strv *words)
{
    autorecord struct record record = {0};
    if (workspace_refuse_restore(cli) < 0)
        return MISUSED;
    if (target_open(cli, ".", false, &record) < 0)
        return FAILED;
    policy_anchor(&cli->policy, cli->places.cwd, record.path);
    autopolicy struct policy policy = {0};
    struct start_request request = {.input = {&cli->places, record.path, &record, &cli->policy}};
    autoclient struct client client = CLIENT_NONE;
    autostrv struct strv notices = {0};
    autospec struct job_spec spec = {0};
    if (check_job(cli, &request.input, words, &client) < 0)
        return FAILED;
    bool takes_snapshot = policy_is_on(&cli->policy, OPT_SNAPSHOT);
    host_runs_tell(cli, &record, takes_snapshot ? BEFORE_AGENT : BEFORE_JOB, 0);
    int started = start_box(&request, &client, &notices, &cli->err);
    if (started < 0)
        return FAILED;
    /* The project may have moved since the box started. */
    json_set_string(client.box, "path", record.path);
    if (job_prepare(cli, client.box, true, &spec, &policy) < 0)
        return FAILED;
    say_all(&notices);
    const char *shell = strv_get(&spec.env, "SHELL");
    if (words)
        strv_extend(&spec.argv, words);
    else
        strv_add(&spec.argv, shell ? shell : "/bin/sh");
    if (cli->flags[FLAG_SESSION] && policy_is_on(&policy, OPT_NO_SANDBOX))
        return fail(&cli->err,
                    "a session is kept in the box's home, and with no_sandbox there is none");
    if (cli->flags[FLAG_SESSION])
        spec.session = xstrdup(cli->flags[FLAG_SESSION]);
    /* Only by the flag: a setting would move the point that `box undo` goes to with each job. */
    if (takes_snapshot && workspace_before_job(cli, &record, client.box, started) < 0)
        return FAILED;
    autojson cJSON *kind = cJSON_CreateObject();
    json_set_bool(kind, "background", cli->flags[FLAG_BACKGROUND]);
    client_send(&client, MSG_JOB_START, kind);
    int status = cli->flags[FLAG_BACKGROUND] ? start_background(cli, &client, &spec)
                                             : job_run(cli, &client, &spec, &policy, INPUT_AS_IS);
    return host_runs_tell(cli, &record, words ? AFTER_JOB : AFTER_RUN, status);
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
