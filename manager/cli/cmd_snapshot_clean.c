/* box snapshot rm and clean: choose snapshots, remove them, and reclaim their room. */
#include "cli/snapshots.h"

#include "base/text.h"
#include "project/snapshot/prune.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void report(const struct cli *cli, const struct snapshots *all, const bool *goes,
                   uint64_t freed)
{
    bool is_dry = cli->flags[FLAG_DRY_RUN];
    autojson cJSON *json = cJSON_CreateObject();
    cJSON *removed = cJSON_AddArrayToObject(json, "removed");
    autostrv struct strv ids = {0};
    for (size_t i = 0; i < all->count; i++) {
        if (!goes[i] || all->items[i].kind == SNAPSHOT_HOST_FILES)
            continue;
        cJSON_AddItemToArray(removed, snapshot_to_json(&all->items[i]));
        strv_add_owned(&ids, xformat("%" PRIu64, all->items[i].id));
    }
    json_set_int(json, "freed_bytes", (int64_t)freed);
    json_set_bool(json, "dry_run", is_dry);
    autofree char *list = strv_join(&ids, ", ");
    autofree char *what = ids.count ? xformat("snapshot%s %s", ids.count == 1 ? "" : "s", list)
                                    : xstrdup("no snapshot");
    if (cli->flags[FLAG_JSON])
        print_json(json);
    else if (is_dry)
        say("would remove %s", what);
    else
        say("removed %s, and freed %s", what, text_size(freed).text);
}

static int remove_chosen(struct cli *cli, struct store *store, const struct snapshots *all,
                         const bool *goes)
{
    struct error problem = {0};
    uint64_t before = prune_measure(store);
    if (!cli->flags[FLAG_DRY_RUN]) {
        int removed = prune_remove(store, all, goes, progress_begin(), &problem, &cli->err);
        progress_end();
        if (removed < 0)
            return FAILED;
    }
    uint64_t after = prune_measure(store);
    report(cli, all, goes, before > after ? before - after : 0);
    return *problem.text ? fail(&cli->err, "not all room was freed: %s", problem.text) : 0;
}

/* Unlike snapshot_find, this also finds one whose record is damaged. */
static size_t position_of(const struct snapshots *all, const char *word)
{
    uint64_t id = 0;
    bool is_id = text_number(word, UINT64_MAX, &id);
    for (size_t i = all->count; i--;)
        if (is_id ? all->items[i].id == id : text_is(all->items[i].name, word))
            return i;
    return all->count;
}

int cmd_snapshot_rm(struct cli *cli)
{
    autoworkspace struct workspace workspace = {0};
    autosnapshots struct snapshots all = {0};
    if (workspace_open(cli, STORE_WRITE, &workspace) < 0 ||
        snapshot_list(workspace.store, &all, &cli->err) < 0)
        return FAILED;
    autofree bool *goes = xalloc(all.count + 1);
    for (char **word = cli->words.items + 1; *word; word++) {
        size_t position = position_of(&all, *word);
        if (position == all.count)
            return fail(&cli->err,
                        "there is no snapshot `%s`, so none was removed; `box snapshot list` "
                        "shows them",
                        *word);
        goes[position] = true;
    }
    return remove_chosen(cli, workspace.store, &all, goes);
}

/* A number and a unit, or several: 90m, 1d12h. */
static bool parse_age(const char *text, int64_t *seconds)
{
    static const char units[] = "smhdw";
    static const int64_t lengths[] = {1, 60, 3600, 86400, 604800};
    *seconds = 0;
    if (text_is(text, "0"))
        return true;
    do {
        size_t digits = strspn(text, "0123456789");
        const char *unit = text[digits] ? strchr(units, text[digits]) : NULL;
        if (!digits || digits > 7 || !unit)
            return false;
        *seconds += strtol(text, NULL, 10) * lengths[unit - units];
        text += digits + 1;
    } while (*text);
    return true;
}

static void choose_by_age(const struct cli *cli, const struct snapshots *all, int64_t latest,
                          bool *goes)
{
    for (size_t i = 0; i < all->count; i++)
        goes[i] = !all->items[i].problem && all->items[i].time <= latest;
    size_t point = prune_undo_point(all);
    if (!goes[point] || cli->flags[FLAG_FORCE])
        return;
    goes[point] = false;
    say("snapshot %" PRIu64 " stays, since `box undo` goes back to it; -f removes it too",
        all->items[point].id);
}

int cmd_snapshot_clean(struct cli *cli)
{
    const char *age = cli->flags[FLAG_OLDER_THAN];
    int64_t seconds = 0;
    if (age && !parse_age(age, &seconds))
        return misuse(
            cli, "--older-than %s is no age; write a number and s, m, h, d or w, as in 7d", age);
    autoworkspace struct workspace workspace = {0};
    autosnapshots struct snapshots all = {0};
    if (workspace_open(cli, STORE_WRITE, &workspace) < 0 ||
        snapshot_list(workspace.store, &all, &cli->err) < 0)
        return FAILED;
    autofree bool *goes = xalloc(all.count + 1);
    if (age)
        choose_by_age(cli, &all, time(NULL) - seconds, goes);
    else
        prune_choose_by_rule(&all, time(NULL), goes);
    return remove_chosen(cli, workspace.store, &all, goes);
}
