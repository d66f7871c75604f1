#include "session/redact/pem.h"

#define DASHES "-----"

enum {
    LABEL_MAX = 48,
    GAP_MAX = 64,
    WORD_MAX = 256,
    SURE_WORD = 16,
    FULL_LINE = 60,
    STRAY_MAX = 200 /* after so much other text, the key is taken to have been cut short */
};

/* The end of a line like -----BEGIN RSA PRIVATE KEY-----, or 0. */
static int64_t armour_end(struct window *window, int64_t at, const char *opening)
{
    if (!window_has(window, at, opening))
        return 0;
    int64_t label = at + (int64_t)strlen(opening), end = label;
    for (uint8_t c; end < label + LABEL_MAX &&
                    (is_upper(c = window_peek(window, end)) || is_digit(c) || c == ' ');)
        end++;
    bool is_key = window_has(window, end, DASHES) &&
                  memmem(window_at(window, label), (size_t)(end - label), "PRIVATE KEY", 11);
    return is_key ? end + (int64_t)strlen(DASHES) : 0;
}

static void seek(struct pem_scan *scan, struct window *window)
{
    const uint8_t *from = window_at(window, scan->at);
    const uint8_t *dash = memchr(from, '-', (size_t)(window->end - scan->at));
    scan->at = dash ? scan->at + (dash - from) : window->end;
    int64_t end = dash ? armour_end(window, scan->at, DASHES "BEGIN ") : 0;
    if (end) {
        window_mark(window, scan->at, end);
        *scan = (struct pem_scan){.at = end, .inside = true};
    } else if (dash && !window->starved) {
        scan->at++;
    }
}

/* Line ends count also as a string literal has them. */
static int64_t skip_gap(struct window *window, int64_t at)
{
    for (int64_t limit = at + GAP_MAX; at < limit; at++) {
        uint8_t c = window_peek(window, at);
        if (c == '\\' && is_one_of(window_peek(window, at + 1), "nr"))
            at++;
        else if (!is_one_of(c, " \t\r\n"))
            break;
    }
    return at;
}

static bool is_key_word(const struct pem_scan *scan, struct window *window, int64_t from,
                        int64_t to)
{
    bool plain = true;
    if (to - from >= SURE_WORD)
        return true;
    for (int64_t at = from; at < to; at++)
        plain &= is_lower(*window_at(window, at));
    uint8_t next = window_peek(window, to);
    bool ends_line = !next || is_one_of(next, "\r\n\\\"") || window_has(window, to, DASHES) ||
                     window_has(window, to, " " DASHES);
    if (to == from || !ends_line)
        return false;
    if (scan->stray)
        return !plain && scan->last_word >= FULL_LINE && (to - from) % 4 == 0;
    return !plain || !scan->last_word;
}

static void read_on(struct pem_scan *scan, struct window *window)
{
    int64_t word = scan->stray ? scan->at : skip_gap(window, scan->at), end = word;
    int64_t closed = armour_end(window, word, DASHES "END ");
    bool reopens = window_has(window, word, DASHES "BEGIN ");
    for (uint8_t c;
         end < word + WORD_MAX && (is_alnum(c = window_peek(window, end)) || is_one_of(c, "+/="));)
        end++;
    bool is_key = is_key_word(scan, window, word, end);
    if (window->starved)
        return;
    if (closed || is_key) {
        end = closed ? closed : end;
        window_mark(window, scan->at, end);
        *scan = (struct pem_scan){end, !closed, (int)(end - word), 0};
    } else if (reopens || word >= window->end) {
        *scan = (struct pem_scan){.at = word};
    } else {
        end += end == word;
        scan->stray += (int)(end - word);
        scan->at = end;
        scan->inside = scan->stray <= STRAY_MAX;
    }
}

int64_t pem_scan(struct pem_scan *scan, struct window *window)
{
    for (window->starved = false; scan->at < window->end && !window->starved;)
        (scan->inside ? read_on : seek)(scan, window);
    return scan->at;
}
