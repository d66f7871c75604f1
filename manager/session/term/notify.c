#include "session/term/notify.h"

#include "base/text.h"
#include "session/term/codes.h"
#include "session/term/query.h"

#include <string.h>
#include <strings.h>

enum {
    UTF8_LENGTH_MAX = 4
};

void term_notification(const char *text, struct buf *out)
{
    /* Terminals know one form or the other. The bell is for the rest, such as tmux. */
    buf_printf(out, "\033]%d;%s\033\\", OSC_NOTIFY, text);
    buf_printf(out, "\033]%d;notify;box;%s\033\\", OSC_RXVT_EXTENSION, text);
    buf_add_char(out, ASCII_BEL);
}

/* The length of the character that starts with this byte. */
static size_t utf8_length(unsigned char first)
{
    if (first >= 0xf0)
        return 4;
    if (first >= 0xe0)
        return 3;
    if (first >= 0xc0)
        return 2;
    return 1;
}

bool term_ends_in_character(const struct buf *output)
{
    /* Find the first byte of the last character. */
    for (size_t present = 1; present < UTF8_LENGTH_MAX && present <= output->len; present++) {
        unsigned char byte = (unsigned char)output->data[output->len - present];

        if (!utf8_is_continuation(byte))
            return present < utf8_length(byte);
    }
    return false;
}

/* An OSC 9 whose first field is a number is a command, such as 4 for a progress bar. */
static bool starts_with_number_field(const char *text)
{
    size_t digits = strspn(text, "0123456789");

    return digits > 0 && (text[digits] == '\0' || text[digits] == ';');
}

bool term_is_notification(const struct token *token)
{
    if (token->kind != TOKEN_STRING)
        return false;

    switch (token->command) {
    case OSC_NOTIFY:
        return !starts_with_number_field(token->text);
    case OSC_RXVT_EXTENSION:
        return text_starts(token->text, "notify;");
    case OSC_KITTY_NOTIFY:
        return !token_is_query(token);
    default:
        return false;
    }
}

/* Whether the field is just "box", or starts with "box:". */
static bool names_box(const char *field)
{
    if (strncasecmp(field, "box", strlen("box")) != 0)
        return false;

    const char *after = field + strlen("box");
    after += strspn(after, " ");
    return *after == ':' || *after == ';' || *after == '\0';
}

bool term_notification_poses_as_box(const struct token *token)
{
    if (!term_is_notification(token))
        return false;

    /* Any field may be the title or the body. */
    const char *field = token->text;
    while (field) {
        field += strspn(field, "; ");
        if (names_box(field))
            return true;
        field = strchr(field, ';');
    }
    return false;
}
