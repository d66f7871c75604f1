/* box create --from */
#include "cli/create.h"

#include "cli/workspace.h"
#include "workspace/restore.h"

int create_seed(struct cli *cli, const char *folder)
{
    autoworkspace struct workspace source = {0};
    autosnapshot struct snapshot snapshot = {0};
    autocatalog struct catalog catalog = {0};
    if (workspace_open(cli, STORE_READ, &source) < 0 ||
        snapshot_find(source.store, cli->flags[FLAG_FROM], &snapshot, &cli->err) < 0 ||
        snapshot_load(source.store, &snapshot, &catalog, &cli->err) < 0)
        return -1;
    int result = restore_into(source.store, &catalog, folder, progress_begin(), &cli->err);
    progress_end();
    return result;
}
