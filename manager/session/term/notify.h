/* Desktop notifications through the user's terminal: box's own, and those of a program. */
#pragma once

#include "session/term/scan.h"

/* Appends a notification from box. Nothing shows on the screen. `text` must hold no control
 * characters. */
void term_notification(const char *text, struct buf *out);

/* Whether the output ends in the middle of a UTF-8 character, where nothing may be inserted. */
bool term_ends_in_character(const struct buf *output);

bool term_is_notification(const struct token *token);

/* Whether the token is a notification that claims to come from box. Look-alike letters get past
 * this check, which is why a notification never holds a question's id and answers nothing. */
bool term_notification_poses_as_box(const struct token *token);
