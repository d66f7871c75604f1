/* Intercepts TLS to the hosts that have a secret, to put the secret into each request. The client
 * gets a certificate from the box's own authority, and the server's certificate is verified.
 *
 * A secret goes only to a server that has proved the name which the client has given three times
 * alike: as the destination, in the TLS handshake, and in each request's Host header. */
#pragma once

#include "base/json.h"
#include "programs/proxy/connection.h"

/* Call both before there are other threads. The first only stores the settings: OpenSSL is slow to
 * start, so that waits for the first connection that needs it. */
void intercept_load_certificates(const cJSON *config);
int intercept_load_secrets(const cJSON *config, struct error *err);

bool intercept_has_secret_for(const struct endpoint *server);

/* Accepts the TLS handshake that the client has begun, and relays until the connection is over. */
void intercept_run(struct connection *connection);
