/* Forwards ports between a running box and the host's loopback. Nothing here is saved. */
#pragma once

#include "ops/context.h"

enum forward_direction {
    FORWARD_INTO_BOX, /* the host reaches a server in the box, as with --publish */
    FORWARD_TO_HOST,  /* the box reaches a server on the host, as with --host-port */
};

struct forwarded_port {
    enum forward_direction direction;
    uint16_t host_port;
    uint16_t box_port;
};

struct add_port_request {
    const char *box;

    /* Into the box, a `host_port` of 0 picks a free one. To the host, only `box_port` counts, since
     * the port has the same number on both sides. */
    struct forwarded_port port;
};

/* The result is the port as it has been set up. */
int op_add_port(struct op_context *op, const struct add_port_request *request,
                struct forwarded_port *result, struct error *err);

struct remove_port_request {
    const char *box;
    uint16_t host_port;
};

/* Stops forwarding a port, in whichever direction. Fails if it is not forwarded. */
int op_remove_port(struct op_context *op, const struct remove_port_request *request,
                   struct error *err);

struct list_ports_request {
    const char *box;
};

struct port_list {
    struct forwarded_port *items;
    size_t count;
};

#define autoportlist CLEANUP(port_list_free)

void port_list_free(struct port_list *list);

int op_list_ports(struct op_context *op, const struct list_ports_request *request,
                  struct port_list *result, struct error *err);
