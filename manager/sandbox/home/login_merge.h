/* The three-way merge of one login file, between a box's copy and the shared login. It reads and
 * writes no files.
 *
 * - An entry that the box has changed goes to the shared login, as far as it is valid.
 * - One that is invalid stays in the box. It is neither shared nor overwritten.
 * - Any other entry follows the shared login.
 * - Where both sides have changed an entry, a login wins over a logout, and else the later file. */
#pragma once

#include "sandbox/home/login_copy.h"

struct login_merge {
    const struct login_copy *copy;
    const char *file;

    /* The entries of both sides after the last sync. */
    const cJSON *seen;
    const cJSON *common;
    bool box_is_later;

    /* The merge changes these. */
    cJSON *box;
    cJSON *shared;
    cJSON *history;
    struct strv *notices;
    bool box_has_changed;
    bool shared_has_changed;
};

void login_merge(struct login_merge *merge);
