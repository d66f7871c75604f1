/* The view of one box's changes: their list, one file's patch, and undoing. */
#pragma once

#include "project/snapshot/summary.h"
#include "session/client/overview.h"
#include "tui/inquiry.h"

/* The pieces of a patch, each short enough for a screen and led by a letter for its colour. */
enum patch_color {
    PATCH_PLAIN = '0',
    PATCH_HEADER = '1',
    PATCH_REMOVED = 'r',
    PATCH_ADDED = 'g',
    PATCH_HUNK = 'c',
    PATCH_NOTICE = 'n',
};

struct review {
    char box_id[ID_LENGTH + 1]; /* "" while it is closed */
    char *project;
    char *folder; /* whose changes alone are listed, or NULL */
    struct inquiry inquiry;
    int64_t due;

    cJSON *answer; /* of `box diff --json --brief`; NULL until there is one */
    char *trouble; /* why there is none, or NULL */
    struct summary summary;
    size_t selected, top, page;

    char *file; /* whose patch is shown, or NULL */
    struct strv patch;
    size_t patch_top;

    char *to_undo; /* in the question: a line's path, or NULL for all */
};

struct menu;

void review_open(struct menu *menu, const struct box_summary *box);
void review_close(struct review *review);

/* Takes results in and starts what is due. Nothing changes under an open dialog. */
void review_step(struct menu *menu);
void review_press(struct menu *menu, uint32_t key);

/* Acts on a yes to the question. */
void review_undo(struct menu *menu);
