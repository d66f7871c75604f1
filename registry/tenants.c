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

static int add_records(const char *data, struct records *records, struct error *err)
{
    struct records more;
    if (registry_list(&(struct places){.data = (char *)data}, &more, err) < 0)
        return -1;
    if (more.count) {
        records->items = xresize(records->items, records->count + more.count, sizeof(*more.items));
        memcpy(records->items + records->count, more.items, more.count * sizeof(*more.items));
        records->count += more.count;
    }
    free(more.items);
    return 0;
}

int tenants_list_others(const struct places *places, struct records *records, struct error *err)
{
    autofree char *folder = path_join(places->state, PLACES_TENANTS);
    autoclose int dir = dir_open(AT_FDCWD, folder);
    autostrv struct strv names = {0};
    if (dir < 0 ? errno != ENOENT : dir_list(dir, TENANTS_MAX, &names) < 0)
        return fail_errno(err, "cannot read %s", folder);
    if (places->tenant && add_records(places->state, records, err) < 0)
        return -1;
    strv_each (name, &names) {
        autofree char *data = path_join(folder, name);
        /* A stray file there is nobody's registry. */
        if (!text_is(name, places->tenant) && add_records(data, records, err) < 0 &&
            err->code != ENOTDIR)
            return -1;
    }
    return 0;
}

int tenants_all_projects(const struct places *places, struct strv *projects, struct error *err)
{
    autorecords struct records all = {0};
    if (registry_list(places, &all, err) < 0 || tenants_list_others(places, &all, err) < 0)
        return -1;
    for (const struct record *each = all.items; each < all.items + all.count; each++)
        if (each->path)
            strv_add(projects, each->path);
    return 0;
}
