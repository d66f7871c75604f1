/* snapshot and diff. Both run on the host, so they keep to what the box itself can see. */
#include "mcp/server.h"

#include "base/path.h"
#include "base/text.h"
#include "cli/diff.h"
#include "cli/workspace.h"
#include "project/snapshot/changes.h"
#include "sandbox/backend/backend.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int take_snapshot(struct call *call)
{
    struct cli *cli = call->server->cli;
    const char *label = json_string(call->arguments, "name", NULL);
    /* The prefix keeps it from taking over a name of the user's. */
    autofree char *name = label ? xformat("mcp:%s", label) : NULL;
    autoworkspace struct workspace workspace = {0};
    autosnapshot struct snapshot snapshot = {0};
    if (worker_check(call, (struct guard_call){0}) < 0 ||
        (name && snapshot_check_name(name, &cli->err) < 0) ||
        workspace_open(cli, STORE_WRITE, &workspace) < 0 ||
        workspace_snapshot(cli, &workspace, SNAPSHOT_AGENT, name, &snapshot) < 0)
        return FAILED;
    json_set_int(call->worker.report, "snapshot", (int64_t)snapshot.id);
    return 0;
}

static void answer_snapshot(struct call *call)
{
    int64_t id = json_int(call->worker.report, "snapshot", 0);
    autobuf struct buf text = {0};
    cJSON *facts = cJSON_CreateObject();
    strv_add_owned(&call->server->snapshots, xformat("%" PRId64, id));
    if (call->server->snapshots.count > MCP_SNAPSHOTS_MAX)
        strv_remove(&call->server->snapshots, 0);
    json_set_int(facts, "id", id);
    buf_printf(&text, "took snapshot %" PRId64 "; diff takes that number as \"since\"", id);
    call_answer_text(call, &text, facts, false);
}

const struct tool tool_snapshot = {"snapshot", take_snapshot, .resume = answer_snapshot};

int mcp_plan(struct server *server, const struct running_box *box, struct plan *plan)
{
    struct cli *cli = server->cli;
    autopolicy struct policy running = {0}, flags = {0};
    autolayers struct layers layers = {0};
    struct layers_input input = {&cli->op.places, server->record.path, &server->record, &flags};
    policy_extend(&running, &box->policy);
    policy_extend(&flags, &cli->op.policy);
    policy_each (rule, &running, OPT_DENY_READ)
        policy_add_rule(&flags, rule);
    if (layers_load(&input, &layers, &cli->err) < 0)
        return -1;
    return backend_make_plan(&input, &layers, plan, &cli->err);
}

static bool plan_shows(const struct plan *plan, const char *path)
{
    autofree char *inside = path_join(INSIDE_WORK, path), *host = path_join(plan->project, path);
    autofree char *shown = plan_host_path(plan, inside);
    return !plan->backend->isolates_files || text_is(shown, host);
}

struct view {
    const struct plan *then, *now; /* a hidden file may have come or gone in between */
    const char *only;
};

static bool view_shows(const char *path, const void *data)
{
    const struct view *view = data;
    autofree char *wrapped = xformat("/%s/", path);
    return *path != '/' && !strstr(wrapped, "/.git/") && changes_path_within(path, view->only) &&
           plan_shows(view->then, path) && plan_shows(view->now, path);
}

static char *choose_snapshot(const struct call *call, struct error *err)
{
    const struct server *server = call->server;
    uint64_t id = (uint64_t)json_int(call->arguments, "since", (int64_t)server->start_snapshot);
    autofree char *word = xformat("%" PRIu64, id);
    if (!id)
        error_set(err, "the server started without a snapshot; take one with the snapshot tool, "
                       "and pass its number as \"since\"");
    else if (id != server->start_snapshot && !strv_has(&server->snapshots, word))
        error_set(err, "snapshot %s is not one of this server's; leave \"since\" out", word);
    else
        return TAKE(word);
    return NULL;
}

static int compare(struct call *call)
{
    struct server *server = call->server;
    struct cli *cli = server->cli;
    autorunningbox struct running_box box = {0};
    autoplan struct plan now = {0};
    if (worker_check(call, (struct guard_call){0}) < 0)
        return FAILED;
    autofree char *since = choose_snapshot(call, &cli->err);
    autofree char *given =
        path_expand(json_string(call->arguments, "path", "."), INSIDE_HOME, INSIDE_WORK);
    autofree char *place = path_clean(given);
    const char *only = path_below(place, server->record.path);
    struct view view = {&server->plan, &now, only ? only : path_below(place, INSIDE_WORK)};
    if (since && !view.only)
        return fail(&cli->err, "%s is not in the project, and snapshots cover only that", place);
    if (!since || worker_connect(call) < 0 ||
        running_box_from_json(json_get(call->worker.report, "box"), &box, &cli->err) < 0 ||
        mcp_plan(server, &box, &now) < 0)
        return FAILED;
    cli->flags[FLAG_PATCH] = json_bool(call->arguments, "names_only") ? NULL : "";
    return diff_since(cli, since, &(struct diff_filter){view_shows, &view});
}

static void answer_diff(struct call *call)
{
    autospec struct job_spec spec = {0};
    CLEANUP(transcript_free) struct transcript transcript = {0};
    autobuf struct buf text = {0};
    const struct buf *printed = &call->worker.printed;
    struct error err;
    if (worker_job(call, &spec, &err) < 0) {
        call_fail(call, "%s", err.text);
        return;
    }
    transcript_open(&transcript, &spec.output, false);
    transcript_add(&transcript, buf_text(printed), printed->len);
    transcript_flush(&transcript);
    if (transcript_take(&transcript, true, &text))
        buf_add_text(&text, "[narrow it with \"path\" or \"names_only\"]");
    if (!text.len)
        buf_add_text(&text, "[no changes]");
    call_answer_text(call, &text, NULL, false);
}

const struct tool tool_diff = {"diff", compare, .resume = answer_diff};
