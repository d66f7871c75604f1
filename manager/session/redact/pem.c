/* Inside a key, the text is read in "words": runs of base64 characters. */
#include "session/redact/pem.h"

#define DASHES "-----"
#define BEGIN_LINE DASHES "BEGIN "
#define END_LINE DASHES "END "

enum {
    LABEL_MAX = 48, /* as in "RSA PRIVATE KEY" */
    WHITESPACE_MAX = 64,
    WORD_MAX = 256,
    ALWAYS_KEY_LEN = 16, /* a word of this length is part of the key, wherever it stands */
    FULL_LINE_LEN = 60,
    BASE64_GROUP_LEN = 4,
    OTHER_TEXT_MAX = 200 /* after this much other text, the key is taken to have been cut short */
};

static bool is_label_character(uint8_t c)
{
    return is_upper(c) || is_digit(c) || c == ' ';
}

static bool is_base64(uint8_t c)
{
    return is_alnum(c) || is_one_of(c, "+/=");
}

/* If a private key's BEGIN or END line stands at `at`, returns its end. Otherwise returns 0. */
static int64_t match_boundary(struct window *window, int64_t at, const char *opening)
{
    static const char wanted[] = "PRIVATE KEY";

    if (!window_has(window, at, opening))
        return 0;

    int64_t label = at + (int64_t)strlen(opening);
    int64_t label_end = label;
    while (label_end < label + LABEL_MAX && is_label_character(window_peek(window, label_end)))
        label_end++;

    if (!window_has(window, label_end, DASHES))
        return 0;
    if (!memmem(window_at(window, label), (size_t)(label_end - label), wanted, strlen(wanted)))
        return 0;
    return label_end + (int64_t)strlen(DASHES);
}

/* Goes to the next dash, and enters the key if a BEGIN line starts there. */
static void step_outside_key(struct pem_scan *scan, struct window *window)
{
    const uint8_t *from = window_at(window, scan->at);
    const uint8_t *dash = memchr(from, '-', (size_t)(window->end - scan->at));
    if (!dash) {
        scan->at = window->end;
        return;
    }
    scan->at += dash - from;

    int64_t line_end = match_boundary(window, scan->at, BEGIN_LINE);
    if (line_end) {
        window_mark(window, scan->at, line_end);
        *scan = (struct pem_scan){.at = line_end, .in_key = true};
    } else if (!window->needs_more) {
        scan->at++;
    }
}

/* The \n and \r of a string literal count as whitespace too. */
static int64_t skip_whitespace(struct window *window, int64_t at)
{
    int64_t limit = at + WHITESPACE_MAX;

    while (at < limit) {
        uint8_t c = window_peek(window, at);

        if (c == '\\' && is_one_of(window_peek(window, at + 1), "nr"))
            at += 2;
        else if (is_one_of(c, " \t\r\n"))
            at++;
        else
            break;
    }
    return at;
}

static int64_t skip_word(struct window *window, int64_t at)
{
    int64_t limit = at + WORD_MAX;

    while (at < limit && is_base64(window_peek(window, at)))
        at++;
    return at;
}

static bool is_all_lower_case(const struct window *window, int64_t from, int64_t to)
{
    for (int64_t at = from; at < to; at++)
        if (!is_lower(*window_at(window, at)))
            return false;
    return true;
}

/* Whether a line of the key may end here. The END line may follow without a line break. */
static bool is_line_end(struct window *window, int64_t at)
{
    uint8_t c = window_peek(window, at);

    if (c == '\0' || is_one_of(c, "\r\n\\\""))
        return true;
    return window_has(window, at, DASHES) || window_has(window, at, " " DASHES);
}

static bool is_part_of_key(const struct pem_scan *scan, struct window *window, int64_t from,
                           int64_t to)
{
    int64_t len = to - from;
    if (len >= ALWAYS_KEY_LEN)
        return true;

    /* A short word can only be the key's last line. */
    if (!is_line_end(window, to) || len == 0)
        return false;

    /* After other text, such as a log's prefix, it must look just like one. */
    bool looks_like_prose = is_all_lower_case(window, from, to);
    if (scan->other_text > 0)
        return !looks_like_prose && scan->last_word_len >= FULL_LINE_LEN &&
               len % BASE64_GROUP_LEN == 0;

    return !looks_like_prose || scan->last_word_len == 0;
}

/* Reads the next word or line of dashes. The whitespace between two parts of a key is marked too,
 * so that the key becomes one secret. */
static void step_inside_key(struct pem_scan *scan, struct window *window)
{
    int64_t word = scan->at;
    if (scan->other_text == 0)
        word = skip_whitespace(window, word);

    /* Look first, and change nothing unless all that was needed has arrived. */
    int64_t end_line_end = match_boundary(window, word, END_LINE);
    bool begins_another = window_has(window, word, BEGIN_LINE);
    int64_t word_end = skip_word(window, word);
    bool is_key = is_part_of_key(scan, window, word, word_end);
    if (window->needs_more)
        return;

    if (end_line_end) {
        window_mark(window, scan->at, end_line_end);
        *scan = (struct pem_scan){.at = end_line_end};
    } else if (is_key) {
        window_mark(window, scan->at, word_end);
        scan->at = word_end;
        scan->last_word_len = (int)(word_end - word);
        scan->other_text = 0;
    } else if (begins_another || word >= window->end) {
        *scan = (struct pem_scan){.at = word};
    } else {
        /* Skip the word, or one byte if there is no word. */
        scan->at = word_end > word ? word_end : word + 1;
        scan->other_text += (int)(scan->at - word);
        scan->in_key = scan->other_text <= OTHER_TEXT_MAX;
    }
}

int64_t pem_scan(struct pem_scan *scan, struct window *window)
{
    window->needs_more = false;

    while (scan->at < window->end && !window->needs_more) {
        if (scan->in_key)
            step_inside_key(scan, window);
        else
            step_outside_key(scan, window);
    }
    return scan->at;
}
