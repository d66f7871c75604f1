#include "base/json.h"

#include "base/text.h"

#include <string.h>

/* cJSON keeps numbers as doubles, which hold every integer only up to about this size. */
#define EXACT_INTEGER_LIMIT 9e15

enum {
    DELETE_CHARACTER = 0x7f,
    LAST_C1_CONTROL = 0x9f,
    REPLACEMENT_CHARACTER = 0xfffd
};

void json_free(cJSON **json)
{
    cJSON_Delete(*json);
    *json = NULL;
}

/* Returns the number of the line that `at` points into. */
static unsigned line_of(const char *text, const char *at)
{
    unsigned line = 1;

    for (const char *c = text; c < at; c++) {
        if (*c == '\n')
            line++;
    }
    return line;
}

/* Finds a raw or an escaped NUL, at which cJSON would silently end a string. */
static const char *find_nul(const char *text, size_t len)
{
    static const char escaped_nul[] = "\\u0000";
    const size_t escaped_len = sizeof(escaped_nul) - 1;

    for (size_t i = 0; i < len; i++) {
        if (text[i] == '\0')
            return text + i;
        if (text[i] != '\\')
            continue;

        if (len - i >= escaped_len && memcmp(text + i, escaped_nul, escaped_len) == 0)
            return text + i;

        /* The second of two backslashes starts no escape. */
        if (i + 1 < len && text[i + 1] == '\\')
            i++;
    }
    return NULL;
}

/* Fails if any object, at any depth, has the same key twice. */
static int refuse_duplicates(const cJSON *json, struct error *err)
{
    autostrv struct strv keys = {0};
    const cJSON *child;

    cJSON_ArrayForEach (child, json) {
        if (child->child && refuse_duplicates(child, err) < 0)
            return -1;
        if (child->string)
            strv_add(&keys, child->string);
    }

    strv_sort(&keys);
    for (size_t i = 1; i < keys.count; i++) {
        if (text_is(keys.items[i - 1], keys.items[i]))
            return fail(err, "the key \"%s\" appears twice; keep one", keys.items[i]);
    }
    return 0;
}

cJSON *json_parse(const char *text, size_t len, struct error *err)
{
    const char *nul = find_nul(text, len);
    if (nul) {
        error_set(err, "line %u: a NUL character", line_of(text, nul));
        return NULL;
    }

    /* cJSON stops after the first value, and only white space may follow that. */
    const char *stopped_at = text;
    autojson cJSON *json = cJSON_ParseWithLengthOpts(text, len, &stopped_at, false);
    if (json) {
        while (stopped_at < text + len && strchr(" \t\r\n", *stopped_at))
            stopped_at++;
    }
    if (!json || stopped_at != text + len) {
        error_set(err, "line %u: not valid JSON", line_of(text, stopped_at));
        return NULL;
    }

    if (!cJSON_IsObject(json)) {
        error_set(err, "line 1: expected an object in { }");
        return NULL;
    }
    if (refuse_duplicates(json, err) < 0)
        return NULL;
    return TAKE(json);
}

cJSON *json_get(const cJSON *object, const char *key)
{
    if (!cJSON_IsObject(object))
        return NULL;
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

const char *json_string(const cJSON *object, const char *key, const char *fallback)
{
    const char *text = cJSON_GetStringValue(json_get(object, key));

    return text ? text : fallback;
}

int64_t json_int(const cJSON *object, const char *key, int64_t fallback)
{
    /* Anything but a number gives NaN, for which both comparisons are false. */
    double value = cJSON_GetNumberValue(json_get(object, key));

    if (value > -EXACT_INTEGER_LIMIT && value < EXACT_INTEGER_LIMIT)
        return (int64_t)value;
    return fallback;
}

bool json_bool(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(json_get(object, key));
}

void json_strings(const cJSON *object, const char *key, struct strv *out)
{
    const cJSON *list = json_get(object, key);
    const cJSON *item;

    cJSON_ArrayForEach (item, list) {
        if (cJSON_IsString(item))
            strv_add(out, item->valuestring);
    }
}

void json_set(cJSON *object, const char *key, cJSON *value)
{
    if (!value) {
        cJSON_DeleteItemFromObjectCaseSensitive(object, key);
        return;
    }

    bool stored;
    if (json_get(object, key))
        stored = cJSON_ReplaceItemInObjectCaseSensitive(object, key, value);
    else
        stored = cJSON_AddItemToObject(object, key, value);

    if (!stored)
        mem_exhausted();
}

void json_set_string(cJSON *object, const char *key, const char *text)
{
    if (text)
        json_set(object, key, cJSON_CreateString(text));
    else
        json_set(object, key, cJSON_CreateNull());
}

void json_set_int(cJSON *object, const char *key, int64_t number)
{
    json_set(object, key, cJSON_CreateNumber((double)number));
}

void json_set_bool(cJSON *object, const char *key, bool value)
{
    json_set(object, key, cJSON_CreateBool(value));
}

void json_set_strings(cJSON *object, const char *key, const struct strv *list)
{
    cJSON *array = cJSON_CreateArray();

    strv_each (text, list)
        cJSON_AddItemToArray(array, cJSON_CreateString(text));
    json_set(object, key, array);
}

void json_set_bytes(cJSON *object, const char *key, const char *bytes, size_t len)
{
    autobuf struct buf text = {0};

    if (text_is_utf8(bytes, len)) {
        buf_add(&text, bytes, len);
        json_set_string(object, key, buf_text(&text));
        return;
    }

    autofree char *encoded_key = xformat("%s_base64", key);
    text_base64(bytes, len, &text);
    json_set_string(object, encoded_key, buf_text(&text));
}

char *json_print(const cJSON *json, bool indented)
{
    autofree char *text = NULL;

    if (indented)
        text = cJSON_Print(json);
    else
        text = cJSON_PrintUnformatted(json);
    if (!text)
        mem_exhausted();

    return xformat("%s\n", text);
}

char *json_print_shown(const cJSON *json)
{
    autofree char *raw = json_print(json, false);
    size_t len = strlen(raw);
    size_t at = 0;
    struct buf out = {0};

    /* cJSON has escaped the control characters below the space, but not the higher ones. */
    while (at < len) {
        uint32_t c = 0;
        size_t size = text_decode(raw + at, len - at, &c);

        if (size == 0) {
            buf_printf(&out, "\\u%04x", (unsigned)REPLACEMENT_CHARACTER);
            size = 1;
        } else if (c >= DELETE_CHARACTER && c <= LAST_C1_CONTROL) {
            buf_printf(&out, "\\u%04x", (unsigned)c);
        } else {
            buf_add(&out, raw + at, size);
        }
        at += size;
    }
    return buf_take(&out);
}
