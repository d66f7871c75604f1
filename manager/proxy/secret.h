/* Secrets that the box knows only by placeholder. The list is fixed before the first connection. */
#pragma once

#include "base/json.h"
#include "net/hosts.h"
#include "proxy/http.h"

struct secret {
    char *placeholder, *value;
    struct host_list hosts;
};

struct secret_list {
    struct secret *items;
    size_t count;
};

/* From an array of objects with "placeholder", "value" and "hosts". */
int secret_list_load(struct secret_list *list, const cJSON *array, struct error *err);
bool secret_list_wants(const struct secret_list *list, const struct endpoint *server);

/* Puts the values that are meant for this server into the request's headers, also within base64. */
void secret_list_insert(const struct secret_list *list, const struct endpoint *server,
                        struct http_request *request);

/* Overwrites the values where a server's answer repeats them, without holding any byte back. `tail`
 * carries the end of one piece to the next. */
void secret_list_scrub(const struct secret_list *list, struct buf *tail, char *bytes, size_t len);
