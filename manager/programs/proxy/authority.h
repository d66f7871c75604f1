/* The certificates with which the proxy intercepts TLS. A box gets a new certificate authority at
 * each start, and only that box trusts it. */
#pragma once

#include "session/net/hosts.h"

#include <openssl/types.h>

/* Prints a new authority's private key and then its certificate to stdout, as PEM. Returns whether
 * that has worked. */
bool authority_create(void);

/* Returns a new certificate for `host` and `key`, signed by the authority, or NULL. */
X509 *authority_issue(X509 *authority, EVP_PKEY *authority_key, EVP_PKEY *key,
                      const struct endpoint *host);
