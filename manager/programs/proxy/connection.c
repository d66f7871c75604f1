#include "programs/proxy/connection.h"

#include "programs/proxy/dial.h"
#include "programs/proxy/handshake.h"
#include "programs/proxy/rules.h"
#include "programs/proxy/serve.h"
#include "programs/proxy/socks.h"
#include "programs/proxy/tunnel.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    THREAD_STACK_SIZE = 256 << 10
};

static void connection_free(struct connection *connection)
{
    fd_close(&connection->client);
    fd_close(&connection->server);
    free(connection);
}

/* One port takes both protocols. SOCKS starts with its version, and HTTP with a method. */
static void serve_proxy_port(struct connection *connection)
{
    unsigned char first = 0;

    if (handshake_peek(connection->client, &first, 1, HANDSHAKE_TIMEOUT_MS) != 1)
        return;

    if (first == SOCKS_VERSION)
        serve_socks(connection);
    else if (first >= 'A' && first <= 'Z')
        serve_http(connection);
}

/* The user has asked for this port, so no rule applies to it. */
static void serve_forwarded_port(struct connection *connection, enum dial_network network)
{
    connection->server = dial_loopback(connection->to.port, network);
    if (connection->server >= 0)
        tunnel_run(connection);
}

static void *connection_thread(void *data)
{
    struct connection *connection = data;

    switch (connection->kind) {
    case LISTENER_PROXY:
        serve_proxy_port(connection);
        break;
    case LISTENER_DIRECT:
        serve_direct(connection);
        break;
    case LISTENER_HOST_PORT:
        serve_forwarded_port(connection, NETWORK_OF_HOST);
        break;
    case LISTENER_PUBLISHED:
        serve_forwarded_port(connection, NETWORK_OF_BOX);
        break;
    case LISTENER_DNS:
        break;
    }

    rules_remove_connection(connection);
    connection_free(connection);
    return NULL;
}

void connection_start(struct connection *connection)
{
    if (!rules_add_connection(connection)) {
        connection_free(connection);
        return;
    }

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

    pthread_t thread;
    if (pthread_create(&thread, &attributes, connection_thread, connection) != 0) {
        rules_remove_connection(connection);
        connection_free(connection);
    }
    pthread_attr_destroy(&attributes);
}
