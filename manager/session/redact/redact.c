#include "session/redact/redact.h"

#include "session/redact/cut.h"
#include "session/redact/escapes.h"
#include "session/redact/pem.h"
#include "session/redact/shapes.h"
#include "session/redact/values.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    BLOCK_SIZE = 32768 /* input is scanned in blocks, which stay in the processor's cache */
};

struct redactor {
    unsigned references;
    bool finds_private_keys;
    struct shapes *shapes;
    struct values *values; /* NULL if no values are known */
};

/* A window, with the state of each detector in it. */
struct stream {
    struct window window;
    struct values_scan values;
    struct shapes_scan shapes;
    struct pem_scan pem;
    int64_t written; /* the position up to which output has been written */
    bool in_secret;  /* the byte before that position is secret */
};

struct redact_filter {
    struct redactor *redactor; /* NULL if the filter only truncates */
    struct stream stream;
    struct cut cut;
};

/* Rules and redactors */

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
    redactor->references = 1;
    redactor->finds_private_keys = rules->secrets;
    redactor->shapes = shapes_new(rules->secrets, rules->pii);
    if (rules->values.count > 0)
        redactor->values = values_new(&rules->values);
    return redactor;
}

void redactor_free(struct redactor **redactor)
{
    struct redactor *released = TAKE(*redactor);
    if (!released)
        return;

    released->references--;
    if (released->references > 0)
        return;

    shapes_free(released->shapes);
    values_free(released->values);
    free(released);
}

/* One stream */

/* Runs the detectors over what is new in the window. Returns the position up to which they have
 * decided: no byte before it will be marked later. */
static int64_t detect(const struct redactor *redactor, struct stream *stream)
{
    struct window *window = &stream->window;
    int64_t decided = shapes_scan(redactor->shapes, &stream->shapes, window);

    if (redactor->finds_private_keys) {
        int64_t by_pem = pem_scan(&stream->pem, window);
        decided = MIN(decided, by_pem);
    }
    if (redactor->values) {
        int64_t by_values = values_scan(redactor->values, &stream->values, window);
        decided = MIN(decided, by_values);
    }

    return window->is_complete ? window->end : decided;
}

static void write_plain(struct redact_filter *filter, int64_t len, struct buf *out)
{
    struct stream *stream = &filter->stream;
    const char *text = (const char *)window_at(&stream->window, stream->written);

    cut_feed(&filter->cut, text, (size_t)len, out);
    stream->written += len;
    stream->in_secret = false;
}

/* A secret may come in several pieces, but is replaced only once. */
static void write_secret(struct redact_filter *filter, int64_t len, struct buf *out)
{
    struct stream *stream = &filter->stream;

    if (!stream->in_secret)
        cut_feed(&filter->cut, REDACTED, strlen(REDACTED), out);
    stream->written += len;
    stream->in_secret = true;
}

/* Whether the next byte to write is the last letter of a terminal's control sequence. A program may
 * be waiting for the terminal to answer that sequence, so the letter is never held back, and never
 * starts a secret. */
static bool is_at_end_of_sequence(const struct stream *stream, int64_t decided)
{
    if (stream->in_secret || stream->written > decided)
        return false;

    const uint8_t *next = window_at(&stream->window, stream->written);
    return is_letter(*next) && escapes_sequence_before(next + 1);
}

/* Writes plain text up to `decided`. Secrets are written even beyond that, because a mark is never
 * taken back. */
static void write_output(struct redact_filter *filter, int64_t decided, struct buf *out)
{
    struct stream *stream = &filter->stream;
    const struct window *window = &stream->window;

    while (stream->written < window->end) {
        if (is_at_end_of_sequence(stream, decided)) {
            write_plain(filter, 1, out);
            continue;
        }

        const char *marks = window->marks.data + (stream->written - window->start);
        bool is_secret = marks[0];
        int64_t limit = is_secret ? window->end : decided;
        if (limit <= stream->written)
            return;

        /* Take the bytes that have the same mark as the first. */
        int64_t len = limit - stream->written;
        const char *other_mark = memchr(marks, is_secret ? 0 : 1, (size_t)len);
        if (other_mark)
            len = other_mark - marks;

        if (is_secret)
            write_secret(filter, len, out);
        else
            write_plain(filter, len, out);
    }
}

static void stream_free(struct stream *stream)
{
    window_free(&stream->window);
    *stream = (struct stream){0};
}

/* Filters */

struct redact_filter *redact_filter_new(struct redactor *redactor, uint64_t max_output)
{
    if (!redactor && !max_output)
        return NULL;

    struct redact_filter *filter = xalloc(sizeof(*filter));
    filter->cut.limit = max_output;
    filter->redactor = redactor;
    if (redactor)
        redactor->references++;
    return filter;
}

void redact_filter_free(struct redact_filter **filter)
{
    struct redact_filter *released = TAKE(*filter);
    if (!released)
        return;

    redactor_free(&released->redactor);
    stream_free(&released->stream);
    free(released);
}

void redact_filter_for_terminal(struct redact_filter *filter)
{
    if (filter)
        filter->cut.on_terminal = true;
}

static void feed_block(struct redact_filter *filter, const char *bytes, size_t len, struct buf *out)
{
    struct stream *stream = &filter->stream;

    window_append(&stream->window, bytes, len);
    int64_t decided = detect(filter->redactor, stream);
    write_output(filter, decided, out);

    /* A matcher that needs more input starts again at its trigger, which may lie before the part
     * that it would mark. */
    window_discard_before(&stream->window, MIN(decided, stream->shapes.at));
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

    for (size_t offset = 0; offset < len && !filter->cut.done; offset += BLOCK_SIZE)
        feed_block(filter, bytes + offset, MIN(len - offset, BLOCK_SIZE), out);
}

bool redact_filter_holds(const struct redact_filter *filter)
{
    if (!filter || filter->cut.done)
        return false;
    return filter->stream.written < filter->stream.window.end;
}

void redact_filter_let_go(struct redact_filter *filter, struct buf *out)
{
    if (filter)
        write_output(filter, filter->stream.window.end, out);
}

void redact_filter_pass_echo(struct redact_filter *filter, const char *typed, size_t len,
                             struct buf *out)
{
    if (!filter)
        return;

    const struct stream *stream = &filter->stream;
    size_t held_len = (size_t)(stream->window.end - stream->written);
    if (held_len == 0 || held_len > len)
        return;

    const uint8_t *held = window_at(&stream->window, stream->written);
    if (memcmp(held, typed + len - held_len, held_len) == 0)
        redact_filter_let_go(filter, out);
}

void redact_filter_end(struct redact_filter *filter, struct buf *out)
{
    if (!filter)
        return;

    /* The detectors can now decide on what they were still waiting for. */
    struct stream *stream = &filter->stream;
    if (stream->window.end > 0) {
        stream->window.is_complete = true;
        int64_t decided = detect(filter->redactor, stream);
        write_output(filter, decided, out);
    }

    stream_free(stream);
    cut_end(&filter->cut, out);
}

bool redact_filter_has_cut(const struct redact_filter *filter)
{
    return filter && filter->cut.done;
}

/* Whole texts */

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
    struct stream stream = {.window.is_complete = true};

    window_append(&stream.window, bytes, len);
    if (redactor)
        detect(redactor, &stream);

    buf_add(marks, stream.window.marks.data + WINDOW_LOOKBEHIND, len);
    stream_free(&stream);
}

/* JSON */

/* Whether a string's key says that it is a secret, or in an array, the flag before it. `previous`
 * may be NULL. */
static bool is_named_secret(const struct redactor *redactor, const cJSON *string,
                            const cJSON *previous)
{
    if (string->string)
        return shapes_names_secret(redactor->shapes, string->string);

    /* The flag must not have a value of its own, and the string must not be the next flag. */
    const char *flag = cJSON_GetStringValue(previous);
    if (!flag || flag[0] != '-' || strchr(flag, '=') || string->valuestring[0] == '-')
        return false;
    return shapes_names_secret(redactor->shapes, flag);
}

static void replace_string(cJSON *string, const char *text)
{
    if (!cJSON_SetValuestring(string, text))
        mem_exhausted();
}

void redact_json(struct redactor *redactor, cJSON *json)
{
    if (!redactor || !json)
        return;

    if (cJSON_IsString(json)) {
        autofree char *redacted = redact_text(redactor, json->valuestring);
        replace_string(json, redacted);
        return;
    }

    const cJSON *previous = NULL;
    for (cJSON *item = json->child; item; item = item->next) {
        if (cJSON_IsString(item) && is_named_secret(redactor, item, previous))
            replace_string(item, REDACTED);
        else
            redact_json(redactor, item);
        previous = item;
    }
}
