/* Exports a snapshot as a tar file, and imports a tar file as a snapshot. The result of each is the
 * snapshot, which the caller frees with snapshot_free, also after a failure. */
#pragma once

#include "ops/changes/workspace.h"

struct snapshot_export_request {
    const char *box;
    const char *snapshot; /* a number or a name */
    const char *file;     /* the file to create; NULL to write to `fd` */
    int fd;
    bool force; /* replace `file` if it exists */
};

int op_snapshot_export(const struct op_context *op, const struct snapshot_export_request *request,
                       struct snapshot *result, struct error *err);

struct snapshot_import_request {
    const char *box;
    int fd;                  /* the tar file, which may be a pipe */
    const char *source_name; /* what an error calls it */
};

/* The project itself does not change. */
int op_snapshot_import(const struct op_context *op, const struct snapshot_import_request *request,
                       struct snapshot *result, struct error *err);
