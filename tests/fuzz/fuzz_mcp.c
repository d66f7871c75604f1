/* However the client's bytes are split, they make the same messages, and each answer is JSON. */
#include "fuzz.h"

#include "mcp/message.h"
#include "mcp/schema.h"
#include "profiles/builtin.h"

#include <sys/param.h>

/* A few messages show as much as a hundred. */
enum {
    ANSWERS_MAX = 120
};

static void answer(const struct rpc_message *message, struct buf *out)
{
    static cJSON *profile;
    const cJSON *tool, *given = json_get(message->params, "arguments");
    struct error err;
    size_t start = out->len;
    if (message->fault)
        rpc_add_error(out, message->id, message->fault, message->err.text);
    else
        rpc_add_result(out, message->id,
                       cJSON_CreateString(message->method ? message->method : ""));
    autojson cJSON *again = json_parse(out->data + start, out->len - start, &err);
    assert(again && memchr(out->data + start, '\n', out->len - start) == out->data + out->len - 1);
    assert(message->fault || !message->id ||
           cJSON_Compare(json_get(again, "id"), message->id, true));
    profile = profile ? profile : builtin_load("mcp");
    const cJSON *tools = cJSON_IsObject(given) ? json_get(profile, "tools") : NULL;
    cJSON_ArrayForEach (tool, tools) {
        if (!cJSON_Compare(json_get(tool, "name"), json_get(message->params, "name"), true))
            continue;
        autojson cJSON *arguments = cJSON_Duplicate(given, true);
        const cJSON *schema = json_get(tool, "inputSchema");
        if (schema_check(schema, arguments, &err) == 0)
            assert(schema_int(schema, arguments, "yield_time_ms") >= 0);
    }
}

static void read_all(const char *bytes, size_t size, size_t step, struct buf *out)
{
    struct rpc_reader reader = {.max = 200};
    struct rpc_message message = {0};
    for (const char *at = bytes; at < bytes + size && out->len < ANSWERS_MAX;
         rpc_message_free(&message)) {
        if (rpc_next(&reader, &at, at + MIN(step, (size_t)(bytes + size - at)), &message))
            answer(&message, out);
        assert(reader.line.len <= reader.max);
    }
    rpc_reader_free(&reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autobuf struct buf whole = {0}, split = {0};
    size = MIN(size, 400); /* two lines at the limit */
    read_all((const char *)data, size, size, &whole);
    read_all((const char *)data, size, 1 + size % 31, &split);
    assert(strcmp(buf_text(&whole), buf_text(&split)) == 0);
    return 0;
}
