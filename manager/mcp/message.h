/* JSON-RPC 2.0 messages, one on each line. */
#pragma once

#include "base/buf.h"
#include "base/json.h"

enum {
    RPC_MESSAGE_MAX = 16 << 20,
    RPC_ID_MAX = 1024
};

enum rpc_fault {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
};

struct rpc_message {
    int fault; /* 0, or an enum rpc_fault that `err` explains */
    struct error err;
    cJSON *json;
    size_t size;
    cJSON *id;           /* NULL for a notification, and for a fault that shows none */
    const char *method;  /* NULL for a response */
    const cJSON *params; /* an object, or NULL */
};

#define autorpc CLEANUP(rpc_message_free)

/* Looks for the id in a line that cannot be parsed, so that its sender does not wait for ever. */
struct rpc_id_search {
    size_t depth;
    bool in_string, escaped, in_id;
    struct buf piece; /* the key or value that is being read in the outermost object */
    cJSON *id;
};

/* Zero is a fresh one. */
struct rpc_reader {
    size_t max; /* 0: RPC_MESSAGE_MAX */
    struct buf line;
    bool is_oversized;
    struct rpc_id_search search;
};

/* Takes the next message off the bytes from *at to `end`. False once they are used up: the reader
 * then holds any unfinished line. */
bool rpc_next(struct rpc_reader *reader, const char **at, const char *end,
              struct rpc_message *message);
void rpc_reader_free(struct rpc_reader *reader);
void rpc_message_free(struct rpc_message *message);

/* Append one line. The first takes `result` over. */
void rpc_add_result(struct buf *out, const cJSON *id, cJSON *result);
void rpc_add_error(struct buf *out, const cJSON *id, int fault, const char *text);
