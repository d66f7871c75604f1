/* Sequences that make a terminal reply, and box's own replies for when no terminal can. */
#pragma once

#include "session/term/modes.h"

#include <sys/ioctl.h>

bool query_is(const struct token *token);

/* Whether it asks where the cursor is, which query_answer does not know. */
bool query_is_cursor(const struct token *token);

/* Appends the reply. There is none to a question about a feature that box cannot vouch for. */
void query_answer(const struct token *token, const struct modes *modes, const struct winsize *size,
                  struct buf *out);
