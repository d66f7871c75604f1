/* box diff and box snapshot diff: what has changed since a snapshot, or between two. */
#include "cli/commands/commands.h"

#include "cli/changes.h"
#include "ops/changes/diff.h"

#include <string.h>
#include <unistd.h>

static void print_as_json(const struct cli *cli, const struct diff_result *diff)
{
    const char *project = diff->workspace.project;
    autojson cJSON *head = cJSON_CreateObject();
    json_set_bytes(head, "project", project, strlen(project));
    json_set(head, "from", snapshot_to_json(&diff->from));
    if (diff->ends_now)
        json_set(head, "to", cJSON_CreateNull());
    else
        json_set(head, "to", snapshot_to_json(&diff->to));

    struct change_list list = diff_change_list(diff);
    if (cli->flags[FLAG_BRIEF]) {
        autosummary struct summary summary = {0};
        change_list_summarize(&list, &summary);
        summary_to_json(&summary, head);
        print_json(head);
        return;
    }

    struct patch_source patch = diff_patch_source(diff, false);
    print_changes_json(head, &list, cli->flags[FLAG_PATCH] ? &patch : NULL);
}

static void print_as_text(const struct cli *cli, const struct diff_result *diff)
{
    autofree char *heading = diff_heading(diff);
    say("%s", heading);

    struct change_writer writer = change_writer_for_stdout(cli->flags[FLAG_COLOR] || wants_color());
    if (cli->flags[FLAG_PATCH]) {
        /* A patch that goes to a file or a pipe must be one that `git apply` takes. */
        bool for_people = cli->flags[FLAG_COLOR] || isatty(STDOUT_FILENO);
        struct patch_source patch = diff_patch_source(diff, for_people);
        change_text_patch(&cli->op, &patch, &writer);
    } else {
        struct change_list list = diff_change_list(diff);
        change_text_summary(&list, &writer);
    }
}

static int show_diff(struct cli *cli, const struct diff_request *request, struct diff_result *diff)
{
    if (cli->flags[FLAG_BRIEF] && (!cli->flags[FLAG_JSON] || cli->flags[FLAG_PATCH]))
        return fail_usage(&cli->err, "--brief goes with --json, and not with --patch");

    if (op_diff(&cli->op, request, diff, &cli->err) < 0)
        return -1;

    if (cli->flags[FLAG_JSON])
        print_as_json(cli, diff);
    else
        print_as_text(cli, diff);
    return 0;
}

int cmd_diff(struct cli *cli)
{
    struct diff_request request = {.box = cli->flags[FLAG_BOX], .paths = &cli->words};
    autodiff struct diff_result diff = {0};
    if (show_diff(cli, &request, &diff) < 0)
        return -1;

    /* Finding the advice takes time, so only a person gets it. */
    if (isatty(STDERR_FILENO) && !cli->flags[FLAG_JSON]) {
        autofree char *advice = diff_earlier_advice(&request, &diff);
        if (advice)
            say("%s", advice);
    }
    return 0;
}

int cmd_snapshot_diff(struct cli *cli)
{
    size_t operands = cli->words.count - 1;
    if (operands > 2)
        return fail_usage(&cli->err, "`box snapshot diff` takes two snapshots at most; "
                                     "`box diff PATH...` takes paths");

    struct diff_request request = {.box = cli->flags[FLAG_BOX]};
    if (operands >= 1)
        request.from = cli->words.items[1];
    if (operands == 2)
        request.to = cli->words.items[2];

    autodiff struct diff_result diff = {0};
    return show_diff(cli, &request, &diff);
}
