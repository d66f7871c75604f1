/* Enough of TOML to carry settings across with their keys replaced. What it does not understand, it
 * leaves out: lists of tables, inline tables, and values over several lines. Comments go too. */
#include "sandbox/agent/sealed.h"

#include "base/text.h"

#include <string.h>

#define BLANK " \t\r"
#define BARE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum {
    DEPTH_MAX = 32
};

/* Past the string that starts here, which ends with its line at the latest unless it is a long one.
 */
static const char *skip_string(const char *at)
{
    char mark[4] = {*at, *at, *at, '\0'};
    bool is_long = text_starts(at, mark);
    if (!is_long)
        mark[1] = '\0';
    for (at += strlen(mark); *at && (is_long || *at != '\n'); at++) {
        if (text_starts(at, mark))
            return at + (is_long ? strspn(at, mark) : 1);
        if (*at == '\\' && mark[0] == '"' && at[1])
            at++;
    }
    return at;
}

/* To the comment or the end of the line that follows a value. */
static const char *skip_value(const char *at)
{
    size_t depth = 0;
    while (*at && (depth || (*at != '\n' && *at != '#'))) {
        depth += *at == '[' || *at == '{';
        depth -= depth && (*at == ']' || *at == '}');
        at = *at == '"' || *at == '\'' ? skip_string(at)
             : *at == '#'              ? strchrnul(at, '\n')
                                       : at + 1;
    }
    return at;
}

/* The content of a string that needs no escapes, in either kind of quotes; or NULL. */
static char *plain_string(const char *start, const char *end)
{
    size_t len = (size_t)(end - start);
    if (len < 2 || !strchr("\"'", *start) || end[-1] != *start ||
        strcspn(start + 1, "\"'\\\n") != len - 2)
        return NULL;
    return xstrndup(start + 1, len - 2);
}

/* Adds the parts of a dotted name, and returns what follows; or NULL. */
static const char *read_name(const char *at, struct strv *parts)
{
    do {
        at += strspn(at, BLANK);
        size_t len = strspn(at, BARE);
        const char *end = *at == '"' || *at == '\'' ? skip_string(at) : at + len;
        char *part = len ? xstrndup(at, len) : plain_string(at, end);
        if (!part)
            return NULL;
        strv_add_owned(parts, part);
        at = end + strspn(end, BLANK);
    } while (*at == '.' && parts->count < DEPTH_MAX && at++);
    return at;
}

/* An open bracket or quote at the end of the file would take in what is printed after it. */
static bool is_closed(const char *value)
{
    autofree char *followed = xformat("%s\n\n", value);
    return skip_value(followed) == followed + strlen(value);
}

static bool store(cJSON *table, const struct strv *name, const char *start, const char *end)
{
    while (end > start && strchr(BLANK, end[-1]))
        end--;
    autofree char *raw = xstrndup(start, (size_t)(end - start)), *text = plain_string(start, end);
    if (!text && (!*raw || strpbrk(raw, "{\n") || strchr("\"'", *raw) || !is_closed(raw)))
        return false;
    for (size_t i = 0; i + 1 < name->count; i++) {
        if (!cJSON_IsObject(json_get(table, name->items[i])))
            json_set(table, name->items[i], cJSON_CreateObject());
        table = json_get(table, name->items[i]);
    }
    json_set(table, name->items[name->count - 1],
             text ? cJSON_CreateString(text) : cJSON_CreateRaw(raw));
    return true;
}

cJSON *sealed_toml_parse(const char *text, struct strv *skipped)
{
    cJSON *json = cJSON_CreateObject();
    autostrv struct strv table = {0};
    bool understood = true; /* the table's header */
    for (const char *at = text; *(at += strspn(at, BLANK "\n")); at = strchrnul(at, '\n')) {
        if (*at == '[') {
            strv_free(&table);
            const char *end = read_name(at + strspn(at, "["), &table);
            understood = end && *end == ']' && at[1] != '[';
            continue;
        }
        autostrv struct strv name = {0};
        strv_extend(&name, &table);
        const char *start = read_name(at, &name);
        if (!start || *start != '=') {
            at = skip_value(at);
            continue;
        }
        start += 1 + strspn(start + 1, BLANK);
        at = skip_value(start);
        if (!understood || !store(json, &name, start, at))
            strv_add_owned(skipped, strv_join(&name, "."));
    }
    return json;
}

static void print_table(const cJSON *table, const char *name, struct buf *out)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, table)
        if (item->valuestring)
            buf_printf(out, cJSON_IsRaw(item) ? "\"%s\" = %s\n" : "\"%s\" = \"%s\"\n", item->string,
                       item->valuestring);
    cJSON_ArrayForEach (item, table) {
        if (!cJSON_IsObject(item))
            continue;
        autofree char *inner = xformat("%s%s\"%s\"", name, *name ? "." : "", item->string);
        buf_printf(out, "[%s]\n", inner);
        print_table(item, inner, out);
    }
}

char *sealed_toml_print(const cJSON *json)
{
    struct buf out = {0};
    print_table(json, "", &out);
    return buf_take(&out);
}
