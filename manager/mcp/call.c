/* A tool call, from its request to its answer. */
#include "mcp/server.h"

#include "base/io.h"
#include "base/text.h"
#include "mcp/schema.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    CANCEL_GRACE_MS = 1500
};

static const struct tool *const tools[] = {
    &tool_exec_command, &tool_write_stdin, &tool_run_code,   &tool_read_file, &tool_write_file,
    &tool_list_dir,     &tool_apply_patch, &tool_view_image, &tool_snapshot,  &tool_diff};

int64_t call_int(const struct call *call, const char *key)
{
    return schema_int(call->schema, call->arguments, key);
}

cJSON *call_string(const struct buf *bytes)
{
    autobuf struct buf text = {0};
    for (size_t at = 0, size; at < bytes->len; at += MAX(size, 1)) {
        uint32_t c = 0;
        size = text_decode(bytes->data + at, bytes->len - at, &c);
        if (size && c)
            buf_add(&text, bytes->data + at, size);
        else
            buf_add_text(&text, "\xef\xbf\xbd");
    }
    return cJSON_CreateString(buf_text(&text));
}

static void end(struct call *call)
{
    call->stage = CALL_OVER;
    call->session = NULL;
    call->deadline = 0;
}

void call_answer(struct call *call, cJSON *content, cJSON *facts, bool is_error)
{
    cJSON *result = cJSON_CreateObject();
    cJSON_AddItemToArray(cJSON_AddArrayToObject(result, "content"), content);
    json_set(result, "structuredContent", facts);
    json_set_bool(result, "isError", is_error);
    rpc_add_result(&call->server->answers, call->id, result);
    end(call);
}

void call_answer_text(struct call *call, const struct buf *text, cJSON *facts, bool is_error)
{
    cJSON *content = cJSON_CreateObject();
    json_set_string(content, "type", "text");
    json_set(content, "text", call_string(text));
    call_answer(call, content, facts, is_error);
}

void call_fail(struct call *call, const char *format, ...)
{
    autobuf struct buf text = {0};
    va_list args;
    va_start(args, format);
    autofree char *message = xvformat(format, args);
    va_end(args);
    buf_add_text(&text, message);
    call_answer_text(call, &text, NULL, true);
}

static const struct tool *find_tool(const char *name)
{
    for (size_t i = 0; i < COUNT(tools); i++)
        if (text_is(tools[i]->name, name))
            return tools[i];
    return NULL;
}

static const cJSON *find_schema(const struct server *server, const char *name)
{
    const cJSON *all = json_get(server->profile, "tools"), *entry;
    cJSON_ArrayForEach (entry, all)
        if (text_is(json_string(entry, "name", ""), name))
            return json_get(entry, "inputSchema");
    return NULL;
}

/* Returns the protocol's error, or 0. What a model could put right is a tool's error instead. */
static int judge(const struct server *server, const struct rpc_message *message, struct error *err)
{
    const char *name = json_string(message->params, "name", "");
    const cJSON *arguments = json_get(message->params, "arguments");
    size_t count = 0, size = message->size;
    for (const struct call *call = server->calls; call; call = call->next, count++)
        size += call->size;
    if (!find_tool(name)) {
        error_set(err, "unknown tool \"%.100s\"; tools/list names them", name);
        return RPC_INVALID_PARAMS;
    }
    if (arguments && !cJSON_IsObject(arguments) && !cJSON_IsNull(arguments)) {
        error_set(err, "\"arguments\" must be an object");
        return RPC_INVALID_PARAMS;
    }
    if (count < MCP_CALLS_MAX && size <= MCP_CALL_BYTES_MAX)
        return 0;
    error_set(err, "%zu calls are under way; wait for some, or cancel them", count);
    return RPC_INTERNAL_ERROR;
}

void call_begin(struct server *server, struct rpc_message *message)
{
    struct error err;
    int fault = judge(server, message, &err);
    if (fault) {
        rpc_add_error(&server->answers, message->id, fault, err.text);
        return;
    }
    const char *name = json_string(message->params, "name", "");
    const cJSON *given = json_get(message->params, "arguments");
    cJSON *id = TAKE(message->id);
    struct call *call = xalloc(sizeof(*call)), **last = &server->calls;
    *call = (struct call){
        .server = server,
        .tool = find_tool(name),
        .schema = find_schema(server, name),
        .id = id,
        .arguments = cJSON_IsObject(given) ? cJSON_Duplicate(given, true) : cJSON_CreateObject(),
        .size = message->size,
        .worker = {.socket = -1, .output = -1, .box = -1},
    };
    while (*last)
        last = &(*last)->next;
    *last = call;
    if (schema_check(call->schema, call->arguments, &err) < 0 || worker_start(call, &err) < 0)
        call_fail(call, "%s", err.text);
}

void call_cancel(struct call *call)
{
    if (call->stage == CALL_OVER)
        return;
    if (call->session && call->tool->cancel_ends_session) {
        call->session->reported = true;
        session_terminate(call->session, SIGKILL);
    }
    end(call);
    if (call->worker.pid) {
        kill(call->worker.pid, SIGTERM);
        call->deadline = io_clock_ms() + CANCEL_GRACE_MS;
    }
}

static void take_report(struct call *call)
{
    const cJSON *report = call->worker.report;
    if (!report)
        call_fail(call, "the call's process was killed, so it is not known how far it got");
    else if (json_get(report, "error"))
        call_fail(call, "%s", json_string(report, "error", ""));
    else
        call->stage = CALL_QUEUED;
}

static bool has_its_turn(const struct call *call)
{
    for (const struct call *other = call->server->calls; other != call; other = other->next)
        if (other->stage != CALL_OVER && other->tool == call->tool && call->tool->follows &&
            call->tool->follows(call, other))
            return false;
    return true;
}

/* After `box stop`, the call that has started the box anew. */
static void renew_hold(struct server *server)
{
    struct error unused;
    struct run_holder holder;
    if (server->hold.socket >= 0 && io_wait(server->hold.socket, POLLIN, 0) == 0)
        return;
    client_close(&server->hold);
    autoclient struct client client = {
        .socket = client_reach(&server->cli->op.places, server->record.id, &holder)};
    if (client.socket >= 0 && client_greet(&client, &unused) == 0)
        server->hold.socket = fd_take(&client.socket);
}

static void advance(struct call *call)
{
    if (call->stage == CALL_WORKING && worker_is_done(&call->worker))
        take_report(call);
    if (call->stage == CALL_QUEUED && has_its_turn(call)) {
        renew_hold(call->server);
        call->stage = CALL_WAITING;
        call->tool->resume(call);
        worker_free(&call->worker);
    }
    bool is_due = call->deadline && io_clock_ms() >= call->deadline;
    if (is_due)
        call->deadline = 0;
    if (call->stage == CALL_WAITING)
        call->tool->review(call, is_due);
    else if (is_due)
        worker_free(&call->worker);
}

int calls_review(struct server *server)
{
    int64_t next = INT64_MAX;
    for (struct call **at = &server->calls, *call; (call = *at);) {
        advance(call);
        if (call->stage != CALL_OVER || call->worker.pid) {
            next = call->deadline ? MIN(next, call->deadline) : next;
            at = &call->next;
            continue;
        }
        *at = call->next;
        worker_free(&call->worker);
        cJSON_Delete(call->id);
        cJSON_Delete(call->arguments);
        free(call);
    }
    sessions_sweep(server, false);
    int64_t left = next - io_clock_ms();
    return next == INT64_MAX ? -1 : (int)MIN(MAX(left, 0), INT32_MAX);
}
