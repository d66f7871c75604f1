/* box mcp: starts the box, takes its snapshot, and serves it to an MCP client. */
#include "mcp/server.h"

#include "cli/host_runs.h"
#include "cli/workspace.h"
#include "profiles/builtin.h"
#include "session/client/start.h"

#include <stdlib.h>
#include <unistd.h>

static void server_free(struct server *server)
{
    record_free(&server->record);
    client_close(&server->hold);
    plan_free(&server->plan);
    strv_free(&server->snapshots);
    json_free(&server->profile);
    buf_free(&server->answers);
}

/* From here on each call is like a command that the user gives in the project. */
static int enter_project(struct cli *cli, const struct record *record)
{
    policy_anchor(&cli->op.policy, cli->op.places.cwd, record->path);
    if (chdir(record->path) < 0)
        return fail_errno(&cli->err, "cannot enter %s", record->path);
    free(cli->op.places.cwd);
    cli->op.places.cwd = xstrdup(record->path);
    strv_free(&cli->words);
    cli->flags[FLAG_BOX] = record->id;
    cli->flags[FLAG_FORCE] = NULL;
    cli->op.actor = "mcp";
    cli->op.policy_is_users = true;
    /* The client is the agent, and has no use for another's keys and login. */
    if (policy_last(&cli->op.policy, OPT_AGENT))
        return 0;
    return policy_add(&cli->op.policy, OPT_AGENT, "shell", START_WITHOUT_AGENT, &cli->err);
}

static int take_snapshot(struct server *server, bool is_idle)
{
    struct cli *cli = server->cli;
    autoworkspace struct workspace workspace = {0};
    autosnapshot struct snapshot point = {0};
    if (workspace_before_job(cli, &server->record, server->hold.box, is_idle) < 0 ||
        workspace_open(cli, STORE_READ, &workspace) < 0 ||
        snapshot_find(workspace.store, NULL, &point, &cli->err) < 0)
        return -1;
    server->start_snapshot = point.id;
    return 0;
}

static int open_box(struct server *server)
{
    struct cli *cli = server->cli;
    const struct record *record = &server->record;
    struct start_request request = {
        .input = {&cli->op.places, record->path, record, &cli->op.policy}};
    autostrv struct strv notices = {0};
    autopolicy struct policy policy = {0};
    if (workspace_policy(cli, record->path, record, &policy) < 0)
        return -1;
    bool wants_snapshot =
        !policy_last(&policy, OPT_SNAPSHOT) || policy_is_on(&policy, OPT_SNAPSHOT);
    host_runs_tell(cli, record, wants_snapshot ? BEFORE_AGENT : BEFORE_JOB, 0);
    int started = start_box(&request, &server->hold, &notices, &cli->err);
    say_all(&notices);
    if (started < 0 || mcp_plan(server, server->hold.box, &server->plan) < 0 ||
        (wants_snapshot && take_snapshot(server, started) < 0))
        return -1;
    server->max_output = policy_number(&policy, OPT_MAX_OUTPUT);
    /* With --snapshot, each call on a file would move the point that `box undo` goes to. */
    return policy_add(&cli->op.policy, OPT_SNAPSHOT, "false", "flag", &cli->err);
}

int cmd_mcp(struct cli *cli)
{
    CLEANUP(server_free) struct server server = {.cli = cli, .hold = CLIENT_NONE};
    const char *path = strv_argv(&cli->words)[0];
    if (workspace_refuse_restore(cli) < 0)
        return MISUSED;
    if (path && cli->flags[FLAG_BOX])
        return misuse(cli, "the box is named twice; keep -b or '%s'", path);
    /* A client may start its servers in any folder, so only one that is named gets a new box. */
    if (target_open(cli, path ? path : ".", path, &server.record) < 0 ||
        enter_project(cli, &server.record) < 0 || open_box(&server) < 0)
        return FAILED;
    if (isatty(STDIN_FILENO))
        say("waiting for an MCP client's messages; Ctrl-D ends this");
    server.profile = builtin_load("mcp");
    return mcp_serve(&server);
}
