#include "mcp/result.h"

#include "base/text.h"

#define REPLACEMENT_CHARACTER "\ufffd"

cJSON *result_string(const struct buf *bytes)
{
    autobuf struct buf text = {0};
    size_t at = 0;

    while (at < bytes->len) {
        uint32_t character = 0;
        size_t size = text_decode(bytes->data + at, bytes->len - at, &character);
        if (size && character) {
            buf_add(&text, bytes->data + at, size);
            at += size;
        } else {
            buf_add_text(&text, REPLACEMENT_CHARACTER);
            at++;
        }
    }
    return cJSON_CreateString(buf_text(&text));
}

cJSON *result_with_content(cJSON *content, cJSON *facts, bool is_error)
{
    cJSON *result = cJSON_CreateObject();
    cJSON_AddItemToArray(cJSON_AddArrayToObject(result, "content"), content);
    json_set(result, "structuredContent", facts);
    json_set_bool(result, "isError", is_error);
    return result;
}

cJSON *result_with_text(const struct buf *text, cJSON *facts, bool is_error)
{
    cJSON *content = cJSON_CreateObject();
    json_set_string(content, "type", "text");
    json_set(content, "text", result_string(text));
    return result_with_content(content, facts, is_error);
}

cJSON *result_with_error(const char *message)
{
    autobuf struct buf text = {0};
    buf_add_text(&text, message);
    return result_with_text(&text, NULL, true);
}
