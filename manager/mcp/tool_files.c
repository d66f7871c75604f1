/* The tools for files. Each is a `box fs` command, which passes the guards and redacts. */
#include "mcp/server.h"

#include "base/io.h"
#include "base/text.h"
#include "session/redact/cut.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    IMAGE_MAX = 5 << 20,
    LISTING_MAX = 64 << 10,
};

static int run_fs(struct call *call, const char *verb, const char *path)
{
    struct cli *cli = call->server->cli;
    cli->flags[FLAG_JSON] = "";
    strv_add(&cli->words, verb);
    if (path)
        strv_add(&cli->words, path);
    return cmd_fs(cli);
}

static int set_input(struct cli *cli, const char *bytes, size_t len)
{
    autoclose int file = io_memory_file(bytes, len);
    if (file < 0 || dup2(file, STDIN_FILENO) < 0)
        return fail_errno(&cli->err, "cannot pass on the content");
    return 0;
}

/* What the command has printed. NULL once the call has failed. */
static cJSON *take_printed(struct call *call)
{
    cJSON *json = cJSON_Parse(buf_text(&call->worker.printed));
    if (!json)
        call_fail(call, "the answer is over %d MiB; ask for less", MCP_OUTPUT_MAX >> 20);
    return json;
}

static void add_bytes(const cJSON *object, const char *key, struct buf *out)
{
    autofree char *other = xformat("%s_base64", key);
    buf_add_text(out, json_string(object, key, ""));
    text_unbase64(json_string(object, other, ""), out);
}

/* A name cannot pass for two lines. */
static void add_name(const cJSON *object, const char *key, struct buf *out)
{
    autobuf struct buf name = {0};
    add_bytes(object, key, &name);
    autofree char *safe = text_escape(buf_text(&name));
    buf_add_text(out, safe);
}

static void answer_lines(struct call *call, const struct buf *lines)
{
    uint64_t max_output = call->server->max_output;
    struct cut cut = {.limit = max_output ? MIN(max_output, LISTING_MAX) : LISTING_MAX};
    autobuf struct buf text = {0};
    cut_feed(&cut, buf_text(lines), lines->len, &text);
    cut_end(&cut, &text);
    call_answer_text(call, &text, NULL, false);
}

static int read_part(struct call *call, int64_t offset, int64_t length)
{
    autofree char *from = xformat("%" PRId64, offset), *count = xformat("%" PRId64, length);
    call->server->cli->flags[FLAG_OFFSET] = from;
    call->server->cli->flags[FLAG_LENGTH] = count;
    return run_fs(call, "read", json_string(call->arguments, "path", ""));
}

/* No more than max_output, so that a page ends with its offset rather than with a cut. */
static int64_t page_length(const struct call *call)
{
    int64_t length = call_int(call, "length"), max_output = (int64_t)call->server->max_output;
    return max_output ? MIN(length, max_output) : length;
}

static int read_file(struct call *call)
{
    return read_part(call, call_int(call, "offset"), page_length(call));
}

static void answer_read(struct call *call)
{
    autojson cJSON *json = take_printed(call);
    autobuf struct buf bytes = {0}, text = {0};
    if (!json)
        return;
    add_bytes(json, "content", &bytes);
    int64_t offset = call_int(call, "offset"), size = json_int(json, "size", 0);
    /* Redaction changes the length, and files in /proc have none. */
    bool goes_on = (int64_t)bytes.len == page_length(call) && offset + (int64_t)bytes.len != size;
    size_t whole = bytes.len - (goes_on ? transcript_unfinished(buf_text(&bytes), bytes.len) : 0);
    bool is_text = !text_is(json_string(call->arguments, "encoding", ""), "base64") &&
                   (whole || !bytes.len) && text_is_utf8(buf_text(&bytes), whole);
    if (is_text)
        buf_add(&text, buf_text(&bytes), whole);
    else
        text_base64(buf_text(&bytes), bytes.len, &text);
    cJSON *facts = cJSON_CreateObject();
    json_set_string(facts, "content", buf_text(&text));
    json_set_string(facts, "encoding", is_text ? "utf-8" : "base64");
    json_set_int(facts, "size", size);
    json_set_bool(facts, "truncated", goes_on || json_bool(json, "truncated"));
    if (!is_text)
        buf_add_text(&text, "\n[base64]");
    if (goes_on) {
        int64_t next = offset + (int64_t)(is_text ? whole : bytes.len);
        json_set_int(facts, "next_offset", next);
        buf_printf(&text, "\n[%" PRId64 " bytes in all; go on with offset %" PRId64 "]", size,
                   next);
    }
    call_answer_text(call, &text, facts, false);
}

const struct tool tool_read_file = {"read_file", read_file, .resume = answer_read};

static int write_file(struct call *call)
{
    struct cli *cli = call->server->cli;
    const char *content = json_string(call->arguments, "content", "");
    autobuf struct buf bytes = {0};
    if (!text_is(json_string(call->arguments, "encoding", ""), "base64"))
        buf_add_text(&bytes, content);
    else if (text_unbase64(content, &bytes) < 0)
        return fail(&cli->err, "\"content\" is not base64; leave \"encoding\" out for text");
    if (set_input(cli, buf_text(&bytes), bytes.len) < 0)
        return FAILED;
    return run_fs(call, "write", json_string(call->arguments, "path", ""));
}

static void answer_write(struct call *call)
{
    autojson cJSON *entry = take_printed(call);
    autobuf struct buf text = {0};
    if (!entry)
        return;
    buf_printf(&text, "wrote %" PRId64 " bytes to ", json_int(entry, "size", 0));
    add_name(entry, "path", &text);
    call_answer_text(call, &text, NULL, false);
}

const struct tool tool_write_file = {"write_file", write_file, .resume = answer_write};

static int list_dir(struct call *call)
{
    call->server->cli->flags[FLAG_RECURSIVE] = json_bool(call->arguments, "recursive") ? "" : NULL;
    return run_fs(call, "ls", json_string(call->arguments, "path", "."));
}

static void answer_list(struct call *call)
{
    autojson cJSON *entries = take_printed(call);
    autobuf struct buf text = {0};
    const cJSON *entry;
    cJSON_ArrayForEach (entry, entries) {
        const char *type = json_string(entry, "type", "");
        add_name(entry, "name", &text);
        if (text_is(type, "directory")) {
            buf_add_char(&text, '/');
        } else if (text_is(type, "symlink")) {
            buf_add_text(&text, " -> ");
            add_name(entry, "target", &text);
        } else if (text_is(type, "file")) {
            buf_printf(&text, "\t%" PRId64, json_int(entry, "size", 0));
        } else {
            buf_printf(&text, "\t%s", type);
        }
        buf_add_char(&text, '\n');
    }
    if (!text.len)
        buf_add_text(&text, "[empty]");
    if (entries)
        answer_lines(call, &text);
}

const struct tool tool_list_dir = {"list_dir", list_dir, .resume = answer_list};

static int apply_patch(struct call *call)
{
    autobuf struct buf patch = {0};
    buf_add_text(&patch, json_string(call->arguments, "patch", ""));
    /* Models drop the last one, and a patch says in words where a file lacks it. */
    if (!text_ends(buf_text(&patch), "\n"))
        buf_add_char(&patch, '\n');
    if (set_input(call->server->cli, patch.data, patch.len) < 0)
        return FAILED;
    return run_fs(call, "patch", NULL);
}

static void answer_patch(struct call *call)
{
    autojson cJSON *changes = take_printed(call);
    autobuf struct buf text = {0};
    const cJSON *change;
    cJSON_ArrayForEach (change, changes) {
        buf_printf(&text, "%s ", json_string(change, "change", ""));
        add_name(change, "path", &text);
        buf_add_char(&text, '\n');
    }
    if (changes)
        answer_lines(call, &text);
}

const struct tool tool_apply_patch = {"apply_patch", apply_patch, .resume = answer_patch};

static int view_image(struct call *call)
{
    return read_part(call, 0, IMAGE_MAX);
}

/* The formats that models take. `?` stands for any byte. */
static const char *image_type(const struct buf *bytes)
{
    static const char *const signatures[][2] = {{"\x89PNG\r\n\x1a\n", "image/png"},
                                                {"\xff\xd8\xff", "image/jpeg"},
                                                {"GIF87a", "image/gif"},
                                                {"GIF89a", "image/gif"},
                                                {"RIFF????WEBP", "image/webp"}};
    for (size_t i = 0; i < COUNT(signatures); i++) {
        const char *wanted = signatures[i][0];
        size_t at = 0;
        while (at < bytes->len && wanted[at] &&
               (wanted[at] == '?' || wanted[at] == bytes->data[at]))
            at++;
        if (!wanted[at])
            return signatures[i][1];
    }
    return NULL;
}

static void answer_image(struct call *call)
{
    autojson cJSON *json = take_printed(call);
    autobuf struct buf bytes = {0}, encoded = {0};
    if (!json)
        return;
    add_bytes(json, "content", &bytes);
    const char *type = image_type(&bytes);
    int64_t size = json_int(json, "size", 0);
    if (!type) {
        call_fail(call, "the file is not a PNG, JPEG, GIF or WebP image; convert it, or use "
                        "read_file");
    } else if (size > IMAGE_MAX || json_bool(json, "truncated")) {
        call_fail(call, "the image has %" PRId64 " bytes, which is over %s; scale it down", size,
                  size > IMAGE_MAX ? "5 MiB" : "max_output");
    } else if (memmem(bytes.data, bytes.len, REDACTED, strlen(REDACTED)) &&
               (int64_t)bytes.len != size) {
        call_fail(call, "the image holds text that is redacted; strip its metadata first");
    } else {
        cJSON *content = cJSON_CreateObject();
        text_base64(bytes.data, bytes.len, &encoded);
        json_set_string(content, "type", "image");
        json_set_string(content, "data", encoded.data);
        json_set_string(content, "mimeType", type);
        call_answer(call, content, NULL, false);
    }
}

const struct tool tool_view_image = {"view_image", view_image, .resume = answer_image};
