/* The X authority file, which holds the cookies that let a client connect to a display. */
#pragma once

#include "base/buf.h"

/* Appends to `out` the entries of `file` that are valid for the local display number `display`. The
 * copies are valid for the number `new_display`, under any host name. */
void xauthority_copy_cookies(const struct buf *file, const char *display, const char *new_display,
                             struct buf *out);
