#include "base/json.h"

#include "base/text.h"

#include <string.h>

void json_free(cJSON **json)
{
    cJSON_Delete(*json);
    *json = NULL;
}

static unsigned line_of(const char *text, const char *at)
{
    unsigned line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    return line;
}

/* cJSON would silently end a string at a NUL. */
static const char *find_nul(const char *text, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        if (text[i] == '\0' || (len - i >= 6 && text[i] == '\\' && !memcmp(text + i, "\\u0000", 6)))
            return text + i;
        i += text[i] == '\\' && i + 1 < len && text[i + 1] == '\\';
    }
    return NULL;
}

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
    for (size_t i = 1; i < keys.count; i++)
        if (text_is(keys.items[i - 1], keys.items[i]))
            return fail(err, "the key \"%s\" appears twice; keep one", keys.items[i]);
    return 0;
}

cJSON *json_parse(const char *text, size_t len, struct error *err)
{
    const char *end = find_nul(text, len);
    if (end) {
        error_set(err, "line %u: a NUL character", line_of(text, end));
        return NULL;
    }
    end = text;
    autojson cJSON *json = cJSON_ParseWithLengthOpts(text, len, &end, false);
    while (json && end < text + len && strchr(" \t\r\n", *end))
        end++;
    if (!json || end != text + len)
        error_set(err, "line %u: not valid JSON", line_of(text, end));
    else if (!cJSON_IsObject(json))
        error_set(err, "line 1: expected an object in { }");
    else if (refuse_duplicates(json, err) == 0)
        return TAKE(json);
    return NULL;
}

cJSON *json_get(const cJSON *object, const char *key)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *json_string(const cJSON *object, const char *key, const char *fallback)
{
    const char *text = cJSON_GetStringValue(json_get(object, key));
    return text ? text : fallback;
}

int64_t json_int(const cJSON *object, const char *key, int64_t fallback)
{
    double value = cJSON_GetNumberValue(json_get(object, key)); /* NaN for anything else */
    return value > -9e15 && value < 9e15 ? (int64_t)value : fallback;
}

bool json_bool(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(json_get(object, key));
}

void json_strings(const cJSON *object, const char *key, struct strv *out)
{
    const cJSON *list = json_get(object, key), *item;
    cJSON_ArrayForEach (item, list)
        if (cJSON_IsString(item))
            strv_add(out, item->valuestring);
}

void json_set(cJSON *object, const char *key, cJSON *value)
{
    if (!value)
        cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    else if (json_get(object, key) ? !cJSON_ReplaceItemInObjectCaseSensitive(object, key, value)
                                   : !cJSON_AddItemToObject(object, key, value))
        mem_exhausted();
}

void json_set_string(cJSON *object, const char *key, const char *text)
{
    json_set(object, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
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
    bool plain = text_is_utf8(bytes, len);
    if (plain)
        buf_add(&text, bytes, len);
    else
        text_base64(bytes, len, &text);
    autofree char *name = xformat("%s%s", key, plain ? "" : "_base64");
    json_set_string(object, name, buf_text(&text));
}

char *json_print(const cJSON *json, bool indented)
{
    autofree char *text = indented ? cJSON_Print(json) : cJSON_PrintUnformatted(json);
    if (!text)
        mem_exhausted();
    return xformat("%s\n", text);
}

char *json_print_shown(const cJSON *json)
{
    autofree char *raw = json_print(json, false);
    struct buf out = {0};
    const char *at = raw;
    for (size_t left = strlen(raw), size; left; at += size, left -= size) {
        uint32_t c = 0xfffd;
        size = text_decode(at, left, &c);
        if (size == 0 || (c >= 0x7f && c < 0xa0))
            buf_printf(&out, "\\u%04x", (unsigned)c);
        else
            buf_add(&out, at, size);
        size += size == 0;
    }
    return buf_take(&out);
}
