/* A stream of HTTP/1.1 requests, parsed strictly and written anew, so that the proxy and the server
 * cannot disagree on where one ends. Bodies pass as they come. Only this knows http-parser. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/strv.h"

enum {
    HTTP_HEAD_MAX = 64 << 10,
    HTTP_HEADERS_MAX = 256
};

struct http_request {
    const char *method;
    char *target;
    struct strv headers; /* names and values in turn */
    bool upgrade;        /* what follows it is another protocol, and passes unchanged */
    bool is_last;        /* set it to drop whatever follows this request */
};

const char *http_header(const struct http_request *request, const char *name);
void http_remove_header(struct http_request *request, const char *name);
void http_add_header(struct http_request *request, const char *name, const char *value);

/* May change the request, or refuse it with -1. */
typedef int http_head_handler(void *data, struct http_request *request, struct error *err);

struct http_stream;

NEVER_NULL struct http_stream *http_stream_new(http_head_handler *handler, void *data);
void http_stream_free(struct http_stream *stream);

/* Appends what goes to the server. A failure appends nothing, and the stream takes no more. */
int http_stream_feed(struct http_stream *stream, const char *bytes, size_t len, struct buf *out,
                     struct error *err);

/* A whole response that ends the connection. Clients often show only its first line, so the text
 * stands there too. */
void http_refusal(int status, const char *text, struct buf *out);
