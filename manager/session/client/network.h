/* Starting and steering a box's proxy. */
#pragma once

#include "sandbox/plan/plan.h"
#include "session/client/client.h"

/* Reads the secrets' values, adds their placeholders and the box's authority to the plan, and
 * returns the proxy's configuration in `*config`; which stays NULL if the box needs no proxy. */
int network_prepare(const struct layers_input *input, const struct layers *layers,
                    struct plan *plan, cJSON **config, struct error *err);

struct proxy {
    pid_t pid;
    int socket;  /* the owner's: closing it ends the proxy */
    int factory; /* to be sent to init with MSG_NEW_FACTORY, and closed */
};

int network_spawn(struct proxy *proxy, struct error *err);

/* A connection to the proxy of the box that `box` has greeted, which is started if need be. */
int network_connect(struct client *box, struct client *proxy, struct error *err);

/* Sends the operation `op`, with `request` (which may be NULL) and `fd` (or -1). */
cJSON *network_ask(struct client *proxy, const char *op, cJSON *request, int fd, struct error *err);

/* Configures a new proxy and opens the policy's ports. `listener` is for answers, or -1. */
int network_configure(struct client *proxy, cJSON *config, int listener,
                      const struct policy *policy, struct strv *notices, struct error *err);

/* Each returns the port as `box port ls` shows it. In a box that has the host's network, a port
 * that keeps its number needs no proxy. */
cJSON *network_publish(struct client *proxy, const char *ports, bool shares_network,
                       struct error *err);
cJSON *network_host_port(struct client *proxy, const char *port, bool shares_network,
                         struct error *err);

/* A line for the user. */
NEVER_NULL char *network_port_text(const cJSON *port);

/* net_secrets.c */

/* Adds a secret to the configuration, and returns its placeholder. */
char *network_add_secret(cJSON *config, const char *name, const char *value,
                         const struct strv *hosts, struct error *err);
int network_read_secrets(const struct layers_input *input, const struct policy *policy,
                         struct plan *plan, cJSON *config, struct error *err);

/* For a box that has no use for them, as it has no network: keeps their variables out. */
void network_withhold_secrets(const struct policy *policy, struct plan *plan);

/* If there are secrets: makes the box's authority, and has the box trust it. */
int network_add_authority(struct plan *plan, cJSON *config, struct error *err);

/* net_upstream.c: the user's own proxies, from the environment. */
int network_add_upstream(cJSON *config, struct error *err);
