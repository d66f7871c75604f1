/* The file names in a diff's headers. */
#include "project/patch/parse.h"

#include "base/text.h"

#include <string.h>
#include <time.h>

/* Reads a name in C's quotes, and moves past it. */
static char *unquote(const char **text)
{
    static const char letters[] = "abtnvfr\"\\", meanings[] = "\a\b\t\n\v\f\r\"\\";
    autobuf struct buf name = {0};
    const char *at = *text + 1;
    for (; *at && *at != '"'; at++) {
        const char *letter = at[1] ? strchr(letters, at[1]) : NULL;
        if (*at != '\\') {
            buf_add_char(&name, *at);
        } else if (letter) {
            buf_add_char(&name, meanings[letter - letters]);
            at++;
        } else if (strspn(at + 1, "01234567") >= 3 && at[1] <= '3') {
            buf_add_char(&name, (char)((at[1] - '0') * 64 + (at[2] - '0') * 8 + (at[3] - '0')));
            at += 3;
        } else {
            return NULL;
        }
    }
    if (!*at || !name.len || strlen(name.data) != name.len)
        return NULL;
    *text = at + 1;
    return buf_take(&name);
}

static bool is_epoch(const char *stamp)
{
    struct tm parts = {0};
    const char *rest = strptime(stamp, " %Y-%m-%d %H:%M:%S", &parts);
    if (!rest || !strptime(rest + strspn(rest, ".0"), " %z", &parts))
        return false;
    long offset = parts.tm_gmtoff;
    return timegm(&parts) == offset;
}

char *diff_name(const char *text, bool *is_absent)
{
    size_t len = strcspn(text, "\t");
    const char *rest = *text == '"' ? text : text + len;
    char *name = *text == '"' ? unquote(&rest) : len ? xstrndup(text, len) : NULL;
    *is_absent = name && (text_is(name, "/dev/null") || is_epoch(rest));
    return name;
}

const char *diff_name_below(const char *name)
{
    const char *slash = strchr(name, '/');
    return slash && slash > name && slash[1] ? slash + 1 : NULL;
}

/* Equal names are those of --no-prefix. */
static char *common_name(const char *old, const char *new)
{
    if (!old || !new || !*old)
        return NULL;
    if (text_is(old, new))
        return xstrdup(old);
    const char *first = diff_name_below(old), *second = diff_name_below(new);
    return first && second && text_is(first, second) ? xstrdup(first) : NULL;
}

char *diff_git_name(const char *text)
{
    if (*text == '"') {
        autofree char *old = unquote(&text);
        autofree char *new = old &&*text++ == ' ' && *text == '"' ? unquote(&text) : NULL;
        return common_name(old, new);
    }
    /* Spaces are not quoted. The one between the names is near the middle, as prefixes are short.
     */
    enum {
        REACH = 64
    };
    size_t len = strlen(text);
    for (size_t at = len / 2 > REACH ? len / 2 - REACH : 0; at < len && at < len / 2 + REACH;
         at++) {
        autofree char *old = text[at] == ' ' ? xstrndup(text, at) : NULL;
        char *name = common_name(old, text + at + 1);
        if (name)
            return name;
    }
    return NULL;
}
