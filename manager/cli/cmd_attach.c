/* box attach: joins a running agent's terminal, and reports how that ended. */
#include "cli/host_runs.h"

#include "base/text.h"
#include "sandbox/plan/layers.h"
#include "session/client/attach.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* The key as it is set now, which may be newer than the running box's policy. */
static char *detach_key(struct cli *cli, const struct client *client, const struct record *record)
{
    struct layers_input input = {&cli->op.places, record->path, record, &cli->op.policy};
    autolayers struct layers layers = {0};
    const struct rule *flag = policy_last(&cli->op.policy, OPT_DETACH_KEY);
    if (!flag && !record->problem && layers_load(&input, &layers, &cli->err) == 0)
        flag = policy_last(&layers.policy, OPT_DETACH_KEY);
    return xstrdup(flag ? flag->value : policy_text(&client->box->policy, OPT_DETACH_KEY));
}

int attach_and_report(struct cli *cli, struct client *client, const struct record *record)
{
    autofree char *key = detach_key(cli, client, record);
    struct attach_options options = {cli->flags[FLAG_READ_ONLY], key};
    struct attach_result result;
    autofree char *hint = xformat("%s detaches", key);
    const char *agent = client->box->agent;
    /* Not on a return to the agent, whose screen should come back as it was. */
    if (!client->box->agent_running)
        say("starting %s; %s", agent,
            text_is(key, "none") ? "closing the terminal detaches" : hint);
    if (attach_run(client->socket, &client->reader, &options, &result, &cli->err) < 0)
        return FAILED;
    switch (result.how) {
    case ATTACH_DETACHED:
        say("detached; %s goes on, and `box attach` returns to it", record_name(record));
        return 0;
    case ATTACH_SIGNALLED:
        return 128 + result.signal;
    case ATTACH_LOST:
        return fail(&cli->err, "the box was killed; `box` starts it again");
    default:
        job_say_limit(&result.ending);
        if (result.ending.code == 0 || result.ending.box_stopped)
            return 0;
        if (result.ending.signal > 0 && result.ending.signal < NSIG)
            return fail(&cli->err, "%s exited with status %d (%s)", agent, result.ending.code,
                        strsignal(result.ending.signal));
        return fail(&cli->err, "%s exited with status %d", agent, result.ending.code);
    }
}

int cmd_attach(struct cli *cli)
{
    autorecord struct record record = {0};
    autoclient struct client client = CLIENT_NONE;
    int found = target_find(cli, true, &record);
    if (found < 0)
        return found;
    if (client_connect(&cli->op.places, record.id, &client, &cli->err) < 0) {
        host_runs_tell(cli, &record, BEFORE_JOB, 0);
        autofree char *path = text_quote(record.path ? record.path : "PATH");
        return cli->err.code != ESRCH ? FAILED
                                      : fail(&cli->err, "%s is not running; `box %s` starts it",
                                             record_name(&record), path);
    }
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return fail(&cli->err,
                    "there is no terminal to attach; `box screen` and `box send` need none");
    return host_runs_tell(cli, &record, AFTER_RUN, attach_and_report(cli, &client, &record));
}
