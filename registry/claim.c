/* project_claim: matching a project directory with its record, and bringing the two into line when
 * the project is new, has moved, has been copied, or has lost its .box. */
#include "registry/project.h"

#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "registry/marker.h"
#include "registry/tenants.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct claim {
    const struct places *places;
    const char *path;
    unsigned flags;
    struct record *record; /* the result; the caller frees it, also on failure */
    char **notice;
    struct error *err;
};

/* Loads the record that .box names. Returns false if there is none. */
static bool load_marked_record(const struct claim *claim, const struct marker_state *marker)
{
    if (marker->id[0] == '\0')
        return false;
    return registry_load(claim->places, marker->id, claim->record, claim->err) == 0;
}

/* Creates a record and then .box. If that is interrupted, the next start finds the record by its
 * path, just as if .box had been lost. */
static int create_box(const struct claim *claim)
{
    if (registry_create(claim->places, NULL, claim->path, claim->record, claim->err) < 0)
        return -1;

    if (marker_write(claim->record, claim->err) < 0) {
        autofree char *directory = registry_path(claim->places, claim->record->id, "");
        tree_remove(AT_FDCWD, directory);
        return -1;
    }
    return 0;
}

/* Gives the project a record and a .box. If a record has this path already, then only .box was
 * lost, as after `git clean -x`, and the project keeps that box. */
static int register_project(const struct claim *claim)
{
    autorecords struct records all = {0};
    if (registry_list(claim->places, &all, claim->err) < 0)
        return -1;

    for (size_t i = 0; i < all.count; i++) {
        struct record *earlier = &all.items[i];
        if (!text_is(earlier->path, claim->path))
            continue;
        if (earlier->newer)
            return fail(claim->err, "%s", earlier->problem);
        if (earlier->problem)
            continue;

        *claim->record = record_take(earlier);
        *claim->notice =
            xstrdup("this folder had a box before: its home and saved settings are kept");
        return marker_write(claim->record, claim->err);
    }

    return create_box(claim);
}

/* Replaces a damaged record with a new one that has the same id, and keeps a copy of the old one.
 */
static int replace_damaged_record(const struct claim *claim)
{
    struct record *record = claim->record;

    if (record->newer)
        return fail(claim->err, "%s", record->problem);
    if (!(claim->flags & CLAIM_ADOPT))
        return fail(claim->err, "%s; start it with -f to make a new record", record->problem);

    autofree char *id = xstrdup(record->id);
    autofree char *file = registry_path(claim->places, id, "record.json");
    autofree char *backup = registry_path(claim->places, id, "record.damaged");
    record_free(record);

    unlink(backup);
    if (link(file, backup) < 0)
        return fail_errno(claim->err, "cannot keep a copy of %s", file);

    *claim->notice = xformat("made a new record without saved settings; the old one is %s", backup);
    return registry_create(claim->places, id, claim->path, record, claim->err);
}

static int follow_move(const struct claim *claim)
{
    struct record *record = claim->record;

    *claim->notice = xformat("this project has moved here from %s", record->path);

    free(record->path);
    record->path = xstrdup(claim->path);
    json_set_string(record->json, "path", claim->path);
    return registry_save(claim->places, record, claim->err);
}

/* A directory belongs to a box if the record names it, even if .box is gone. It also does if the
 * box's project has moved there, which shows in the `id` of its .box. */
static bool belongs_to(const struct record *record, const char *path, const char *id)
{
    if (record->path && path_is_same_file(record->path, path))
        return true;
    return text_is(record->id, id) && !project_is_present(record);
}

static int refuse_other_tenants_project(const struct claim *claim, const char *id)
{
    autorecords struct records others = {0};
    if (tenants_list_others(claim->places, &others, claim->err) < 0)
        return -1;

    for (size_t i = 0; i < others.count; i++) {
        if (belongs_to(&others.items[i], claim->path, id))
            return fail_refused(claim->err,
                                "%s has a box of another tenant%s; call as its owner, who can also "
                                "`box rm` it, or use another folder",
                                claim->path, claim->places->tenant ? ", or of none" : "");
    }
    return 0;
}

/* For a directory that has no .box, or one that is not the caller's own. */
static int claim_unregistered(const struct claim *claim, const struct marker_state *marker)
{
    if (marker->has_content && !(claim->flags & CLAIM_ADOPT)) {
        error_set(claim->err,
                  "%s/.box is not one of your boxes: it was cloned, copied or made by an agent, "
                  "and its agent settings would run with your login",
                  claim->path);
        claim->err->code = EEXIST;
        return -1;
    }

    if (!marker->has_content && !(claim->flags & CLAIM_CREATE)) {
        error_set(claim->err, "%s has no box; `box .` there creates one", claim->path);
        claim->err->code = ENOENT;
        return -1;
    }

    return register_project(claim);
}

/* Handles every case that may write. The caller holds the locks. */
static int claim_locked(const struct claim *claim)
{
    struct record *record = claim->record;

    /* Look again, since another process may have changed things before we had the locks. */
    struct marker_state marker = {0};
    if (marker_inspect(claim->path, &marker, claim->err) < 0)
        return -1;

    bool has_record = load_marked_record(claim, &marker);
    if (has_record && record->problem)
        return replace_damaged_record(claim);

    /* The record may name this directory by another path, as through a bind mount. */
    if (has_record && project_is_present(record)) {
        if (text_is(record->path, claim->path) || path_is_same_file(record->path, claim->path))
            return 0;
    }

    if (refuse_other_tenants_project(claim, marker.id) < 0)
        return -1;

    /* If the record's project is no longer where it was, it has moved here. If it still is, this
     * directory is a copy, and needs a box of its own. */
    if (has_record && !project_is_present(record))
        return follow_move(claim);

    record_free(record);
    return claim_unregistered(claim, &marker);
}

static int lock_and_claim(const struct claim *claim)
{
    /* Two tenants must not both find a directory free, so they first take the lock of the registry
     * that belongs to no tenant. A caller without a tenant takes it as its own lock, below. */
    autoclose int all_tenants_lock = -1;
    if (claim->places->tenant) {
        /* registry_lock locks `data`, and for no tenant that is all of $BOX_HOME. */
        struct places no_tenant = {.data = claim->places->state};
        all_tenants_lock = registry_lock(&no_tenant, claim->err);
        if (all_tenants_lock < 0)
            return -1;
    }

    autoclose int lock = registry_lock(claim->places, claim->err);
    if (lock < 0)
        return -1;

    return claim_locked(claim);
}

int project_claim(const struct places *places, const char *path, unsigned flags,
                  struct record *record, char **notice, struct error *err)
{
    autorecord struct record found = {0};
    const struct claim claim = {
        .places = places,
        .path = path,
        .flags = flags,
        .record = &found,
        .notice = notice,
        .err = err,
    };

    const char *refusal = places_refusal(places, path);
    if (refusal)
        return fail(err, "%s %s, so it cannot be a project; use a folder of the project's own",
                    path, refusal);

    struct marker_state marker = {0};
    if (marker_inspect(path, &marker, err) < 0)
        return -1;

    /* Usually .box names a sound record that names this path, and then no lock is needed. */
    bool has_record = load_marked_record(&claim, &marker);
    if (!has_record || found.problem || !text_is(found.path, path)) {
        record_free(&found);
        if (lock_and_claim(&claim) < 0)
            return -1;
    }

    *record = record_take(&found);
    return 0;
}
