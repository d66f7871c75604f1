#include "mcp/transcript.h"

#include "session/redact/cut.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

void transcript_open(struct transcript *transcript, const struct redact_rules *rules,
                     bool is_terminal)
{
    *transcript = (struct transcript){
        .redactor = redactor_new(rules),
        .max_output = rules->max_output,
        .scanner = is_terminal ? xalloc(sizeof(struct scanner)) : NULL,
    };
    transcript->filter = redact_filter_new(transcript->redactor, 0);
}

static void shorten_tail(struct transcript *transcript)
{
    size_t extra = transcript->tail.len - MIN(transcript->tail.len, TRANSCRIPT_HALF);
    transcript->omitted += extra;
    if (extra)
        buf_drop(&transcript->tail, extra);
}

static void keep(struct transcript *transcript, const struct buf *text)
{
    size_t first = MIN(text->len, TRANSCRIPT_HALF - transcript->head.len);
    buf_add(&transcript->head, buf_text(text), first);
    buf_add(&transcript->tail, buf_text(text) + first, text->len - first);
    if (transcript->tail.len > (size_t)4 * TRANSCRIPT_HALF)
        shorten_tail(transcript);
}

/* Drops escape sequences, and the carriage return that a terminal puts before each newline. */
static void make_plain(struct transcript *transcript, const char *at, const char *end,
                       struct buf *plain)
{
    for (const struct token *token; (token = scan_next(transcript->scanner, &at, end));) {
        for (size_t i = 0; token->kind == TOKEN_TEXT && i < token->len; i++) {
            char c = token->bytes[i];
            if (transcript->after_return && c != '\n' && c != '\r')
                buf_add_char(plain, '\r');
            transcript->after_return = c == '\r';
            if (c != '\r')
                buf_add_char(plain, c);
        }
    }
}

void transcript_add(struct transcript *transcript, const char *bytes, size_t len)
{
    autobuf struct buf plain = {0}, shown = {0};
    if (transcript->scanner) {
        make_plain(transcript, bytes, bytes + len, &plain);
        bytes = buf_text(&plain);
        len = plain.len;
    }
    redact_filter_feed(transcript->filter, bytes, len, &shown);
    keep(transcript, &shown);
}

void transcript_flush(struct transcript *transcript)
{
    autobuf struct buf shown = {0};
    redact_filter_end(transcript->filter, &shown);
    keep(transcript, &shown);
    redact_filter_free(&transcript->filter);
    transcript->filter = redact_filter_new(transcript->redactor, 0);
}

size_t transcript_unfinished(const char *bytes, size_t len)
{
    for (size_t back = 1; back <= MIN(len, 3); back++) {
        uint8_t c = (uint8_t)bytes[len - back];
        if ((c & 0xc0) != 0x80)
            return back < (c >= 0xf0 ? 4u : c >= 0xe0 ? 3u : c >= 0xc0 ? 2u : 1u) ? back : 0;
    }
    return 0;
}

bool transcript_take(struct transcript *transcript, bool is_last, struct buf *text)
{
    autobuf struct buf all = transcript->head;
    struct cut cut = {.limit = transcript->max_output};
    transcript->head = (struct buf){0};
    shorten_tail(transcript);
    bool has_gap = transcript->omitted;
    if (has_gap)
        buf_printf(&all, "\n[%" PRIu64 " bytes left out]\n", transcript->omitted);
    buf_add(&all, buf_text(&transcript->tail), transcript->tail.len);
    buf_free(&transcript->tail);
    transcript->omitted = 0;
    size_t whole = all.len - (is_last ? 0 : transcript_unfinished(buf_text(&all), all.len));
    buf_add(&transcript->head, buf_text(&all) + whole, all.len - whole);
    cut_feed(&cut, buf_text(&all), whole, text);
    cut_end(&cut, text);
    return has_gap || cut.done;
}

void transcript_free(struct transcript *transcript)
{
    redact_filter_free(&transcript->filter);
    redactor_free(&transcript->redactor);
    free(TAKE(transcript->scanner));
    buf_free(&transcript->head);
    buf_free(&transcript->tail);
}
