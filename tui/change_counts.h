/* Counts the changed files of the boxes on the screen, for the table's CHANGES column. It counts
 * one box at a time, in a task. */
#pragma once

#include "tui/diff_task.h"
#include "tui/listing.h"

enum {
    RECOUNT_INTERVAL_MS = 2000,

    /* After a scan, the next waits this many times the CPU time that it took. That keeps scanning
     * to about 5% of one core. */
    RECOUNT_REST_FACTOR = 20
};

struct change_count {
    char box_id[ID_LENGTH + 1];
    int64_t due; /* when to count again, by io_clock_ms; 0 is at once */

    /* The box as it was when the count began. */
    bool was_running;
    int64_t last_used;

    bool is_known; /* false also if the box has no snapshot */
    uint64_t files;
    uint64_t in_git;    /* changes inside .git, which `files` leaves out */
    uint64_t host_runs; /* changed files that the host will run */
};

/* Zero is empty. */
struct change_counts {
    struct change_count *items;
    size_t count;

    struct task task;
    char task_box_id[ID_LENGTH + 1];
    int64_t rest_until;
};

/* Takes a result in and starts what is due. */
void change_counts_step(struct change_counts *counts, const struct listing *listing);

/* Sets a box's count from a summary that was made elsewhere. NULL makes it unknown. */
void change_counts_set(struct change_counts *counts, const char *box_id,
                       const struct summary *summary);

/* Has a box counted again at once. */
void change_counts_invalidate(struct change_counts *counts, const char *box_id);

/* Returns NULL while the count is unknown. */
const struct change_count *change_counts_get(const struct change_counts *counts,
                                             const char *box_id);
