/* A desktop notification through the user's terminal. */
#pragma once

#include "base/buf.h"

/* `text` holds no control characters. Nothing shows on the screen. */
void term_notification(const char *text, struct buf *out);
