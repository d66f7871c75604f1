#include "term/notify.h"

void term_notification(const char *text, struct buf *out)
{
    /* Terminals know one form or the other, and the bell is for the rest, such as tmux. */
    buf_printf(out, "\033]9;%s\033\\\033]777;notify;box;%s\033\\\a", text, text);
}
