/* The tools snapshot and diff. */
#include "mcp/tools.h"

#include "mcp/result.h"
#include "ops/changes/snapshot_create.h"
#include "ops/serve/visible_diff.h"

#include <inttypes.h>
#include <string.h>

static int take_snapshot(struct call *call, struct report *report, cJSON **result,
                         struct error *err)
{
    struct server *server = call->server;
    if (call_pass_guards(call, (struct guard_call){0}, err) < 0)
        return -1;

    /* The prefix keeps the client from taking over a name of the user's. */
    const char *label = json_string(call->arguments, "name", NULL);
    autofree char *name = NULL;
    if (label)
        name = xformat("mcp:%s", label);

    struct snapshot_create_request request = {
        .box = server->box.record.id,
        .kind = SNAPSHOT_AGENT,
        .name = name,
    };
    autosnapshot struct snapshot snapshot = {0};
    if (op_snapshot_create(server->op, &request, &snapshot, err) < 0)
        return -1;
    report->snapshot = snapshot.id;

    autobuf struct buf text = {0};
    buf_printf(&text, "took snapshot %" PRIu64 "; diff takes that number as \"since\"",
               snapshot.id);
    cJSON *facts = cJSON_CreateObject();
    json_set_int(facts, "id", (int64_t)snapshot.id);
    *result = result_with_text(&text, facts, false);
    return 0;
}

const struct tool tool_snapshot = {.name = "snapshot", .work = take_snapshot};

/* The client may compare only with this server's snapshots. Others may hold files that have been
 * deleted or hidden since. */
static int choose_snapshot(const struct call *call, uint64_t *id, struct error *err)
{
    const struct server *server = call->server;
    uint64_t start = server->box.start_snapshot;

    *id = (uint64_t)json_int(call->arguments, "since", (int64_t)start);
    if (!*id)
        return fail(err, "the server started without a snapshot; take one with the snapshot tool, "
                         "and pass its number as \"since\"");

    autofree char *number = xformat("%" PRIu64, *id);
    if (*id != start && !strv_has(&server->snapshots, number))
        return fail(err, "snapshot %s is not one of this server's; leave \"since\" out", number);
    return 0;
}

static bool add_to_transcript(void *data, enum change_style style, const char *text, bool ends_line)
{
    struct transcript *transcript = data;
    (void)style;

    transcript_add(transcript, text, strlen(text));
    if (ends_line)
        transcript_add(transcript, "\n", 1);
    return true;
}

/* Writes the changes as text, redacted and cut as the output of a job would be. */
static void describe_changes(const struct call *call, const struct running_box *box,
                             const struct diff_result *diff, struct buf *text)
{
    const struct op_context *op = call->server->op;
    autopreparedjob struct prepared_job job = {0};
    job_prepare(op, box, JOB_IN_PROJECT_ROOT, &job);

    CLEANUP(transcript_free) struct transcript transcript = {0};
    transcript_open(&transcript, &job.spec.output, false);
    struct change_writer writer = {.write = add_to_transcript, .data = &transcript};

    if (json_bool(call->arguments, "names_only")) {
        struct change_list list = diff_change_list(diff);
        change_text_summary(&list, &writer);
    } else {
        struct patch_source source = diff_patch_source(diff, true);
        change_text_patch(op, &source, &writer);
    }

    transcript_flush(&transcript);
    if (transcript_take(&transcript, true, text))
        buf_add_text(text, "[narrow it with \"path\" or \"names_only\"]");
    if (!text->len)
        buf_add_text(text, "[no changes]");
}

static int compare(struct call *call, struct report *report, cJSON **result, struct error *err)
{
    struct server *server = call->server;
    (void)report;
    if (call_pass_guards(call, (struct guard_call){0}, err) < 0)
        return -1;

    struct visible_diff_request request = {.path = json_string(call->arguments, "path", ".")};
    if (choose_snapshot(call, &request.since, err) < 0)
        return -1;

    autoclient struct client client = CLIENT_NONE;
    autodiff struct diff_result diff = {0};
    if (op_visible_diff(server->op, &server->box, &request, &client, &diff, err) < 0)
        return -1;

    autobuf struct buf text = {0};
    describe_changes(call, client.box, &diff, &text);
    *result = result_with_text(&text, NULL, false);
    return 0;
}

const struct tool tool_diff = {.name = "diff", .work = compare};
