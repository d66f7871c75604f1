/* Maps any colour to the nearest one that a terminal has. */
#pragma once

#include <stdint.h>

/* The curses colour number for an ink of glyphs.h among `colors` colours; -1 is the default. */
int palette_nearest(uint32_t ink, int colors);
