/* Desktop notifications through the user's terminal: box's own, and those of a program. */
#pragma once

#include "session/term/scan.h"

/* `text` holds no control characters. Nothing shows on the screen. */
void term_notification(const char *text, struct buf *out);

/* Whether the output ends with the first bytes of a character, so that nothing may come between. */
bool term_ends_in_character(const struct buf *output);

bool term_is_notification(const struct token *token);

/* Whether a notification is signed as box's own are. Look-alike letters get past this, which is
 * why a notification never holds a question's id and answers nothing. */
bool term_notification_poses_as_box(const struct token *token);
