/* box accept: ends the reports about changed files that the host runs. */
#include "cli/commands/commands.h"

#include "ops/changes/accept.h"

#include <string.h>

static void print_as_json(const struct accept_result *result)
{
    cJSON *accepted = cJSON_CreateArray();
    cJSON *pending = cJSON_CreateArray();

    for (size_t i = 0; i < result->count; i++) {
        const struct accept_file *file = &result->files[i];
        cJSON *item = cJSON_CreateObject();
        json_set_bytes(item, "path", file->path, strlen(file->path));
        json_set_string(item, "change", file->change);
        json_set_string(item, "host_runs", file->why);
        cJSON_AddItemToArray(file->is_accepted ? accepted : pending, item);
    }

    autojson cJSON *json = cJSON_CreateObject();
    json_set_string(json, "project", result->project);
    json_set(json, "accepted", accepted);
    json_set(json, "pending", pending);
    print_json(json);
}

static void say_outcome(const struct accept_result *result)
{
    const char *plural = result->accepted_count == 1 ? "" : "s";
    size_t left = result->count - result->accepted_count;

    if (result->count == 0)
        say("nothing in %s waits for review", result->project);
    else if (result->accepted_count > 0 && left > 0)
        say("accepted %zu file%s; %zu left to review", result->accepted_count, plural, left);
    else if (result->accepted_count > 0)
        say("accepted %zu file%s", result->accepted_count, plural);
}

int cmd_accept(struct cli *cli)
{
    struct accept_request request = {
        .box = cli->flags[FLAG_BOX],
        .paths = &cli->words,
        .force = cli->flags[FLAG_FORCE] != NULL,
        .dry_run = cli->flags[FLAG_DRY_RUN] != NULL,
    };
    autoacceptresult struct accept_result result = {0};
    if (op_accept(&cli->op, &request, &result, &cli->err) < 0)
        return -1;

    if (cli->flags[FLAG_JSON])
        print_as_json(&result);
    else
        say_outcome(&result);
    return 0;
}
