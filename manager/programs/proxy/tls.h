/* TLS for the hosts that have a secret: the box's own authority towards the box, and verification
 * towards the server. */
#pragma once

#include "programs/proxy/proxy.h"

#include <openssl/types.h>

/* authority.c */

/* Prints a new authority's key and then its certificate, as PEM. */
int authority_create(void);

/* A certificate for one host and `key`. */
X509 *authority_issue(X509 *authority, EVP_PKEY *authority_key, EVP_PKEY *key,
                      const struct endpoint *host);

/* intercept.c */

/* Only notes the settings: OpenSSL's slow start waits for the first connection that needs it. */
void intercept_load(const cJSON *config);

/* Takes the TLS connection that the client is about to open, and fills in its requests. */
void intercept_run(struct connection *connection);
