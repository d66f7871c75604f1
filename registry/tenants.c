#include "registry/tenants.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    TENANTS_MAX = 100000
};

/* Appends the records of the registry in the data directory `data`. */
static int add_records(const char *data, struct records *records, struct error *err)
{
    struct places owner = {.data = (char *)data};
    autorecords struct records more = {0};

    if (registry_list(&owner, &more, err) < 0)
        return -1;
    if (more.count == 0)
        return 0;

    records->items = xresize(records->items, records->count + more.count, sizeof(*more.items));
    for (size_t i = 0; i < more.count; i++)
        records->items[records->count++] = record_take(&more.items[i]);
    return 0;
}

int tenants_list_others(const struct places *places, struct records *records, struct error *err)
{
    autofree char *tenants = path_join(places->state, PLACES_TENANTS);
    autostrv struct strv names = {0};

    /* The directory is missing until the first tenant has stored something. */
    if (dir_list_at(AT_FDCWD, tenants, TENANTS_MAX, &names) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot read %s", tenants);

    /* For a tenant, the others include the registry that belongs to no tenant. */
    if (places->tenant && add_records(places->state, records, err) < 0)
        return -1;

    strv_each (name, &names) {
        if (text_is(name, places->tenant))
            continue;

        /* A stray file among the tenants' directories is not an error. */
        autofree char *data = path_join(tenants, name);
        if (add_records(data, records, err) < 0 && err->code != ENOTDIR)
            return -1;
    }
    return 0;
}

int tenants_all_projects(const struct places *places, struct strv *projects, struct error *err)
{
    autorecords struct records all = {0};

    if (registry_list(places, &all, err) < 0)
        return -1;
    if (tenants_list_others(places, &all, err) < 0)
        return -1;

    for (size_t i = 0; i < all.count; i++) {
        if (all.items[i].path)
            strv_add(projects, all.items[i].path);
    }
    return 0;
}
