#include "sandbox/agent/sealed_toml.h"

#include "base/text.h"

#include <string.h>

#define BLANKS " \t\r"
#define BARE_KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum {
    NAME_PARTS_MAX = 32
};

struct parser {
    cJSON *root;
    struct strv table;       /* the parts of the current table's name */
    bool table_is_supported; /* false after a header like [[array]], or a broken one */
    struct strv *skipped;
};

static bool is_quote(char c)
{
    return c == '"' || c == '\'';
}

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, BLANKS);
}

/* Returns the position after one character of a string, or after one escape sequence. Only strings
 * in double quotes have those. */
static const char *skip_string_character(const char *at, char quote)
{
    if (quote == '"' && at[0] == '\\' && at[1] != '\0')
        return at + 2;
    return at + 1;
}

/* Returns the position after the string whose opening quote is at `at`. */
static const char *skip_string(const char *at)
{
    char quote = *at;
    char triple[] = {quote, quote, quote, '\0'};

    /* A string in triple quotes may span lines, and may end with more than three quotes. */
    if (text_starts(at, triple)) {
        at += strlen(triple);
        while (*at && !text_starts(at, triple))
            at = skip_string_character(at, quote);
        return at + strspn(at, triple);
    }

    /* Any other string ends with its line at the latest. */
    at++;
    while (*at && *at != '\n' && *at != quote)
        at = skip_string_character(at, quote);
    return *at == quote ? at + 1 : at;
}

/* Returns the position of the comment or the newline that follows a value. */
static const char *skip_value(const char *at)
{
    size_t open_brackets = 0;

    while (*at) {
        if (open_brackets == 0 && (*at == '\n' || *at == '#'))
            break;

        if (*at == '[' || *at == '{')
            open_brackets++;
        else if ((*at == ']' || *at == '}') && open_brackets > 0)
            open_brackets--;

        if (is_quote(*at))
            at = skip_string(at);
        else if (*at == '#')
            at = strchrnul(at, '\n');
        else
            at++;
    }
    return at;
}

/* If the text from `start` to `end` is a quoted string that needs no escapes, returns its content.
 * Otherwise returns NULL. */
static char *parse_plain_string(const char *start, const char *end)
{
    if (end - start < 2 || !is_quote(*start) || end[-1] != *start)
        return NULL;

    const char *content = start + 1;
    size_t len = (size_t)(end - 1 - content);
    if (strcspn(content, "\"'\\\n") != len)
        return NULL;
    return xstrndup(content, len);
}

/* Parses one bare or quoted part of a name, and sets `*end` to what follows it. NULL on failure. */
static char *parse_name_part(const char *at, const char **end)
{
    if (is_quote(*at)) {
        *end = skip_string(at);
        return parse_plain_string(at, *end);
    }

    size_t len = strspn(at, BARE_KEY_CHARACTERS);
    if (len == 0)
        return NULL;

    *end = at + len;
    return xstrndup(at, len);
}

/* Adds the parts of a dotted name to `parts`. Returns the position after it, or NULL on failure. */
static const char *parse_name(const char *at, struct strv *parts)
{
    for (;;) {
        const char *end;
        char *part = parse_name_part(skip_blanks(at), &end);
        if (!part)
            return NULL;
        strv_add_owned(parts, part);

        at = skip_blanks(end);
        if (*at != '.' || parts->count >= NAME_PARTS_MAX)
            return at;
        at++;
    }
}

/* Whether a value that is not a plain string can be printed again just as it is. */
static bool can_keep_raw(const char *value)
{
    if (!*value || is_quote(*value) || strpbrk(value, "{\n"))
        return false;

    /* A bracket or quote that is still open at the end of the file would swallow whatever is
     * printed after this value. */
    autofree char *followed = xformat("%s\n\n", value);
    return skip_value(followed) == followed + strlen(value);
}

/* Returns the value whose text runs from `start` to `end`, or NULL if it is not supported. */
static cJSON *parse_value(const char *start, const char *end)
{
    while (end > start && strchr(BLANKS, end[-1]))
        end--;

    autofree char *string = parse_plain_string(start, end);
    if (string)
        return cJSON_CreateString(string);

    autofree char *raw = xstrndup(start, (size_t)(end - start));
    if (!can_keep_raw(raw))
        return NULL;
    return cJSON_CreateRaw(raw);
}

/* Stores a value under a dotted name, and creates the tables on the way. */
static void store_value(cJSON *root, const struct strv *name, cJSON *value)
{
    size_t last = name->count - 1;
    cJSON *table = root;

    for (size_t i = 0; i < last; i++) {
        if (!cJSON_IsObject(json_get(table, name->items[i])))
            json_set(table, name->items[i], cJSON_CreateObject());
        table = json_get(table, name->items[i]);
    }
    json_set(table, name->items[last], value);
}

/* Parses a line like [a.b]. */
static void parse_header(struct parser *parser, const char *at)
{
    size_t brackets = strspn(at, "[");

    strv_free(&parser->table);
    const char *end = parse_name(at + brackets, &parser->table);
    parser->table_is_supported = brackets == 1 && end && *end == ']';
}

/* Parses NAME = VALUE, and skips anything else, such as a comment. Returns where it stopped. */
static const char *parse_assignment(struct parser *parser, const char *at)
{
    autostrv struct strv name = {0};
    strv_extend(&name, &parser->table);
    const char *equals = parse_name(at, &name);
    if (!equals || *equals != '=')
        return skip_value(at);

    const char *start = skip_blanks(equals + 1);
    const char *end = skip_value(start);
    cJSON *value = NULL;
    if (parser->table_is_supported)
        value = parse_value(start, end);

    if (value)
        store_value(parser->root, &name, value);
    else
        strv_add_owned(parser->skipped, strv_join(&name, "."));
    return end;
}

cJSON *sealed_toml_parse(const char *text, struct strv *skipped)
{
    struct parser parser = {
        .root = cJSON_CreateObject(),
        .table_is_supported = true,
        .skipped = skipped,
    };

    const char *at = text;
    for (;;) {
        at += strspn(at, BLANKS "\n");
        if (!*at)
            break;

        if (*at == '[')
            parse_header(&parser, at);
        else
            at = parse_assignment(&parser, at);

        /* The rest of the line can only be a comment. */
        at = strchrnul(at, '\n');
    }

    strv_free(&parser.table);
    return parser.root;
}

/* `name` is the table's dotted name in quotes, or "" for the root. */
static void print_table(const cJSON *table, const char *name, struct buf *out)
{
    const cJSON *item;

    /* A table's own values must come before the header of any table in it. */
    cJSON_ArrayForEach (item, table) {
        if (cJSON_IsRaw(item))
            buf_printf(out, "\"%s\" = %s\n", item->string, item->valuestring);
        else if (cJSON_IsString(item))
            buf_printf(out, "\"%s\" = \"%s\"\n", item->string, item->valuestring);
    }

    cJSON_ArrayForEach (item, table) {
        if (!cJSON_IsObject(item))
            continue;

        const char *dot = *name ? "." : "";
        autofree char *inner_name = xformat("%s%s\"%s\"", name, dot, item->string);
        buf_printf(out, "[%s]\n", inner_name);
        print_table(item, inner_name, out);
    }
}

char *sealed_toml_print(const cJSON *json)
{
    struct buf out = {0};
    print_table(json, "", &out);
    return buf_take(&out);
}
