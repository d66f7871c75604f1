/* What `exec`, `shell` and `fs` share: from a call to a job in a box that is started if need be. */
#include "cli/job_box.h"

#include "cli/call.h"
#include "cli/host_runs.h"
#include "cli/workspace.h"
#include "sandbox/backend/backend.h"
#include "session/client/start.h"

int job_box_open(struct cli *cli, struct guard_call call, struct job_box *box)
{
    struct record *record = &box->record;
    if (target_open(cli, ".", false, record) < 0)
        return -1;
    policy_anchor(&cli->op.policy, cli->op.places.cwd, record->path);
    struct start_request request = {
        .input = {&cli->op.places, record->path, record, &cli->op.policy}};
    call.box = request.input;
    call.client = &box->client;
    if (call_check(cli, &call) < 0)
        return -1;
    /* Only by the flag: a setting would move the point that `box undo` goes to with each job. */
    bool takes_snapshot = policy_is_on(&cli->op.policy, OPT_SNAPSHOT);
    host_runs_tell(cli, record, takes_snapshot ? BEFORE_AGENT : BEFORE_JOB, 0);
    autostrv struct strv notices = {0};
    int started = start_box(&request, &box->client, &notices, &cli->err);
    if (started < 0)
        return -1;
    /* The project may have moved since the box started. */
    mem_free(&box->client.box->path);
    box->client.box->path = xstrdup(record->path);
    if (job_prepare(cli, box->client.box, true, &box->spec, &box->policy) < 0)
        return -1;
    say_all(&notices);
    if (cli->flags[FLAG_SESSION] && !backend_for_policy(&box->policy)->isolates_files)
        return fail(&cli->err,
                    "a session is kept in the box's home, and with no_sandbox there is none");
    return takes_snapshot ? workspace_before_job(cli, record, box->client.box, started) : 0;
}

void job_box_free(struct job_box *box)
{
    job_spec_free(&box->spec);
    client_close(&box->client);
    policy_free(&box->policy);
    record_free(&box->record);
}
