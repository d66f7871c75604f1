/* One connection: learns where it is to go, gets it there or says why not, and relays. */
#include "programs/proxy/proxy.h"

#include "base/io.h"
#include "base/text.h"
#include "programs/proxy/relay.h"
#include "programs/proxy/socks.h"
#include "programs/proxy/tls.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    STACK_SIZE = 256 << 10,
    TLS_HANDSHAKE = 0x16,
    FIRST_WORDS_MS = 100, /* on a port where the server may be the one to speak first */
    SURE_WORDS_MS = 1000
};

static void say_last(const struct connection *connection, const void *bytes, size_t len)
{
    relay_farewell(&(struct relay_side){.socket = connection->client}, bytes, len);
}

static void refuse_http(const struct connection *connection, int status, const struct error *err)
{
    autobuf struct buf response = {0};
    http_refusal(status, err->text, &response);
    say_last(connection, response.data, response.len);
}

static int reach(struct connection *connection, const char *via, bool plain_http, struct error *err)
{
    int result = dial_out(connection, plain_http, err);
    cJSON *event = proxy_event(&connection->to);
    json_set_string(event, "via", via);
    if (result < 0)
        json_set_string(event, "reason", err->text);
    proxy_report(result == 0 ? "connection" : err->code == EPERM ? "refused" : "failed", event);
    return result;
}

static int peek(int socket, void *bytes, size_t len, int patience_ms)
{
    return io_wait(socket, POLLIN, patience_ms) > 0 ? (int)recv(socket, bytes, len, MSG_PEEK) : -1;
}

static void tunnel(struct connection *connection)
{
    struct pollfd either[] = {{connection->client, POLLIN, 0}, {connection->server, POLLIN, 0}};
    unsigned char first = 0;
    /* Anything but TLS, such as ssh, passes as it is, and so with the placeholder. */
    if (connection->is_admitted && secret_list_wants(&proxy_secrets, &connection->to) &&
        poll(either, 2, -1) > 0 && peek(connection->client, &first, 1, 0) == 1 &&
        first == TLS_HANDSHAKE)
        intercept_run(connection);
    else
        relay_run(&(struct relay_side){.socket = connection->client},
                  &(struct relay_side){.socket = connection->server}, NULL);
}

static bool read_up_to(int socket, uint8_t *bytes, size_t *len, size_t wanted)
{
    ssize_t n =
        io_wait(socket, POLLIN, HANDSHAKE_MS) > 0 ? read(socket, bytes + *len, wanted - *len) : 0;
    *len += n > 0 ? (size_t)n : 0;
    return n > 0;
}

static void serve_socks(struct connection *connection)
{
    uint8_t bytes[SOCKS_MESSAGE_MAX] = {0};
    enum socks_reply reply;
    struct error err;
    size_t len = 0, wanted;
    bool usable;
    while ((wanted = socks_parse_greeting(bytes, len, &usable)) > len)
        if (!read_up_to(connection->client, bytes, &len, wanted))
            return;
    if (io_write_all(connection->client, usable ? "\5\0" : "\5\xff", 2) < 0 || !usable)
        return;
    for (len = 0; (wanted = socks_parse_request(bytes, len, &connection->to, &reply)) > len;)
        if (!read_up_to(connection->client, bytes, &len, wanted))
            return;
    /* A client that has looked the name up itself has got a stand-in. */
    listeners_name_of(&connection->to);
    if (reply == SOCKS_GRANTED && reach(connection, "socks", false, &err) < 0)
        reply = err.code == EPERM ? SOCKS_NOT_ALLOWED : SOCKS_UNREACHABLE;
    uint8_t answer[10] = {SOCKS_VERSION, (uint8_t)reply, 0, 1};
    if (reply != SOCKS_GRANTED)
        say_last(connection, answer, sizeof(answer));
    else if (io_write_all(connection->client, answer, sizeof(answer)) == 0)
        tunnel(connection);
}

struct proxied {
    struct connection *connection;
    struct http_stream *requests;
    bool is_tunnel;
    int status;
    struct buf answer; /* the start of the response, until its head is whole */
};

/* The next request may be for another host, so each gets a connection of its own. */
static int forward_plain(struct proxied *proxied, struct http_request *request, struct error *err)
{
    static const char *const own[] = {"Host", "Proxy-Connection", "Proxy-Authorization",
                                      "Keep-Alive"};
    struct connection *connection = proxied->connection;
    const char *start = strncasecmp(request->target, "http://", 7) == 0 ? request->target + 7 : "";
    autofree char *authority = xstrndup(start, strcspn(start, "/?#"));
    const char *path = start + strlen(authority);
    if (!endpoint_parse(authority, strlen(authority), 80, &connection->to))
        return fail(err, "this proxy takes CONNECT, or an http:// URL with a plain host");
    if (reach(connection, "http", true, err) < 0) {
        proxied->status = err->code == EPERM ? 403 : 502;
        return -1;
    }
    autofree char *given = request->target;
    request->target =
        xformat("%s%s%s%s", connection->via_upstream ? "http://" : "",
                connection->via_upstream ? authority : "", *path == '/' ? "" : "/", path);
    for (size_t i = 0; i < COUNT(own); i++)
        http_remove_header(request, own[i]);
    http_add_header(request, "Host", authority);
    if (connection->via_upstream && dial_upstream_credentials())
        http_add_header(request, "Proxy-Authorization", dial_upstream_credentials());
    /* Past an upgrade nothing is checked, which the user's proxy might take for further requests.
     */
    request->upgrade &= !connection->via_upstream;
    if (!request->upgrade) {
        http_remove_header(request, "Connection");
        http_remove_header(request, "Upgrade");
        http_add_header(request, "Connection", "close");
    }
    request->is_last = true;
    return 0;
}

static int on_request(void *data, struct http_request *request, struct error *err)
{
    struct proxied *proxied = data;
    struct endpoint *to = &proxied->connection->to;
    proxied->is_tunnel = text_is(request->method, "CONNECT");
    if (!proxied->is_tunnel)
        return forward_plain(proxied, request, err);
    if (!endpoint_parse(request->target, strlen(request->target), 443, to))
        return fail(err, "CONNECT takes HOST:PORT");
    listeners_name_of(to);
    if (reach(proxied->connection, "connect", false, err) == 0)
        return 0;
    proxied->status = err->code == EPERM ? 403 : 502;
    return -1;
}

static int pass_body(void *data, char *bytes, size_t len, struct buf *out, struct buf *reply)
{
    struct error err;
    if (http_stream_feed(data, bytes, len, out, &err) == 0)
        return 0;
    http_refusal(400, err.text, reply);
    return -1;
}

static size_t head_length(const struct buf *bytes)
{
    const char *strict = memmem(bytes->data, bytes->len, "\n\r\n", 3);
    const char *lax =
        memmem(bytes->data, strict ? (size_t)(strict - bytes->data) + 1 : bytes->len, "\n\n", 2);
    return lax ? (size_t)(lax + 2 - bytes->data) : strict ? (size_t)(strict + 3 - bytes->data) : 0;
}

static void add_closing_head(const char *head, size_t len, struct buf *out)
{
    for (const char *line = head, *next; line < head + len; line = next) {
        next = (const char *)memchr(line, '\n', (size_t)(head + len - line)) + 1;
        if (next == head + len)
            buf_add_text(out, "Connection: close\r\n");
        if (strncasecmp(line, "Connection:", 11) != 0 &&
            strncasecmp(line, "Proxy-Connection:", 17) != 0)
            buf_add(out, line, (size_t)(next - line));
    }
}

/* Not every server says that it closes, and one that declines an upgrade does not close at all. The
 * client would then send its next request here, which may be meant for another host. */
static int pass_answer(void *data, char *bytes, size_t len, struct buf *out, struct buf *reply)
{
    struct buf *answer = data;
    bool more = true;
    (void)reply;
    buf_add(answer, bytes, len);
    for (size_t head; more && (head = head_length(answer)); buf_drop(answer, head)) {
        const char *status = head > 12 ? answer->data + 9 : "";
        more = status[0] == '1' && !text_starts(status, "101");
        if (status[0] == '1')
            buf_add(out, answer->data, head);
        else
            add_closing_head(answer->data, head, out);
    }
    if (more && answer->len <= HTTP_HEAD_MAX &&
        memcmp(answer->data, "HTTP/", answer->len < 5 ? answer->len : 5) == 0)
        return 0;
    buf_add(out, answer->data, answer->len);
    return RELAY_FILTER_DONE;
}

static void serve_http(struct connection *connection)
{
    static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
    struct proxied proxied = {.connection = connection, .status = 400};
    autobuf struct buf head = {0}, first = {0};
    struct error err;
    proxied.requests = http_stream_new(on_request, &proxied);
    dial_read_head(connection->client, &head);
    if (http_stream_feed(proxied.requests, buf_text(&head), head.len, &first, &err) < 0) {
        refuse_http(connection, proxied.status, &err);
    } else if (connection->server >= 0 && !proxied.is_tunnel) {
        relay_run(&(struct relay_side){connection->client, NULL, pass_body, proxied.requests},
                  &(struct relay_side){connection->server, NULL, pass_answer, &proxied.answer},
                  &first);
    } else if (connection->server >= 0 &&
               io_write_all(connection->client, established, strlen(established)) == 0) {
        tunnel(connection);
    }
    http_stream_free(proxied.requests);
    buf_free(&proxied.answer);
}

/* SSH_MSG_DISCONNECT, whose text ssh shows. Any line before the version it passes over in silence.
 */
static void refuse_ssh(const struct connection *connection, const char *text)
{
    static const char zeros[16];
    autobuf struct buf out = {0};
    size_t len = strlen(text), payload = 1 + 4 + 4 + len + 4, padding = 16 - (5 + payload) % 8;
    buf_add_text(&out, "SSH-2.0-box\r\n");
    buf_add(&out, &(uint32_t){htonl((uint32_t)(1 + payload + padding))}, 4);
    buf_add_char(&out, (char)padding);
    buf_add(&out, "\1\0\0\0\1", 5); /* the message's number, and "host not allowed to connect" */
    buf_add(&out, &(uint32_t){htonl((uint32_t)len)}, 4);
    buf_add(&out, text, len);
    buf_add(&out, zeros, 4); /* no language */
    buf_add(&out, zeros, padding);
    say_last(connection, out.data, out.len);
}

/* The client believes that it talks to the server, so a refusal comes in its own protocol. */
static void serve_direct(struct connection *connection)
{
    static const uint8_t access_denied[] = {0x15, 3, 3, 0, 2, 2, 49};
    char first[5] = "";
    struct error err;
    if (reach(connection, "direct", false, &err) == 0) {
        tunnel(connection);
        return;
    }
    /* As if there were no proxy, where the server is not there. */
    if (err.code != EPERM) {
        setsockopt(connection->client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
        return;
    }
    uint16_t port = connection->to.port;
    peek(connection->client, first, sizeof(first) - 1,
         port == 22 || port == 80 || port == 443 ? SURE_WORDS_MS : FIRST_WORDS_MS);
    autofree char *text = xformat("box: %s", err.text), *line = xformat("%s\r\n", text);
    if (first[0] == TLS_HANDSHAKE)
        say_last(connection, access_denied, sizeof(access_denied));
    else if (text_is(first, "SSH-"))
        refuse_ssh(connection, text);
    else if (strspn(first, "ABCDEFGHIJKLMNOPQRSTUVWXYZ ") == 4)
        refuse_http(connection, 403, &err);
    else
        say_last(connection, line, strlen(line));
}

static void connection_free(struct connection *connection)
{
    fd_close(&connection->client);
    fd_close(&connection->server);
    free(connection);
}

static void *serve(void *data)
{
    struct connection *connection = data;
    unsigned char first = 0;
    if (connection->door == DOOR_DIRECT) {
        serve_direct(connection);
    } else if (connection->door != DOOR_PROXY) {
        connection->server = dial_loopback(connection->to.port, connection->door == DOOR_PUBLISHED);
        if (connection->server >= 0)
            tunnel(connection);
    } else if (peek(connection->client, &first, 1, HANDSHAKE_MS) == 1) {
        if (first == SOCKS_VERSION)
            serve_socks(connection);
        else if (first >= 'A' && first <= 'Z')
            serve_http(connection);
    }
    rules_forget(connection);
    connection_free(connection);
    return NULL;
}

void connection_start(struct connection *connection)
{
    pthread_attr_t attributes;
    pthread_t thread;
    if (!rules_track(connection)) {
        connection_free(connection);
        return;
    }
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (pthread_create(&thread, &attributes, serve, connection) != 0) {
        rules_forget(connection);
        connection_free(connection);
    }
    pthread_attr_destroy(&attributes);
}
