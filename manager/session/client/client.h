/* A connection to a box's supervisor, and stopping a box.
 *
 * A connection begins with a "greeting", in which the supervisor answers with the description of
 * its box (running_box.h). */
#pragma once

#include "base/json.h"
#include "base/wire.h"
#include "registry/run_lock.h"
#include "session/client/running_box.h"
#include "session/protocol/messages.h"

enum {
    CLIENT_PATIENCE_MS = 20000 /* how long a client waits for an answer, a start or a stop */
};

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

/* Connects to a socket by a path of any length, without waiting. Returns it, or -1 with errno. */
int client_dial(const char *path);

/* Connects to a box's socket without greeting. If the socket's file is gone, it first has the
 * supervisor make a new one. Returns the socket, or -1 with errno: ESRCH if the box is stopped,
 * stopping or not yet started. */
int client_reach(const struct places *places, const char *id, struct run_holder *holder);

/* Connects and greets, waiting for a box that is starting or stopping. Fails with the code ESRCH
 * if the box does not run. While a greeted client is connected, the box stays up. */
int client_connect(const struct places *places, const char *id, struct client *client,
                   struct error *err);

/* Greets on a connected socket, and sets `box`. The code is ECONNRESET if the box has just ended.
 */
int client_greet(struct client *client, struct error *err);

/* Returns the next message, which lasts until the next call. On failure it returns NULL: with the
 * code ETIMEDOUT or ECONNRESET, or with the text of a MSG_ERROR and the code 0. */
struct message *client_receive(struct client *client, int timeout_ms, struct error *err);

/* Sends a request, which may be NULL. If sending fails, the next client_receive says why. */
void client_send(struct client *client, unsigned type, const cJSON *request);

/* Sends a request and receives the answer. */
struct message *client_ask(struct client *client, unsigned type, const cJSON *request,
                           int timeout_ms, struct error *err);

/* Likewise, where the answer is JSON. The caller frees it. */
cJSON *client_ask_json(struct client *client, unsigned type, const cJSON *request,
                       struct error *err);

/* Ends the box and waits until it is gone. Returns 1 if it was running, 0 if not, or -1. */
int client_stop(const struct places *places, const char *id, struct error *err);

/* Stops the box if it runs, and returns its run lock: until that is closed, it stays stopped. */
int client_hold_stopped(const struct places *places, const char *id, struct error *err);
