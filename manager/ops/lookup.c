#include "ops/lookup.h"

#include "base/text.h"
#include "registry/run_lock.h"

#include <errno.h>

bool lookup_is_running(const struct places *places, const struct record *record)
{
    struct run_holder holder;
    return run_lock_is_held(places, record->id, &holder);
}

char *lookup_project(const struct places *places, const char *folder)
{
    char *project = project_search(places, folder);
    if (project)
        return project;

    /* A box runs on although its .box has been deleted, say by `git clean -x`. */
    autorecord struct record above = {0};
    if (registry_find_above(places, folder, &above) && lookup_is_running(places, &above))
        return TAKE(above.path);
    return NULL;
}

/* `err` says that the project has a .box which the registry does not know. */
static bool may_adopt(const struct op_context *op, unsigned flags, const struct error *err)
{
    if (!(flags & CLAIM_CREATE))
        return false;
    return op_confirm(op, "%s. Use it anyway?", err->text) == OP_YES;
}

int lookup_project_box(const struct op_context *op, const char *path, unsigned flags,
                       struct record *record, struct error *err)
{
    autofree char *notice = NULL;
    int result = project_claim(&op->places, path, flags, record, &notice, err);

    if (result < 0 && err->code == EEXIST) {
        if (!may_adopt(op, flags, err)) {
            autofree char *quoted = text_quote(path);
            return fail_hint(err, "remove it, or adopt it with `box create -f %s`", quoted);
        }
        result = project_claim(&op->places, path, flags | CLAIM_ADOPT, record, &notice, err);
    }

    if (notice)
        op_notice(op, "%s", notice);
    return result;
}

static int fail_without_box(const char *folder, struct error *err)
{
    return fail(err, "%s has no box; `box .` creates one, and -b NAME picks another", folder);
}

static bool has_running_box(const struct places *places, const char *project)
{
    autorecord struct record known = {0};
    return project_recall(places, project, &known) && lookup_is_running(places, &known);
}

int lookup_folder_box(const struct op_context *op, const char *folder, unsigned flags,
                      struct record *record, struct error *err)
{
    autofree char *real = places_folder(&op->places, folder, err);
    if (!real)
        return -1;

    autofree char *project = lookup_project(&op->places, real);
    if (!project && !(flags & CLAIM_CREATE))
        return fail_without_box(real, err);
    if (!project)
        return lookup_project_box(op, real, flags, record, err);

    if (lookup_project_box(op, project, 0, record, err) == 0)
        return 0;

    /* The project of a running box gets its .box back, whether or not the caller may create one. */
    if (err->code == ENOENT && has_running_box(&op->places, project)) {
        op_notice(op, ".box was deleted under the running box, so its agent cannot save history or "
                      "settings until `box stop`");
        flags |= CLAIM_CREATE;
    }
    if (!(flags & CLAIM_CREATE))
        return -1;
    return lookup_project_box(op, project, flags, record, err);
}

/* The current folder's box, in whatever state its record and its .box are. */
static int find_here(const struct op_context *op, struct record *record, struct error *err)
{
    autofree char *here = places_folder(&op->places, ".", err);
    if (!here)
        return -1;

    autofree char *project = project_search(&op->places, here);
    if (!project) {
        if (registry_find_above(&op->places, here, record))
            return 0;
        return fail_without_box(here, err);
    }

    if (lookup_project_box(op, project, 0, record, err) == 0)
        return 0;
    if (project_recall(&op->places, project, record))
        return 0;
    return -1;
}

int lookup_box(const struct op_context *op, const char *name, struct record *record,
               struct error *err)
{
    if (!name || text_is(name, "."))
        return find_here(op, record, err);
    return registry_find(&op->places, name, record, err);
}

static int find_only_running(const struct places *places, struct record *record, struct error *err)
{
    autorecords struct records all = {0};
    if (registry_list(places, &all, err) < 0)
        return -1;

    autostrv struct strv names = {0};
    const char *id = NULL;
    for (size_t i = 0; i < all.count; i++) {
        if (!lookup_is_running(places, &all.items[i]))
            continue;
        id = all.items[i].id;
        strv_add(&names, record_name(&all.items[i]));
    }

    if (names.count == 0)
        return fail(err, "no box is running; `box` in a project starts one");
    if (names.count == 1)
        return registry_load(places, id, record, err);

    strv_sort(&names);
    autofree char *list = strv_join(&names, ", ");
    return fail(err, "name one of the %zu running boxes: %s", names.count, list);
}

int lookup_box_or_only_running(const struct op_context *op, const char *name, struct record *record,
                               struct error *err)
{
    int found = lookup_box(op, name, record, err);
    if (name)
        return found;
    if (found == 0 && lookup_is_running(&op->places, record))
        return 0;

    /* Unless exactly one box runs, the current folder's stopped box is still the best answer. */
    struct record running = {0};
    if (find_only_running(&op->places, &running, err) < 0)
        return found;

    record_free(record);
    *record = running;
    return 0;
}

int lookup_usable_box(const struct op_context *op, const char *name, struct record *record,
                      struct error *err)
{
    if (!name)
        return lookup_folder_box(op, ".", 0, record, err);

    if (lookup_box(op, name, record, err) < 0)
        return -1;
    if (record->problem)
        return fail(err, "%s", record->problem);

    if (!project_is_present(record) && !lookup_is_running(&op->places, record))
        return fail(err,
                    "%s or its .box has vanished; type `box` where the project is now, or "
                    "`box rm %s`",
                    record->path, record->id);
    return 0;
}

struct record lookup_preview_record(const char *project)
{
    return (struct record){.id = "NEW", .path = xstrdup(project)};
}

int lookup_box_or_preview(const struct op_context *op, const char *name, struct record *record,
                          struct error *err)
{
    if (name)
        return lookup_usable_box(op, name, record, err);

    autofree char *here = places_folder(&op->places, ".", err);
    if (!here)
        return -1;

    autofree char *project = project_search(&op->places, here);
    if (!project) {
        const char *refusal = places_refusal(&op->places, here);
        if (refusal)
            return fail(err, "%s %s; go to a project, or pick a box with -b NAME", here, refusal);
        *record = lookup_preview_record(here);
        return 0;
    }

    if (lookup_project_box(op, project, 0, record, err) == 0)
        return 0;

    /* The registry does not know this .box, so a start would make a new box here. */
    if (err->code != EEXIST && err->code != ENOENT)
        return -1;
    *record = lookup_preview_record(project);
    return 0;
}

int lookup_connect(const struct op_context *op, const struct record *record, struct client *client,
                   struct error *err)
{
    if (client_connect(&op->places, record->id, client, err) == 0)
        return 0;

    if (err->code == ESRCH)
        error_append(err, "`box -d` in the project starts it");
    return -1;
}
