#include "session/term/scan.h"

#include <string.h>
#include <sys/param.h>

enum {
    BEL = 0x07,
    CAN = 0x18,
    SUB = 0x1a,
    ESC = 0x1b,
    DEL = 0x7f
};

enum state {
    GROUND,
    ESCAPED, /* after an ESC that ended a string, and is not held yet */
    IN_ESC,
    IN_CSI,
    IN_STRING,
    IN_STRING_ESC,
    IN_LONG_STRING,
};

static void begin(struct scanner *scanner)
{
    struct token *token = &scanner->token;
    scanner->state = IN_ESC;
    scanner->held[0] = ESC;
    scanner->held_len = 1;
    token->leader = token->intermediate = token->final = 0;
    token->count = token->joined = 0;
    token->is_long = false;
}

static const struct token *emit(struct scanner *scanner, enum token_kind kind, const char *bytes,
                                size_t len, bool open)
{
    struct token *token = &scanner->token;
    token->kind = kind;
    token->bytes = bytes;
    token->len = len;
    token->open = open;
    return token;
}

static const struct token *finish(struct scanner *scanner, enum token_kind kind, bool open)
{
    scanner->state = GROUND;
    if (kind != TOKEN_STRING && scanner->held_len >= SCAN_HELD_MAX)
        return NULL;
    return emit(scanner, kind, scanner->held, scanner->held_len, open);
}

/* Reads what follows `ESC [`, and returns where it ends; NULL if that is no well-formed CSI. */
static const char *parse_csi(struct token *token, const char *at, const char *end)
{
    unsigned count = 0;
    int param = -1;
    token->leader = token->intermediate = 0;
    token->joined = 0;
    if (at < end && *at >= '<' && *at <= '?')
        token->leader = *at++;
    for (; at < end && *at >= '0' && *at <= ';'; at++) {
        if (*at <= '9') {
            param = MIN(MAX(param, 0) * 10 + *at - '0', SCAN_PARAM_LIMIT);
            continue;
        }
        if (count == SCAN_PARAMS_MAX - 1)
            return NULL;
        token->params[count++] = param;
        token->joined |= (uint32_t)(*at == ':') << count;
        param = -1;
    }
    token->params[count] = param;
    token->count = count + (count > 0 || param >= 0);
    if (at < end && *at >= ' ' && *at < '0')
        token->intermediate = *at++;
    if (at == end || *at < '@' || *at > '~')
        return NULL;
    token->final = *at;
    return at + 1;
}

bool scan_plain_csi(const char *at, const char *end, struct token *token)
{
    if (end - at < 3 || at[0] != ESC || at[1] != '[')
        return false;
    const char *after = parse_csi(token, at + 2, at + MIN(end - at, SCAN_HELD_MAX - 1));
    if (!after)
        return false;
    token->kind = TOKEN_CSI;
    token->bytes = at;
    token->len = (size_t)(after - at);
    token->open = token->is_long = false;
    return true;
}

static const struct token *finish_string(struct scanner *scanner, size_t terminator_len, bool open)
{
    struct token *token = &scanner->token;
    char *text = scanner->text;
    size_t len = 0;
    for (size_t i = 2; i < scanner->held_len - terminator_len; i++)
        if ((unsigned char)scanner->held[i] >= ' ' && scanner->held[i] != DEL)
            text[len++] = scanner->held[i];
    text[len] = '\0';
    token->command = -1;
    if (token->final == ']') {
        /* As lenient as the most lenient terminal, so that a filter sees what that would. */
        text += strspn(text, " +");
        for (; *text >= '0' && *text <= '9'; text++)
            if (token->command < SCAN_PARAM_LIMIT)
                token->command = (token->command < 0 ? 0 : token->command * 10) + *text - '0';
        text += *text == ';';
    }
    token->text = text;
    return finish(scanner, TOKEN_STRING, open);
}

static const struct token *step_string(struct scanner *scanner, const char **at)
{
    char c = **at;
    if (scanner->state == IN_STRING_ESC && c != '\\') {
        const struct token *token = finish_string(scanner, 0, true);
        scanner->state = ESCAPED;
        return token;
    }
    ++*at;
    if (scanner->state == IN_STRING_ESC) {
        scanner->held[scanner->held_len++] = ESC;
        scanner->held[scanner->held_len++] = c;
        return finish_string(scanner, 2, false);
    }
    if (c == ESC) {
        scanner->state = IN_STRING_ESC;
        return NULL;
    }
    scanner->held[scanner->held_len++] = c;
    if (c == CAN || c == SUB || (c == BEL && scanner->token.final == ']'))
        return finish_string(scanner, 1, false);
    if (scanner->held_len < SCAN_HELD_MAX)
        return NULL;
    const struct token *head = finish_string(scanner, 0, true);
    scanner->token.is_long = true;
    scanner->state = IN_LONG_STRING;
    return head;
}

static const struct token *step_long_string(struct scanner *scanner, const char **at,
                                            const char *end)
{
    const char *start = *at, *next = start;
    char bell = scanner->token.final == ']' ? BEL : ESC;
    while (next < end && *next != ESC && *next != CAN && *next != SUB && *next != bell)
        next++;
    bool ends_here = next < end && *next != ESC;
    if (next < end)
        scanner->state = GROUND;
    *at = next + ends_here;
    return *at > start ? emit(scanner, TOKEN_MORE, start, (size_t)(*at - start), !ends_here) : NULL;
}

static const struct token *step_esc_final(struct scanner *scanner, char c)
{
    struct token *token = &scanner->token;
    token->final = c;
    if (scanner->held_len > 2) {
        token->intermediate = scanner->held[1];
        return finish(scanner, scanner->held_len == 3 ? TOKEN_ESC : TOKEN_BROKEN, false);
    }
    if (c != '[' && !strchr("]P_^Xk", c))
        return finish(scanner, TOKEN_ESC, false);
    scanner->state = c == '[' ? IN_CSI : IN_STRING;
    return NULL;
}

static const struct token *step_sequence(struct scanner *scanner, const char **at)
{
    unsigned char c = (unsigned char)**at;
    if (c == ESC || c == CAN || c == SUB)
        return finish(scanner, TOKEN_BROKEN, true);
    if (c > DEL) {
        /* Terminals disagree on whether this ends the sequence. Without its start, none is in it.
         */
        scanner->state = GROUND;
        return NULL;
    }
    ++*at;
    if (c < ' ' || c == DEL) /* takes effect at once, and the sequence goes on */
        return emit(scanner, TOKEN_TEXT, *at - 1, 1, false);
    if (scanner->held_len < SCAN_HELD_MAX)
        scanner->held[scanner->held_len++] = (char)c;
    if (scanner->state == IN_ESC)
        return c < '0' ? NULL : step_esc_final(scanner, (char)c);
    if (c < '@')
        return NULL;
    bool valid = parse_csi(&scanner->token, scanner->held + 2, scanner->held + scanner->held_len);
    return finish(scanner, valid ? TOKEN_CSI : TOKEN_BROKEN, false);
}

static const struct token *step_ground(struct scanner *scanner, const char **at, const char *end)
{
    const char *start = *at;
    if (scan_plain_csi(start, end, &scanner->token)) {
        *at += scanner->token.len;
        return &scanner->token;
    }
    if (*start == ESC) {
        ++*at;
        begin(scanner);
        return NULL;
    }
    const char *escape = memchr(start, ESC, (size_t)(end - start));
    *at = escape ? escape : end;
    return emit(scanner, TOKEN_TEXT, start, (size_t)(*at - start), false);
}

const struct token *scan_next(struct scanner *scanner, const char **at, const char *end)
{
    const struct token *token = NULL;
    while (!token && *at < end) {
        switch (scanner->state) {
        case GROUND:
            token = step_ground(scanner, at, end);
            break;
        case ESCAPED:
            begin(scanner);
            break;
        case IN_ESC:
        case IN_CSI:
            token = step_sequence(scanner, at);
            break;
        case IN_LONG_STRING:
            token = step_long_string(scanner, at, end);
            break;
        default:
            token = step_string(scanner, at);
        }
    }
    return token;
}

bool scan_is_between(const struct scanner *scanner)
{
    return scanner->state == GROUND;
}

void scan_rejoin(const struct scanner *scanner, struct buf *out)
{
    if (scanner->state == IN_LONG_STRING)
        buf_add_text(out, scanner->token.final == ']' ? "\033]99999;" : "\033P~");
}
