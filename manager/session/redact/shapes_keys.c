/* Keys with a known prefix, values given to a secret's name, and passwords in URLs. */
#include "session/redact/shapes_parts.h"

#include "base/text.h"
#include "session/redact/redact.h"

enum {
    SPACES_MAX = 24,
    COLOURS_MAX = 64, /* bytes of them between a name and its sign, or that and the value */
    JUDGED_MAX = 40,  /* a longer value is a secret, whatever follows */
    PLAIN_WORD_MAX = 15,
    SPACED_MIN = 6,
    SCHEME_MAX = 10,
    PART_MAX = 2048 /* of a JWT's header, and of a URL's user and password */
};

static uint16_t runs_of(uint8_t c)
{
    bool word = is_alnum(c) || c == '_' || c == '-', text = c >= ' ' && c != 0x7f;
    return (uint16_t)(is_alnum(c) << RUN_ALNUM | word << RUN_WORD |
                      (word || c == '.') << RUN_DOTTED |
                      (word || is_one_of(c, ".+/=~")) << RUN_BASE64 |
                      (text && !is_one_of(c, " \"'`&,;<>)}\\")) << RUN_BARE |
                      (text && c != '"') << RUN_DOUBLE | (text && c != '\'') << RUN_SINGLE |
                      (text && c != '\\') << RUN_ESCAPED);
}

static void load_prefixes(struct shapes *shapes, const cJSON *group)
{
    static const char *const runs[] = {[RUN_ALNUM] = "alnum",
                                       [RUN_WORD] = "word",
                                       [RUN_DOTTED] = "dotted",
                                       [RUN_BASE64] = "base64"};
    struct prefix prefix = {.min = (int)json_int(group, "min", 1),
                            .stays = json_bool(group, "stays"),
                            .in_text = json_bool(group, "in_text"),
                            .has_dot = json_bool(group, "has_dot")};
    for (enum run run = RUN_ALNUM; run < COUNT(runs); run++)
        if (text_is(runs[run], json_string(group, "then", "")))
            prefix.run = run;
    const cJSON *starts = json_get(group, "starts"), *start;
    cJSON_ArrayForEach (start, starts) {
        prefix.text = start->valuestring;
        shapes->prefixes = xresize(shapes->prefixes, shapes->prefix_count + 1, sizeof(prefix));
        shapes->prefixes[shapes->prefix_count++] = prefix;
        shapes_wake(shapes, MATCH_PREFIX, (uint8_t)prefix.text[0], (char[]){prefix.text[1], 0});
    }
}

void shapes_load_keys(struct shapes *shapes)
{
    const cJSON *groups = json_get(shapes->data, "prefixes"), *group;
    for (int c = 0; c < 256; c++)
        shapes->runs[c] = runs_of((uint8_t)c);
    cJSON_ArrayForEach (group, groups)
        load_prefixes(shapes, group);
    json_strings(shapes->data, "names", &shapes->names);
    json_strings(shapes->data, "literals", &shapes->literals);
    json_strings(shapes->data, "schemes", &shapes->schemes);
    shapes_note_ends(shapes->name_ends, &shapes->names);
    shapes_wake(shapes, MATCH_ASSIGNMENT, '=', NULL);
    shapes_wake(shapes, MATCH_ASSIGNMENT, ':', NULL);
    shapes_wake(shapes, MATCH_URL, ':', "/");
}

static int64_t skip_run(const struct shapes *shapes, struct window *window, enum run run,
                        int64_t at, int max)
{
    int64_t limit = at + max;
    while (at < limit && shapes_in_run(shapes, run, window_peek(window, at)))
        at++;
    return at;
}

/* As in sk-fading-circle or "Bearer authentication". */
static bool is_plain_words(const struct shapes *shapes, struct window *window, enum run run,
                           int64_t at)
{
    int letters = 0;
    for (int64_t limit = at + JUDGED_MAX; at < limit; at++) {
        uint8_t c = window_peek(window, at);
        if (!shapes_in_run(shapes, run, c))
            break;
        letters = is_lower(c) ? letters + 1 : 0;
        if (letters > PLAIN_WORD_MAX || is_digit(c) || is_upper(c))
            return false;
    }
    return true;
}

static bool follows(const struct shapes *shapes, struct window *window, const struct prefix *prefix,
                    int64_t body)
{
    if (skip_run(shapes, window, prefix->run, body, prefix->min) < body + prefix->min)
        return false;
    if (prefix->has_dot)
        return window_peek(window, skip_run(shapes, window, RUN_WORD, body, PART_MAX)) == '.';
    return !prefix->in_text || !is_plain_words(shapes, window, prefix->run, body);
}

bool shapes_prefix(const struct shapes *shapes, struct window *window, int64_t at,
                   struct match *match)
{
    const uint8_t *text = window_at(window, at);
    if (!shapes_starts_word(text))
        return false;
    for (const struct prefix *prefix = shapes->prefixes;
         prefix < shapes->prefixes + shapes->prefix_count; prefix++) {
        /* The second keeps the search for a dot from going over the same bytes again. */
        if ((uint8_t)prefix->text[0] != *text || (prefix->has_dot && is_one_of(text[-1], "-_")))
            continue;
        bool starved_before = window->starved;
        window->starved = false;
        int64_t body = at + (int64_t)strlen(prefix->text), from = prefix->stays ? body : at;
        bool found = window_has(window, at, prefix->text) && follows(shapes, window, prefix, body);
        if ((found || window->starved) && from < match->from)
            *match = (struct match){from, body, prefix->run};
        window->starved |= starved_before;
        if (found)
            return true;
    }
    return false;
}

static int64_t skip_spaces(struct window *window, int64_t at)
{
    for (int64_t limit = at + SPACES_MAX; at < limit && is_one_of(window_peek(window, at), " \t");)
        at++;
    return at;
}

/* As grep and jq put them around a name. */
static int64_t skip_colours(struct window *window, int64_t at)
{
    for (int64_t limit = at + COLOURS_MAX; window_has(window, at, "\033[");) {
        int64_t end = at + 2;
        while (end < limit && is_one_of(window_peek(window, end), "0123456789;"))
            end++;
        if (end >= limit || !is_one_of(window_peek(window, end), "mK"))
            break;
        at = end + 1;
    }
    return at;
}

static const uint8_t *before_colours(const uint8_t *end)
{
    const uint8_t *limit = end - COLOURS_MAX, *start;
    while (end > limit && (end[-1] == 'm' || end[-1] == 'K') &&
           (start = shapes_sequence_start(end)))
        end = start;
    return end;
}

/* As in "Authorization: Basic ...". */
static int64_t skip_scheme(const struct shapes *shapes, struct window *window, int64_t at)
{
    int64_t end = skip_run(shapes, window, RUN_ALNUM, at, SCHEME_MAX);
    bool is_scheme = window_peek(window, end) == ' ' &&
                     shapes_is_listed(&shapes->schemes, window_at(window, at), end - at);
    return is_scheme ? end + 1 : at;
}

/* A variable, a template's field, or what has been blanked already. */
static bool is_stand_in(struct window *window, int64_t at)
{
    uint8_t c = window_peek(window, at);
    if (c == '$')
        return is_upper(c = window_peek(window, at + 1)) || is_one_of(c, "{(");
    return is_one_of(c, "{<") || window_has(window, at, "%s") || window_has(window, at, "***") ||
           window_has(window, at, "...") || window_has(window, at, REDACTED);
}

/* Tells a value without quotes from code and prose. `tight`: as in token=abc. */
static bool is_bare_secret(const struct shapes *shapes, struct window *window, int64_t at,
                           bool tight)
{
    int64_t name = skip_run(shapes, window, RUN_DOTTED, at, JUDGED_MAX);
    int64_t end = skip_run(shapes, window, RUN_BARE, at, JUDGED_MAX);
    const uint8_t *text = window_at(window, at);
    if (end == at || is_one_of(*text, "[(") ||
        (name < end && is_one_of(*window_at(window, name), "([")) ||
        shapes_is_listed(&shapes->literals, text, end - at))
        return false;
    if (end - at == JUDGED_MAX)
        return true;
    bool has_parts = false, is_name = name == end;
    for (int64_t i = 0; i < end - at; i++) {
        has_parts |= text[i] == '_' || text[i] == '.';
        is_name &= !is_digit(text[i]) && text[i] != '-';
    }
    uint8_t next = window_peek(window, end);
    if (tight) /* but for an argument, as in f(token=self.token) */
        return !(is_name && is_one_of(next, ",)") &&
                 (has_parts || shapes_ends_with(&shapes->names, text + (end - at))));
    return end - at >= SPACED_MIN && (!is_name || (!has_parts && (next < ' ' || end - at > 20)));
}

static enum run open_quote(struct window *window, int64_t *at)
{
    uint8_t c = window_peek(window, *at);
    if (c == '\\' && window_peek(window, *at + 1) == '"') {
        *at += 2;
        return RUN_ESCAPED;
    }
    *at += c == '"' || c == '\'';
    return c == '"' ? RUN_DOUBLE : c == '\'' ? RUN_SINGLE : RUN_BARE;
}

bool shapes_assignment(const struct shapes *shapes, struct window *window, int64_t at,
                       struct match *match)
{
    const uint8_t *sign = window_at(window, at), *gap = before_colours(sign), *name = gap;
    while (name > gap - SPACES_MAX && name[-1] == ' ')
        name--;
    if (name[-1] == '"' || name[-1] == '\'')
        name -= name[-2] == '\\' ? 2 : 1;
    if (!shapes_may_end(shapes->name_ends, name) || !shapes_ends_with(&shapes->names, name))
        return false;
    uint8_t second = window_peek(window, at + 1);
    if (second == *sign)
        return false;
    int64_t after = skip_colours(window, at + 1 + (second == '=' || second == '>'));
    int64_t spaced = skip_spaces(window, after), start = skip_colours(window, spaced);
    bool tight = *sign == '=' && name == gap && spaced == after && !is_one_of(second, "=>");
    /* After `token= ` comes the next thing, not a value. */
    if (*sign == '=' && name == gap && second == ' ')
        return false;
    match->run = open_quote(window, &start);
    match->from = start;
    int64_t value = skip_scheme(shapes, window, start);
    match->from = match->to = value;
    if (is_stand_in(window, value))
        return false;
    if (match->run == RUN_BARE)
        return is_bare_secret(shapes, window, value, tight || value > start);
    /* In input("Password: ") the quote closes a string. */
    uint8_t first = window_peek(window, value);
    return shapes_in_run(shapes, match->run, first) && !is_one_of(first, " ),;");
}

bool shapes_url(const struct shapes *shapes, struct window *window, int64_t at, struct match *match)
{
    int64_t password = 0;
    (void)shapes;
    if (!window_has(window, at, "://") || window_peek(window, at + 3) == '[')
        return false;
    for (int64_t next = at + 3; next < at + PART_MAX; next++) {
        uint8_t c = window_peek(window, next);
        if (c <= ' ' || is_one_of(c, "/\"'<>\\"))
            break;
        if (c == ':' && !password)
            match->from = password = next + 1;
        if (c == '@' && password)
            match->to = next;
    }
    return match->to > password && !is_stand_in(window, password);
}
