/* What each key does. */
#pragma once

#include "tui/menu.h"

/* A line of the help. */
struct binding {
    uint32_t keys[2];
    void (*act)(struct menu *menu);
    const char *label, *help; /* NULL: another line covers it */
};

/* Ends with a binding that has no `act`. */
extern const struct binding action_bindings[];

/* The binding's label on this terminal. */
const char *action_label(const struct menu *menu, const struct binding *binding);

void action_press(struct menu *menu, uint32_t key);

/* Shows the text, which it takes over, until the next key. */
void action_notify(struct menu *menu, char *text);

void action_open_dialog(struct menu *menu, enum dialog dialog, const struct box_summary *box);

/* Reads the list again, after a command has changed it. */
void action_reload(struct menu *menu);

/* Closes a dialog or review whose box is gone, and opens the one for failures if there are any. */
void action_settle_dialog(struct menu *menu);
