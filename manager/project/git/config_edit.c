/* Changes single keys in the text of a git configuration, and keeps its comments and layout. */
#include "project/git/config.h"

#include "base/text.h"

#include <string.h>

static void add_escaped(struct buf *text, const char *plain)
{
    for (const char *at = plain; *at; at++) {
        if (*at == '\n')
            buf_add_text(text, "\\n");
        else if (*at == '\\' || *at == '"')
            buf_printf(text, "\\%c", *at);
        else
            buf_add_char(text, *at);
    }
}

static void end_line(struct buf *text)
{
    if (text->len > 0 && text->data[text->len - 1] != '\n')
        buf_add_char(text, '\n');
}

static void begin_line(struct buf *text)
{
    end_line(text);

    /* After a trailing backslash, the new line would continue the last value. An empty line ends
     * that value first. */
    if (text_ends(buf_text(text), "\\\n") || text_ends(buf_text(text), "\\\r\n"))
        buf_add_char(text, '\n');
}

/* Adds the header of the section that `key` belongs in. */
static void add_header(struct buf *text, const char *key)
{
    begin_line(text);
    buf_printf(text, "[%.*s", (int)strcspn(key, "."), key);

    bool has_subsection = strchr(key, '.') != strrchr(key, '.');
    if (has_subsection) {
        autofree char *subsection = git_key_subject(key);
        buf_add_text(text, " \"");
        add_escaped(text, subsection);
        buf_add_char(text, '"');
    }

    buf_add_text(text, "]\n");
}

/* Whether git would take part of the bare value for a comment, or change its blanks. */
static bool needs_quotes(const char *value)
{
    if (strpbrk(value, "#;\t\r"))
        return true;
    return value[0] == ' ' || text_ends(value, " ");
}

static void add_entry(struct buf *text, const char *key, const char *value)
{
    const char *name = strrchr(key, '.') + 1;
    const char *quote = needs_quotes(value) ? "\"" : "";

    begin_line(text);
    buf_printf(text, "\t%s = %s", name, quote);
    add_escaped(text, value);
    buf_printf(text, "%s\n", quote);
}

static void add_entries(struct buf *text, const char *key, const struct strv *values)
{
    for (size_t i = 0; i < values->count; i++)
        add_entry(text, key, values->items[i]);
}

void git_config_append(struct buf *text, const char *key, const char *value)
{
    add_header(text, key);
    add_entry(text, key, value);
}

/* The length of "section" or "section.subsection" in a key. */
static size_t section_length(const char *key)
{
    return (size_t)(strrchr(key, '.') - key);
}

/* Returns the last entry with the same section and subsection as `key`, or NULL. */
static const struct git_entry *find_last_in_section(const struct git_config *config,
                                                    const char *key)
{
    for (size_t i = config->count; i > 0; i--) {
        const struct git_entry *entry = &config->items[i - 1];
        size_t len = section_length(entry->key);
        if (len == section_length(key) && memcmp(entry->key, key, len) == 0)
            return entry;
    }
    return NULL;
}

/* Whether an entry is all that its section holds, so that the header can be removed with it. */
static bool is_alone_in_section(const struct git_config *config, size_t index, const char *text)
{
    const struct git_entry *entry = &config->items[index];
    if (index > 0 && config->items[index - 1].header == entry->header)
        return false;
    if (index + 1 < config->count && config->items[index + 1].header == entry->header)
        return false;

    /* An entry may come before the first header. */
    if (text[entry->header] != '[')
        return false;

    /* Comments and other lines between the header and the entry must stay. */
    size_t header_end = entry->header + strcspn(text + entry->header, "#;\n") + 1;
    return header_end >= entry->start;
}

void git_config_set(struct buf *text, const char *key, const struct strv *values)
{
    autofree char *old = buf_take(text);
    autogitconfig struct git_config config = {0};
    git_config_parse(old, &config);

    /* Copy the old text without the key's entries. The new ones go at the end of their section. */
    const struct git_entry *last_in_section = find_last_in_section(&config, key);
    size_t copy_start = 0;
    for (size_t i = 0; i < config.count; i++) {
        const struct git_entry *entry = &config.items[i];

        size_t copy_end;
        if (!text_is(entry->key, key))
            copy_end = entry->end;
        else if (values->count == 0 && is_alone_in_section(&config, i, old))
            copy_end = entry->header;
        else
            copy_end = entry->start;

        buf_add(text, old + copy_start, copy_end - copy_start);
        end_line(text);
        copy_start = entry->end;

        if (entry == last_in_section)
            add_entries(text, key, values);
    }
    buf_add_text(text, old + copy_start);

    if (!last_in_section && values->count > 0) {
        add_header(text, key);
        add_entries(text, key, values);
    }
}
