/* Which box a command means. */
#include "cli/cli.h"

#include "base/path.h"
#include "base/text.h"
#include "registry/project.h"
#include "registry/run_lock.h"

#include <errno.h>

int target_claim(struct cli *cli, const char *path, bool create, struct record *record)
{
    struct error *err = &cli->err;
    autofree char *notice = NULL;
    unsigned flags =
        (create ? CLAIM_CREATE : 0) | (create && cli->flags[FLAG_FORCE] ? CLAIM_ADOPT : 0);
    int result = project_claim(&cli->places, path, flags, record, &notice, err);
    if (result < 0 && err->code == EEXIST) {
        int answer = create ? ask("%s. Use it anyway?", err->text) : -1;
        autofree char *quoted = text_quote(path);
        if (answer <= 0)
            return fail_hint(err, "remove it, or adopt it with `box create -f %s`", quoted);
        result = project_claim(&cli->places, path, flags | CLAIM_ADOPT, record, &notice, err);
    }
    if (notice)
        say("%s", notice);
    return result;
}

static const char *given_name(const struct cli *cli)
{
    return (cli->command->traits & NAMES_BOX) && cli->words.count ? cli->words.items[0]
                                                                  : cli->flags[FLAG_BOX];
}

static int find_only_running(struct cli *cli, struct record *record)
{
    autorecords struct records all = {0};
    autostrv struct strv names = {0};
    struct run_holder holder;
    const char *id = NULL;
    if (registry_list(&cli->places, &all, &cli->err) < 0)
        return -1;
    for (const struct record *each = all.items; each < all.items + all.count; each++) {
        if (!run_lock_is_held(&cli->places, each->id, &holder))
            continue;
        id = each->id;
        strv_add(&names, record_name(each));
    }
    if (names.count == 1)
        return registry_load(&cli->places, id, record, &cli->err);
    strv_sort(&names);
    autofree char *list = strv_join(&names, ", ");
    if (names.count)
        return fail(&cli->err, "name one of the %zu running boxes: %s", names.count, list);
    return fail(&cli->err, "no box is running; `box` in a project starts one");
}

static bool is_running(const struct cli *cli, const struct record *record)
{
    struct run_holder holder;
    return run_lock_is_held(&cli->places, record->id, &holder);
}

char *target_search(const struct cli *cli, const char *folder)
{
    autorecord struct record above = {0};
    char *project = project_search(&cli->places, folder);
    /* A box runs on although its .box has been deleted, say by `git clean -x`. */
    if (!project && registry_find_above(&cli->places, folder, &above) && is_running(cli, &above))
        return TAKE(above.path);
    return project;
}

static int no_box(struct cli *cli, const char *folder)
{
    return fail(&cli->err, "%s has no box; `box .` creates one, and -b NAME picks another", folder);
}

static int open_folder(struct cli *cli, const char *folder, bool create, struct record *record)
{
    autofree char *real = places_folder(&cli->places, folder, &cli->err);
    if (!real)
        return -1;
    autofree char *project = target_search(cli, real);
    if (!project)
        return create ? target_claim(cli, real, true, record) : no_box(cli, real);
    if (target_claim(cli, project, false, record) == 0)
        return 0;
    autorecord struct record known = {0};
    bool lost_while_running = cli->err.code == ENOENT &&
                              project_recall(&cli->places, project, &known) &&
                              is_running(cli, &known);
    if (lost_while_running)
        say(".box was deleted under the running box, so its agent cannot save history or settings "
            "until `box stop`");
    return create || lost_while_running ? target_claim(cli, project, true, record) : -1;
}

/* The current folder's box, in whatever state its record and its .box are. */
static int find_here(struct cli *cli, struct record *record)
{
    autofree char *real = places_folder(&cli->places, ".", &cli->err);
    if (!real)
        return -1;
    autofree char *project = project_search(&cli->places, real);
    if (!project)
        return registry_find_above(&cli->places, real, record) ? 0 : no_box(cli, real);
    if (target_claim(cli, project, false, record) == 0)
        return 0;
    return project_recall(&cli->places, project, record) ? 0 : -1;
}

int target_find(struct cli *cli, bool or_only_running, struct record *record)
{
    const char *name = given_name(cli);
    if (name && cli->flags[FLAG_BOX] && name != cli->flags[FLAG_BOX])
        return misuse(cli, "the box is named twice; keep -b or '%s'", name);
    if (name && !text_is(name, "."))
        return registry_find(&cli->places, name, record, &cli->err);
    int found = find_here(cli, record);
    if (name || !or_only_running || (found == 0 && is_running(cli, record)))
        return found;
    autorecord struct record running = {0};
    if (find_only_running(cli, &running) < 0)
        return found;
    record_free(record);
    *record = running;
    running = (struct record){0};
    return 0;
}

int target_open(struct cli *cli, const char *folder, bool create, struct record *record)
{
    if (!given_name(cli))
        return open_folder(cli, folder, create, record);
    int found = target_find(cli, false, record);
    if (found < 0)
        return found;
    if (record->problem)
        return fail(&cli->err, "%s", record->problem);
    if (!project_is_present(record) && !is_running(cli, record))
        return fail(&cli->err,
                    "%s or its .box has vanished; type `box` where the project is now, or "
                    "`box rm %s`",
                    record->path, record->id);
    return 0;
}

int target_connect(struct cli *cli, struct client *client)
{
    autorecord struct record record = {0};
    if (target_find(cli, false, &record) < 0)
        return -1;
    if (client_connect(&cli->places, record.id, client, &cli->err) == 0)
        return 0;
    return cli->err.code == ESRCH ? fail_hint(&cli->err, "`box -d` in the project starts it") : -1;
}
