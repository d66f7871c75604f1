/* Explains whether a box can reach a host, and why. This goes by the rules alone, and resolves no
 * name. It describes the same box as the operations in explain.h. */
#pragma once

#include "ops/context.h"
#include "session/net/hosts.h"

struct explain_host_request {
    const char *box;
    const char *host; /* HOST[:PORT], without a wildcard; the default port is 443 */
};

enum host_access {
    HOST_ACCESS_REACHABLE,
    HOST_ACCESS_ASKED, /* a connection waits for the user's answer */
    HOST_ACCESS_DENIED,
};

struct explain_host_result {
    struct endpoint endpoint;
    enum host_access access;

    char *rule;         /* the deciding rule as a flag; NULL if it is the base policy */
    char *layer;        /* where that comes from */
    const char *remark; /* what the rule does not make plain, or NULL */
    char *change;       /* how to get the other answer */

    struct strv secrets; /* the names of those that the proxy puts into requests to this host */
};

#define autoexplainhost CLEANUP(explain_host_result_free)

void explain_host_result_free(struct explain_host_result *result);

int op_explain_host(struct op_context *op, const struct explain_host_request *request,
                    struct explain_host_result *result, struct error *err);
