#include "programs/proxy/http.h"

#include "base/text.h"

#include <http_parser.h>
#include <stdlib.h>
#include <string.h>

struct http_stream {
    http_parser parser;
    http_head_handler *handler;
    void *data;
    struct http_request request;
    struct buf piece; /* of the target, a name or a value */
    enum {
        IN_TARGET,
        IN_NAME,
        IN_VALUE,
        IN_BODY,
        PASSING,
        DROPPING,
        BROKEN
    } state;
    size_t head_size;
    bool chunked;
    struct buf *out;
    struct error *err;
};

static size_t count_headers(const struct http_request *request, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < request->headers.count; i += 2)
        count += strcasecmp(request->headers.items[i], name) == 0;
    return count;
}

const char *http_header(const struct http_request *request, const char *name)
{
    for (size_t i = 0; i < request->headers.count; i += 2)
        if (strcasecmp(request->headers.items[i], name) == 0)
            return request->headers.items[i + 1];
    return NULL;
}

void http_remove_header(struct http_request *request, const char *name)
{
    for (size_t i = request->headers.count; i > 0; i -= 2) {
        if (strcasecmp(request->headers.items[i - 2], name) == 0) {
            strv_remove(&request->headers, i - 1);
            strv_remove(&request->headers, i - 2);
        }
    }
}

void http_add_header(struct http_request *request, const char *name, const char *value)
{
    strv_add(&request->headers, name);
    strv_add(&request->headers, value);
}

static void clear_request(struct http_stream *stream)
{
    free(stream->request.target);
    strv_free(&stream->request.headers);
    stream->request = (struct http_request){0};
}

static void end_piece(struct http_stream *stream)
{
    struct buf *piece = &stream->piece;
    while (stream->state == IN_VALUE && piece->len && strchr(" \t", piece->data[piece->len - 1]))
        buf_truncate(piece, piece->len - 1);
    if (stream->state == IN_TARGET)
        stream->request.target = buf_take(piece);
    else
        strv_add_owned(&stream->request.headers, buf_take(piece));
}

static bool is_allowed(unsigned char c, int state)
{
    if (state == IN_NAME)
        return c > ' ' && c < 0x7f && !strchr("\"(),/:;<=>?@[\\]{}", c);
    return c != 0x7f && (c > ' ' || (state == IN_VALUE && (c == ' ' || c == '\t')));
}

static int add_to_piece(http_parser *parser, int state, const char *bytes, size_t len)
{
    struct http_stream *stream = parser->data;
    if (stream->state == IN_BODY)
        return 0; /* trailers are dropped */
    if ((int)stream->state != state)
        end_piece(stream);
    stream->state = state;
    stream->head_size += len;
    if (stream->head_size > HTTP_HEAD_MAX || stream->request.headers.count > 2 * HTTP_HEADERS_MAX)
        return fail(stream->err, "the request's head is over 64 KiB or %d headers",
                    HTTP_HEADERS_MAX);
    for (size_t i = 0; i < len; i++)
        if (!is_allowed((unsigned char)bytes[i], state))
            return fail(stream->err, "the request's head holds a character that HTTP forbids");
    buf_add(&stream->piece, bytes, len);
    return 0;
}

static int on_target(http_parser *parser, const char *bytes, size_t len)
{
    return add_to_piece(parser, IN_TARGET, bytes, len);
}

static int on_name(http_parser *parser, const char *bytes, size_t len)
{
    return add_to_piece(parser, IN_NAME, bytes, len);
}

static int on_value(http_parser *parser, const char *bytes, size_t len)
{
    return add_to_piece(parser, IN_VALUE, bytes, len);
}

static int check_framing(struct http_stream *stream)
{
    const struct http_request *request = &stream->request;
    const http_parser *parser = &stream->parser;
    const char *coding = http_header(request, "Transfer-Encoding");
    const char *length = http_header(request, "Content-Length");
    uint64_t bytes = 0;
    stream->chunked = parser->flags & F_CHUNKED;
    if (parser->http_major != 1 || parser->http_minor > 1)
        return fail(stream->err, "the request is not HTTP/1.0 or 1.1");
    if (count_headers(request, "Transfer-Encoding") + count_headers(request, "Content-Length") >
            1 ||
        count_headers(request, "Host") > 1 || stream->chunked != (coding != NULL) ||
        (coding && (strcasecmp(coding, "chunked") != 0 || parser->http_minor == 0)) ||
        (length && !text_number(length, INT64_MAX, &bytes)) ||
        (!coding && bytes != (parser->content_length == UINT64_MAX ? 0 : parser->content_length)))
        return fail(stream->err, "the request's length or host is ambiguous");
    return 0;
}

static int on_head(http_parser *parser)
{
    struct http_stream *stream = parser->data;
    struct http_request *request = &stream->request;
    end_piece(stream);
    if (request->headers.count % 2)
        strv_add(&request->headers, "");
    stream->state = IN_BODY;
    request->method = http_method_str(parser->method);
    request->upgrade = parser->upgrade;
    if (check_framing(stream) < 0 || stream->handler(stream->data, request, stream->err) < 0)
        return -1;
    buf_printf(stream->out, "%s %s HTTP/1.%d\r\n", request->method, request->target,
               parser->http_minor);
    for (size_t i = 0; i < request->headers.count; i += 2)
        buf_printf(stream->out, "%s: %s\r\n", request->headers.items[i],
                   request->headers.items[i + 1]);
    buf_add_text(stream->out, "\r\n");
    return 0;
}

static int on_body(http_parser *parser, const char *bytes, size_t len)
{
    struct http_stream *stream = parser->data;
    if (stream->chunked && len)
        buf_printf(stream->out, "%zx\r\n", len);
    buf_add(stream->out, bytes, len);
    if (stream->chunked && len)
        buf_add_text(stream->out, "\r\n");
    return 0;
}

static int on_end(http_parser *parser)
{
    struct http_stream *stream = parser->data;
    if (stream->chunked)
        buf_add_text(stream->out, "0\r\n\r\n");
    stream->state = stream->request.upgrade   ? PASSING
                    : stream->request.is_last ? DROPPING
                                              : IN_TARGET;
    stream->head_size = 0;
    clear_request(stream);
    if (stream->state != IN_TARGET)
        http_parser_pause(parser, 1);
    return 0;
}

struct http_stream *http_stream_new(http_head_handler *handler, void *data)
{
    struct http_stream *stream = xalloc(sizeof(*stream));
    http_parser_init(&stream->parser, HTTP_REQUEST);
    stream->parser.data = stream;
    stream->handler = handler;
    stream->data = data;
    return stream;
}

void http_stream_free(struct http_stream *stream)
{
    if (!stream)
        return;
    clear_request(stream);
    buf_free(&stream->piece);
    free(stream);
}

int http_stream_feed(struct http_stream *stream, const char *bytes, size_t len, struct buf *out,
                     struct error *err)
{
    static const http_parser_settings settings = {
        .on_url = on_target,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_headers_complete = on_head,
        .on_body = on_body,
        .on_message_complete = on_end,
    };
    size_t before = out->len;
    stream->out = out;
    stream->err = err;
    err->text[0] = '\0';
    size_t used = len && stream->state <= IN_BODY
                      ? http_parser_execute(&stream->parser, &settings, bytes, len)
                      : 0;
    if (stream->state == PASSING)
        buf_add(out, bytes + used, len - used);
    enum http_errno problem = HTTP_PARSER_ERRNO(&stream->parser);
    if (problem == HPE_OK || problem == HPE_PAUSED)
        return 0;
    stream->state = BROKEN;
    /* The parser may object to a head after it has handed it over. */
    buf_truncate(out, before);
    return *err->text ? -1 : fail(err, "malformed request: %s", http_errno_description(problem));
}

void http_refusal(int status, const char *text, struct buf *out)
{
    autofree char *safe = text_escape(text);
    buf_printf(out,
               "HTTP/1.1 %d box: %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
               "Connection: close\r\n\r\nbox: %s\n",
               status, safe, strlen(safe) + 6, safe);
}
