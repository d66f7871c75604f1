/* box stop and box rm: end a box, and delete all of it but the project. */
#include "cli/host_runs.h"

#include "base/text.h"
#include "project/store/store.h"
#include "registry/project.h"
#include "registry/run_lock.h"

#include <inttypes.h>
#include <unistd.h>

int cmd_stop(struct cli *cli)
{
    autorecord struct record record = {0};
    /* Inside a project, only that project's box is meant. */
    autofree char *project =
        cli->op.places.cwd ? project_search(&cli->op.places, cli->op.places.cwd) : NULL;
    int found = target_find(cli, false, &record);
    if (found < 0 && !project)
        found = target_find(cli, true, &record);
    if (found < 0)
        return found;
    int ran = client_stop(&cli->op.places, record.id, &cli->err);
    if (ran >= 0)
        say(ran ? "stopped %s" : "%s was not running", record_name(&record));
    return host_runs_tell(cli, &record, AFTER_RUN, ran < 0 ? FAILED : 0);
}

static int confirm(struct cli *cli, const struct record *record)
{
    struct run_holder holder;
    uint64_t bytes = 0, sessions = 0;
    project_measure(&cli->op.places, record->id, project_is_present(record) ? record->path : NULL,
                    INT64_MAX, &bytes, &sessions);
    int answer =
        ask("%s the box of %s, with its history (%" PRIu64 " session%s), home and snapshots (%s)? "
            "The project's files stay.",
            run_lock_is_held(&cli->op.places, record->id, &holder) ? "Stop and delete" : "Delete",
            record->path ? record->path : record->id, sessions, sessions == 1 ? "" : "s",
            text_size(bytes).text);
    if (answer < 0)
        return fail(
            &cli->err,
            "this deletes the history and snapshots of %s, and there is no terminal to ask on; "
            "add -f",
            record_name(record));
    return answer ? 0 : fail(&cli->err, "nothing was deleted");
}

int cmd_rm(struct cli *cli)
{
    autorecord struct record record = {0};
    if (!cli->words.count && !cli->flags[FLAG_BOX])
        return misuse(cli,
                      "name the box to delete: `box rm NAME`, or `box rm .` for this folder's");
    int found = target_find(cli, false, &record);
    if (found < 0)
        return found;
    if (record.newer)
        return fail(&cli->err, "%s", record.problem);
    host_runs_tell(cli, &record, AFTER_RUN, 0);
    if (!cli->flags[FLAG_FORCE] && confirm(cli, &record) < 0)
        return FAILED;
    autoclose int lock = client_hold_stopped(&cli->op.places, record.id, &cli->err);
    if (lock < 0 || project_remove(&cli->op.places, &record, &cli->err) < 0)
        return FAILED;
    if (record.path && store_remove_boxless(&cli->op.places, record.path, &cli->err) < 0)
        return FAILED;
    /* A supervisor that was killed leaves its socket. */
    autofree char *socket = xformat("%s/%s.sock", cli->op.places.runtime, record.id);
    unlink(socket);
    say("deleted the box %s", record_name(&record));
    return 0;
}
