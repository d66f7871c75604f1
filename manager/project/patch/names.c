#include "project/patch/names.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    OCTAL_ESCAPE_DIGITS = 3,

    /* How far from the middle of a `diff --git` line the space between the names is looked for. */
    SEPARATOR_DISTANCE_MAX = 64,
};

/* Decodes the escape that follows a backslash. Returns its length, or 0 if it is invalid. */
static size_t decode_escape(const char *text, char *byte)
{
    static const char letters[] = "abtnvfr\"\\";
    static const char meanings[] = "\a\b\t\n\v\f\r\"\\";

    const char *letter = strchr(letters, text[0]);
    if (letter && *letter != '\0') {
        *byte = meanings[letter - letters];
        return 1;
    }

    /* The largest byte is \377. */
    if (strspn(text, "01234567") < OCTAL_ESCAPE_DIGITS || text[0] > '3')
        return 0;

    char digits[OCTAL_ESCAPE_DIGITS + 1] = {0};
    memcpy(digits, text, OCTAL_ESCAPE_DIGITS);
    *byte = (char)strtol(digits, NULL, 8);
    return OCTAL_ESCAPE_DIGITS;
}

/* Returns the name in the quotes at `*text`, and moves `*text` past them. Returns NULL if the name
 * is malformed or empty, or holds a NUL. */
static char *unquote(const char **text)
{
    autobuf struct buf name = {0};
    const char *at = *text + 1;

    while (*at != '"') {
        char byte = *at++;
        if (byte == '\\') {
            size_t len = decode_escape(at, &byte);
            if (len == 0)
                return NULL;
            at += len;
        }

        if (byte == '\0')
            return NULL;
        buf_add_char(&name, byte);
    }
    if (name.len == 0)
        return NULL;

    *text = at + 1;
    return buf_take(&name);
}

/* Whether a date such as "1969-12-31 19:00:00.000000000 -0500" is the start of 1970 in UTC. */
static bool is_epoch(const char *date)
{
    struct tm parts = {0};
    const char *rest = strptime(date, " %Y-%m-%d %H:%M:%S", &parts);
    if (!rest)
        return false;

    const char *zone = rest + strspn(rest, ".0");
    if (!strptime(zone, " %z", &parts))
        return false;

    /* timegm ignores the zone's offset, and overwrites it. */
    long offset = parts.tm_gmtoff;
    return timegm(&parts) == offset;
}

char *patch_name_parse(const char *text, bool *is_absent)
{
    const char *rest = text;
    char *name = NULL;

    if (*text == '"') {
        name = unquote(&rest);
    } else {
        rest = strchrnul(text, '\t');
        if (rest > text)
            name = xstrndup(text, (size_t)(rest - text));
    }
    if (!name)
        return NULL;

    *is_absent = text_is(name, PATCH_NO_FILE) || is_epoch(rest);
    return name;
}

const char *patch_name_strip_directory(const char *name)
{
    const char *slash = strchr(name, '/');
    if (!slash || slash == name || slash[1] == '\0')
        return NULL;
    return slash + 1;
}

/* Returns the name that `old` and `new` share apart from their prefixes, or NULL. */
static char *common_name(const char *old, const char *new)
{
    if (*old == '\0')
        return NULL;

    /* Equal names come from `git diff --no-prefix`. */
    if (text_is(old, new))
        return xstrdup(old);

    const char *old_rest = patch_name_strip_directory(old);
    const char *new_rest = patch_name_strip_directory(new);
    if (!old_rest || !new_rest || !text_is(old_rest, new_rest))
        return NULL;
    return xstrdup(old_rest);
}

static char *parse_quoted_pair(const char *text)
{
    autofree char *old = unquote(&text);
    if (!old || !text_starts(text, " \""))
        return NULL;
    text++;

    autofree char *new = unquote(&text);
    if (!new)
        return NULL;
    return common_name(old, new);
}

/* Git does not quote a name for its spaces, so any space may be the one between the two names.
 * The names differ only in their short prefixes, so try the spaces near the middle. */
static char *parse_unquoted_pair(const char *text)
{
    size_t len = strlen(text);
    size_t middle = len / 2;
    size_t first = 0;
    if (middle > SEPARATOR_DISTANCE_MAX)
        first = middle - SEPARATOR_DISTANCE_MAX;

    for (size_t at = first; at < len && at < middle + SEPARATOR_DISTANCE_MAX; at++) {
        if (text[at] != ' ')
            continue;

        autofree char *old = xstrndup(text, at);
        char *name = common_name(old, text + at + 1);
        if (name)
            return name;
    }
    return NULL;
}

char *patch_name_parse_git_header(const char *text)
{
    if (*text == '"')
        return parse_quoted_pair(text);
    return parse_unquoted_pair(text);
}

char *patch_name_format(const char *prefix, const char *path)
{
    autofree char *escaped = text_escape(path);
    bool is_printable = text_is(escaped, path);
    if (is_printable && !strpbrk(path, " \"\\"))
        return xformat("%s%s", prefix, path);

    struct buf name = {0};
    buf_printf(&name, "\"%s", prefix);

    /* Printable UTF-8 stays readable. In any other name, all but printable ASCII is escaped. */
    for (const char *at = path; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        if (!is_printable && (byte < ' ' || byte > '~'))
            buf_printf(&name, "\\%03o", byte);
        else if (byte == '"' || byte == '\\')
            buf_printf(&name, "\\%c", byte);
        else
            buf_add_char(&name, *at);
    }

    buf_add_char(&name, '"');
    return buf_take(&name);
}
