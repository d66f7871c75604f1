/* Runs the `box` program. The menu does that only where an operation will not do: to lend the
 * terminal to a command, or to pass on the user's start options, which it has as arguments.
 *
 * Argument lists end with NULL. `options` follow them, unless that is NULL. */
#pragma once

#include "tui/menu.h"

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Waits for a brief command that gets no terminal, and returns whether it has succeeded. If not,
 * what it has said goes to the menu's messages. */
bool launch_quietly(struct menu *menu, const char *const *arguments, const struct strv *options);

/* Lends the terminal to a command. If that fails, its output stays in view until the user has read
 * it. */
void launch_on_terminal(struct menu *menu, const char *const *arguments,
                        const struct strv *options);
