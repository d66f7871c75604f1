/* Runs `box` for the menu, which changes nothing by itself. Argument lists end with NULL, and
 * `options` follow them unless NULL. What a failing command says goes to the menu's `failures`. */
#pragma once

#include "tui/menu.h"

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Waits for a brief command. True if it succeeds. */
bool launch_quietly(struct menu *menu, const char *const *arguments, const struct strv *options);

/* Likewise, and what a command that succeeds says becomes the notice. */
void launch_and_tell(struct menu *menu, const char *const *arguments);

/* Lends the terminal to a command. After a failure, its output stays in view until the user has
 * read it. */
void launch_on_terminal(struct menu *menu, const char *const *arguments,
                        const struct strv *options);

/* Starts a slow command. Until it ends, launch_state gives `state` for the box. */
void launch_pending(struct menu *menu, const char *id, const char *state,
                    const char *const *arguments);
const char *launch_state(const struct menu *menu, const char *id);

/* Collects the slow commands that have ended, or waits for all. True if there were any. */
bool launch_collect(struct menu *menu, bool wait);

/* Blocks the signals that the menu handles, and returns a signalfd for them. */
int launch_catch_signals(struct error *err);

/* The next signal, which it waits for. One that asks the menu to end also makes it leave. */
int launch_next_signal(struct menu *menu);

/* Stops the menu as Ctrl-Z does, and returns when it is continued. */
void launch_suspend(void);
