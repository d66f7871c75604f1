#include "project/git/config.h"

#include "base/files.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum {
    SECTION_MAX = 4096, /* each key repeats its section, so a long one multiplies in memory */
    ENTRIES_PER_ALLOCATION = 64,
};

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct parser {
    const char *text;
    const char *at;     /* the next character */
    struct buf section; /* the current "section" or "section.subsection" */
    size_t header;      /* the offset of that section's header */
};

static bool is_name_char(char c)
{
    return isalnum((unsigned char)c) || c == '-';
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static size_t current_offset(const struct parser *parser)
{
    return (size_t)(parser->at - parser->text);
}

/* Consumes one character. Both CRLF and the end of the text read as a newline. */
static char next_char(struct parser *parser)
{
    if (parser->at[0] == '\0')
        return '\n';

    if (parser->at[0] == '\r' && parser->at[1] == '\n')
        parser->at++;
    return *parser->at++;
}

/* Consumes one character of a name, and adds it in lower case. */
static void copy_name_char(struct parser *parser, struct buf *name)
{
    buf_add_char(name, (char)tolower((unsigned char)*parser->at));
    parser->at++;
}

/* Parses the quoted part of `[section "subsection"]`, and adds it to the current section. */
static bool parse_subsection(struct parser *parser)
{
    if (next_char(parser) != '"')
        return false;
    buf_add_char(&parser->section, '.');

    for (;;) {
        char c = next_char(parser);
        if (c == '"')
            return true;

        if (c == '\\')
            c = next_char(parser);
        if (c == '\n')
            return false;
        buf_add_char(&parser->section, c);
    }
}

/* Parses `[section]`, `[section "subsection"]` or the older `[section.subsection]`. */
static bool parse_header(struct parser *parser)
{
    parser->header = current_offset(parser);
    parser->at++;

    buf_truncate(&parser->section, 0);
    while (is_name_char(*parser->at) || *parser->at == '.')
        copy_name_char(parser, &parser->section);

    if (is_blank(*parser->at)) {
        parser->at += strspn(parser->at, " \t\r");
        if (!parse_subsection(parser))
            return false;
    }

    if (next_char(parser) != ']')
        return false;
    return parser->section.len > 0 && parser->section.len <= SECTION_MAX;
}

/* Parses what follows a backslash in a value. */
static bool parse_escape(struct parser *parser, struct buf *value)
{
    char c = next_char(parser);

    switch (c) {
    case '\n':
        /* The value continues on the next line. */
        return true;
    case 't':
        buf_add_char(value, '\t');
        return true;
    case 'b':
        buf_add_char(value, '\b');
        return true;
    case 'n':
        buf_add_char(value, '\n');
        return true;
    case '\\':
    case '"':
        buf_add_char(value, c);
        return true;
    default:
        return false;
    }
}

/* Parses what follows the `=`, including a comment and the newline. */
static bool parse_value(struct parser *parser, struct buf *value)
{
    bool in_quotes = false;
    bool in_comment = false;
    size_t pending_blanks = 0;

    for (;;) {
        char c = next_char(parser);
        if (c == '\n')
            return !in_quotes;

        if (!in_quotes && (c == '#' || c == ';'))
            in_comment = true;
        if (in_comment)
            continue;

        /* Unquoted blanks are dropped at both ends of a value, and become spaces within it. */
        if (!in_quotes && is_blank(c)) {
            if (value->len > 0)
                pending_blanks++;
            continue;
        }
        for (; pending_blanks > 0; pending_blanks--)
            buf_add_char(value, ' ');

        if (c == '"')
            in_quotes = !in_quotes;
        else if (c != '\\')
            buf_add_char(value, c);
        else if (!parse_escape(parser, value))
            return false;
    }
}

/* Parses `name = value` or a bare `name`, and adds the entry. */
static bool parse_entry(struct parser *parser, struct git_config *config)
{
    if (!isalpha((unsigned char)*parser->at) || config->count >= GIT_ENTRIES_MAX)
        return false;

    /* The indentation belongs to the entry, so that it is removed together with it. */
    size_t start = current_offset(parser);
    while (start > 0 && is_blank(parser->text[start - 1]))
        start--;

    autobuf struct buf key = {0};
    buf_printf(&key, "%s.", buf_text(&parser->section));
    while (is_name_char(*parser->at))
        copy_name_char(parser, &key);
    parser->at += strspn(parser->at, " \t");

    char separator = next_char(parser);
    if (separator != '=' && separator != '\n')
        return false;

    autobuf struct buf value = {0};
    if (separator == '\n')
        buf_add_text(&value, "true");
    else if (!parse_value(parser, &value))
        return false;

    git_config_add(config, key.data, buf_text(&value), false);
    struct git_entry *entry = &config->items[config->count - 1];
    entry->header = parser->header;
    entry->start = start;
    entry->end = current_offset(parser);
    return true;
}

bool git_config_parse(const char *text, struct git_config *config)
{
    struct parser parser = {.text = text, .at = text};
    if (text_starts(text, BYTE_ORDER_MARK))
        parser.at += strlen(BYTE_ORDER_MARK);

    bool is_valid = true;
    while (is_valid && *parser.at != '\0') {
        char c = *parser.at;
        if (is_blank(c) || c == '\n')
            parser.at++;
        else if (c == '#' || c == ';')
            parser.at += strcspn(parser.at, "\n");
        else if (c == '[')
            is_valid = parse_header(&parser);
        else
            is_valid = parse_entry(&parser, config);
    }

    buf_free(&parser.section);
    return is_valid;
}

int git_config_read(int dir, const char *name, struct buf *text)
{
    if (file_read(dir, name, GIT_CONFIG_MAX, text) < 0)
        return -1;

    /* The parser would stop at a NUL, and miss what git reads after it. */
    if (strlen(buf_text(text)) != text->len) {
        errno = EINVAL;
        return -1;
    }
    return 0;
}

void git_config_add(struct git_config *config, const char *key, const char *value, bool dormant)
{
    if (config->count % ENTRIES_PER_ALLOCATION == 0) {
        size_t capacity = config->count + ENTRIES_PER_ALLOCATION;
        config->items = xresize(config->items, capacity, sizeof(*config->items));
    }

    config->items[config->count++] = (struct git_entry){
        .key = xstrdup(key),
        .value = xstrdup(value),
        .dormant = dormant,
    };
}

void git_config_free(struct git_config *config)
{
    for (size_t i = 0; i < config->count; i++) {
        free(config->items[i].key);
        free(config->items[i].value);
    }

    free(config->items);
    *config = (struct git_config){0};
}

const char *git_config_get(const struct git_config *config, const char *key)
{
    for (size_t i = config->count; i > 0; i--) {
        const struct git_entry *entry = &config->items[i - 1];
        if (!entry->dormant && text_is(entry->key, key))
            return entry->value;
    }
    return NULL;
}

void git_config_values(const struct git_config *config, const char *key, struct strv *values)
{
    for (size_t i = 0; i < config->count; i++) {
        if (text_is(config->items[i].key, key))
            strv_add(values, config->items[i].value);
    }
}

/* An entry of one of two configurations that are being compared. */
struct compared_entry {
    const char *key;
    const char *value;
    size_t position; /* counted through the first configuration, and on through the second */
};

static int compare_by_key_and_position(const void *a, const void *b)
{
    const struct compared_entry *left = a;
    const struct compared_entry *right = b;

    int order = strcmp(left->key, right->key);
    if (order != 0)
        return order;
    return left->position < right->position ? -1 : 1;
}

static void list_entries(const struct git_config *config, size_t first_position,
                         struct compared_entry *all)
{
    for (size_t i = 0; i < config->count; i++) {
        size_t position = first_position + i;
        all[position] = (struct compared_entry){
            .key = config->items[i].key,
            .value = config->items[i].value,
            .position = position,
        };
    }
}

/* `group` holds all entries of one key. Whether its first half comes from the first configuration,
 * and its second half repeats those values in the second, which starts at `second_start`. */
static bool has_same_values(const struct compared_entry *group, size_t count, size_t second_start)
{
    if (count % 2 != 0)
        return false;

    size_t half = count / 2;
    for (size_t i = 0; i < half; i++) {
        const struct compared_entry *first = &group[i];
        const struct compared_entry *second = &group[half + i];
        if (first->position >= second_start || second->position < second_start)
            return false;
        if (!text_is(first->value, second->value))
            return false;
    }
    return true;
}

void git_config_changes(const struct git_config *a, const struct git_config *b, struct strv *keys)
{
    /* Sorting brings each key's entries together. The spare one avoids an empty allocation. */
    size_t count = a->count + b->count;
    autofree struct compared_entry *all = xresize(NULL, count + 1, sizeof(*all));
    list_entries(a, 0, all);
    list_entries(b, a->count, all);
    qsort(all, count, sizeof(*all), compare_by_key_and_position);

    size_t start = 0;
    while (start < count) {
        size_t end = start + 1;
        while (end < count && text_is(all[end].key, all[start].key))
            end++;

        if (!has_same_values(&all[start], end - start, a->count))
            strv_add(keys, all[start].key);
        start = end;
    }
}

bool git_key_matches(const char *key, const char *const *patterns)
{
    for (size_t i = 0; patterns[i]; i++) {
        /* The first character rules out most patterns without the cost of fnmatch. */
        if (patterns[i][0] == key[0] && fnmatch(patterns[i], key, 0) == 0)
            return true;
    }
    return false;
}

char *git_key_subject(const char *key)
{
    const char *first_dot = strchr(key, '.');
    const char *last_dot = strrchr(key, '.');
    if (first_dot == last_dot)
        return xstrdup("");

    const char *subsection = first_dot + 1;
    return xstrndup(subsection, (size_t)(last_dot - subsection));
}
