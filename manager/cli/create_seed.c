/* box create --from */
#include "cli/create.h"

#include "cli/workspace.h"
#include "project/snapshot/restore.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static int seed_from_store(struct cli *cli, const char *folder)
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

/* A plain word or number is a snapshot's, whatever files there are. */
static char *exported_file(const struct cli *cli)
{
    const char *word = cli->flags[FLAG_FROM];
    struct stat info;
    bool is_file = !cli->flags[FLAG_BOX] && strpbrk(word, "./") && stat(word, &info) == 0 &&
                   S_ISREG(info.st_mode);
    return is_file ? realpath(word, NULL) : NULL;
}

int create_seed(struct cli *cli, const struct build *build, struct strv *notices)
{
    autofree char *file = exported_file(cli);
    const char *word = cli->flags[FLAG_FROM];
    if (!file && seed_from_store(cli, build->draft->tree) == 0)
        return 0;
    if (!file && cli->err.code == ENOENT && !cli->flags[FLAG_BOX] && strpbrk(word, "./"))
        return fail(&cli->err, "'%s' is neither a file nor a snapshot of this folder", word);
    if (!file)
        return -1;
    struct item archive = {ITEM_ARCHIVE, "", .mode = -1, .source = file};
    struct manifest alone = {.items = &archive, .count = 1};
    struct build first = *build;
    memcpy(alone.limits, build->manifest->limits, sizeof(alone.limits));
    first.manifest = &alone;
    return build_entries(&first, notices, &cli->err);
}
