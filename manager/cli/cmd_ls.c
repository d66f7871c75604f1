/* box ls: the boxes, as a table or as JSON. */
#include "cli/cli.h"

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "registry/project.h"
#include "session/client/overview.h"

#include <inttypes.h>

/* Sizes are measured anew for this long, and the rest are as of each box's last stop. */
enum {
    MEASURE_MS = 2,
    MEASURE_FEW_MS = 250,
    FEW_BOXES = 50
};

static cJSON *to_json(const struct box_summary *box)
{
    cJSON *json = cJSON_CreateObject();
    autostrv struct strv modes = {0};
    autofree char *activity = overview_state_text(box);
    bool running = box_is_running(box);
    strv_split(&modes, box->modes, ',');
    json_set_string(json, "id", box->id);
    json_set_string(json, "name", box->name);
    json_set_string(json, "path", box->path);
    json_set_string(json, "state",
                    running                    ? "running"
                    : box->state == BOX_EXITED ? "exited"
                                               : activity);
    json_set_string(json, "activity", running ? activity : NULL);
    json_set(json, "exit_code",
             box->exit_code < 0 ? cJSON_CreateNull() : cJSON_CreateNumber(box->exit_code));
    json_set_string(json, "limit_reached", box->limit);
    json_set_string(json, "agent", *box->agent ? box->agent : NULL);
    json_set_strings(json, "modes", &modes);
    json_set_int(json, "size", (int64_t)box->size);
    json_set_int(json, "sessions", (int64_t)box->sessions);
    json_set_bool(json, "vanished", box->vanished);
    json_set_string(json, "problem", box->problem);
    json_set_int(json, "last_used", box->last_used);
    json_set(json, "started",
             running ? cJSON_CreateNumber((double)box->started) : cJSON_CreateNull());
    json_set(json, "pid", running ? cJSON_CreateNumber(box->supervisor) : cJSON_CreateNull());
    json_set_int(json, "clients", box->viewers);
    json_set_int(json, "jobs", box->jobs);
    return json;
}

static void add_row(const struct places *places, const struct box_summary *box, struct strv *cells)
{
    autofree char *state = overview_state_text(box),
                  *path = path_abbreviate(box->path, places->home);
    strv_add(cells, box->name);
    if (box->state == BOX_NO_AGENT && box->exit_code >= 0)
        strv_add_owned(cells, xformat("running (agent exited %d%s%s)", box->exit_code,
                                      box->limit ? ", " : "", box->limit ? box->limit : ""));
    else if (box->state == BOX_EXITED && box->limit)
        strv_add_owned(cells, xformat("%s (%s)", state, box->limit));
    else
        strv_add_owned(cells, xformat(box_is_running(box) ? "running (%s)" : "%s", state));
    strv_add(cells, *box->agent ? box->agent : "-");
    strv_add(cells, *box->modes ? box->modes : "-");
    strv_add(cells, text_size(box->size).text);
    strv_add_owned(cells, xformat("%" PRIu64, box->sessions));
    strv_add_owned(cells, xformat("%s%s", *path ? path : "-", box->vanished ? " (vanished)" : ""));
}

int cmd_ls(struct cli *cli)
{
    autooverview struct overview all = {0};
    if (overview_load(&cli->op.places, &all, &cli->err) < 0)
        return FAILED;
    autojson cJSON *list = cJSON_CreateArray();
    autostrv struct strv cells = {0};
    strv_split(&cells, "NAME STATE AGENT MODES SIZE SESSIONS PATH", ' ');
    size_t columns = cells.count;
    int64_t deadline = io_clock_ms() + (all.count <= FEW_BOXES ? MEASURE_FEW_MS : MEASURE_MS);
    for (struct box_summary *box = all.boxes; box < all.boxes + all.count; box++) {
        if (io_clock_ms() <= deadline)
            project_measure(&cli->op.places, box->id,
                            box->vanished || box->problem ? NULL : box->path, deadline, &box->size,
                            &box->sessions);
        if (box->problem && !cli->flags[FLAG_JSON])
            say("%s", box->problem);
        if (cli->flags[FLAG_JSON])
            cJSON_AddItemToArray(list, to_json(box));
        else
            add_row(&cli->op.places, box, &cells);
    }
    if (cli->flags[FLAG_JSON])
        print_json(list);
    else if (all.count)
        print_table(&cells, columns);
    else if (cli->op.places.tenant)
        say("the tenant %s has no boxes yet", cli->op.places.tenant);
    else
        say("there are no boxes yet; `box .` in a project creates one");
    return 0;
}
