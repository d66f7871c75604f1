/* Matches keys that start with a known prefix, such as sk-, ghp_ or "Bearer ". */
#include "session/redact/matcher.h"

#include "base/text.h"
#include "session/redact/escapes.h"

enum {
    PLAIN_TEXT_EXAMINED = 40, /* so many bytes are enough to tell words from a key */
    PLAIN_WORD_MAX = 15,
    JWT_HEADER_MAX = 2048
};

/* A prefix, and what the "body" that follows it must look like. */
struct key_prefix {
    const char *text;
    enum run run;
    int min_body_len;
    bool stays_visible;  /* only the body is secret */
    bool occurs_in_text; /* ordinary words may follow it too, and are not a key */
    bool is_jwt;         /* a dot must follow the body's first part */
};

static enum run run_by_name(const char *name)
{
    if (text_is(name, "alnum"))
        return RUN_ALNUM;
    if (text_is(name, "word"))
        return RUN_WORD;
    if (text_is(name, "dotted"))
        return RUN_DOTTED;
    if (text_is(name, "base64"))
        return RUN_BASE64;
    return RUN_NONE;
}

/* A group lists the prefixes that share the same settings. */
static void load_group(struct shapes *shapes, const cJSON *group)
{
    struct key_prefix prefix = {
        .run = run_by_name(json_string(group, "then", "")),
        .min_body_len = (int)json_int(group, "min", 1),
        .stays_visible = json_bool(group, "stays"),
        .occurs_in_text = json_bool(group, "in_text"),
        .is_jwt = json_bool(group, "has_dot"),
    };
    const cJSON *texts = json_get(group, "starts");
    const cJSON *text;

    cJSON_ArrayForEach (text, texts) {
        prefix.text = text->valuestring;
        shapes->prefixes = xresize(shapes->prefixes, shapes->prefix_count + 1, sizeof(prefix));
        shapes->prefixes[shapes->prefix_count++] = prefix;

        char second[] = {prefix.text[1], '\0'};
        add_trigger(shapes, MATCHER_PREFIX, (uint8_t)prefix.text[0], second);
    }
}

void match_prefix_load(struct shapes *shapes)
{
    const cJSON *groups = json_get(shapes->profile, "prefixes");
    const cJSON *group;

    cJSON_ArrayForEach (group, groups)
        load_group(shapes, group);
}

/* Whether the run is made of short words in lower case, as in sk-fading-circle or in "Bearer
 * authentication". */
static bool is_plain_words(const struct shapes *shapes, struct window *window, enum run run,
                           int64_t start)
{
    int word_len = 0;

    for (int64_t at = start; at < start + PLAIN_TEXT_EXAMINED; at++) {
        uint8_t c = window_peek(window, at);
        if (!is_in_run(shapes, run, c))
            break;
        if (is_digit(c) || is_upper(c))
            return false;

        word_len = is_lower(c) ? word_len + 1 : 0;
        if (word_len > PLAIN_WORD_MAX)
            return false;
    }
    return true;
}

static bool is_key_body(const struct shapes *shapes, struct window *window,
                        const struct key_prefix *prefix, int64_t body)
{
    int64_t len = skip_run(shapes, window, prefix->run, body, prefix->min_body_len) - body;
    if (len < prefix->min_body_len)
        return false;

    if (prefix->is_jwt) {
        int64_t header_end = skip_run(shapes, window, RUN_WORD, body, JWT_HEADER_MAX);
        return window_peek(window, header_end) == '.';
    }

    if (prefix->occurs_in_text)
        return !is_plain_words(shapes, window, prefix->run, body);
    return true;
}

/* Tries one prefix. Several may need more input, and `match` keeps the earliest start of those. */
static bool try_prefix(const struct shapes *shapes, struct window *window,
                       const struct key_prefix *prefix, int64_t at, struct match *match)
{
    bool others_need_more = window->needs_more;
    window->needs_more = false;

    int64_t body = at + (int64_t)strlen(prefix->text);
    bool found = window_has(window, at, prefix->text) && is_key_body(shapes, window, prefix, body);

    int64_t from = prefix->stays_visible ? body : at;
    if ((found || window->needs_more) && from < match->from)
        *match = (struct match){.from = from, .to = body, .run = prefix->run};

    if (others_need_more)
        window->needs_more = true;
    return found;
}

bool match_prefix(const struct shapes *shapes, struct window *window, int64_t at,
                  struct match *match)
{
    const uint8_t *text = window_at(window, at);
    if (!starts_word(text))
        return false;

    const struct key_prefix *end = shapes->prefixes + shapes->prefix_count;
    for (const struct key_prefix *prefix = shapes->prefixes; prefix < end; prefix++) {
        if ((uint8_t)prefix->text[0] != text[0])
            continue;

        /* In eyJ-eyJ-eyJ..., the search for the dot would go over the same bytes again and again.
         */
        if (prefix->is_jwt && is_one_of(text[-1], "-_"))
            continue;

        if (try_prefix(shapes, window, prefix, at, match))
            return true;
    }
    return false;
}
