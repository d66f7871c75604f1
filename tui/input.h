/* Passes each key to the part of the menu that is in front, and handles the keys of dialogs. */
#pragma once

#include "tui/menu.h"

/* PRESS_NONE does nothing. */
void input_press(struct menu *menu, uint32_t key);
