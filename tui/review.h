/* The view of one box's changes: their list, one file's patch, and undoing. */
#pragma once

#include "session/client/overview.h"
#include "tui/diff_task.h"

struct review {
    char box_id[ID_LENGTH + 1]; /* "" while the view is closed */
    char *project;
    struct task task; /* fetches the patch if `file` is set, and else the list */

    /* The list. Paths here are as the summary's lines have them. */
    char *folder;  /* if set, only the changes in this folder are listed */
    bool has_list; /* `changes` has been fetched */
    char *error;   /* why that has failed, or NULL */
    struct diff_summary changes;
    int64_t list_due; /* when to fetch it again, by io_clock_ms */
    size_t selected;
    size_t top; /* the first line on the screen */

    /* The patch, which is shown in place of the list. */
    char *file; /* or NULL */
    struct diff_patch patch;
    size_t patch_top; /* the first piece on the screen */

    size_t page;   /* how many lines or pieces are on the screen */
    char *to_undo; /* what DIALOG_UNDO asks about: a path, or NULL for the whole project */
};

struct menu;

bool review_is_open(const struct review *review);
void review_open(struct menu *menu, const struct box_summary *box);

/* Does no harm if it is closed. */
void review_close(struct review *review);

/* Takes a result in and starts what is due. Nothing changes while a dialog is open. */
void review_step(struct menu *menu);

void review_press(struct menu *menu, uint32_t key);

/* Acts on a yes in DIALOG_UNDO. */
void review_undo(struct menu *menu);
