#include "session/term/keys.h"

#include "session/term/scan.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum {
    ESC = 0x1b,
    ESC_PATIENCE_MS = 25,
    SEQUENCE_PATIENCE_MS = 500,
    PASTE_PATIENCE_MS = 5000,
};

enum {
    MODIFIER_SHIFT = 1,
    MODIFIER_CTRL = 4,
    MODIFIER_LOCKS = 64 | 128
};

enum key_event {
    EVENT_NONE,
    EVENT_PRESS,
    EVENT_REPEAT,
    EVENT_RELEASE
};

bool keys_parse(const char *name, struct key *key)
{
    static const char *const prefixes[] = {"ctrl-", "ctrl+", "c-", "^"};
    if (strcasecmp(name, "none") == 0) {
        *key = (struct key){0};
        return true;
    }
    for (size_t i = 0; i < COUNT(prefixes); i++) {
        size_t len = strlen(prefixes[i]);
        if (strncasecmp(name, prefixes[i], len) != 0)
            continue;
        const char *rest = strcasecmp(name + len, "space") == 0 ? " " : name + len;
        char character = (char)tolower((unsigned char)rest[0]);
        if (!character || rest[1] || !strchr("abcdefghklnopqrstuvwxyz\\]^_@ ", character))
            return false;
        key->character = character;
        return true;
    }
    return false;
}

/* Part `part` of the parameter `field`, where colons separate parts and semicolons fields. */
static int field_part(const struct token *token, unsigned field, unsigned part, int fallback)
{
    for (unsigned i = 0, at_field = 0, at_part = 0; i < token->count; i++) {
        bool joined = token->joined >> i & 1;
        at_field += i > 0 && !joined;
        at_part = joined ? at_part + 1 : 0;
        if (at_field == field && at_part == part)
            return token_param(token, i, fallback);
    }
    return fallback;
}

static bool is_character(int code, struct key key)
{
    return code > 0 && code < 0x80 && tolower(code) == key.character;
}

/* Reads `CSI 27;MODIFIERS;CODE ~` and `CSI CODE:SHIFTED:BASE;MODIFIERS:EVENT u`. */
static int key_event(const struct token *token, struct key key)
{
    bool is_kitty = token_id(token) == 'u';
    if (!is_kitty && (token_id(token) != '~' || token_param(token, 0, 0) != 27))
        return EVENT_NONE;
    int code = field_part(token, is_kitty ? 0 : 2, 0, 0);
    int modifiers = (field_part(token, 1, 0, 1) - 1) & ~MODIFIER_LOCKS;
    bool matches = false;
    if (modifiers == MODIFIER_CTRL) /* BASE is the key in a Latin layout */
        matches = is_character(code < 0x80 ? code : field_part(token, 0, 2, 0), key);
    else if (modifiers == (MODIFIER_CTRL | MODIFIER_SHIFT) && strchr("^_@", key.character))
        matches = is_character(code, key) || is_character(field_part(token, 0, 1, 0), key);
    return matches ? field_part(token, 1, 1, EVENT_PRESS) : EVENT_NONE;
}

static void pass_held(struct key_filter *filter, struct buf *out)
{
    buf_add(out, filter->sequence + filter->passed, filter->len - filter->passed);
    filter->passed = filter->len;
}

static void end_sequence(struct key_filter *filter, struct buf *out)
{
    pass_held(filter, out);
    filter->len = filter->passed = 0;
}

/* Returns whether the whole sequence at hand is a press of the key. */
static bool judge_sequence(struct key_filter *filter, struct buf *out)
{
    struct scanner scanner = {0};
    const char *at = filter->sequence;
    const struct token *token = scan_next(&scanner, &at, at + filter->len);
    int event = EVENT_NONE;
    if (token && token->kind == TOKEN_CSI) {
        int number = token_id(token) == '~' ? token_param(token, 0, 0) : 0;
        if (number == 200 || number == 201)
            filter->in_paste = number == 200;
        else if (!filter->in_paste)
            event = key_event(token, filter->key);
    }
    if (event != EVENT_NONE && !filter->passed)
        filter->len = 0;
    if (event == EVENT_PRESS)
        filter->len = filter->passed = 0;
    end_sequence(filter, out);
    return event == EVENT_PRESS;
}

static bool filter_byte(struct key_filter *filter, char c, struct buf *out)
{
    bool continues = filter->len == 1 ? c == '[' : c >= '0' && c <= '~';
    if (filter->len && continues && filter->len < sizeof(filter->sequence)) {
        filter->sequence[filter->len++] = c;
        return filter->len > 2 && c >= '@' && judge_sequence(filter, out);
    }
    end_sequence(filter, out);
    if (c == ESC)
        filter->sequence[filter->len++] = c;
    else if (c == (filter->key.character & 0x1f) && !filter->in_paste)
        return true;
    else
        buf_add_char(out, c);
    return false;
}

bool keys_filter(struct key_filter *filter, const char *bytes, size_t len, struct buf *out)
{
    if (!filter->key.character) {
        buf_add(out, bytes, len);
        return false;
    }
    for (size_t i = 0; i < len; i++)
        if (filter_byte(filter, bytes[i], out))
            return true;
    return false;
}

int keys_patience(const struct key_filter *filter)
{
    if (filter->len > filter->passed)
        return filter->len == 1 ? ESC_PATIENCE_MS : SEQUENCE_PATIENCE_MS;
    return filter->in_paste ? PASTE_PATIENCE_MS : -1;
}

void keys_expire(struct key_filter *filter, struct buf *out)
{
    if (filter->len > filter->passed)
        pass_held(filter, out);
    else
        filter->in_paste = false;
}

static bool is_report(const struct token *token)
{
    if (token->kind != TOKEN_CSI)
        return token->kind == TOKEN_STRING || token->kind == TOKEN_MORE;
    return token->leader || strchr("IORnty", token->final) ||
           field_part(token, 1, 1, EVENT_PRESS) == EVENT_RELEASE;
}

struct input_summary keys_summarize(const char *bytes, size_t len)
{
    struct input_summary summary = {.typed = len == 1};
    if (len <= 1)
        return summary;
    struct scanner scanner = {0};
    const char *end = bytes + len;
    for (const struct token *token; (token = scan_next(&scanner, &bytes, end));) {
        summary.typed = summary.typed || !is_report(token);
        if (token->kind == TOKEN_CSI && token->final == 'R')
            summary.cursor_row = token_param(token, 0, 0);
    }
    return summary;
}
