#include "project/hostruns/projects.h"

#include "base/files.h"
#include "base/lock.h"
#include "base/path.h"
#include "project/hostruns/exposure.h"
#include "project/hostruns/folder_link.h"
#include "project/hostruns/ledger.h"
#include "project/hostruns/state.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PROJECTS_MAX = 1 << 20,
    UNUSED_SECONDS = 30 * 24 * 3600
};

/* Lists the state directories, and returns their parent or -1. */
static int list_states(const struct places *places, struct strv *names)
{
    autofree char *path = path_join(places->data, HOSTRUNS_STATES_DIR);
    int parent = dir_open(AT_FDCWD, path);

    if (parent >= 0)
        dir_list(parent, PROJECTS_MAX, names);
    return parent;
}

static bool may_have_pending(int dir, const struct ledger_summary *summary)
{
    if (summary->suspect_count == 0 && !exposure_exists(dir))
        return false;
    return access(summary->project, F_OK) == 0;
}

void hostruns_projects_list(const struct places *places, struct strv *projects)
{
    autostrv struct strv names = {0};
    autoclose int parent = list_states(places, &names);

    strv_each (name, &names) {
        autoclose int dir = dir_open(parent, name);
        autoledgersummary struct ledger_summary summary = {0};
        if (hostruns_ledger_summarize(dir, &summary) != LEDGER_LOADED)
            continue;

        if (may_have_pending(dir, &summary))
            strv_add(projects, summary.project);
    }
}

static bool is_needless(int dir)
{
    struct stat info;
    if (fstat(dir, &info) < 0 || info.st_mtime >= time(NULL) - UNUSED_SECONDS)
        return false;
    if (lock_wait(dir, LOCK_EX, 0) < 0)
        return false;

    autoledgersummary struct ledger_summary summary = {0};
    enum ledger_status status = hostruns_ledger_summarize(dir, &summary);
    if (status != LEDGER_LOADED)
        return status == LEDGER_MISSING;

    /* A project that is missing may only have moved. */
    return summary.pending_count == 0 && !may_have_pending(dir, &summary);
}

void hostruns_projects_prune(const struct places *places)
{
    autostrv struct strv names = {0};
    autoclose int parent = list_states(places, &names);

    strv_each (name, &names) {
        autoclose int dir = dir_open(parent, name);
        if (dir < 0 || !is_needless(dir))
            continue;

        folder_link_remove_all(dir);
        tree_remove(parent, name);
    }
}
