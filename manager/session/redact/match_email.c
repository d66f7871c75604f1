/* Matches e-mail addresses: MAILBOX@DOMAIN. */
#include "session/redact/matcher.h"

#include "session/redact/escapes.h"

enum {
    MAILBOX_MAX = 64,
    DOMAIN_MAX = 255,
    TOP_LEVEL_DOMAIN_MIN = 2,
    SHORT_ADDRESS_LEN = 12, /* binary data has look-alikes below this length, by chance */
};

void match_email_load(struct shapes *shapes)
{
    word_list_load(&shapes->file_types, shapes->profile, "file_types");
    add_trigger(shapes, MATCHER_EMAIL, '@', NULL);
}

/* Whether the byte before `start` belongs to the mailbox too. It does not if it is the second of
 * two dots, or the last byte of an escape sequence. */
static bool mailbox_extends_back(const uint8_t *start)
{
    if (!is_alnum(start[-1]) && !is_one_of(start[-1], "._+-"))
        return false;
    if (start[-1] == '.' && start[-2] == '.')
        return false;
    return !escapes_end_at(start);
}

int64_t match_email_start(const struct window *window, int64_t at)
{
    const uint8_t *end = window_at(window, at);
    const uint8_t *start = end;

    while (mailbox_extends_back(start)) {
        start--;
        if (end - start > MAILBOX_MAX)
            return at;
    }

    /* Punctuation at the start, such as the + in a diff, is not part of the address. */
    while (start < end && !is_alnum(*start) && *start != '_')
        start++;

    return at - (end - start);
}

/* Whether `c`, the byte at `at`, is a dot or a hyphen after which the domain goes on. */
static bool is_inner_punctuation(struct window *window, int64_t at, uint8_t c)
{
    if (c != '.' && c != '-')
        return false;

    uint8_t next = window_peek(window, at + 1);
    return is_alnum(next) || (c == '-' && next == '-');
}

/* Returns the end of the domain after the @. Sets `last_label` if the domain has a dot. */
static int64_t read_domain(struct window *window, int64_t at_sign, int64_t *last_label)
{
    int64_t start = at_sign + 1;
    int64_t end;

    for (end = start; end < at_sign + DOMAIN_MAX; end++) {
        uint8_t c = window_peek(window, end);
        if (is_alnum(c))
            continue;
        if (end == start || !is_inner_punctuation(window, end, c))
            break;

        if (c == '.')
            *last_label = end + 1;
    }
    return end;
}

/* A top-level domain has only letters, which are all in the same case. */
static bool is_top_level_domain(const uint8_t *label, int64_t len)
{
    if (len < TOP_LEVEL_DOMAIN_MIN)
        return false;

    for (int64_t i = 0; i < len; i++)
        if (!is_letter(label[i]) || is_upper(label[i]) != is_upper(label[0]))
            return false;
    return true;
}

static bool is_text_byte(uint8_t c)
{
    return (c >= ' ' && c <= '~') || is_one_of(c, "\t\r\n\033");
}

/* Whether the bytes on both sides of the range are text, and not binary data. */
static bool stands_in_text(const struct window *window, int64_t from, int64_t to)
{
    if (!is_text_byte(*window_at(window, from - 1)))
        return false;
    return to >= window->end || is_text_byte(*window_at(window, to));
}

bool match_email(const struct shapes *shapes, struct window *window, int64_t at,
                 struct match *match)
{
    int64_t from = match_email_start(window, at);
    if (from == at)
        return false;
    match->from = from;

    int64_t last_label = 0;
    int64_t end = read_domain(window, at, &last_label);
    match->to = end;
    if (!last_label)
        return false;

    const uint8_t *top_level = window_at(window, last_label);
    if (!is_top_level_domain(top_level, end - last_label))
        return false;

    /* In code, the name goes on or is called: a@b.dot(c). */
    uint8_t next = window_peek(window, end);
    if (next == '(' || next == '_')
        return false;
    if (end - from < SHORT_ADDRESS_LEN && !stands_in_text(window, from, end))
        return false;

    /* git@github.com is a remote, and logo@2x.png is a file. */
    if (memcmp(window_at(window, from), "git@", strlen("git@")) == 0)
        return false;
    return !word_list_has(&shapes->file_types, top_level, end - last_label);
}
