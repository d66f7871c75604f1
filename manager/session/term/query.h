/* Queries: the sequences to which a terminal replies. While no terminal is attached, box replies in
 * its place, so that the program does not wait for ever. */
#pragma once

#include "session/term/modes.h"

#include <sys/ioctl.h>

/* Whether the token is a query. */
bool token_is_query(const struct token *token);

/* Whether it asks for the cursor's position, which query_answer does not know. */
bool query_is_cursor(const struct token *token);

/* Appends the reply to a query. There is none if the query is about a feature that the terminal
 * which attaches later may lack. */
void query_answer(const struct token *token, const struct modes *modes, const struct winsize *size,
                  struct buf *out);
