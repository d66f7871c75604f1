#include "cli/fs_output.h"

#include "base/io.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const struct {
    const char *event, *change; /* the second as in `box diff --json` */
    char letter;
} news_names[FS_NEWS_COUNT] = {
    [FS_EXISTS] = {NULL, NULL, '?'},
    [FS_CREATED] = {"created", "added", 'A'},
    [FS_MODIFIED] = {"modified", "changed", 'M'},
    [FS_DELETED] = {"deleted", "deleted", 'D'},
    [FS_RENAMED] = {"renamed", "renamed", 'R'},
    [FS_COPIED] = {NULL, "copied", 'C'},
    [FS_READY] = {"ready", NULL, '?'},
    [FS_OVERFLOW] = {"overflow", NULL, '?'},
};

static const char *type_name(uint32_t mode)
{
    return S_ISREG(mode)    ? "file"
           : S_ISDIR(mode)  ? "directory"
           : S_ISLNK(mode)  ? "symlink"
           : S_ISFIFO(mode) ? "fifo"
           : S_ISSOCK(mode) ? "socket"
           : mode           ? "device"
                            : NULL;
}

/* By whole lines, so that no character or colour is cut in two. */
static void show_tamed(struct buf *pending, bool is_last)
{
    const char *text = buf_text(pending), *newline = memrchr(text, '\n', pending->len);
    size_t len = is_last || pending->len > CAPTURE_MAX ? pending->len
                 : newline                             ? (size_t)(newline + 1 - text)
                                                       : 0;
    if (!len)
        return;
    print_tamed(text, len);
    fflush(stdout);
    buf_drop(pending, len);
}

static int deliver(struct fs_output *output, const char *bytes, size_t len)
{
    if (output->file) {
        output->is_cut |= len > CAPTURE_MAX - output->contents.len;
        buf_add(&output->contents, bytes, MIN(len, CAPTURE_MAX - output->contents.len));
    } else if (output->form == FS_SHOWS_BYTES && isatty(STDOUT_FILENO)) {
        buf_add(&output->contents, bytes, len);
        show_tamed(&output->contents, false);
    } else if (io_write_all(STDOUT_FILENO, bytes, len) < 0) {
        return fail_errno(output->err, "cannot write the output");
    }
    return 0;
}

/* Returns 1 once no more is wanted. */
static int emit(struct fs_output *output, const char *bytes, size_t len)
{
    autobuf struct buf shown = {0};
    size_t skipped = MIN(len, output->skip), taken = MIN(len - skipped, output->left);
    output->skip -= skipped;
    output->left -= taken;
    if (output->limit)
        redact_filter_feed(output->limit, bytes + skipped, taken, &shown);
    if (deliver(output, output->limit ? buf_text(&shown) : bytes + skipped,
                output->limit ? shown.len : taken) < 0)
        return -1;
    output->is_cut |= redact_filter_has_cut(output->limit);
    return output->is_cut || !output->left;
}

static int on_bytes(void *data, const char *bytes, size_t len)
{
    struct fs_output *output = data;
    autobuf struct buf clean = {0};
    if (!output->secrets)
        return emit(output, bytes, len);
    redact_filter_feed(output->secrets, bytes, len, &clean);
    return emit(output, buf_text(&clean), clean.len);
}

static void set_name(struct fs_output *output, cJSON *json, const char *key, const char *name)
{
    autofree char *clean = name ? redact_text(output->redactor, name) : NULL;
    if (clean)
        json_set_bytes(json, key, clean, strlen(clean));
    else
        json_set_string(json, key, NULL);
}

static cJSON *describe(struct fs_output *output, const struct fs_entry *entry)
{
    const struct fs_item *item = &entry->item;
    cJSON *json = cJSON_CreateObject();
    bool is_event = output->form == FS_SHOWS_EVENTS;
    if (is_event)
        json_set_string(json, "event", news_names[item->news].event);
    if (is_event || item->news == FS_EXISTS) {
        set_name(output, json, "name", entry->name);
        set_name(output, json, "path", entry->path);
        json_set_string(json, "type", type_name(item->mode));
    } else {
        set_name(output, json, "path", entry->name);
        json_set_string(json, "change", news_names[item->news].change);
    }
    if (item->news == FS_EXISTS) {
        autofree char *mode = xformat("%04o", item->mode & 07777);
        json_set_int(json, "size", (int64_t)item->size);
        json_set_string(json, "mode", mode);
        json_set(json, "mtime", cJSON_CreateNumber((double)item->mtime_ms / 1000));
    }
    set_name(output, json, item->news == FS_EXISTS ? "target" : "from", entry->other);
    return json;
}

static char *shown_name(struct fs_output *output, const char *name)
{
    autofree char *clean = redact_text(output->redactor, name ? name : "");
    return text_escape(clean);
}

static char *line_of(struct fs_output *output, const struct fs_entry *entry)
{
    const struct fs_item *item = &entry->item;
    autofree char *name = shown_name(output, entry->name),
                  *other = shown_name(output, entry->other);
    const char *arrow = entry->other ? " -> " : "", *type = type_name(item->mode);
    if (item->news != FS_EXISTS)
        return xformat("%c %s%s%s\n", news_names[item->news].letter, other, arrow, name);
    char date[32];
    struct tm parts;
    time_t seconds = item->mtime_ms / 1000;
    if (!localtime_r(&seconds, &parts) || !strftime(date, sizeof(date), "%F %R", &parts))
        snprintf(date, sizeof(date), "?");
    return xformat("%-9s %04o %10" PRIu64 "  %s  %s%s%s\n", type ? type : "?", item->mode & 07777,
                   item->size, date, name, arrow, other);
}

static int on_entry(void *data, const struct fs_entry *entry)
{
    struct fs_output *output = data;
    if (output->form == FS_SHOWS_BYTES) {
        if (output->file) {
            set_name(output, output->file, "path", entry->path);
            json_set_int(output->file, "size", (int64_t)entry->item.size);
        }
        return 0;
    }
    if (!output->as_json) {
        autofree char *line = output->is_quiet ? NULL : line_of(output, entry);
        return line ? emit(output, line, strlen(line)) : 0;
    }
    autojson cJSON *json = describe(output, entry);
    autofree char *text = json_print_shown(json);
    if (output->form != FS_SHOWS_MANY)
        return deliver(output, text, strlen(text));
    autofree char *member =
        xformat("%c%.*s", output->count++ ? ',' : '[', (int)strlen(text) - 1, text);
    return deliver(output, member, strlen(member));
}

void fs_output_open(struct fs_output *output, const struct redact_rules *rules, struct fs_job *job)
{
    bool shows_bytes = output->form == FS_SHOWS_BYTES;
    output->redactor = redactor_new(rules);
    output->secrets = shows_bytes ? redact_filter_new(output->redactor, 0) : NULL;
    output->limit = redact_filter_new(NULL, rules->max_output);
    output->left = FS_UNSET;
    /* A range that began or ended inside a secret would show that part. */
    if (output->secrets) {
        output->skip = job->request.offset;
        output->left = job->request.length;
        job->request.offset = 0;
        job->request.length = FS_UNSET;
    }
    if (shows_bytes && output->as_json)
        output->file = cJSON_CreateObject();
    job->on_bytes = on_bytes;
    job->on_entry = on_entry;
    job->data = output;
}

static void print_file(struct fs_output *output)
{
    struct buf *contents = &output->contents;
    /* Cutting at the cap must not turn text into bytes. */
    for (size_t cut = 1; contents->len == CAPTURE_MAX && output->is_cut && cut < 4; cut++)
        if (!text_is_utf8(contents->data, contents->len) &&
            text_is_utf8(contents->data, contents->len - cut))
            buf_truncate(contents, contents->len - cut);
    json_set_bytes(output->file, "content", buf_text(contents), contents->len);
    json_set_bool(output->file, "truncated", output->is_cut);
    print_json(output->file);
}

int fs_output_end(struct fs_output *output, bool has_failed)
{
    autobuf struct buf held = {0}, rest = {0};
    if (output->form == FS_SHOWS_MANY && output->as_json && (output->count || !has_failed))
        puts(output->count ? "]" : "[]");
    if (has_failed) {
        autofree char *clean = redact_text(output->redactor, output->err->text);
        snprintf(output->err->text, sizeof(output->err->text), "%s", clean);
        return -1;
    }
    redact_filter_end(output->secrets, &held);
    if (emit(output, buf_text(&held), held.len) < 0)
        return -1;
    redact_filter_end(output->limit, &rest);
    if (deliver(output, buf_text(&rest), rest.len) < 0)
        return -1;
    output->is_cut |= redact_filter_has_cut(output->limit);
    if (output->file)
        print_file(output);
    else
        show_tamed(&output->contents, true);
    return 0;
}

void fs_output_free(struct fs_output *output)
{
    redact_filter_free(&output->secrets);
    redact_filter_free(&output->limit);
    redactor_free(&output->redactor);
    json_free(&output->file);
    buf_free(&output->contents);
}
