#include "project/gitsync/shallow.h"

#include "base/files.h"
#include "base/text.h"
#include "project/gitsync/command.h"
#include "project/gitsync/objects.h"
#include "project/gitsync/write.h"

#include <string.h>

/* The base has a row of this kind for each line that both sides have had. */
#define KIND_SHALLOW "shallow"

enum {
    FILE_SIZE_MAX = 4 << 20,
    DEEPENED_MAX = 64, /* in one pass: each takes two commands */
};

struct shallow_file {
    struct table ids;
    struct stat status;
};

static void shallow_file_free(struct shallow_file *file)
{
    table_free(&file->ids);
}

static void load(const struct repo *repo, const struct side *side, struct shallow_file *file)
{
    write_expect(side->fd, "shallow", &file->status);
    autobuf struct buf text = {0};
    file_read(side->fd, "shallow", FILE_SIZE_MAX, &text);

    autostrv struct strv lines = {0};
    strv_split(&lines, buf_text(&text), '\n');
    strv_each (line, &lines) {
        if (objects_is_id(repo, line))
            table_set(&file->ids, line, "");
    }
    file->ids.has_changed = false;
}

static bool store(struct repo *repo, const struct side *side, const struct shallow_file *file)
{
    if (!file->ids.has_changed)
        return true;

    /* Even an empty file makes a repository a shallow one. */
    if (!file->ids.count)
        return write_removal(side->fd, "shallow") == 0;

    autobuf struct buf text = {0};
    for (size_t i = 0; i < file->ids.count; i++)
        buf_printf(&text, "%s\n", file->ids.rows[i].name);
    if (write_locked(side->fd, "shallow", &text, &file->status) == 0)
        return true;

    repo_blocked(repo, side, "the depth of the history");
    return false;
}

static bool host_has_parents(const struct repo *repo, const char *id)
{
    autobuf struct buf commit = {0};
    struct git_command command = {.args = GIT_ARGS("cat-file", "commit", id), .output = &commit};
    struct error ignored;
    if (side_run_git(repo, &repo->host, &command, &ignored) != 0)
        return false;

    /* The parents follow the first line, which names the tree. */
    autostrv struct strv lines = {0};
    autostrv struct strv parents = {0};
    strv_split(&lines, buf_text(&commit), '\n');
    for (size_t i = 1; i < lines.count && text_starts(lines.items[i], "parent "); i++)
        strv_add_unique(&parents, lines.items[i] + strlen("parent "));

    autotable struct table found = {0};
    return objects_find(repo, &parents, &found, &ignored) == 0 && found.count == parents.count;
}

static void add_on_host(const struct repo *repo, const struct strv *ids, struct shallow_file *host)
{
    autotable struct table found = {0};
    struct error ignored;
    if (objects_find(repo, ids, &found, &ignored) < 0)
        return;

    strv_each (id, ids) {
        if (!table_get(&found, id))
            table_set(&host->ids, id, "");
    }
}

static void deepen_host(struct repo *repo, const struct strv *ids)
{
    struct error err;
    if (objects_fetch_history(repo, ids, &err) < 0) {
        pass_notice(repo->pass, "git: the older history that the box has fetched stays there: %s",
                    err.text);
        return;
    }

    CLEANUP(shallow_file_free) struct shallow_file host = {0};
    load(repo, &repo->host, &host);
    for (size_t i = 0; i < ids->count && i < DEEPENED_MAX; i++) {
        if (host_has_parents(repo, ids->items[i]))
            table_set(&host.ids, ids->items[i], NULL);
    }
    store(repo, &repo->host, &host);
}

/* Records the lines that both sides have now, and forgets those that neither has. */
static void update_base(struct repo *repo, const struct strv *ids)
{
    CLEANUP(shallow_file_free) struct shallow_file host = {0};
    CLEANUP(shallow_file_free) struct shallow_file box = {0};
    load(repo, &repo->host, &host);
    load(repo, &repo->box, &box);

    strv_each (id, ids) {
        const char *on_host = table_get(&host.ids, id);
        if (table_same(on_host, table_get(&box.ids, id)))
            table_set_in(&repo->base, KIND_SHALLOW, id, on_host);
    }
}

void shallow_merge(struct repo *repo)
{
    CLEANUP(shallow_file_free) struct shallow_file host = {0};
    CLEANUP(shallow_file_free) struct shallow_file box = {0};
    load(repo, &repo->host, &host);
    load(repo, &repo->box, &box);

    autostrv struct strv ids = {0};
    table_names(&host.ids, &ids);
    table_names(&box.ids, &ids);
    table_names_in(&repo->base, KIND_SHALLOW, &ids);
    table_sort_names(&ids);
    if (!ids.count)
        return;

    autostrv struct strv added = {0};
    autostrv struct strv removed = {0};
    strv_each (id, &ids) {
        const char *on_host = table_get(&host.ids, id);
        const char *in_box = table_get(&box.ids, id);
        if (table_same(on_host, in_box))
            continue;

        if (!table_same(on_host, table_get_in(&repo->base, KIND_SHALLOW, id)))
            table_set(&box.ids, id, on_host);
        else
            strv_add(in_box ? &added : &removed, id);
    }

    /* The new ends of the history come first, or the host would refuse it as incomplete. */
    add_on_host(repo, &added, &host);
    if (store(repo, &repo->host, &host) && removed.count)
        deepen_host(repo, &removed);

    store(repo, &repo->box, &box);
    update_base(repo, &ids);
}
