/* An agent's screen as lines of glyphs. Of all that the text may hold, only SGR has an effect. */
#pragma once

#include "tui/glyphs.h"

enum {
    PREVIEW_LINES_MAX = 256, /* the last ones are kept */
    PREVIEW_COLUMNS_MAX = 512
};

struct preview {
    struct glyphs lines[PREVIEW_LINES_MAX];
    size_t count; /* without blank lines at either end */
};

/* Replaces the preview's lines. */
void preview_parse(struct preview *preview, const char *text, size_t len);

/* Picks at most `height` lines to show, top to bottom: the last ones, and if room is short, only
 * one of each run of blank lines. */
size_t preview_pick(const struct preview *preview, size_t height,
                    const struct glyphs *picked[PREVIEW_LINES_MAX]);
