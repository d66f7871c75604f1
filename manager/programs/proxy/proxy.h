/* The parts of box-proxy. The main thread serves control requests, DNS and the listeners; each
 * connection has a thread of its own, in which it may wait for a resolver or for the user. */
#pragma once

#include "base/json.h"
#include "programs/proxy/secret.h"
#include "session/net/address.h"

#include <poll.h>

enum {
    CONNECTIONS_MAX = 4096,
    LISTENERS_MAX = 1024,
    HANDSHAKE_MS = 30000
};

/* What a listener's connections are for. */
enum door {
    DOOR_PROXY,     /* in the box: HTTP and SOCKS5 */
    DOOR_DIRECT,    /* in the box: the address that was dialled tells the destination */
    DOOR_HOST_PORT, /* in the box: the same port on the host's loopback */
    DOOR_PUBLISHED, /* on the host: a port on the box's loopback */
    DOOR_DNS,
};

struct connection {
    struct connection *next, **link;
    enum door door;
    int client, server;
    struct endpoint to;
    struct endpoint dialled; /* the address, once there is one */
    bool is_admitted;
    bool via_upstream; /* `server` is an HTTP proxy that expects an absolute URL */
};

/* main.c: tells the owner, from any thread. Takes the object over. */
void proxy_report(const char *kind, cJSON *event);
cJSON *proxy_event(const struct endpoint *about);
extern struct secret_list proxy_secrets;

/* confine.c */
int confine_proxy(const struct strv *readable, struct error *err);

/* rules.c */

int rules_load(const cJSON *config, struct error *err);
int rules_change(const char *pattern, bool allow, struct error *err);

/* May wait for the user. A refusal's text is for the client, and its code is EPERM. */
int rules_admit(const struct endpoint *to, struct error *err);
int rules_admit_address(const struct endpoint *to, const struct endpoint *address,
                        const char *special, struct error *err);

/* Once it is connected. From then on a new denial ends it. */
int rules_confirm(struct connection *connection, struct error *err);

/* The name with each port that is listed for it; for NULL, the listed addresses that have a port.
 */
size_t rules_doors(const struct endpoint *name, struct endpoint *doors, size_t room);

cJSON *rules_questions(void);

/* `scope` is "once", or else the answer becomes a rule. Returns the question. */
cJSON *rules_answer(const cJSON *request, struct error *err);

/* False if there are too many. */
bool rules_track(struct connection *connection);
void rules_forget(struct connection *connection);
void rules_end_host_port(uint16_t port);

/* listeners.c */

int listeners_open_filter(struct error *err);
void listeners_refresh(void);
int listeners_add_host_port(uint16_t port, struct error *err);
int listeners_publish(int socket, uint16_t host_port, uint16_t box_port, struct error *err);
int listeners_remove(enum door door, uint16_t port);
cJSON *listeners_ports(void);
size_t listeners_watch(struct pollfd *watched);
void listeners_serve(const struct pollfd *watched, size_t count);

/* Turns a stand-in address into its name, from any thread. */
void listeners_name_of(struct endpoint *endpoint);

/* A new socket in the box's network, from any thread. -1 with errno. */
int listeners_box_socket(int family, int type);

/* connection.c: starts its thread, which frees it. */
void connection_start(struct connection *connection);

/* dial.c */

int dial_load(const cJSON *config, struct error *err);

/* Resolves once, checks the address and connects to that; or goes through the user's own proxy. */
int dial_out(struct connection *connection, bool plain_http, struct error *err);

/* Connects to a port on the loopback of the box, or of the host. */
int dial_loopback(uint16_t port, bool in_box);

/* The Proxy-Authorization for a connection that is `via_upstream`, or NULL. */
const char *dial_upstream_credentials(void);

/* Reads up to and including an empty line, and not a byte more. */
int dial_read_head(int socket, struct buf *head);
