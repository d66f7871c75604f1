/* A secret goes only to a server that has proved the name which the client has given three times
 * alike: as the destination, in the TLS handshake, and in each request's Host. */
#include "programs/proxy/tls.h"

#include "base/io.h"
#include "base/text.h"
#include "programs/proxy/relay.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <string.h>

static struct {
    char *authority_pem;
    struct strv root_files, root_folders;
    X509 *authority;
    EVP_PKEY *authority_key, *key;
    SSL_CTX *inward, *outward;
} tls;

struct interception {
    struct connection *connection;
    struct http_stream *requests;
    struct buf tail;
    int status; /* for a request that is refused */
};

void intercept_load(const cJSON *config)
{
    tls.authority_pem = xstrdup(json_string(config, "authority", ""));
    json_strings(config, "root_files", &tls.root_files);
    json_strings(config, "root_folders", &tls.root_folders);
}

static void report(const struct connection *connection, const char *reason)
{
    cJSON *event = proxy_event(&connection->to);
    json_set_string(event, "reason", reason);
    proxy_report("refused", event);
}

static bool is_destination(const struct connection *connection, const struct endpoint *named)
{
    return text_is(named->host, connection->to.host) && named->port == connection->to.port;
}

static int check_server_name(SSL *ssl, int *alert, void *unused)
{
    const struct connection *connection = SSL_get_app_data(ssl);
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    struct endpoint named = {.port = connection->to.port};
    (void)unused;
    if (!name ||
        (endpoint_set_host(&named, name, strlen(name)) && is_destination(connection, &named)))
        return SSL_TLSEXT_ERR_OK;
    report(connection, "the TLS handshake names another host");
    *alert = SSL_AD_UNRECOGNIZED_NAME;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int choose_protocol(SSL *ssl, const unsigned char **out, unsigned char *len,
                           const unsigned char *offered, unsigned size, void *unused)
{
    (void)ssl, (void)unused;
    for (unsigned at = 0; at < size; at += 1u + offered[at]) {
        if (size - at >= 9 && memcmp(offered + at, "\x08http/1.1", 9) == 0) {
            *out = offered + at + 1;
            *len = 8;
            return SSL_TLSEXT_ERR_OK;
        }
    }
    return SSL_TLSEXT_ERR_NOACK;
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION))
        mem_exhausted();
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    /* Many peers just close, and HTTP's own framing shows whether anything is missing. */
    SSL_CTX_set_options(context,
                        SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

static void start_openssl(void)
{
    BIO *pem = BIO_new_mem_buf(tls.authority_pem, -1);
    tls.authority_key = PEM_read_bio_PrivateKey(pem, NULL, NULL, NULL);
    tls.authority = PEM_read_bio_X509(pem, NULL, NULL, NULL);
    BIO_free(pem);
    tls.key = EVP_EC_gen("P-256");
    tls.inward = new_context(TLS_server_method());
    SSL_CTX_set_num_tickets(tls.inward, 0);
    SSL_CTX_set_tlsext_servername_callback(tls.inward, check_server_name);
    SSL_CTX_set_alpn_select_cb(tls.inward, choose_protocol, NULL);
    tls.outward = new_context(TLS_client_method());
    SSL_CTX_set_verify(tls.outward, SSL_VERIFY_PEER, NULL);
    /* Roots that do not load only make verification fail. */
    strv_each (file, &tls.root_files)
        SSL_CTX_load_verify_file(tls.outward, file);
    strv_each (folder, &tls.root_folders)
        SSL_CTX_load_verify_dir(tls.outward, folder);
}

static bool shake_hands(SSL *ssl, int socket)
{
    ERR_clear_error();
    for (int result = SSL_set_fd(ssl, socket); result && (result = SSL_do_handshake(ssl)) != 1;) {
        int why = SSL_get_error(ssl, result);
        if ((why != SSL_ERROR_WANT_READ && why != SSL_ERROR_WANT_WRITE) ||
            io_wait(socket, why == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, HANDSHAKE_MS) <= 0)
            return false;
    }
    return SSL_is_init_finished(ssl);
}

static bool accept_client(SSL *ssl, struct connection *connection)
{
    X509 *certificate =
        tls.authority && tls.authority_key && tls.key
            ? authority_issue(tls.authority, tls.authority_key, tls.key, &connection->to)
            : NULL;
    bool ready = certificate && SSL_use_certificate(ssl, certificate) &&
                 SSL_use_PrivateKey(ssl, tls.key) && SSL_set_app_data(ssl, connection);
    X509_free(certificate);
    SSL_set_accept_state(ssl);
    if (ready && shake_hands(ssl, connection->client))
        return true;
    int reason = ERR_GET_REASON(ERR_peek_error());
    if (reason == SSL_R_TLSV1_ALERT_UNKNOWN_CA || reason == SSL_R_SSLV3_ALERT_BAD_CERTIFICATE ||
        reason == SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN)
        report(connection, "the client does not trust the box's authority; have it read the file "
                           "that SSL_CERT_FILE names in the box");
    return false;
}

static int verify_server(SSL *ssl, struct connection *connection, struct error *err)
{
    char *host = connection->to.host;
    SSL_set_connect_state(ssl);
    SSL_set_hostflags(ssl,
                      X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    bool named = connection->to.is_address
                     ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host)
                     : SSL_set1_host(ssl, host) && SSL_set_tlsext_host_name(ssl, host);
    if (named && shake_hands(ssl, connection->server) && SSL_get0_peer_certificate(ssl) &&
        SSL_get_verify_result(ssl) == X509_V_OK)
        return 0;
    long problem = SSL_get_verify_result(ssl);
    return fail(
        err,
        "%s gets no secret, as its TLS could not be verified: %s; SSL_CERT_FILE on the host "
        "can name its authority",
        host,
        problem == X509_V_OK ? "the handshake failed" : X509_verify_cert_error_string(problem));
}

static int on_request(void *data, struct http_request *request, struct error *err)
{
    struct interception *interception = data;
    const struct connection *connection = interception->connection;
    const char *host = http_header(request, "Host");
    struct endpoint named;
    /* An absolute target would override Host. */
    if (!host || !endpoint_parse(host, strlen(host), connection->to.port, &named) ||
        !is_destination(connection, &named) ||
        (request->target[0] != '/' && !text_is(request->target, "*"))) {
        interception->status = 421;
        return fail(err, "this connection is to %s, but the request is for another host",
                    connection->to.host);
    }
    /* A server may switch protocols on this header alone. It would then take a later request, with
     * its secret, for data. */
    request->upgrade |= http_header(request, "Upgrade") != NULL;
    secret_list_insert(&proxy_secrets, &connection->to, request);
    return 0;
}

static int from_client(void *data, char *bytes, size_t len, struct buf *out, struct buf *reply)
{
    struct interception *interception = data;
    struct error err;
    if (http_stream_feed(interception->requests, bytes, len, out, &err) == 0)
        return 0;
    report(interception->connection, err.text);
    http_refusal(interception->status, err.text, reply);
    return -1;
}

static int from_server(void *data, char *bytes, size_t len, struct buf *out, struct buf *reply)
{
    (void)reply;
    secret_list_scrub(&proxy_secrets, &((struct interception *)data)->tail, bytes, len);
    buf_add(out, bytes, len);
    return 0;
}

void intercept_run(struct connection *connection)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_openssl);
    struct interception state = {.connection = connection, .status = 400};
    struct relay_side client = {connection->client, SSL_new(tls.inward), from_client, &state};
    struct relay_side server = {connection->server, SSL_new(tls.outward), from_server, &state};
    autobuf struct buf refusal = {0};
    struct error err;
    state.requests = http_stream_new(on_request, &state);
    if (client.tls && server.tls && accept_client(client.tls, connection)) {
        if (verify_server(server.tls, connection, &err) == 0) {
            relay_run(&client, &server, NULL);
        } else {
            report(connection, err.text);
            http_refusal(502, err.text, &refusal);
            relay_farewell(&client, refusal.data, refusal.len);
        }
    }
    SSL_free(client.tls);
    SSL_free(server.tls);
    http_stream_free(state.requests);
    buf_free(&state.tail);
}
