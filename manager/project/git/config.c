#include "project/git/config.h"

#include "base/files.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static bool is_name_char(char c)
{
    return isalnum((unsigned char)c) || c == '-';
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

/* Takes one character, with CRLF as one and the text's end as a line's. */
static char take(const char **at)
{
    if (**at == '\r' && (*at)[1] == '\n')
        ++*at;
    return (char)(**at ? *(*at)++ : '\n');
}

static bool parse_header(const char **at, struct buf *section)
{
    buf_truncate(section, 0);
    for (++*at; is_name_char(**at) || **at == '.'; ++*at)
        buf_add_char(section, (char)tolower((unsigned char)**at));
    if (!is_blank(**at))
        return take(at) == ']' && section->len;
    *at += strspn(*at, " \t\r");
    if (take(at) != '"')
        return false;
    buf_add_char(section, '.');
    for (char c; (c = take(at)) != '"'; buf_add_char(section, c)) {
        if (c == '\\')
            c = take(at);
        if (c == '\n')
            return false;
    }
    return take(at) == ']';
}

static bool parse_value(const char **at, struct buf *value)
{
    static const char escapes[] = "tbn\\\"", meanings[] = "\t\b\n\\\"";
    bool quoted = false, comment = false;
    size_t blanks = 0;
    for (char c; (c = take(at)) != '\n';) {
        comment |= !quoted && (c == '#' || c == ';');
        if (comment || (!quoted && is_blank(c))) {
            blanks += value->len > 0;
            continue;
        }
        for (; blanks; blanks--)
            buf_add_char(value, ' ');
        if (c == '"') {
            quoted = !quoted;
        } else if (c != '\\') {
            buf_add_char(value, c);
        } else if ((c = take(at)) != '\n') {
            const char *escape = strchr(escapes, c);
            if (!escape)
                return false;
            buf_add_char(value, meanings[escape - escapes]);
        }
    }
    return !quoted;
}

static bool parse_entry(const char **at, const char *section, struct git_config *config)
{
    autobuf struct buf key = {0}, value = {0};
    buf_printf(&key, "%s.", section);
    for (; is_name_char(**at); ++*at)
        buf_add_char(&key, (char)tolower((unsigned char)**at));
    *at += strspn(*at, " \t");
    char next = take(at);
    if (next != '\n' && (next != '=' || !parse_value(at, &value)))
        return false;
    git_config_add(config, key.data, next == '=' ? buf_text(&value) : "true", false);
    return true;
}

bool git_config_parse(const char *text, struct git_config *config)
{
    enum {
        SECTION_MAX = 4096 /* each key repeats it */
    };
    autobuf struct buf section = {0};
    size_t header = 0;
    for (const char *at = text + (text_starts(text, "\xef\xbb\xbf") ? 3 : 0); *at;) {
        size_t start = (size_t)(at - text);
        if (is_blank(*at) || *at == '\n') {
            at++;
        } else if (*at == '#' || *at == ';') {
            at += strcspn(at, "\n");
        } else if (*at == '[') {
            header = start;
            if (!parse_header(&at, &section) || section.len > SECTION_MAX)
                return false;
        } else if (isalpha((unsigned char)*at) && config->count < GIT_ENTRIES_MAX &&
                   parse_entry(&at, buf_text(&section), config)) {
            struct git_entry *entry = &config->items[config->count - 1];
            while (start && is_blank(text[start - 1]))
                start--;
            entry->header = header;
            entry->start = start;
            entry->end = (size_t)(at - text);
        } else {
            return false;
        }
    }
    return true;
}

int git_config_read(int dir, const char *name, struct buf *text)
{
    if (file_read(dir, name, GIT_CONFIG_MAX, text) < 0)
        return -1;
    errno = EINVAL;
    return strlen(buf_text(text)) == text->len ? 0 : -1;
}

void git_config_add(struct git_config *config, const char *key, const char *value, bool dormant)
{
    if (config->count % 64 == 0)
        config->items = xresize(config->items, config->count + 64, sizeof(struct git_entry));
    config->items[config->count++] =
        (struct git_entry){xstrdup(key), xstrdup(value), .dormant = dormant};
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
    for (size_t i = config->count; i-- > 0;)
        if (!config->items[i].dormant && text_is(config->items[i].key, key))
            return config->items[i].value;
    return NULL;
}

void git_config_values(const struct git_config *config, const char *key, struct strv *values)
{
    for (size_t i = 0; i < config->count; i++)
        if (text_is(config->items[i].key, key))
            strv_add(values, config->items[i].value);
}

struct side {
    const struct git_entry *entry;
    bool second;
};

static int by_key(const void *a, const void *b)
{
    const struct side *one = a, *other = b;
    int order = strcmp(one->entry->key, other->entry->key);
    if (order == 0)
        order = one->second - other->second;
    return order ? order : one->entry < other->entry ? -1 : 1;
}

void git_config_changes(const struct git_config *a, const struct git_config *b, struct strv *keys)
{
    size_t count = a->count + b->count;
    autofree struct side *all = xresize(NULL, count + 1, sizeof(struct side));
    for (size_t i = 0; i < count; i++)
        all[i] = i < a->count ? (struct side){&a->items[i], false}
                              : (struct side){&b->items[i - a->count], true};
    qsort(all, count, sizeof(struct side), by_key);
    for (size_t start = 0, end = 0; start < count; start = end) {
        size_t firsts = 0;
        for (; end < count && text_is(all[end].entry->key, all[start].entry->key); end++)
            firsts += !all[end].second;
        bool same = end - start == 2 * firsts;
        for (size_t i = start; same && i < start + firsts; i++)
            same = text_is(all[i].entry->value, all[i + firsts].entry->value);
        if (!same)
            strv_add(keys, all[start].entry->key);
    }
}

static void add_escaped(struct buf *text, const char *plain)
{
    for (; *plain; plain++) {
        if (strchr("\\\"\n", *plain))
            buf_add_char(text, '\\');
        buf_add_char(text, (char)(*plain == '\n' ? 'n' : *plain));
    }
}

static void end_line(struct buf *text)
{
    if (text->len && text->data[text->len - 1] != '\n')
        buf_add_char(text, '\n');
}

/* An empty line keeps a backslash at the text's end from swallowing the new one. */
static void begin_line(struct buf *text)
{
    end_line(text);
    if (text_ends(buf_text(text), "\\\n") || text_ends(buf_text(text), "\\\r\n"))
        buf_add_char(text, '\n');
}

static void add_header(struct buf *text, const char *key)
{
    autofree char *subject = git_key_subject(key);
    begin_line(text);
    buf_printf(text, "[%.*s", (int)strcspn(key, "."), key);
    if (strchr(key, '.') != strrchr(key, '.')) {
        buf_add_text(text, " \"");
        add_escaped(text, subject);
        buf_add_char(text, '"');
    }
    buf_add_text(text, "]\n");
}

static void add_line(struct buf *text, const char *key, const char *value)
{
    const char *quote =
        strpbrk(value, "#;\t\r") || *value == ' ' || text_ends(value, " ") ? "\"" : "";
    begin_line(text);
    buf_printf(text, "\t%s = %s", strrchr(key, '.') + 1, quote);
    add_escaped(text, value);
    buf_printf(text, "%s\n", quote);
}

void git_config_append(struct buf *text, const char *key, const char *value)
{
    add_header(text, key);
    add_line(text, key, value);
}

static bool same_section(const char *a, const char *b)
{
    size_t len = (size_t)(strrchr(a, '.') - a);
    return len == (size_t)(strrchr(b, '.') - b) && memcmp(a, b, len) == 0;
}

/* Whether an entry is all that its section holds, so that the header can go with it. */
static bool is_alone(const struct git_config *config, size_t index, const char *text)
{
    const struct git_entry *entry = &config->items[index];
    return (index == 0 || entry[-1].header != entry->header) &&
           (index + 1 == config->count || entry[1].header != entry->header) &&
           text[entry->header] == '[' &&
           entry->header + strcspn(text + entry->header, "#;\n") + 1 >= entry->start;
}

void git_config_set(struct buf *text, const char *key, const struct strv *values)
{
    autogitconfig struct git_config config = {0};
    autofree char *old = buf_take(text);
    git_config_parse(old, &config);
    size_t done = 0, last = config.count;
    for (size_t i = 0; i < config.count; i++)
        if (same_section(config.items[i].key, key))
            last = i;
    for (size_t i = 0; i < config.count; i++) {
        const struct git_entry *entry = &config.items[i];
        size_t keep = entry->end;
        if (text_is(entry->key, key))
            keep = !values->count && is_alone(&config, i, old) ? entry->header : entry->start;
        buf_add(text, old + done, keep - done);
        done = entry->end;
        end_line(text);
        for (size_t n = 0; i == last && n < values->count; n++)
            add_line(text, key, values->items[n]);
    }
    buf_add_text(text, old + done);
    for (size_t n = 0; last == config.count && n < values->count; n++)
        (n ? add_line : git_config_append)(text, key, values->items[n]);
}

bool git_key_matches(const char *key, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (**patterns == *key && fnmatch(*patterns, key, 0) == 0)
            return true;
    return false;
}

char *git_key_subject(const char *key)
{
    const char *first = strchr(key, '.'), *last = strrchr(key, '.');
    return first == last ? xstrdup("") : xstrndup(first + 1, (size_t)(last - first - 1));
}
