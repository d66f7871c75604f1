#include "cli/commands/fs_output.h"

#include "base/io.h"
#include "base/text.h"
#include "cli/output.h"
#include "session/client/streams.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum {
    PERMISSION_BITS = 07777,
    MS_PER_SECOND = 1000,
    DATE_MAX = 32
};

static const struct {
    bool is_array; /* in JSON; otherwise each entry is an object on a line of its own */
    bool is_quiet; /* it prints nothing but JSON */
} forms[FILES_ACTION_COUNT] = {
    [FILES_WRITE] = {.is_quiet = true},
    [FILES_LIST] = {.is_array = true},
    [FILES_MKDIR] = {.is_array = true, .is_quiet = true},
    [FILES_MOVE] = {.is_quiet = true},
    [FILES_REMOVE] = {.is_array = true, .is_quiet = true},
    [FILES_PATCH] = {.is_array = true},
};

static int write_out(const char *bytes, size_t len, struct error *err)
{
    if (io_write_all(STDOUT_FILENO, bytes, len) < 0)
        return fail_errno(err, "cannot write the output");
    return FILES_GO_ON;
}

/* Prints the first `len` bytes of what waits for the terminal. */
static void flush_to_terminal(struct buf *pending, size_t len)
{
    if (!len)
        return;

    print_box_output(buf_text(pending), len);
    fflush(stdout);
    buf_drop(pending, len);
}

/* A terminal gets whole lines, so that no character or colour is cut in two. */
static void add_for_terminal(struct buf *pending, const char *bytes, size_t len)
{
    buf_add(pending, bytes, len);
    if (pending->len > CAPTURE_MAX) {
        flush_to_terminal(pending, pending->len);
        return;
    }

    const char *text = buf_text(pending);
    const char *last_newline = memrchr(text, '\n', pending->len);
    if (last_newline)
        flush_to_terminal(pending, (size_t)(last_newline - text) + 1);
}

static int on_contents(void *data, const char *bytes, size_t len, struct error *err)
{
    struct fs_output *output = data;

    if (output->as_json) {
        size_t room = CAPTURE_MAX - output->contents.len;
        buf_add(&output->contents, bytes, MIN(len, room));
        if (len > room)
            output->exceeds_cap = true;
        return output->exceeds_cap ? FILES_ENOUGH : FILES_GO_ON;
    }

    if (!isatty(STDOUT_FILENO))
        return write_out(bytes, len, err);
    add_for_terminal(&output->contents, bytes, len);
    return FILES_GO_ON;
}

/* A name need not be UTF-8. NULL becomes null. */
static void set_name(cJSON *json, const char *key, const char *name)
{
    if (name)
        json_set_bytes(json, key, name, strlen(name));
    else
        json_set_string(json, key, NULL);
}

/* The file that is being read. */
static int on_file(void *data, const struct fs_entry *entry, struct error *err)
{
    struct fs_output *output = data;
    (void)err;

    set_name(output->file, "path", entry->path);
    json_set_int(output->file, "size", (int64_t)entry->item.size);
    return FILES_GO_ON;
}

static void describe_place(const struct fs_entry *entry, cJSON *json)
{
    set_name(json, "name", entry->name);
    set_name(json, "path", entry->path);
    json_set_string(json, "type", files_type_name(entry->item.mode));
}

static void describe_existing(const struct fs_entry *entry, cJSON *json)
{
    const struct fs_item *item = &entry->item;
    autofree char *mode = xformat("%04o", item->mode & PERMISSION_BITS);

    describe_place(entry, json);
    json_set_int(json, "size", (int64_t)item->size);
    json_set_string(json, "mode", mode);
    json_set(json, "mtime", cJSON_CreateNumber((double)item->mtime_ms / MS_PER_SECOND));
    set_name(json, "target", entry->other);
}

static void describe_event(const struct fs_entry *entry, cJSON *json)
{
    static const char *const events[FS_EVENT_COUNT] = {
        [FS_CREATED] = "created", [FS_MODIFIED] = "modified", [FS_DELETED] = "deleted",
        [FS_RENAMED] = "renamed", [FS_READY] = "ready",       [FS_OVERFLOW] = "overflow",
    };

    json_set_string(json, "event", events[entry->item.event]);
    describe_place(entry, json);
    set_name(json, "from", entry->other);
}

static void describe_change(const struct fs_entry *entry, cJSON *json)
{
    set_name(json, "path", entry->name);
    json_set_string(json, "change", files_change_name(entry));
    set_name(json, "from", entry->other);
}

static int on_entry_as_json(void *data, const struct fs_entry *entry, struct error *err)
{
    struct fs_output *output = data;

    autojson cJSON *json = cJSON_CreateObject();
    if (output->action == FILES_WATCH)
        describe_event(entry, json);
    else if (entry->item.event == FS_EXISTS)
        describe_existing(entry, json);
    else
        describe_change(entry, json);

    autofree char *line = json_print_shown(json);
    if (!forms[output->action].is_array)
        return write_out(line, strlen(line), err);

    /* An array is one line, so its members lose their newline. */
    char separator = output->entry_count == 0 ? '[' : ',';
    output->entry_count++;
    autofree char *member = xformat("%c%.*s", separator, (int)strlen(line) - 1, line);
    return write_out(member, strlen(member), err);
}

/* As `git status --short` has it: "R old -> new". */
static void format_change(const struct fs_entry *entry, struct buf *line)
{
    static const char letters[FS_EVENT_COUNT] = {
        [FS_CREATED] = 'A', [FS_MODIFIED] = 'M', [FS_DELETED] = 'D',  [FS_RENAMED] = 'R',
        [FS_COPIED] = 'C',  [FS_READY] = '?',    [FS_OVERFLOW] = '?',
    };
    buf_printf(line, "%c ", letters[entry->item.event]);

    if (entry->other) {
        autofree char *from = text_escape(entry->other);
        buf_printf(line, "%s -> ", from);
    }

    autofree char *name = text_escape(entry->name);
    buf_printf(line, "%s\n", name);
}

/* Much as `ls -l` has it. */
static void format_existing(const struct fs_entry *entry, struct buf *line)
{
    const struct fs_item *item = &entry->item;

    char date[DATE_MAX];
    struct tm local;
    time_t seconds = item->mtime_ms / MS_PER_SECOND;
    if (!localtime_r(&seconds, &local) || !strftime(date, sizeof(date), "%F %R", &local))
        snprintf(date, sizeof(date), "?");

    const char *type = files_type_name(item->mode);
    autofree char *name = text_escape(entry->name);
    buf_printf(line, "%-9s %04o %10" PRIu64 "  %s  %s", type ? type : "?",
               item->mode & PERMISSION_BITS, item->size, date, name);

    if (entry->other) {
        autofree char *target = text_escape(entry->other);
        buf_printf(line, " -> %s", target);
    }
    buf_add_char(line, '\n');
}

static int on_entry_as_text(void *data, const struct fs_entry *entry, struct error *err)
{
    struct fs_output *output = data;
    if (forms[output->action].is_quiet)
        return FILES_GO_ON;

    autobuf struct buf line = {0};
    if (entry->item.event == FS_EXISTS)
        format_existing(entry, &line);
    else
        format_change(entry, &line);

    if (!output->result->max_output)
        return write_out(line.data, line.len, err);

    if (!output->limit)
        output->limit = redact_filter_new(NULL, output->result->max_output);
    autobuf struct buf kept = {0};
    redact_filter_feed(output->limit, line.data, line.len, &kept);
    if (write_out(buf_text(&kept), kept.len, err) < 0)
        return -1;
    return redact_filter_has_cut(output->limit) ? FILES_ENOUGH : FILES_GO_ON;
}

void fs_output_open(struct fs_output *output, bool as_json, struct files_request *request,
                    const struct files_result *result)
{
    output->action = request->action;
    output->as_json = as_json || request->action == FILES_WATCH;
    output->result = result;
    request->data = output;

    if (request->action == FILES_READ) {
        output->file = cJSON_CreateObject();
        request->on_entry = on_file;
        request->on_bytes = on_contents;
    } else if (output->as_json) {
        request->on_entry = on_entry_as_json;
    } else {
        request->on_entry = on_entry_as_text;
    }
}

static void finish_contents(struct fs_output *output)
{
    if (!output->as_json) {
        flush_to_terminal(&output->contents, output->contents.len);
        return;
    }

    bool is_truncated = output->exceeds_cap || output->result->truncated;
    if (is_truncated)
        json_set_captured(output->file, "content", &output->contents);
    else
        json_set_bytes(output->file, "content", buf_text(&output->contents), output->contents.len);
    json_set_bool(output->file, "truncated", is_truncated);
    print_json(output->file);
}

int fs_output_finish(struct fs_output *output, int status, struct error *err)
{
    /* An array that has begun is closed even after a failure. */
    if (output->entry_count)
        puts("]");
    if (status < 0)
        return -1;

    if (output->action == FILES_READ) {
        finish_contents(output);
        return 0;
    }
    if (output->as_json && forms[output->action].is_array && !output->entry_count)
        puts("[]");

    autobuf struct buf rest = {0};
    redact_filter_end(output->limit, &rest);
    return write_out(buf_text(&rest), rest.len, err);
}

void fs_output_free(struct fs_output *output)
{
    redact_filter_free(&output->limit);
    json_free(&output->file);
    buf_free(&output->contents);
}
