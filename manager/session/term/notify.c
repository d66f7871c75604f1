#include "session/term/notify.h"

#include "base/text.h"
#include "session/term/query.h"

#include <string.h>
#include <strings.h>

void term_notification(const char *text, struct buf *out)
{
    /* Terminals know one form or the other, and the bell is for the rest, such as tmux. */
    buf_printf(out, "\033]9;%s\033\\\033]777;notify;box;%s\033\\\a", text, text);
}

bool term_ends_in_character(const struct buf *output)
{
    for (size_t back = 1; back <= 3 && back <= output->len; back++) {
        unsigned char byte = (unsigned char)output->data[output->len - back];
        if ((byte & 0xc0) != 0x80)
            return back < (byte >= 0xf0 ? 4u : byte >= 0xe0 ? 3u : byte >= 0xc0 ? 2u : 1u);
    }
    return false;
}

bool term_is_notification(const struct token *token)
{
    if (token->kind != TOKEN_STRING)
        return false;
    /* An OSC 9 that starts with a number is a command, such as 4 for a progress bar. */
    size_t digits = strspn(token->text, "0123456789");
    if (token->command == 9)
        return digits == 0 || (token->text[digits] && token->text[digits] != ';');
    if (token->command == 777)
        return text_starts(token->text, "notify;");
    return token->command == 99 && !query_is(token);
}

bool term_notification_poses_as_box(const struct token *token)
{
    if (!term_is_notification(token))
        return false;
    /* Each field may be the title or the body. */
    for (const char *field = token->text; field; field = strchr(field, ';')) {
        field += strspn(field, "; ");
        if (strncasecmp(field, "box", 3) == 0 && strchr(":;", field[3 + strspn(field + 3, " ")]))
            return true;
    }
    return false;
}
