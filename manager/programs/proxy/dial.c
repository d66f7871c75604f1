/* Outgoing connections. */
#include "programs/proxy/proxy.h"

#include "base/io.h"
#include "base/text.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* An address that is not the last gets little time, as on networks whose IPv6 is broken. */
enum {
    ADDRESSES_MAX = 16,
    CONNECT_MS = 20000,
    CONNECT_BRIEFLY_MS = 2000
};

/* The user's own proxies: for tunnels, and for plain HTTP. */
static struct upstream {
    struct endpoint at; /* port 0: there is none */
    char *credentials;
} upstreams[2];
static struct host_list bypassed;

int dial_load(const cJSON *config, struct error *err)
{
    static const char *const keys[] = {"upstream", "http_upstream"};
    autostrv struct strv patterns = {0};
    for (size_t i = 0; i < COUNT(keys); i++) {
        const cJSON *given = json_get(config, keys[i]);
        const char *at = json_string(given, "at", NULL),
                   *credentials = json_string(given, "credentials", NULL);
        if (at && !endpoint_parse(at, strlen(at), 80, &upstreams[i].at))
            return fail(err, "'%s' is not a proxy's address", at);
        upstreams[i].credentials = credentials ? xstrdup(credentials) : NULL;
    }
    json_strings(config, "bypass", &patterns);
    strv_each (pattern, &patterns)
        if (host_list_add(&bypassed, pattern, err) < 0)
            return -1;
    return 0;
}

const char *dial_upstream_credentials(void)
{
    return upstreams[1].credentials;
}

static int connect_to(const struct endpoint *address, bool in_box, int patience_ms)
{
    union socket_address peer;
    socklen_t size = address_to_socket(address, &peer);
    int on = 1, failure = 0;
    autoclose int fd =
        in_box ? listeners_box_socket(peer.any.sa_family, SOCK_STREAM)
               : socket(peer.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (connect(fd, &peer.any, size) < 0 && errno != EINPROGRESS))
        return -1;
    if (io_wait(fd, POLLOUT, patience_ms) <= 0)
        failure = ETIMEDOUT;
    else
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(failure)});
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
    errno = failure;
    return failure ? -1 : fd_take(&fd);
}

int dial_loopback(uint16_t port, bool in_box)
{
    static const char *const hosts[] = {"127.0.0.1", "::1"};
    int fd = -1;
    for (size_t i = 0; i < COUNT(hosts) && fd < 0; i++) {
        struct endpoint address = {.port = port};
        endpoint_set_host(&address, hosts[i], strlen(hosts[i]));
        fd = connect_to(&address, in_box, CONNECT_MS);
    }
    return fd;
}

struct addresses {
    struct endpoint items[ADDRESSES_MAX];
    size_t count;
};

static int resolve(const struct endpoint *name, struct addresses *found, struct error *err)
{
    struct addrinfo *list = NULL;
    found->count = 0;
    if (name->is_address) {
        found->items[found->count++] = *name;
        return 0;
    }
    int problem =
        getaddrinfo(name->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    if (problem)
        return fail(err, "cannot find %s: %s", name->host, gai_strerror(problem));
    for (const struct addrinfo *each = list; each && found->count < ADDRESSES_MAX;
         each = each->ai_next)
        if (address_from_socket(each->ai_addr, &found->items[found->count]))
            found->items[found->count++].port = name->port;
    freeaddrinfo(list);
    return found->count ? 0 : fail(err, "%s has no address", name->host);
}

/* Keeps the addresses that may be reached, and fails if that is none. */
static int admit(const struct endpoint *name, struct addresses *found, struct error *err)
{
    struct ifaddrs *interfaces;
    struct endpoint each;
    size_t own_count = 0, kept = 0;
    if (getifaddrs(&interfaces) < 0)
        return fail_errno(err, "cannot list this host's own addresses");
    autofree struct in6_addr *own = NULL;
    for (const struct ifaddrs *interface = interfaces; interface; interface = interface->ifa_next) {
        if (!address_from_socket(interface->ifa_addr, &each))
            continue;
        own = xresize(own, own_count + 1, sizeof(*own));
        own[own_count++] = each.address;
    }
    freeifaddrs(interfaces);
    for (size_t i = 0; i < found->count; i++) {
        each = found->items[i];
        if (rules_admit_address(name, &each, address_special(&each.address, own, own_count), err) ==
            0)
            found->items[kept++] = each;
    }
    found->count = kept;
    return kept ? 0 : -1;
}

static int connect_any(struct connection *connection, const struct addresses *found,
                       const struct endpoint *name, struct error *err)
{
    for (size_t i = 0; i < found->count; i++) {
        connection->server = connect_to(&found->items[i], false,
                                        i + 1 < found->count ? CONNECT_BRIEFLY_MS : CONNECT_MS);
        if (connection->server >= 0) {
            if (name == &connection->to)
                connection->dialled = found->items[i];
            return 0;
        }
    }
    error_set_errno(err, "cannot connect to %s", endpoint_print(name).text);
    err->code = 0; /* EPERM would pass for box's own refusal */
    return -1;
}

int dial_read_head(int socket, struct buf *head)
{
    enum {
        STEP = 4096
    };
    for (int64_t deadline = io_clock_ms() + HANDSHAKE_MS;
         head->len <= HTTP_HEAD_MAX && io_clock_ms() < deadline;) {
        char *room = buf_reserve(head, STEP);
        ssize_t n =
            io_wait(socket, POLLIN, HANDSHAKE_MS) > 0 ? recv(socket, room, STEP, MSG_PEEK) : 0;
        if (n <= 0)
            return -1;
        size_t wanted = 0;
        bool whole = false;
        while (!whole && wanted < (size_t)n) {
            const char *end = room + ++wanted;
            size_t len = head->len + wanted;
            whole = end[-1] == '\n' &&
                    ((len >= 2 && end[-2] == '\n') || (len >= 3 && !memcmp(end - 3, "\n\r", 2)));
        }
        if (recv(socket, room, wanted, 0) != (ssize_t)wanted)
            return -1;
        buf_commit(head, wanted);
        if (whole)
            return 0;
    }
    return -1;
}

static int open_tunnel(const struct connection *connection, const struct upstream *upstream,
                       struct error *err)
{
    autobuf struct buf request = {0}, answer = {0};
    struct endpoint_text to = endpoint_print(&connection->to);
    buf_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", to.text, to.text);
    if (upstream->credentials)
        buf_printf(&request, "Proxy-Authorization: %s\r\n", upstream->credentials);
    buf_add_text(&request, "\r\n");
    if (io_write_all(connection->server, request.data, request.len) < 0 ||
        dial_read_head(connection->server, &answer) < 0 || !text_starts(answer.data, "HTTP/1.") ||
        answer.len < 12)
        return fail(err, "the host's own proxy did not answer for %s", to.text);
    return answer.data[9] == '2' ? 0
                                 : fail(err, "the host's own proxy refused %s with status %.3s",
                                        to.text, answer.data + 9);
}

int dial_out(struct connection *connection, bool plain_http, struct error *err)
{
    const struct endpoint *to = &connection->to;
    const struct upstream *upstream = &upstreams[plain_http || to->port == 80];
    bool direct = !upstream->at.port || host_list_find(&bypassed, to) ||
                  (to->is_address && address_is_loopback(&to->address));
    autofree struct addresses *found = xalloc(sizeof(*found));
    /* Behind a proxy, names of the outside often do not resolve here. Those that do are checked. */
    if (rules_admit(to, err) < 0 ||
        (resolve(to, found, err) < 0 ? direct : admit(to, found, err) < 0))
        return -1;
    if (direct)
        return connect_any(connection, found, to, err) < 0 ? -1 : rules_confirm(connection, err);
    connection->via_upstream = plain_http;
    if (resolve(&upstream->at, found, err) < 0 ||
        connect_any(connection, found, &upstream->at, err) < 0)
        return fail_in(err, "the host's own proxy");
    return !plain_http && open_tunnel(connection, upstream, err) < 0
               ? -1
               : rules_confirm(connection, err);
}
