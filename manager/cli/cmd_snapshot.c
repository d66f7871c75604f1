/* box snapshot create and list. */
#include "cli/snapshots.h"

#include "base/text.h"
#include "project/snapshot/prune.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

int snapshots_report_new(const struct cli *cli, const char *verb, const struct snapshot *snapshot)
{
    if (cli->flags[FLAG_JSON]) {
        autojson cJSON *json = snapshot_to_json(snapshot);
        print_json(json);
        return 0;
    }
    autofree char *name = snapshot->name ? xformat(" (%s)", snapshot->name) : xstrdup("");
    say("%s snapshot %" PRIu64 "%s: %" PRIu64 " file%s, %s", verb, snapshot->id, name,
        snapshot->files, snapshot->files == 1 ? "" : "s", text_size(snapshot->bytes).text);
    if (!isatty(STDOUT_FILENO))
        printf("%" PRIu64 "\n", snapshot->id);
    return 0;
}

int cmd_snapshot_create(struct cli *cli)
{
    const char *name = cli->words.items[1];
    if (name && snapshot_check_name(name, &cli->err) < 0)
        return MISUSED;
    autoworkspace struct workspace workspace = {0};
    autosnapshot struct snapshot snapshot = {0};
    if (workspace_open(cli, STORE_WRITE, &workspace) < 0 ||
        workspace_snapshot(cli, &workspace, SNAPSHOT_MANUAL, name, &snapshot) < 0)
        return FAILED;
    return snapshots_report_new(cli, "took", &snapshot);
}

/* The user's snapshots: none if there is no store, and none that box keeps for its own use. */
static int find_shown(struct cli *cli, struct workspace *workspace, struct snapshots *all)
{
    if (workspace_open(cli, STORE_READ, workspace) < 0) {
        autorecord struct record record = {0};
        struct error unused;
        const char *box = cli->flags[FLAG_BOX];
        bool is_known = !box || registry_find(&cli->op.places, box, &record, &unused) == 0;
        return cli->err.code == ENOENT && is_known ? 0 : -1;
    }
    if (snapshot_list(workspace->store, all, &cli->err) < 0)
        return -1;
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].kind == SNAPSHOT_HOST_FILES)
            snapshot_free(&all->items[i]);
        else
            all->items[kept++] = all->items[i];
    }
    all->count = kept;
    return 0;
}

static void add_row(const struct snapshot *snapshot, bool is_undo_point, struct strv *cells)
{
    char taken[64] = "";
    time_t moment = (time_t)snapshot->time;
    struct tm parts;
    if (localtime_r(&moment, &parts))
        strftime(taken, sizeof(taken), "%F %T", &parts);
    strv_add_owned(cells, xformat("%" PRIu64 "%s", snapshot->id, is_undo_point ? " *" : ""));
    if (snapshot->problem) {
        strv_split(cells, "- damaged - - -", ' ');
        return;
    }
    strv_add(cells, taken);
    strv_add(cells, snapshot_kind_name(snapshot->kind));
    strv_add_owned(cells, xformat("%" PRIu64, snapshot->files));
    strv_add(cells, text_size(snapshot->bytes).text);
    strv_add(cells, snapshot->name ? snapshot->name : "-");
}

static void print_list(const struct snapshots *all, const struct store *store)
{
    autostrv struct strv cells = {0};
    strv_split(&cells, "ID TAKEN KIND FILES SIZE NAME", ' ');
    size_t columns = cells.count, point = prune_undo_point(all);
    for (size_t i = 0; i < all->count; i++)
        add_row(&all->items[i], i == point, &cells);
    print_table(&cells, columns);
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].problem)
            say("%s", all->items[i].problem);
    if (isatty(STDOUT_FILENO))
        printf("\n%s%s on disk\n", point < all->count ? "* is what `box undo` goes back to; " : "",
               text_size(prune_measure(store)).text);
}

int cmd_snapshot_list(struct cli *cli)
{
    autoworkspace struct workspace workspace = {0};
    autosnapshots struct snapshots all = {0};
    if (find_shown(cli, &workspace, &all) < 0)
        return FAILED;
    if (cli->flags[FLAG_JSON]) {
        autojson cJSON *array = cJSON_CreateArray();
        for (size_t i = 0, point = prune_undo_point(&all); i < all.count; i++) {
            cJSON *json = snapshot_to_json(&all.items[i]);
            json_set_bool(json, "undo_point", i == point);
            cJSON_AddItemToArray(array, json);
        }
        print_json(array);
    } else if (all.count) {
        print_list(&all, workspace.store);
    } else {
        say("no snapshots yet; `box snapshot create` takes one");
    }
    return 0;
}

void snapshots_add_names(struct cli *line, struct strv *found)
{
    autoworkspace struct workspace workspace = {0};
    autosnapshots struct snapshots all = {0};
    find_shown(line, &workspace, &all);
    for (size_t i = 0; i < all.count; i++) {
        strv_add_owned(found, xformat("%" PRIu64, all.items[i].id));
        if (all.items[i].name)
            strv_add(found, all.items[i].name);
    }
}
