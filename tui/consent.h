/* The dialogs in which the user answers a box's question, or allows what a box was refused.
 *
 * Only the user opens them, each shows a copy that no refresh changes, and no letter answers. */
#pragma once

#include "session/net/hosts.h"
#include "tui/listing.h"

enum {
    /* A dialog takes no answer until it has been in view so long: typing ahead answers nothing. */
    CONSENT_PAUSE_MS = 400
};

struct consent_choice {
    const char *label;
    const char *command, *flag; /* NULL: the dialog only closes; no flag */
};

struct consent {
    char box_id[ID_LENGTH + 1];
    char *box_name, *box_path;
    cJSON *subjects;      /* one question, or the box's refusals with the latest first */
    const cJSON *subject; /* NULL while the user picks among refusals */
    const struct consent_choice *choices;
    size_t count;            /* of the lines to pick from */
    int scroll, next_scroll; /* the first line of a long call that is in view; and after Space */
    int64_t shown;           /* since when it is in view, or 0 */
};

struct menu;

/* The question that is next: the selected box's oldest, or else the oldest of all. */
const cJSON *consent_next_question(const struct listing *listing);

void consent_open_question(struct menu *menu);
void consent_open_refusals(struct menu *menu);

/* Acts on Enter. */
void consent_pick(struct menu *menu);

bool consent_is_question(const struct consent *consent);

/* Whether the dialog's question has been answered elsewhere, or has run out of time. */
bool consent_is_stale(const struct menu *menu);

/* The milliseconds until the dialog takes an answer. */
int consent_pause_left(const struct consent *consent);
