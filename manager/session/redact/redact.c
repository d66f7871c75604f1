#include "session/redact/redact.h"

#include "session/redact/cut.h"
#include "session/redact/pem.h"
#include "session/redact/shapes.h"
#include "session/redact/values.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    BLOCK = 32768,
    SLIDE_MIN = 4096
};

struct redactor {
    unsigned users;
    bool secrets;
    struct shapes *shapes;
    struct values *values; /* or NULL */
};

struct stream {
    struct window window;
    struct values_scan values;
    struct shapes_scan shapes;
    struct pem_scan pem;
    int64_t shown;
    bool in_secret; /* the last byte shown was one */
};

struct redact_filter {
    struct redactor *redactor;
    struct stream stream;
    struct cut cut;
};

cJSON *redact_rules_to_json(const struct redact_rules *rules)
{
    cJSON *json = cJSON_CreateObject();
    json_set_bool(json, "redact", rules->secrets);
    json_set_bool(json, "redact_pii", rules->pii);
    json_set_strings(json, "values", &rules->values);
    json_set_int(json, "max_output", (int64_t)rules->max_output);
    return json;
}

void redact_rules_from_json(const cJSON *json, struct redact_rules *rules)
{
    rules->secrets = json_bool(json, "redact");
    rules->pii = json_bool(json, "redact_pii");
    json_strings(json, "values", &rules->values);
    rules->max_output = (uint64_t)json_int(json, "max_output", 0);
}

struct redactor *redactor_new(const struct redact_rules *rules)
{
    if (!rules->secrets && !rules->pii)
        return NULL;
    struct redactor *redactor = xalloc(sizeof(*redactor));
    *redactor = (struct redactor){1, rules->secrets, shapes_new(rules->secrets, rules->pii),
                                  rules->values.count ? values_new(&rules->values) : NULL};
    return redactor;
}

void redactor_free(struct redactor **redactor)
{
    struct redactor *old = TAKE(*redactor);
    if (!old || --old->users)
        return;
    shapes_free(old->shapes);
    values_free(old->values);
    free(old);
}

static void add_filled(struct buf *buf, char c, size_t len)
{
    memset(buf_reserve(buf, len), c, len);
    buf_commit(buf, len);
}

static void take_in(struct window *window, const char *bytes, size_t len)
{
    if (!window->text.data) {
        window->start = -WINDOW_BEHIND;
        add_filled(&window->text, '\n', WINDOW_BEHIND);
        add_filled(&window->marks, 0, WINDOW_BEHIND);
    }
    buf_add(&window->text, bytes, len);
    add_filled(&window->marks, 0, len);
    window->end += (int64_t)len;
}

/* Returns the first place that may still be marked. */
static int64_t detect(const struct redactor *redactor, struct stream *stream)
{
    struct window *window = &stream->window;
    int64_t shapes = shapes_scan(redactor->shapes, &stream->shapes, window);
    int64_t pem = redactor->secrets ? pem_scan(&stream->pem, window) : window->end;
    int64_t values =
        redactor->values ? values_scan(redactor->values, &stream->values, window) : window->end;
    return window->is_last ? window->end : MIN(shapes, MIN(pem, values));
}

/* A program may be waiting for the terminal's answer, so this letter never starts a secret. */
static bool ends_sequence(const uint8_t *at)
{
    return is_letter(*at) && shapes_sequence_start(at + 1);
}

/* Up to `settled`, and on through what is marked, since no mark is taken back. */
static void show(struct redact_filter *filter, int64_t settled, struct buf *out)
{
    struct stream *stream = &filter->stream;
    const struct window *window = &stream->window;
    while (stream->shown < window->end) {
        const char *marks = window->marks.data + (stream->shown - window->start);
        bool is_exempt = !stream->in_secret && stream->shown <= settled &&
                         ends_sequence(window_at(window, stream->shown));
        if (is_exempt) {
            cut_feed(&filter->cut, (const char *)window_at(window, stream->shown++), 1, out);
            continue;
        }
        bool secret = *marks;
        int64_t len = (secret ? window->end : settled) - stream->shown;
        if (len <= 0)
            break;
        const char *change = memchr(marks, !secret, (size_t)len);
        len = change ? change - marks : len;
        if (!secret)
            cut_feed(&filter->cut, (const char *)window_at(window, stream->shown), (size_t)len,
                     out);
        else if (!stream->in_secret)
            cut_feed(&filter->cut, REDACTED, strlen(REDACTED), out);
        stream->in_secret = secret;
        stream->shown += len;
    }
}

static void slide(struct window *window, int64_t needed)
{
    int64_t spare = needed - WINDOW_BEHIND - window->start;
    if (spare < SLIDE_MIN || spare < window->end - needed)
        return;
    buf_drop(&window->text, (size_t)spare);
    buf_drop(&window->marks, (size_t)spare);
    window->start += spare;
}

static void stream_free(struct stream *stream)
{
    buf_free(&stream->window.text);
    buf_free(&stream->window.marks);
    *stream = (struct stream){0};
}

struct redact_filter *redact_filter_new(struct redactor *redactor, uint64_t max_output)
{
    if (!redactor && !max_output)
        return NULL;
    struct redact_filter *filter = xalloc(sizeof(*filter));
    *filter = (struct redact_filter){redactor, .cut.limit = max_output};
    if (redactor)
        redactor->users++;
    return filter;
}

void redact_filter_for_terminal(struct redact_filter *filter)
{
    if (filter)
        filter->cut.on_terminal = true;
}

void redact_filter_feed(struct redact_filter *filter, const char *bytes, size_t len,
                        struct buf *out)
{
    if (!filter) {
        buf_add(out, bytes, len);
        return;
    }
    if (!filter->redactor) {
        cut_feed(&filter->cut, bytes, len, out);
        return;
    }
    struct stream *stream = &filter->stream;
    for (size_t at = 0; at < len && !filter->cut.done; at += BLOCK) {
        take_in(&stream->window, bytes + at, MIN(len - at, BLOCK));
        int64_t settled = detect(filter->redactor, stream);
        show(filter, settled, out);
        slide(&stream->window, MIN(settled, stream->shapes.at));
    }
}

void redact_filter_pass_echo(struct redact_filter *filter, const char *typed, size_t len,
                             struct buf *out)
{
    const struct stream *stream = filter ? &filter->stream : NULL;
    size_t held = stream ? (size_t)(stream->window.end - stream->shown) : 0;
    if (held && held <= len &&
        memcmp(window_at(&stream->window, stream->shown), typed + len - held, held) == 0)
        redact_filter_let_go(filter, out);
}

bool redact_filter_holds(const struct redact_filter *filter)
{
    return filter && !filter->cut.done && filter->stream.shown < filter->stream.window.end;
}

void redact_filter_let_go(struct redact_filter *filter, struct buf *out)
{
    if (filter)
        show(filter, filter->stream.window.end, out);
}

void redact_filter_end(struct redact_filter *filter, struct buf *out)
{
    if (!filter)
        return;
    filter->stream.window.is_last = true;
    if (filter->stream.window.end)
        show(filter, detect(filter->redactor, &filter->stream), out);
    stream_free(&filter->stream);
    cut_end(&filter->cut, out);
}

bool redact_filter_has_cut(const struct redact_filter *filter)
{
    return filter && filter->cut.done;
}

void redact_filter_free(struct redact_filter **filter)
{
    struct redact_filter *old = TAKE(*filter);
    if (!old)
        return;
    redactor_free(&old->redactor);
    stream_free(&old->stream);
    free(old);
}

void redact_bytes(struct redactor *redactor, const char *bytes, size_t len, struct buf *out)
{
    struct redact_filter filter = {.redactor = redactor};
    redact_filter_feed(&filter, bytes, len, out);
    redact_filter_end(&filter, out);
}

char *redact_text(struct redactor *redactor, const char *text)
{
    struct buf out = {0};
    redact_bytes(redactor, text, strlen(text), &out);
    return buf_take(&out);
}

void redact_find(struct redactor *redactor, const char *bytes, size_t len, struct buf *marks)
{
    struct stream stream = {.window.is_last = true};
    take_in(&stream.window, bytes, len);
    if (redactor)
        detect(redactor, &stream);
    buf_add(marks, stream.window.marks.data + WINDOW_BEHIND, len);
    stream_free(&stream);
}

/* Whether a member's key, or the flag before it, says that it is a secret. */
static bool is_announced(const struct redactor *redactor, const cJSON *item, const cJSON *before)
{
    const char *flag = cJSON_GetStringValue(before);
    if (item->string)
        return shapes_names_secret(redactor->shapes, item->string);
    return flag && *flag == '-' && *item->valuestring != '-' && !strchr(flag, '=') &&
           shapes_names_secret(redactor->shapes, flag);
}

void redact_json(struct redactor *redactor, cJSON *json)
{
    if (!redactor || !json)
        return;
    for (cJSON *item = json->child, *before = NULL; item; before = item, item = item->next) {
        if (!cJSON_IsString(item) || !is_announced(redactor, item, before))
            redact_json(redactor, item);
        else if (!cJSON_SetValuestring(item, REDACTED))
            mem_exhausted();
    }
    autofree char *text = cJSON_IsString(json) ? redact_text(redactor, json->valuestring) : NULL;
    if (text && !cJSON_SetValuestring(json, text))
        mem_exhausted();
}
