/* The dialog in which the user answers a box's question, or allows a host that was refused.
 *
 * A box must not be able to trick the user into a yes. So only the user opens the dialog, it shows
 * a copy that no refresh changes, and no letter key answers it. */
#pragma once

#include "ops/network/asks.h"
#include "tui/listing.h"

enum consent_stage {
    CONSENT_QUESTION,     /* the user answers a question */
    CONSENT_PICK_REFUSAL, /* the user picks one of a box's refusals */
    CONSENT_REFUSAL,      /* and then decides whether to allow its host */
};

enum consent_action {
    CONSENT_CLOSE,
    CONSENT_YES,
    CONSENT_NO,
};

struct consent_choice {
    const char *label;
    enum consent_action action;
    enum answer_scope scope;
};

struct consent {
    enum consent_stage stage;
    char box_id[ID_LENGTH + 1]; /* "" for a throw-away box */
    char *box_name;
    char *box_path;

    struct ask question;           /* for CONSENT_QUESTION */
    struct refusal_list refusals;  /* for the other two stages; here the latest comes first */
    const struct refusal *refusal; /* for CONSENT_REFUSAL: the one that was picked */

    const struct consent_choice *choices; /* NULL for CONSENT_PICK_REFUSAL */
    size_t line_count;                    /* of the choices, or else of the refusals */

    /* Drawing sets these. */
    int64_t shown_since; /* by io_clock_ms; 0 while the dialog is not in view */
    int scroll;          /* the first line of a long call that is in view */
    int next_scroll;     /* what `scroll` becomes with Space */
};

struct menu;

/* Returns the selected box's oldest question, or else the oldest of all, or NULL. */
const struct ask *consent_next_question(const struct listing *listing);

/* These open the dialog, or say why there is nothing to open. */
void consent_open_question(struct menu *menu);
void consent_open_refusals(struct menu *menu);

/* Acts on the selected line. */
void consent_press_enter(struct menu *menu);

/* Whether the dialog's question has been answered elsewhere, or has run out of time. */
bool consent_is_stale(const struct menu *menu);

/* The dialog takes no answer until it has been in view for a moment, so that typing ahead answers
 * nothing. Returns the milliseconds that are left of that pause. */
int consent_pause_left(const struct consent *consent);
