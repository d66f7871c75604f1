#include "sandbox/home/login_file.h"

#include "base/text.h"
#include "sandbox/agent/login_fields.h"
#include "sandbox/home/login_cipher.h"

#include <string.h>

enum {
    /* In the whole file. Comparing two objects takes time in the square of their size. */
    VALUES_MAX = 8192,
    DEPTH_MAX = 12, /* and it takes twice as long for each level */
};

static bool has_encoding(const cJSON *format, const char *encoding)
{
    return text_is(json_string(format, "encoding", NULL), encoding);
}

static bool is_one_entry(const cJSON *format)
{
    return !format || json_bool(format, "whole") || has_encoding(format, "text");
}

static bool is_group(const cJSON *format, const char *name)
{
    autostrv struct strv groups = {0};
    json_strings(format, "groups", &groups);
    return strv_has(&groups, name);
}

/* Takes the values in `json` from the count in `allowance`. Returns false if they exceed it. */
static bool is_small(const cJSON *json, int depth, int *allowance)
{
    *allowance -= 1;
    if (*allowance < 0 || depth > DEPTH_MAX)
        return false;

    const cJSON *child;
    cJSON_ArrayForEach (child, json) {
        if (!is_small(child, depth + 1, allowance))
            return false;
    }
    return true;
}

static cJSON *parse_json(const char *text, size_t len)
{
    struct error ignored;
    return json_parse(text, len, &ignored);
}

/* The final newline is not part of the value. */
static cJSON *parse_text(const struct buf *text)
{
    if (!text_is_utf8(buf_text(text), text->len))
        return NULL;

    size_t len = text->len;
    if (text_ends(buf_text(text), "\n"))
        len--;

    autofree char *value = xstrndup(buf_text(text), len);
    return cJSON_CreateString(value);
}

static cJSON *parse_document(const cJSON *format, const char *owner, const struct buf *text)
{
    bool looks_like_json = buf_text(text)[strspn(buf_text(text), " \t\r\n")] == '{';
    if (has_encoding(format, "text") || (!format && !looks_like_json))
        return parse_text(text);
    if (!has_encoding(format, "gemini"))
        return parse_json(buf_text(text), text->len);

    autobuf struct buf plain = {0};
    if (!login_decrypt(owner, buf_text(text), &plain))
        return NULL;
    return parse_json(buf_text(&plain), plain.len);
}

/* gemini stores each entry as a string of JSON. */
static cJSON *unwrap_entry(const cJSON *format, const cJSON *value)
{
    cJSON *entry = NULL;
    if (has_encoding(format, "gemini") && cJSON_IsString(value))
        entry = parse_json(value->valuestring, strlen(value->valuestring));
    return entry ? entry : cJSON_Duplicate(value, true);
}

static cJSON *wrap_entry(const cJSON *format, const cJSON *entry)
{
    if (!has_encoding(format, "gemini") || !cJSON_IsObject(entry))
        return cJSON_Duplicate(entry, true);

    autofree char *text = json_print(entry, false);
    return cJSON_CreateString(text);
}

static void add_entries(const cJSON *format, const cJSON *member, cJSON *entries)
{
    if (!cJSON_IsObject(member) || !is_group(format, member->string)) {
        json_set(entries, member->string, cJSON_Duplicate(member, true));
        return;
    }

    const cJSON *value;
    cJSON_ArrayForEach (value, member) {
        autofree char *name = xformat("%s/%s", member->string, value->string);
        json_set(entries, name, unwrap_entry(format, value));
    }
}

cJSON *login_file_parse(const cJSON *format, const char *owner, const struct buf *text)
{
    if (text->len == 0)
        return cJSON_CreateObject();

    autojson cJSON *document = parse_document(format, owner, text);
    int allowance = VALUES_MAX;
    if (!document || !is_small(document, 0, &allowance))
        return NULL;

    autojson cJSON *entries = cJSON_CreateObject();
    if (is_one_entry(format)) {
        bool is_empty = cJSON_IsObject(document) && !document->child;
        if (!is_empty)
            json_set(entries, LOGIN_WHOLE_FILE, TAKE(document));
        return TAKE(entries);
    }

    const cJSON *member;
    cJSON_ArrayForEach (member, document)
        add_entries(format, member, entries);

    /* Unwrapping may have added values. */
    allowance = VALUES_MAX;
    if (cJSON_GetArraySize(entries) > LOGIN_ENTRIES_MAX || !is_small(entries, 0, &allowance))
        return NULL;
    return TAKE(entries);
}

static void place_entry(const cJSON *format, const cJSON *entry, cJSON *document)
{
    const char *slash = strchr(entry->string, '/');
    autofree char *group = xstrndup(entry->string, strcspn(entry->string, "/"));
    if (!slash || !is_group(format, group)) {
        json_set(document, entry->string, cJSON_Duplicate(entry, true));
        return;
    }

    if (!cJSON_IsObject(json_get(document, group)))
        json_set(document, group, cJSON_CreateObject());
    json_set(json_get(document, group), slash + 1, wrap_entry(format, entry));
}

void login_file_print(const cJSON *format, const char *owner, const cJSON *entries,
                      struct buf *text)
{
    if (!entries->child)
        return;

    const cJSON *whole = is_one_entry(format) ? entries->child : NULL;
    if (whole && cJSON_IsString(whole)) {
        buf_printf(text, "%s\n", whole->valuestring);
        return;
    }

    autojson cJSON *document = cJSON_CreateObject();
    const cJSON *entry;
    cJSON_ArrayForEach (entry, entries)
        place_entry(format, entry, document);

    autofree char *json = json_print(whole ? whole : document, true);
    if (has_encoding(format, "gemini"))
        login_encrypt(owner, json, text);
    else
        buf_add_text(text, json);
}

bool login_entries_equal(const cJSON *a, const cJSON *b)
{
    if (!a || !b)
        return a == b;
    return cJSON_Compare(a, b, true);
}

char *login_entry_title(const char *file, const char *name)
{
    if (text_is(name, LOGIN_WHOLE_FILE))
        return xstrdup(file);
    return xformat("%.80s in %s", name, file);
}
