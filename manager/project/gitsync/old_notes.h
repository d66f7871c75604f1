/* Boxes of the first release wrote to the host's git folders directly. Each kept a note in
 * $BOX_HOME/git while it ran, which says what to check if it is killed. */
#pragma once

#include "registry/places.h"

/* Checks the repositories of each such box that was killed, and deletes its note. */
void old_notes_recover(const struct places *places, struct strv *notices);
