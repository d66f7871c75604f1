#include "session/redact/shapes_parts.h"

#include "profiles/builtin.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    BATCH = 1024,
    ESCAPE_MAX = 24,
    NAME_TAIL = 32 /* no listed name is longer */
};

void shapes_wake(struct shapes *shapes, enum matcher matcher, uint8_t first, const char *second)
{
    shapes->may_wake[first] |= 1u << matcher;
    for (int c = 0; c < 256; c++)
        if (!second || is_one_of((uint8_t)c, second))
            shapes->wakes[pair_at((uint8_t[]){first, (uint8_t)c})] |= 1u << matcher;
}

const uint8_t *shapes_sequence_start(const uint8_t *end)
{
    if (!is_letter(end[-1]))
        return NULL;
    const uint8_t *start = end - 2;
    while (start > end - ESCAPE_MAX && *start >= '0' && *start <= '?')
        start--;
    return start[0] == '[' && start[-1] == '\033' ? start - 1 : NULL;
}

bool shapes_after_escape(const uint8_t *at)
{
    return (at[-2] == '\\' && is_one_of(at[-1], "nrt")) || (at[-3] == '\033' && at[-2] == '(') ||
           (at[-3] == '%' && is_one_of(at[-2], "023") && is_alnum(at[-1])) ||
           shapes_sequence_start(at);
}

static bool is_same(const char *listed, const uint8_t *text, size_t len)
{
    while (len--)
        if ((text[len] == '-' ? '_' : to_lower(text[len])) != (uint8_t)listed[len])
            return false;
    return true;
}

void shapes_note_ends(uint32_t ends[32], const struct strv *list)
{
    strv_each (word, list) {
        const char *end = word + strlen(word);
        ends[end[-1] & 31] |= 1u << (end[-2] & 31);
    }
}

bool shapes_ends_with(const struct strv *list, const uint8_t *end)
{
    strv_each (word, list) {
        size_t len = strlen(word);
        if (is_same(word, end - len, len))
            return true;
    }
    return false;
}

bool shapes_is_listed(const struct strv *list, const uint8_t *word, int64_t len)
{
    strv_each (listed, list)
        if (len && (uint8_t)listed[0] == to_lower(*word) && strlen(listed) == (size_t)len &&
            is_same(listed, word, (size_t)len))
            return true;
    return false;
}

bool shapes_names_secret(const struct shapes *shapes, const char *name)
{
    uint8_t padded[NAME_TAIL] = {0};
    size_t len = strlen(name), kept = MIN(len, sizeof(padded));
    memcpy(padded + sizeof(padded) - kept, name + len - kept, kept);
    return shapes_ends_with(&shapes->names, padded + sizeof(padded));
}

/* Follows shapes_starts_word, and errs on the side of waking. */
static void load_word_starts(struct shapes *shapes)
{
    const uint8_t all = UINT8_MAX;
    const uint8_t anywhere = 1u << MATCH_ASSIGNMENT | 1u << MATCH_URL | 1u << MATCH_EMAIL;
    for (int c = 0; c < 256; c++) {
        shapes->after_last[c] = is_alnum((uint8_t)c) ? anywhere : all;
        shapes->escape_last[c] = is_letter((uint8_t)c) ? all : 0;
        shapes->escape_second[c] = c == '\\' || c == '[' || (c >= '0' && c <= '?') ? all : 0;
    }
    shapes->after_third['%'] = shapes->after_third['\033'] = all;
}

struct shapes *shapes_new(bool secrets, bool pii)
{
    struct shapes *shapes = xalloc(sizeof(*shapes));
    shapes->data = builtin_load("redact");
    shapes->secrets = secrets;
    shapes->pii = pii;
    load_word_starts(shapes);
    if (secrets)
        shapes_load_keys(shapes);
    if (pii)
        shapes_load_pii(shapes);
    return shapes;
}

void shapes_free(struct shapes *shapes)
{
    if (!shapes)
        return;
    struct strv *lists[] = {&shapes->names, &shapes->literals, &shapes->schemes, &shapes->labels,
                            &shapes->file_types};
    for (size_t i = 0; i < COUNT(lists); i++)
        strv_free(lists[i]);
    cJSON_Delete(shapes->data);
    free(shapes->prefixes);
    free(shapes->forms);
    free(shapes);
}

static void extend_run(const struct shapes *shapes, struct shapes_scan *scan, struct window *window,
                       enum run run)
{
    const uint8_t *at = window_at(window, scan->runs[run].to),
                  *end = window_at(window, window->end);
    uint8_t quote = run == RUN_DOUBLE ? '"' : '\'';
    bool has_escapes = run == RUN_DOUBLE || run == RUN_SINGLE;
    while (at < end &&
           (shapes_in_run(shapes, run, *at) || (has_escapes && *at == quote && at[-1] == '\\')))
        at++;
    int64_t to = window->end - (end - at);
    window_mark(window, scan->runs[run].to, to);
    scan->runs[run].to = to;
    scan->runs[run].is_open = at == end;
}

/* A run is walked once, however many secrets start in it. */
static void accept(const struct shapes *shapes, struct shapes_scan *scan, struct window *window,
                   const struct match *match)
{
    enum run run = match->run;
    window_mark(window, match->from, match->to);
    if (!run || (match->to >= scan->runs[run].from && match->to <= scan->runs[run].to))
        return;
    scan->runs[run].from = scan->runs[run].to = match->to;
    extend_run(shapes, scan, window, run);
}

/* The matchers that the bytes around a place leave a chance. */
static unsigned woken_at(const struct shapes *shapes, const uint8_t *at)
{
    unsigned after = shapes->after_last[at[-1]] | shapes->after_third[at[-3]] |
                     (shapes->escape_last[at[-1]] & shapes->escape_second[at[-2]]);
    return shapes->wakes[pair_at(at)] & after;
}

static void try_matchers(const struct shapes *shapes, struct shapes_scan *scan,
                         struct window *window, int64_t at, unsigned woken, int64_t *hold)
{
    static shapes_matcher *const matchers[MATCH_COUNT] = {
        shapes_prefix, shapes_assignment, shapes_url, shapes_email,
        shapes_number, shapes_phone,      shapes_iban};
    for (; woken; woken &= woken - 1) {
        struct match match = {.from = window->end};
        window->starved = false;
        bool found = matchers[__builtin_ctz(woken)](shapes, window, at, &match);
        if (window->starved) {
            scan->at = MIN(scan->at, at);
            *hold = MIN(*hold, match.from);
        } else if (found) {
            accept(shapes, scan, window, &match);
        }
    }
}

int64_t shapes_scan(const struct shapes *shapes, struct shapes_scan *scan, struct window *window)
{
    int64_t hold = shapes->pii ? shapes_mailbox_start(window, window->end) : window->end;
    int64_t at = scan->at, last = window->end - 1;
    for (enum run run = 0; run < RUN_COUNT; run++)
        if (scan->runs[run].is_open)
            extend_run(shapes, scan, window, run);
    scan->at = window->end;
    /* Places are first collected, as a branch for each would mostly be mispredicted. */
    while (at < last) {
        const uint8_t *text = window_at(window, at);
        uint16_t places[BATCH];
        size_t len = (size_t)MIN(last - at, BATCH), count = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < len; i++) {
            places[count] = (uint16_t)i;
            count += shapes->wakes[pair_at(text + i)] != 0;
        }
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            places[kept] = places[i];
            kept += woken_at(shapes, text + places[i]) != 0;
        }
        for (size_t i = 0; i < kept; i++)
            try_matchers(shapes, scan, window, at + places[i], woken_at(shapes, text + places[i]),
                         &hold);
        at += (int64_t)len;
    }
    if (at == last)
        try_matchers(shapes, scan, window, at, shapes->may_wake[*window_at(window, at)], &hold);
    return hold;
}
