/* Tells the user about the boxes and restores that stand in a command's way. */
#include "cli/undo.h"

#include "base/io.h"
#include "base/text.h"

#include <unistd.h>

enum {
    QUIET_MS = 500,
    PASSING_MS = 1000, /* for a box that is just starting or ending */
    RETRY_US = 10000
};

int boxes_await_restore(struct cli *cli, int busy, enum busy_role role, const struct strv *paths)
{
    pid_t restore = busy_enter(busy, role, paths, QUIET_MS);
    if (restore > 0) {
        say("waiting for process %d, a restore or a `box run --restore` of these files", restore);
        restore = busy_enter(busy, role, paths, -1);
    }
    /* Where no mark can be made, no restore begins, so a box has nothing to fear. */
    return restore < 0 && role == BUSY_RESTORE
               ? fail_errno(&cli->err, "cannot lock %s", cli->op.places.data)
               : 0;
}

pid_t boxes_own(const struct cli *cli, const struct record *record)
{
    struct run_holder holder;
    return record && record->path && run_lock_is_held(&cli->op.places, record->id, &holder)
               ? holder.supervisor
               : 0;
}

static int refuse(struct cli *cli, pid_t process)
{
    autorecords struct records all = {0};
    registry_list(&cli->op.places, &all, &cli->err);
    for (const struct record *each = all.items; each < all.items + all.count; each++) {
        if (boxes_own(cli, each) != process)
            continue;
        autofree char *quoted = text_quote(each->path);
        return fail(&cli->err,
                    "the box %s is running, and can write to these files; `box stop %s` first",
                    record_name(each), quoted);
    }
    return fail(&cli->err,
                "a `box run` (process %d) is running, and can write to these files; wait for it, "
                "or end it",
                process);
}

pid_t boxes_find(const struct cli *cli, int busy, const struct strv *paths, pid_t except)
{
    autoclose int early = busy_open_early(&cli->op.places);
    pid_t found = busy_find(busy, BUSY_BOX, paths, except);
    return found ? found : busy_find(early, BUSY_BOX, paths, getpid());
}

int boxes_refuse_others(struct cli *cli, int busy, const struct strv *paths,
                        const struct record *own)
{
    for (int64_t deadline = io_clock_ms() + PASSING_MS;; usleep(RETRY_US)) {
        pid_t other = boxes_find(cli, busy, paths, boxes_own(cli, own));
        if (!other)
            return 0;
        if (io_clock_ms() > deadline)
            return refuse(cli, other);
    }
}
