#include "mcp/message.h"

#include "base/text.h"

#include <string.h>

/* Larger numbers would not come back as they were sent. */
#define ID_NUMBER_MAX 999999999999999.0

static bool is_id(const cJSON *id)
{
    if (cJSON_IsString(id))
        return strlen(id->valuestring) <= RPC_ID_MAX;
    return cJSON_IsNumber(id) && id->valuedouble >= -ID_NUMBER_MAX &&
           id->valuedouble <= ID_NUMBER_MAX && id->valuedouble == (double)(int64_t)id->valuedouble;
}

static void end_piece(struct rpc_id_search *search, char delimiter)
{
    bool is_key = delimiter == ':';
    if (is_key || search->in_id) {
        autojson cJSON *value = cJSON_ParseWithOpts(buf_text(&search->piece), NULL, true);
        search->in_id = is_key && text_is(cJSON_GetStringValue(value), "id");
        if (!is_key && !search->id && is_id(value))
            search->id = TAKE(value);
    }
    buf_truncate(&search->piece, 0);
}

static void search_feed(struct rpc_id_search *search, const char *bytes, size_t len)
{
    for (const char *at = bytes; at < bytes + len; at++) {
        bool is_outermost = search->depth == 1, is_plain = !search->in_string;
        if (is_outermost && is_plain && (*at == ':' || *at == ',' || *at == '}'))
            end_piece(search, *at);
        else if (is_outermost && search->piece.len <= (size_t)2 * RPC_ID_MAX)
            buf_add_char(&search->piece, *at);
        search->depth += is_plain && (*at == '{' || *at == '[');
        search->depth -= is_plain && (*at == '}' || *at == ']') && search->depth;
        search->in_string ^= *at == '"' && !search->escaped;
        search->escaped = search->in_string && *at == '\\' && !search->escaped;
    }
}

static void refuse(struct rpc_message *message, int fault, const char *text)
{
    message->fault = fault;
    error_set(&message->err, "%s", text);
}

static void check(struct rpc_message *message)
{
    const cJSON *json = message->json, *id = json_get(json, "id");
    message->id = is_id(id) ? cJSON_Duplicate(id, false) : NULL;
    message->method = json_string(json, "method", NULL);
    message->params = json_get(json, "params");
    if (cJSON_IsNull(message->params))
        message->params = NULL;
    /* Answering a response could go on for ever. */
    if (!json_get(json, "method") && (json_get(json, "result") || json_get(json, "error")))
        message->params = NULL;
    else if (!text_is(json_string(json, "jsonrpc", ""), "2.0"))
        refuse(message, RPC_INVALID_REQUEST, "\"jsonrpc\" must be \"2.0\"");
    else if (id && !message->id)
        refuse(message, RPC_INVALID_REQUEST,
               "\"id\" must be an integer of up to 15 digits, or a string of up to 1024 bytes");
    else if (!message->method)
        refuse(message, RPC_INVALID_REQUEST, "\"method\" must be a string");
    else if (message->params && !cJSON_IsObject(message->params))
        refuse(message, RPC_INVALID_REQUEST, "\"params\" must be an object");
}

static void parse(const struct buf *line, struct rpc_message *message)
{
    message->size = line->len;
    if (!text_is_utf8(line->data, line->len)) {
        refuse(message, RPC_PARSE_ERROR, "a message must be UTF-8 text");
    } else if ((message->json = json_parse(line->data, line->len, &message->err))) {
        check(message);
    } else {
        autojson cJSON *other = cJSON_ParseWithOpts(line->data, NULL, true);
        message->fault = other ? RPC_INVALID_REQUEST : RPC_PARSE_ERROR;
        if (cJSON_IsArray(other))
            error_set(&message->err, "batches are not taken; send one message on each line");
    }
}

static void collect(struct rpc_reader *reader, const char *bytes, size_t len, size_t max)
{
    if (!reader->is_oversized && len > max - reader->line.len) {
        reader->is_oversized = true;
        search_feed(&reader->search, buf_text(&reader->line), reader->line.len);
        buf_free(&reader->line);
    }
    if (reader->is_oversized)
        search_feed(&reader->search, bytes, len);
    else
        buf_add(&reader->line, bytes, len);
}

bool rpc_next(struct rpc_reader *reader, const char **at, const char *end,
              struct rpc_message *message)
{
    size_t max = reader->max ? reader->max : RPC_MESSAGE_MAX;
    struct buf *line = &reader->line;
    for (;;) {
        const char *newline = memchr(*at, '\n', (size_t)(end - *at));
        collect(reader, *at, (size_t)((newline ? newline : end) - *at), max);
        *at = newline ? newline + 1 : end;
        if (!newline)
            return false;
        if (reader->is_oversized || strspn(buf_text(line), " \t\r") < line->len)
            break;
        buf_truncate(line, 0);
    }
    *message = (struct rpc_message){0};
    if (reader->is_oversized) {
        message->fault = RPC_INVALID_REQUEST;
        error_set(&message->err, "the message is over %zu bytes; send the data in parts", max);
    } else {
        parse(line, message);
    }
    if (!message->json) {
        search_feed(&reader->search, buf_text(line), line->len);
        message->id = TAKE(reader->search.id);
    }
    rpc_reader_free(reader);
    return true;
}

void rpc_reader_free(struct rpc_reader *reader)
{
    buf_free(&reader->line);
    buf_free(&reader->search.piece);
    json_free(&reader->search.id);
    *reader = (struct rpc_reader){.max = reader->max};
}

void rpc_message_free(struct rpc_message *message)
{
    json_free(&message->json);
    json_free(&message->id);
}

static void add_answer(struct buf *out, const cJSON *id, const char *key, cJSON *value)
{
    autojson cJSON *json = cJSON_CreateObject();
    json_set_string(json, "jsonrpc", "2.0");
    json_set(json, "id", id ? cJSON_Duplicate(id, false) : cJSON_CreateNull());
    json_set(json, key, value);
    autofree char *text = json_print_shown(json);
    buf_add_text(out, text);
}

void rpc_add_result(struct buf *out, const cJSON *id, cJSON *result)
{
    add_answer(out, id, "result", result);
}

void rpc_add_error(struct buf *out, const cJSON *id, int fault, const char *text)
{
    cJSON *error = cJSON_CreateObject();
    json_set_int(error, "code", fault);
    json_set_string(error, "message", text);
    add_answer(out, id, "error", error);
}
