/* A state machine. Each step_ function handles one state: it reads from *at, advances that, and
 * returns a token if one is complete, or else NULL. */
#include "session/term/scan.h"

#include "session/term/codes.h"

#include <string.h>
#include <sys/param.h>

enum {
    INTRODUCER_LEN = 2, /* ESC and the byte that tells the kind of sequence */
    ST_LEN = 2,
};

enum scan_state {
    GROUND,           /* between sequences */
    IN_ESC,           /* after ESC */
    IN_CSI,           /* after `ESC [` */
    IN_STRING,        /* after the introducer of a string */
    IN_STRING_ESC,    /* after an ESC in a string, which may be the start of ST */
    AFTER_CUT_STRING, /* that ESC was not ST, so it has cut the string short and starts a sequence
                       */
    IN_LONG_STRING,   /* in a string whose first piece has been returned */
};

/* Whether a terminal that has read a token is still inside a sequence. */
enum ending {
    CLOSED,
    LEFT_OPEN
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_cancel(char c)
{
    return c == ASCII_CAN || c == ASCII_SUB;
}

/* Making tokens */

static void begin_sequence(struct scanner *scanner)
{
    struct token *token = &scanner->token;

    scanner->state = IN_ESC;
    scanner->held[0] = ASCII_ESC;
    scanner->held_len = 1;

    token->leader = 0;
    token->intermediate = 0;
    token->final = 0;
    token->count = 0;
    token->after_colon = 0;
    token->is_long = false;
}

static const struct token *emit(struct scanner *scanner, enum token_kind kind, const char *bytes,
                                size_t len, enum ending ending)
{
    struct token *token = &scanner->token;

    token->kind = kind;
    token->bytes = bytes;
    token->len = len;
    token->open = ending == LEFT_OPEN;
    return token;
}

/* Makes a token of the held bytes. A sequence that has outgrown them is dropped. */
static const struct token *finish_sequence(struct scanner *scanner, enum token_kind kind,
                                           enum ending ending)
{
    scanner->state = GROUND;
    if (kind != TOKEN_STRING && scanner->held_len >= SCAN_HELD_MAX)
        return NULL;
    return emit(scanner, kind, scanner->held, scanner->held_len, ending);
}

/* CSI */

/* Parses what follows `ESC [`. Returns where it ends, or NULL if it is malformed or incomplete. */
static const char *parse_csi(struct token *token, const char *at, const char *end)
{
    token->leader = 0;
    token->intermediate = 0;
    token->after_colon = 0;

    if (at < end && *at >= '<' && *at <= '?')
        token->leader = *at++;

    /* In ASCII, ':' and ';' follow the digits. */
    unsigned count = 0;
    int param = -1;
    for (; at < end && *at >= '0' && *at <= ';'; at++) {
        if (*at <= '9') {
            param = MAX(param, 0) * 10 + (*at - '0');
            param = MIN(param, SCAN_PARAM_LIMIT);
            continue;
        }

        if (count == SCAN_PARAMS_MAX - 1)
            return NULL;
        token->params[count++] = param;
        param = -1;
        if (*at == ':')
            token->after_colon |= UINT32_C(1) << count;
    }

    /* After a separator, an empty last parameter counts too. */
    token->params[count] = param;
    if (count > 0 || param >= 0)
        count++;
    token->count = count;

    if (at < end && *at >= ' ' && *at < '0')
        token->intermediate = *at++;

    if (at == end || *at < '@' || *at > '~')
        return NULL;
    token->final = *at;
    return at + 1;
}

bool scan_plain_csi(const char *at, const char *end, struct token *token)
{
    if (end - at <= INTRODUCER_LEN || at[0] != ASCII_ESC || at[1] != INTRODUCER_CSI)
        return false;

    /* Accept no more than the scanner could hold, so that it does not matter how reads are split.
     */
    const char *limit = at + MIN(end - at, SCAN_HELD_MAX - 1);
    const char *after = parse_csi(token, at + INTRODUCER_LEN, limit);
    if (!after)
        return false;

    token->kind = TOKEN_CSI;
    token->bytes = at;
    token->len = (size_t)(after - at);
    token->open = false;
    token->is_long = false;
    return true;
}

/* Strings */

/* Reads the number at the start of an OSC, and returns the text after it. This is as lenient as the
 * most lenient terminal, so that a filter sees every command that a terminal would. */
static const char *parse_osc_command(const char *text, int *command)
{
    text += strspn(text, " +");

    for (; is_digit(*text); text++)
        if (*command < SCAN_PARAM_LIMIT)
            *command = MAX(*command, 0) * 10 + (*text - '0');

    if (*text == ';')
        text++;
    return text;
}

static const struct token *finish_string(struct scanner *scanner, size_t terminator_len,
                                         enum ending ending)
{
    struct token *token = &scanner->token;
    size_t content_end = scanner->held_len - terminator_len;
    size_t len = 0;

    for (size_t i = INTRODUCER_LEN; i < content_end; i++) {
        char c = scanner->held[i];

        if ((unsigned char)c >= ' ' && c != ASCII_DEL)
            scanner->text[len++] = c;
    }
    scanner->text[len] = '\0';

    token->command = -1;
    token->text = scanner->text;
    if (token->final == INTRODUCER_OSC)
        token->text = parse_osc_command(scanner->text, &token->command);

    return finish_sequence(scanner, TOKEN_STRING, ending);
}

static const struct token *step_string(struct scanner *scanner, const char **at)
{
    char c = **at;
    *at += 1;

    /* The ESC is held only once the next byte shows that it belongs to this string. */
    if (c == ASCII_ESC) {
        scanner->state = IN_STRING_ESC;
        return NULL;
    }

    scanner->held[scanner->held_len++] = c;
    if (is_cancel(c) || (c == ASCII_BEL && scanner->token.final == INTRODUCER_OSC))
        return finish_string(scanner, 1, CLOSED);
    if (scanner->held_len < SCAN_HELD_MAX)
        return NULL;

    /* The string is too long to hold, so return its first piece. */
    const struct token *first_piece = finish_string(scanner, 0, LEFT_OPEN);
    scanner->token.is_long = true;
    scanner->state = IN_LONG_STRING;
    return first_piece;
}

static const struct token *step_string_esc(struct scanner *scanner, const char **at)
{
    if (**at != '\\') {
        const struct token *token = finish_string(scanner, 0, LEFT_OPEN);
        scanner->state = AFTER_CUT_STRING;
        return token;
    }

    *at += 1;
    scanner->held[scanner->held_len++] = ASCII_ESC;
    scanner->held[scanner->held_len++] = '\\';
    return finish_string(scanner, ST_LEN, CLOSED);
}

static const struct token *step_long_string(struct scanner *scanner, const char **at,
                                            const char *end)
{
    /* BEL ends only an OSC. For another string, comparing with ESC twice does no harm. */
    char bell = scanner->token.final == INTRODUCER_OSC ? ASCII_BEL : ASCII_ESC;
    const char *start = *at;
    const char *next = start;

    while (next < end && *next != ASCII_ESC && !is_cancel(*next) && *next != bell)
        next++;

    /* A terminator of one byte belongs to this piece. An ESC starts the next token, such as ST. */
    enum ending ending = LEFT_OPEN;
    if (next < end) {
        scanner->state = GROUND;
        if (*next != ASCII_ESC) {
            ending = CLOSED;
            next++;
        }
    }

    *at = next;
    if (next == start)
        return NULL;
    return emit(scanner, TOKEN_MORE, start, (size_t)(next - start), ending);
}

/* Other sequences */

/* `final` ends an ESC sequence, or introduces a longer one. It is held already. */
static const struct token *on_esc_final(struct scanner *scanner, char final)
{
    /* OSC, DCS, APC, PM, SOS, and the title string of screen and tmux. */
    static const char string_introducers[] = "]P_^Xk";
    struct token *token = &scanner->token;
    size_t intermediates = scanner->held_len - INTRODUCER_LEN;

    token->final = final;
    if (intermediates > 0) {
        token->intermediate = scanner->held[1];
        return finish_sequence(scanner, intermediates == 1 ? TOKEN_ESC : TOKEN_BROKEN, CLOSED);
    }

    if (final == INTRODUCER_CSI)
        scanner->state = IN_CSI;
    else if (strchr(string_introducers, final))
        scanner->state = IN_STRING;
    else
        return finish_sequence(scanner, TOKEN_ESC, CLOSED);
    return NULL;
}

static const struct token *on_csi_final(struct scanner *scanner)
{
    const char *held_end = scanner->held + scanner->held_len;

    if (!parse_csi(&scanner->token, scanner->held + INTRODUCER_LEN, held_end))
        return finish_sequence(scanner, TOKEN_BROKEN, CLOSED);
    return finish_sequence(scanner, TOKEN_CSI, CLOSED);
}

/* Handles both IN_ESC and IN_CSI. */
static const struct token *step_sequence(struct scanner *scanner, const char **at)
{
    char c = **at;

    if (c == ASCII_ESC || is_cancel(c))
        return finish_sequence(scanner, TOKEN_BROKEN, LEFT_OPEN);

    /* Terminals disagree on whether a byte beyond ASCII ends a sequence. Dropping the start of the
     * sequence leaves every terminal outside it. */
    if ((unsigned char)c > ASCII_DEL) {
        scanner->state = GROUND;
        return NULL;
    }

    /* A control character takes effect at once, and the sequence goes on after it. */
    const char *byte = *at;
    *at += 1;
    if (c < ' ' || c == ASCII_DEL)
        return emit(scanner, TOKEN_TEXT, byte, 1, CLOSED);

    if (scanner->held_len < SCAN_HELD_MAX)
        scanner->held[scanner->held_len++] = c;

    /* The final bytes start at '0' after ESC, and at '@' in a CSI. */
    if (scanner->state == IN_ESC && c >= '0')
        return on_esc_final(scanner, c);
    if (scanner->state == IN_CSI && c >= '@')
        return on_csi_final(scanner);
    return NULL;
}

static const struct token *step_ground(struct scanner *scanner, const char **at, const char *end)
{
    const char *start = *at;

    if (scan_plain_csi(start, end, &scanner->token)) {
        *at += scanner->token.len;
        return &scanner->token;
    }

    if (*start == ASCII_ESC) {
        *at += 1;
        begin_sequence(scanner);
        return NULL;
    }

    const char *escape = memchr(start, ASCII_ESC, (size_t)(end - start));
    *at = escape ? escape : end;
    return emit(scanner, TOKEN_TEXT, start, (size_t)(*at - start), CLOSED);
}

const struct token *scan_next(struct scanner *scanner, const char **at, const char *end)
{
    const struct token *token = NULL;

    while (!token && *at < end) {
        /* This state is by far the most common, so it is tested first. */
        if (scanner->state == GROUND) {
            token = step_ground(scanner, at, end);
            continue;
        }

        switch (scanner->state) {
        case IN_STRING:
            token = step_string(scanner, at);
            break;
        case IN_STRING_ESC:
            token = step_string_esc(scanner, at);
            break;
        case AFTER_CUT_STRING:
            begin_sequence(scanner);
            break;
        case IN_LONG_STRING:
            token = step_long_string(scanner, at, end);
            break;
        default:
            token = step_sequence(scanner, at);
            break;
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
    if (scanner->state != IN_LONG_STRING)
        return;

    /* An OSC must stay one, because the rest may end in BEL. */
    if (scanner->token.final == INTRODUCER_OSC)
        buf_add_text(out, "\033]99999;");
    else
        buf_add_text(out, "\033P~");
}
