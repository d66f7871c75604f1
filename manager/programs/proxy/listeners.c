/* The sockets on which connections arrive, and the stand-in addresses that tell where one is bound.
 *
 * Every address is local in a filtered box, and its resolver gives each name one from 198.19/16. A
 * listener on all addresses would take its port from the box's own servers, so only ports that an
 * ordinary user cannot have get one. Any other listed port is opened on the stand-in alone, which
 * leaves it free on the box's loopback. */
#include "programs/proxy/proxy.h"

#include "base/io.h"
#include "base/text.h"
#include "base/wire.h"
#include "programs/proxy/dns.h"
#include "session/protocol/messages.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Clear of the interface's subnet and its broadcast address. It does not fit an enum's int. */
#define FIRST_STAND_IN 0xc6130001U

enum {
    NAMES_MAX = 16384,
    NAME_DOORS_MAX = LISTENERS_MAX * 3 / 4,
    FACTORY_MS = 5000,
    ACCEPTS_AT_ONCE = 64
};

static struct listener {
    int socket;
    enum door door;
    struct in6_addr address;
    uint16_t port, far_port;
    uint64_t used; /* only of a stand-in's listener: when its name was last looked up */
} listeners[LISTENERS_MAX];
static size_t listener_count;

static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
static struct strv
    names; /* only the main thread changes it; the oldest gives way when it is full */
static size_t names_seen;

int listeners_box_socket(int family, int type)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct wire_reader reader;
    int32_t request[] = {family, type};
    pthread_mutex_lock(&lock);
    struct message *answer = wire_send(PROXY_FACTORY_FD, MSG_SOCKET, request, sizeof(request)) < 0
                                 ? NULL
                                 : wire_receive(&reader, PROXY_FACTORY_FD, FACTORY_MS);
    int fd = answer ? fd_take(&answer->fds[0]) : -1;
    /* A late answer would be taken for the next one. */
    if (!answer)
        shutdown(PROXY_FACTORY_FD, SHUT_RDWR);
    pthread_mutex_unlock(&lock);
    errno = answer ? EAFNOSUPPORT : EPIPE;
    return fd;
}

static struct endpoint local(const char *host, uint16_t port)
{
    struct endpoint endpoint = {.port = port};
    endpoint_set_host(&endpoint, host, strlen(host));
    return endpoint;
}

static bool is_at(const struct in6_addr *address, const char *host)
{
    struct endpoint wanted = local(host, 0);
    return IN6_ARE_ADDR_EQUAL(address, &wanted.address);
}

static bool takes_localhost(const struct in6_addr *address)
{
    return is_at(address, "127.0.0.1") || is_at(address, "0.0.0.0") || is_at(address, "::1");
}

static struct listener *find(const struct endpoint *at, enum door door)
{
    for (struct listener *each = listeners; each < listeners + listener_count; each++)
        if (each->door == door && each->port == at->port &&
            IN6_ARE_ADDR_EQUAL(&each->address, &at->address))
            return each;
    return NULL;
}

static void drop(struct listener *listener)
{
    fd_close(&listener->socket);
    *listener = listeners[--listener_count];
}

static int open_in_box(struct endpoint at, enum door door, struct error *err)
{
    if (find(&at, door))
        return 0;
    /* A connection would go round between the two for ever. */
    for (const struct listener *each = listeners; each < listeners + listener_count; each++)
        if (each->door == DOOR_PUBLISHED && each->far_port == at.port &&
            takes_localhost(&at.address))
            return fail(err,
                        "port %u of the box is published, so it cannot also lead to the host; "
                        "choose one of the two",
                        at.port);
    if (listener_count == LISTENERS_MAX)
        return fail(err, "the box already has %d listeners", LISTENERS_MAX);
    union socket_address address;
    socklen_t size = address_to_socket(&at, &address);
    autoclose int fd =
        listeners_box_socket(address.any.sa_family, door == DOOR_DNS ? SOCK_DGRAM : SOCK_STREAM);
    if (fd < 0 ||
        (door != DOOR_DNS &&
         setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0) ||
        bind(fd, &address.any, size) < 0 || (door != DOOR_DNS && listen(fd, SOMAXCONN) < 0))
        return fail_errno(err, "cannot listen on port %u in the box", at.port);
    listeners[listener_count++] =
        (struct listener){fd_take(&fd), door, at.address, at.port, at.port, 0};
    return 0;
}

static struct in_addr stand_in(size_t index)
{
    return (struct in_addr){htonl((uint32_t)(FIRST_STAND_IN + index))};
}

/* A wildcard with a port has no end of names, so the one that has lain idle longest gives way. */
static void open_name_door(const struct endpoint *at)
{
    static uint64_t uses;
    struct listener *oldest = NULL;
    struct error unused;
    size_t count = 0;
    if (open_in_box(*at, DOOR_DIRECT, &unused) == 0)
        find(at, DOOR_DIRECT)->used = ++uses;
    for (struct listener *each = listeners; each < listeners + listener_count; each++) {
        count += each->used != 0;
        oldest = each->used && (!oldest || each->used < oldest->used) ? each : oldest;
    }
    if (count > NAME_DOORS_MAX)
        drop(oldest);
}

/* For the name with that index, or with SIZE_MAX for the listed addresses. A port that is taken
 * stays so: the proxy variables still lead there. */
static void open_doors(size_t index)
{
    struct endpoint name = local(index == SIZE_MAX ? "x" : names.items[index], 0), place;
    autofree struct endpoint *doors = xresize(NULL, LISTENERS_MAX, sizeof(*doors));
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = stand_in(index)};
    struct error unused;
    address_from_socket((struct sockaddr *)&address, &place);
    for (size_t i = rules_doors(index == SIZE_MAX ? NULL : &name, doors, LISTENERS_MAX); i-- > 0;) {
        place.port = doors[i].port;
        if (index == SIZE_MAX)
            open_in_box(doors[i], DOOR_DIRECT, &unused);
        else
            open_name_door(&place);
    }
}

void listeners_refresh(void)
{
    open_doors(SIZE_MAX);
    for (size_t i = 0; i < names.count; i++)
        open_doors(i);
}

int listeners_open_filter(struct error *err)
{
    static const uint16_t usual[] = {22, 80, 443};
    if (open_in_box(local(NET_PROXY_HOST, NET_PROXY_PORT), DOOR_PROXY, err) < 0 ||
        open_in_box(local(NET_RESOLVER, 53), DOOR_DNS, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT(usual); i++)
        if (open_in_box(local("0.0.0.0", usual[i]), DOOR_DIRECT, err) < 0)
            return -1;
    listeners_refresh();
    return 0;
}

void listeners_name_of(struct endpoint *endpoint)
{
    uint32_t four;
    memcpy(&four, endpoint->address.s6_addr + 12, sizeof(four));
    size_t index = ntohl(four) - FIRST_STAND_IN;
    pthread_mutex_lock(&names_lock);
    if (endpoint->is_address && IN6_IS_ADDR_V4MAPPED(&endpoint->address) && index < names.count)
        *endpoint = local(names.items[index], endpoint->port);
    pthread_mutex_unlock(&names_lock);
}

static size_t index_of(const char *name)
{
    for (size_t i = 0; i < names.count; i++)
        if (text_is(names.items[i], name))
            return i;
    size_t index = names_seen++ % NAMES_MAX;
    pthread_mutex_lock(&names_lock);
    if (index == names.count) {
        strv_add(&names, name);
    } else {
        free(names.items[index]);
        names.items[index] = xstrdup(name);
    }
    pthread_mutex_unlock(&names_lock);
    return index;
}

static struct in_addr address_for(const char *name)
{
    if (text_is(name, "localhost") || text_ends(name, ".localhost"))
        return (struct in_addr){htonl(INADDR_LOOPBACK)};
    size_t index = index_of(name);
    open_doors(index);
    return stand_in(index);
}

/* Also a name that is not allowed gets an address: connecting to it is what brings the refusal. */
static void answer_query(int socket)
{
    uint8_t packet[DNS_PACKET_MAX];
    union socket_address peer;
    socklen_t size = sizeof(peer);
    struct dns_query query;
    ssize_t len = recvfrom(socket, packet, sizeof(packet), 0, &peer.any, &size);
    if (len <= 0 || !dns_parse(packet, (size_t)len, &query))
        return;
    struct in_addr address = query.wants_address ? address_for(query.name.host) : stand_in(0);
    sendto(socket, packet, dns_answer(packet, &query, query.wants_address ? &address : NULL), 0,
           &peer.any, size);
}

static bool is_host_port(uint16_t port)
{
    for (const struct listener *each = listeners; each < listeners + listener_count; each++)
        if (each->door == DOOR_HOST_PORT && each->port == port)
            return true;
    return false;
}

static bool accept_one(const struct listener *listener)
{
    union socket_address dialled = {0};
    int fd = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0) {
        if (errno == EMFILE || errno == ENFILE)
            usleep(10000); /* the connection stays pending: do not spin on it */
        return false;
    }
    struct connection *connection = xalloc(sizeof(*connection));
    *connection = (struct connection){
        .door = listener->door, .client = fd, .server = -1, .to.port = listener->far_port};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (listener->door == DOOR_DIRECT &&
        getsockname(fd, &dialled.any, &(socklen_t){sizeof(dialled)}) == 0 &&
        address_from_socket(&dialled.any, &connection->to)) {
        if (takes_localhost(&connection->to.address) && is_host_port(listener->port))
            connection->door = DOOR_HOST_PORT;
        listeners_name_of(&connection->to);
    }
    connection_start(connection);
    return true;
}

int listeners_add_host_port(uint16_t port, struct error *err)
{
    struct error unused;
    struct endpoint here = local("127.0.0.1", port), anywhere = local("0.0.0.0", port);
    /* Where the filter has the port already, its listener serves both. */
    if ((find(&here, DOOR_DIRECT) || find(&anywhere, DOOR_DIRECT)) && !is_host_port(port) &&
        listener_count < LISTENERS_MAX)
        listeners[listener_count++] =
            (struct listener){-1, DOOR_HOST_PORT, here.address, port, port, 0};
    if (open_in_box(here, DOOR_HOST_PORT, err) < 0) {
        if (err->code == EACCES)
            error_append(err, "with the setuid helper, a port below 1024 needs a filtered box; "
                              "--allow-net '' makes one that allows no host");
        else if (err->code == EADDRINUSE)
            error_append(err, "stop what uses it there");
        return -1;
    }
    open_in_box(local("::1", port), DOOR_HOST_PORT, &unused);
    return 0;
}

int listeners_publish(int socket, uint16_t host_port, uint16_t box_port, struct error *err)
{
    autoclose int owned = socket;
    for (const struct listener *each = listeners; each < listeners + listener_count; each++)
        if (each->door != DOOR_PUBLISHED && each->door != DOOR_DNS && each->port == box_port &&
            takes_localhost(&each->address))
            return fail(err,
                        "port %u in the box leads out of it, so no server there can have it; run "
                        "the server on another port",
                        box_port);
    if (listener_count == LISTENERS_MAX || io_set_blocking(owned, false) < 0)
        return fail(err, "cannot take another port");
    listeners[listener_count++] = (struct listener){
        fd_take(&owned), DOOR_PUBLISHED, IN6ADDR_ANY_INIT, host_port, box_port, 0};
    return 0;
}

int listeners_remove(enum door door, uint16_t port)
{
    int removed = 0;
    /* The host's port tells one apart; the box's counts only where that names none. */
    for (int far = 0; far < 2 && !removed; far++) {
        for (size_t i = listener_count; i-- > 0;) {
            if (listeners[i].door != door ||
                (far ? listeners[i].far_port : listeners[i].port) != port)
                continue;
            drop(&listeners[i]);
            removed++;
        }
    }
    if (door == DOOR_HOST_PORT)
        rules_end_host_port(port);
    return removed;
}

cJSON *listeners_ports(void)
{
    cJSON *list = cJSON_CreateArray();
    for (const struct listener *each = listeners; each < listeners + listener_count; each++) {
        bool published = each->door == DOOR_PUBLISHED;
        if (!published && (each->door != DOOR_HOST_PORT || !IN6_IS_ADDR_V4MAPPED(&each->address)))
            continue;
        cJSON *entry = cJSON_CreateObject();
        json_set_string(entry, "kind", published ? "publish" : "host-port");
        json_set_int(entry, "host_port", each->port);
        json_set_int(entry, "box_port", each->far_port);
        cJSON_AddItemToArray(list, entry);
    }
    return list;
}

size_t listeners_watch(struct pollfd *watched)
{
    for (size_t i = 0; i < listener_count; i++)
        watched[i] = (struct pollfd){listeners[i].socket, POLLIN, 0};
    return listener_count;
}

void listeners_serve(const struct pollfd *watched, size_t count)
{
    int resolver = -1;
    for (size_t i = 0; i < count; i++) {
        if (watched[i].revents && listeners[i].door == DOOR_DNS)
            resolver = listeners[i].socket;
        else if (watched[i].revents)
            for (int n = 0; n < ACCEPTS_AT_ONCE && accept_one(&listeners[i]); n++)
                continue;
    }
    /* Last, as a query can change the listeners. */
    if (resolver >= 0)
        answer_query(resolver);
}
