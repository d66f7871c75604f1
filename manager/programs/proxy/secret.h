/* Secrets that the box knows only by placeholder. The list is fixed before the first connection. */
#pragma once

#include "base/json.h"
#include "programs/proxy/http.h"
#include "session/net/hosts.h"

enum {
    SECRET_USES_MAX = 16
};

struct secret {
    char *placeholder, *value;
    struct host_list hosts;
    struct strv telltales; /* how the value looks in an answer */
};

struct secret_list {
    struct secret *items;
    size_t count;
};

/* From an array of objects with "placeholder", "value" and "hosts". */
int secret_list_load(struct secret_list *list, const cJSON *array, struct error *err);
bool secret_list_wants(const struct secret_list *list, const struct endpoint *server);

/* Puts the values that are meant for this server into the request's headers, also within base64.
 * Past SECRET_USES_MAX uses of one, its placeholder stays. */
void secret_list_insert(const struct secret_list *list, const struct endpoint *server,
                        struct http_request *request);

/* Overwrites the values where a server's answer repeats them, plainly or in base64. `tail` carries
 * the end of one piece to the next. No byte is held back: to wait on what may be a value's start
 * would stall streams, and would let a box guess the value letter by letter. */
void secret_list_scrub(const struct secret_list *list, struct buf *tail, char *bytes, size_t len);
