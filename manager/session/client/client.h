/* A connection to a box's supervisor. */
#pragma once

#include "base/json.h"
#include "base/wire.h"
#include "registry/run_lock.h"
#include "session/client/running_box.h"
#include "session/protocol/messages.h"

struct client {
    int socket;
    struct wire_reader reader;
    struct running_box *box; /* from the greeting; NULL before that */
};

#define CLIENT_NONE \
    { \
        .socket = -1 \
    }
#define autoclient CLEANUP(client_close)

void client_close(struct client *client);

/* Opens a socket by a path of any length, without waiting. -1 with errno. */
int client_dial(const char *path);

/* Opens a box's socket, first having its supervisor make a new one if that is gone. -1 with errno:
 * ESRCH if the box is stopped, stopping or not yet started. */
int client_reach(const struct places *places, const char *id, struct run_holder *holder);

/* Connects and greets, waiting for a box that is starting or stopping. Fails with the code ESRCH
 * if the box does not run. While a greeted client is connected, the box stays up. */
int client_connect(const struct places *places, const char *id, struct client *client,
                   struct error *err);

/* Greets on a socket that is connected already. The code is ECONNRESET if the box has just ended.
 */
int client_greet(struct client *client, struct error *err);

/* The next message, with MSG_ERROR turned into an error. */
struct message *client_receive(struct client *client, int timeout_ms, struct error *err);

/* Sends a request, which may be NULL. If that fails, the reason is waiting to be received. */
void client_send(struct client *client, unsigned type, const cJSON *request);

/* Sends a request and receives the answer. */
struct message *client_ask(struct client *client, unsigned type, const cJSON *request,
                           int timeout_ms, struct error *err);

/* Likewise, where the answer is JSON. */
cJSON *client_ask_json(struct client *client, unsigned type, const cJSON *request,
                       struct error *err);

/* Ends the box and waits until it is gone. Returns 1 if it ran, else 0. */
int client_stop(const struct places *places, const char *id, struct error *err);

/* Stops the box if it runs, and takes its run lock, so that it stays stopped. */
int client_hold_stopped(const struct places *places, const char *id, struct error *err);

enum {
    CLIENT_PATIENCE_MS = 20000
};
