/* Shows how far long work is, on standard error: as one line that is redrawn on a terminal, and as
 * an occasional line in a log. Work that ends quickly shows nothing. */
#pragma once

#include "base/progress.h"

struct progress *progress_begin(void);

/* Erases the line, if it has been drawn. */
void progress_end(void);
