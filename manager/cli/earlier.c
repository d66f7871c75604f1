#include "cli/earlier.h"

#include "base/path.h"
#include "base/text.h"
#include "project/snapshot/summary.h"

#include <inttypes.h>
#include <sys/stat.h>

enum {
    LOADS_MAX = 50
};

char *earlier_command(const struct cli *cli, uint64_t id, char *const *paths)
{
    struct buf line = {0};
    buf_add_text(&line, "box snapshot restore ");
    if (cli->flags[FLAG_BOX]) {
        autofree char *box = text_quote(cli->flags[FLAG_BOX]);
        buf_printf(&line, "-b %s ", box);
    }
    buf_printf(&line, "%" PRIu64, id);
    for (; paths && *paths; paths++) {
        autofree char *path = xformat("%s%s", **paths == '-' ? "./" : "", *paths);
        autofree char *quoted = text_quote(path);
        buf_printf(&line, " %s", quoted);
    }
    return buf_take(&line);
}

/* A mere `git status` writes to .git. */
static bool is_work(const struct change *change)
{
    return change->traits != CHANGE_MTIME && !path_within(change->path, ".git");
}

bool earlier_has_work(const struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        if (is_work(&changes->items[i]))
            return true;
    return false;
}

static bool differs(struct store *store, const struct snapshot *older, const struct snapshot *point,
                    const struct catalog *catalog, const struct strv *only)
{
    autocatalog struct catalog before = {0};
    autochanges struct changes changes = {0};
    struct error unused;
    if (snapshot_load(store, older, &before, &unused) < 0)
        return false;
    changes_find(&before, catalog, only, &changes);
    for (const struct change *at = changes.items; at < changes.items + changes.count; at++) {
        bool is_folder = S_ISDIR((at->before ? at->before : at->after)->mode);
        if ((only->count ? at->traits != CHANGE_MTIME : is_work(at)) &&
            scope_covers(&older->scope, at->path, is_folder) &&
            scope_covers(&point->scope, at->path, is_folder))
            return true;
    }
    return false;
}

char *earlier_advice(const struct cli *cli, struct store *store, const struct snapshot *point,
                     const struct catalog *catalog, const struct strv *only)
{
    autosnapshots struct snapshots all = {0};
    struct error unused;
    const struct digest *seen = &point->index;
    snapshot_list(store, &all, &unused);
    for (size_t i = all.count, loads = 0; i-- && loads < LOADS_MAX;) {
        const struct snapshot *older = &all.items[i];
        if (older->id >= point->id || older->problem || !snapshot_is_point(older) ||
            digest_is(&older->index, seen))
            continue;
        seen = &older->index;
        loads++;
        if (!differs(store, older, point, catalog, only))
            continue;
        autojson cJSON *json = snapshot_to_json(older);
        autofree char *which = summary_point_text(json);
        autofree char *command = earlier_command(cli, older->id, strv_argv(&cli->words));
        return xformat("%s has an earlier state; `%s` lists the difference and asks", which,
                       command);
    }
    return NULL;
}
