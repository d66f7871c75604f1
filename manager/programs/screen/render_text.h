/* The screen as lines of text, for `box screen`. */
#pragma once

#include "programs/screen/grid.h"

/* Appends the text for a request whose form is FORM_TEXT or FORM_COLORED. */
void render_text(const struct grid *grid, const struct screen_request *request, struct buf *out);
