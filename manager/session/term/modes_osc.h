/* The part of modes_track for OSC strings: the title, colours, hyperlinks and the progress bar. */
#pragma once

#include "session/term/modes.h"

/* `text` is what follows the command's number. */
void modes_track_osc(struct modes *modes, int command, const char *text);
