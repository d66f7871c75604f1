#include "cli/workspace.h"

#include "base/path.h"
#include "base/text.h"
#include "registry/project.h"
#include "registry/run_lock.h"
#include "sandbox/plan/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int workspace_policy(struct cli *cli, const char *project, const struct record *record,
                     struct policy *policy)
{
    struct layers_input input = {&cli->op.places, project, record, &cli->op.policy};
    autolayers struct layers layers = {0};
    if (layers_load(&input, &layers, &cli->err) < 0) {
        /* A box.json that an agent has broken must not stand in the way of undoing that. */
        input.project = NULL;
        if (layers_load(&input, &layers, &cli->err) < 0)
            return -1;
    }
    policy_extend(policy, &layers.policy);
    return 0;
}

/* Completes a workspace that has its project and its record, and moves it to `workspace`. */
static int open_found(struct cli *cli, enum store_access access, struct workspace *made,
                      struct workspace *workspace)
{
    const struct record *record = made->record.path ? &made->record : NULL;
    struct run_holder holder;
    if (made->record.newer)
        return fail(&cli->err, "%s", made->record.problem);
    if (workspace_policy(cli, made->project, record, &made->policy) < 0 ||
        !(made->store = store_open(&cli->op.places, made->project, record, access, &cli->err)))
        return -1;
    made->is_live = record && run_lock_is_held(&cli->op.places, record->id, &holder);
    *workspace = *made;
    *made = (struct workspace){0};
    return 0;
}

int workspace_open_at(struct cli *cli, const char *project, enum store_access access,
                      struct workspace *workspace)
{
    autoworkspace struct workspace made = {.project = xstrdup(project)};
    if (target_claim(cli, project, false, &made.record) < 0) {
        if (cli->err.kind == ERROR_REFUSED)
            return -1;
        project_recall(&cli->op.places, project, &made.record);
    }
    return open_found(cli, access, &made, workspace);
}

/* After `rm -rf` of the folder that the user stands in, only the shell knows which that was. */
static char *current_folder(struct cli *cli)
{
    const char *remembered = getenv("PWD");
    if (!cli->op.places.cwd && remembered && *remembered == '/') {
        char *real = path_resolve(remembered, NULL);
        if (real)
            return real;
    }
    return places_folder(&cli->op.places, ".", &cli->err);
}

/* `box run --snapshot` leaves no mark in a project, only a store. */
static bool has_own_store(const struct cli *cli, const char *folder)
{
    struct error err;
    autostore struct store *store = store_open(&cli->op.places, folder, NULL, STORE_READ, &err);
    return store || err.code != ENOENT;
}

/* The nearest folder at or above this one that a record or a store knows, or NULL. */
static char *find_known(const struct cli *cli, const char *start)
{
    autorecord struct record above = {0};
    registry_find_above(&cli->op.places, start, &above);
    for (autofree char *folder = xstrdup(start); !text_is(folder, "/");) {
        if (text_is(folder, above.path) || has_own_store(cli, folder))
            return TAKE(folder);
        autofree char *below = folder;
        folder = path_parent(below);
    }
    return NULL;
}

/* The project with a .box, else the nearest known one, else the folder. A .box that is no box's may
 * have been planted, and must not hide the snapshots above it. */
static char *find_project(struct cli *cli, const char *here)
{
    autorecord struct record record = {0};
    autofree char *marked = project_search(&cli->op.places, here);
    if (marked && target_claim(cli, marked, false, &record) == 0)
        return TAKE(marked);
    char *known = find_known(cli, marked ? marked : here);
    if (known || marked)
        return known ? known : TAKE(marked);
    const char *refusal = places_refusal(&cli->op.places, here);
    if (!refusal)
        return xstrdup(here);
    error_set(&cli->err, "%s %s, so it has no snapshots; cd to a project, or name a box with -b",
              here, refusal);
    return NULL;
}

int workspace_open(struct cli *cli, enum store_access access, struct workspace *workspace)
{
    const char *name = cli->flags[FLAG_BOX];
    if (!name || text_is(name, ".")) {
        autofree char *here = current_folder(cli), *project = here ? find_project(cli, here) : NULL;
        return project ? workspace_open_at(cli, project, access, workspace) : -1;
    }
    autoworkspace struct workspace made = {0};
    if (registry_find(&cli->op.places, name, &made.record, &cli->err) < 0)
        return -1;
    if (!made.record.path)
        return fail(&cli->err, "%s", made.record.problem);
    made.project = xstrdup(made.record.path);
    return open_found(cli, access, &made, workspace);
}

void workspace_close(struct workspace *workspace)
{
    store_release(&workspace->store);
    policy_free(&workspace->policy);
    record_free(&workspace->record);
    free(workspace->project);
    *workspace = (struct workspace){0};
}

/* Links are followed only on the way to the project: those in it may be a box's work. */
static char *inside_project(const char *project, const char *path)
{
    if (path_within(path, project))
        return xstrdup(path_below(path, project));
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        autofree char *start = xstrndup(path, (size_t)(end - path));
        autofree char *real = path_resolve(start, NULL);
        if (real && path_within(real, project))
            return path_join(path_below(real, project), end + (*end == '/'));
    }
    return NULL;
}

int workspace_paths(struct cli *cli, const struct workspace *workspace, char *const *words,
                    struct strv *paths)
{
    const char *project = workspace->project;
    autofree char *here = current_folder(cli);
    /* With -b from elsewhere, they are meant as `box diff` prints them. */
    const char *base = here && path_within(here, project) ? here : project;
    for (; words && *words; words++) {
        if (!**words)
            return fail(&cli->err, "a path is empty; `.` is the current folder");
        const char *word = *words, *from = base;
        if (path_within(word, INSIDE_WORK) && !path_within(project, INSIDE_WORK)) {
            word = path_below(word, INSIDE_WORK);
            from = project;
        }
        autofree char *joined = *word == '/' ? xstrdup(word) : path_join(from, word);
        autofree char *path = path_clean(joined), *inside = inside_project(project, path);
        strv_add_unique(paths, inside ? inside : path);
    }
    return 0;
}
