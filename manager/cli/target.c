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

static int open_folder(struct cli *cli, const char *folder, bool create, struct record *record)
{
    autofree char *real = places_folder(&cli->places, folder, &cli->err);
    if (!real)
        return -1;
    autofree char *project = project_search(&cli->places, real);
    if (project || create)
        return target_claim(cli, project ? project : real, create, record);
    /* A box may run on although its .box has been deleted. */
    if (text_is(folder, ".") && registry_find(&cli->places, ".", record, &cli->err) == 0)
        return 0;
    return fail(&cli->err, "%s has no box; `box .` creates one, and -b NAME picks another", real);
}

int target_find(struct cli *cli, bool or_only_running, struct record *record)
{
    struct run_holder holder;
    const char *name = given_name(cli);
    if (name && cli->flags[FLAG_BOX] && name != cli->flags[FLAG_BOX])
        return misuse(cli, "the box is named twice; keep -b or '%s'", name);
    if (name)
        return registry_find(&cli->places, name, record, &cli->err);
    int found = open_folder(cli, ".", false, record);
    if (!or_only_running || (found == 0 && run_lock_is_held(&cli->places, record->id, &holder)))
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
    if (!project_is_present(record))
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
