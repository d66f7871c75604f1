/* Reads a scope on the host into a catalog, following no link. */
#pragma once

#include "base/progress.h"
#include "project/snapshot/scope.h"
#include "project/store/store.h"

struct scan_request {
    const char *project;
    const struct scope *scope;
    const struct catalog *known; /* optional: a file whose status is as here is not read again */
    struct store *store;         /* optional: gets all contents that it lacks */
    uint64_t budget;             /* bytes of files in the scope, else EFBIG; 0 for any number */
    uint64_t file_max;         /* a larger file is not read, and so ENTRY_UNREAD; 0 for any size */
    bool is_live;              /* a box may be writing there now */
    bool may_unlock;           /* opens what the user owns and may not read, by a passing chmod */
    struct progress *progress; /* optional */

    /* Optional. Leaves out each folder that holds its marker (scope_markers) and is not in `known`,
     * and lists it here: the catalog is then of the scope after scope_skip. */
    struct strv *marked;
};

/* A root that is missing is simply empty. Sockets, FIFOs and devices are left out. What cannot be
 * read, lies too deep or is the kernel's own gets ENTRY_UNREAD. */
int scan_run(const struct scan_request *request, struct catalog *catalog, struct error *err);

/* Opens the folder that holds an entry, at any depth and following no link below the project, and
 * points `name` at the path's last part. -1 with errno. */
int scan_open_parent(const char *project, const char *path, const char **name);
