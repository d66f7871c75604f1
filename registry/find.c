/* From what the user typed, or where they stand, to one box. */
#include "registry/registry.h"

#include "base/path.h"
#include "base/text.h"
#include "registry/project.h"

#include <string.h>

enum {
    CANDIDATES_SHOWN = 8
};

/* From best to worst. Only the boxes with the best match are candidates. */
enum match {
    MATCH_ID,
    MATCH_NAME,
    MATCH_PATH,
    MATCH_PART,
    MATCH_PATH_PART,
    NO_MATCH
};

static enum match match(const struct record *record, const char *name, const char *as_path)
{
    if (text_is(record->id, name))
        return MATCH_ID;
    if (!record->path)
        return NO_MATCH;
    if (text_is(record_name(record), name))
        return MATCH_NAME;
    if (text_is(record->path, as_path))
        return MATCH_PATH;
    /* What is written as a path means that place, and never a part of another. */
    if (name[0] == '/' || text_is(name, "~") || text_starts(name, "~/") || text_is(name, ".") ||
        text_starts(name, "./") || text_is(name, "..") || text_starts(name, "../"))
        return NO_MATCH;
    if (strcasestr(record_name(record), name))
        return MATCH_PART;
    return strchr(name, '/') && strstr(record->path, name) ? MATCH_PATH_PART : NO_MATCH;
}

/* A box whose project is gone may share its path with a newer one, so only its id tells them apart.
 */
static char *candidate(const struct places *places, const struct record *record)
{
    autofree char *path = path_abbreviate(record->path ? record->path : "", places->home);
    return project_is_present(record) ? TAKE(path) : xformat("%s (vanished: %s)", path, record->id);
}

bool registry_find_above(const struct places *places, const char *folder, struct record *record)
{
    autorecords struct records all = {0};
    struct record *nearest = NULL;
    struct error unused;
    registry_list(places, &all, &unused);
    for (struct record *each = all.items; each < all.items + all.count; each++)
        if (each->path && path_within(folder, each->path) &&
            (!nearest || strlen(each->path) > strlen(nearest->path)))
            nearest = each;
    if (!nearest)
        return false;
    *record = *nearest;
    *nearest = (struct record){0};
    return true;
}

int registry_find(const struct places *places, const char *name, struct record *record,
                  struct error *err)
{
    autorecords struct records all = {0};
    if (!*name)
        return fail(err, "the box's name is empty; `box ls` lists the names");
    if (record_id_is_valid(name) && registry_load(places, name, record, err) == 0)
        return 0;
    if (registry_list(places, &all, err) < 0)
        return -1;
    autofree char *expanded = path_expand(name, places->home, places->cwd ? places->cwd : "/");
    autofree char *as_path = path_resolve(expanded, NULL);

    enum match best = NO_MATCH;
    struct record *chosen = NULL;
    autostrv struct strv candidates = {0};
    for (struct record *each = all.items; each < all.items + all.count; each++) {
        enum match found = match(each, name, as_path);
        if (found == NO_MATCH || found > best)
            continue;
        if (found < best)
            strv_free(&candidates);
        best = found;
        chosen = each;
        strv_add_owned(&candidates, candidate(places, each));
    }
    if (!chosen)
        return fail(err, "no box matches '%s'; `box ls` lists them", name);
    if (candidates.count > 1) {
        size_t total = candidates.count;
        strv_sort(&candidates);
        while (candidates.count > CANDIDATES_SHOWN)
            strv_remove(&candidates, CANDIDATES_SHOWN);
        autofree char *list = strv_join(&candidates, ", ");
        return fail(err, "'%s' matches %zu boxes: %s%s; give more of the name, or the path", name,
                    total, list, total > CANDIDATES_SHOWN ? ", ..." : "");
    }
    *record = *chosen;
    *chosen = (struct record){0};
    return 0;
}
