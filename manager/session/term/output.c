#include "session/term/output.h"

#include "session/term/notify.h"
#include "session/term/query.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* In UTF-8, the one-character forms of `ESC ]` and `ESC \` are these bytes after the lead. */
enum {
    C1_LEAD = 0xc2,
    C1_ST = 0x9c,
    C1_OSC = 0x9d
};

struct term_output {
    term_watcher *watcher;
    void *data;
    bool open;       /* the terminal is inside a sequence */
    bool after_lead; /* the last byte that it got is C1_LEAD */
    bool dropping;   /* the rest of a long string */
    bool drops_forgeries;
    struct token text;
    struct modes modes;
    struct scanner scanner;
};

struct term_output *term_output_new(void)
{
    return xalloc(sizeof(struct term_output));
}

void term_output_free(struct term_output *output)
{
    free(output);
}

/* A long string is judged by its head, so one whose head does not show its purpose counts. */
static bool reads_clipboard(const struct token *token)
{
    if (token->kind != TOKEN_STRING || token->final != ']')
        return false;
    const char *payload = strchr(token->text, ';');
    bool undecided = token->is_long && (!payload || strlen(payload) < 16);
    if (token->command == 52)
        return undecided || strchr(token->text, '?');
    if (token->command == 5522)
        return undecided || memmem(token->text, strcspn(token->text, ";"), "type=read", 9);
    return token->is_long && strlen(token->text) < 16;
}

/* Some terminals take U+009D for `ESC ]`. No program relies on it, so it is made harmless. */
static void defuse_c1(struct term_output *output, char *bytes, size_t len)
{
    for (char *at = bytes; (at = memchr(at, C1_OSC, len - (size_t)(at - bytes))); at++)
        if (at > bytes ? (unsigned char)at[-1] == C1_LEAD : output->after_lead)
            *at = (char)C1_ST;
    output->after_lead = (unsigned char)bytes[len - 1] == C1_LEAD;
}

static void pass(struct term_output *output, const struct token *token, struct buf *out)
{
    buf_add(out, token->bytes, token->len);
    if (token->kind == TOKEN_CSI)
        output->after_lead = false;
    else
        defuse_c1(output, out->data + out->len - token->len, token->len);
    output->open = token->open;
    modes_track(&output->modes, token);
    if (output->watcher)
        output->watcher(output->data, token, out);
}

/* Ends what the terminal has begun to read. The scanner holds back or drops bytes that would have
 * ended it, and what comes in their place must not continue it. */
static void close_sequence(struct term_output *output, struct buf *out)
{
    buf_add_text(out, "\033\\");
    output->open = output->after_lead = false;
}

/* The length of an ordinary SGR or EL sequence that stands whole at `at`, or 0. */
static size_t styling_at(const char *at, const char *end)
{
    size_t room = MIN((size_t)(end - at), SCAN_PARAMS_MAX), len = 2;
    if (room < 3 || at[0] != '\033' || at[1] != '[')
        return 0;
    while (len + 1 < room && at[len] >= '0' && at[len] <= ';')
        len++;
    return at[len] == 'm' || at[len] == 'K' ? len + 1 : 0;
}

static void apply_styling(struct pen *pen, const char *at, const char *end)
{
    struct token csi;
    for (; (at = memchr(at, '\033', (size_t)(end - at))); at++)
        if (scan_plain_csi(at, end, &csi) && csi.final == 'm')
            pen_apply(pen, &csi);
}

/* Makes `output->text` of a token and the colours and line erasures after it, with the text between
 * them, so that coloured output costs one token for many lines. Returns its end. Sequences after
 * the last text are left for the scanner. */
static const char *extend_text(struct term_output *output, const struct token *token,
                               const char *end)
{
    struct token *text = &output->text;
    const char *at = token->bytes + token->len;
    const char *reset = at, *pen_from = at; /* what comes before a reset need not be parsed */
    text->bytes = token->bytes;
    text->len = token->len;
    text->styling = 0;
    for (size_t len, styling = 0; (len = styling_at(at, end));) {
        if (at[len - 1] == 'm' && (len == 3 || (len == 4 && at[2] == '0')))
            reset = at;
        styling += len;
        at += len;
        if (at == end || *at == '\033')
            continue;
        const char *escape = memchr(at, '\033', (size_t)(end - at));
        at = escape ? escape : end;
        text->len = (size_t)(at - text->bytes);
        text->styling = styling;
        pen_from = reset;
    }
    apply_styling(&output->modes.style.pen, pen_from, text->bytes + text->len);
    return text->bytes + text->len;
}

void term_output_feed(struct term_output *output, const char *bytes, size_t len, struct buf *out)
{
    const char *end = bytes + len;
    for (const struct token *token; (token = scan_next(&output->scanner, &bytes, end));) {
        if (token->kind != TOKEN_MORE)
            output->dropping = reads_clipboard(token) ||
                               (output->drops_forgeries && term_notification_poses_as_box(token));
        if (output->dropping)
            continue;
        if (output->open ? token->kind == TOKEN_TEXT || query_is(token)
                         : output->after_lead && query_is(token))
            close_sequence(output, out);
        if (token->kind != TOKEN_TEXT || bytes == end || !scan_is_between(&output->scanner)) {
            pass(output, token, out);
            continue;
        }
        bytes = extend_text(output, token, end);
        pass(output, &output->text, out);
    }
}

void term_output_undo(const struct term_output *output, struct buf *out)
{
    if (output->open)
        buf_add_text(out, "\033\\");
    modes_undo(&output->modes, out);
}

void term_output_redo(const struct term_output *output, struct buf *out)
{
    modes_redo(&output->modes, out);
    if (!output->dropping)
        scan_rejoin(&output->scanner, out);
}

bool term_output_is_open(const struct term_output *output)
{
    return output->open;
}

void term_output_drop_forgeries(struct term_output *output)
{
    output->drops_forgeries = true;
}

void term_output_resized(struct term_output *output)
{
    modes_resized(&output->modes);
}

const struct modes *term_output_modes(const struct term_output *output)
{
    return &output->modes;
}

void term_output_watch(struct term_output *output, term_watcher *watcher, void *data)
{
    output->watcher = watcher;
    output->data = data;
}
