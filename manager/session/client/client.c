#include "session/client/client.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    RETRY_US = 3000,
    RELISTEN_MS = 250,
    STOP_PATIENCE_MS = 5000
};

void client_close(struct client *client)
{
    fd_close(&client->socket);
    wire_reader_free(&client->reader);
    if (client->box)
        running_box_free(client->box);
    mem_free(&client->box);
}

int client_dial(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    bool fits = strlen(path) < sizeof(address.sun_path);
    autoclose int file = fits ? -1 : open(path, O_PATH | O_CLOEXEC);
    if (!fits && file < 0)
        return -1;
    if (fits)
        memcpy(address.sun_path, path, strlen(path));
    else
        snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
    autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || !*path || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return -1;
    return fd_take(&fd);
}

int client_reach(const struct places *places, const char *id, struct run_holder *holder)
{
    int64_t deadline = 0;
    for (; run_lock_is_held(places, id, holder) && *holder->socket_path; usleep(RETRY_US)) {
        int socket = client_dial(holder->socket_path);
        if (socket >= 0 || errno == EAGAIN || (deadline && io_clock_ms() > deadline))
            return socket;
        /* The runtime folder goes with the user's last logout, and the box does not. */
        if (!deadline && holder->supervisor > 0 && kill(holder->supervisor, SIGUSR1) < 0)
            break;
        deadline = deadline ? deadline : io_clock_ms() + RELISTEN_MS;
    }
    errno = ESRCH;
    return -1;
}

struct message *client_receive(struct client *client, int timeout_ms, struct error *err)
{
    struct message *message = wire_receive(&client->reader, client->socket, timeout_ms);
    int code = errno;
    if (message && message->type != MSG_ERROR)
        return message;
    if (message) {
        error_set(err, "%.*s", (int)message->len, message->data);
        return NULL;
    }
    error_set(err, code == ETIMEDOUT ? "the box does not answer; `box stop` ends it"
                                     : "the box has stopped");
    err->code = code;
    return NULL;
}

void client_send(struct client *client, unsigned type, const cJSON *request)
{
    autofree char *text = request ? json_print(request, false) : xstrdup("{}");
    wire_send(client->socket, type, text, strlen(text));
}

struct message *client_ask(struct client *client, unsigned type, const cJSON *request,
                           int timeout_ms, struct error *err)
{
    client_send(client, type, request);
    return client_receive(client, timeout_ms, err);
}

cJSON *client_ask_json(struct client *client, unsigned type, const cJSON *request,
                       struct error *err)
{
    struct message *answer = client_ask(client, type, request, CLIENT_PATIENCE_MS, err);
    return answer ? json_parse(answer->data, answer->len, err) : NULL;
}

int client_greet(struct client *client, struct error *err)
{
    autojson cJSON *hello = cJSON_CreateObject();
    json_set_int(hello, "protocol", PROTOCOL_VERSION);
    autojson cJSON *greeting = client_ask_json(client, MSG_HELLO, hello, err);
    if (!greeting)
        return -1;
    /* Each release speaks all earlier versions, but cannot know later ones. */
    if (json_int(greeting, "protocol", 0) > PROTOCOL_VERSION)
        return fail(err, "a newer release of box started this box; use that one, or `box stop`");
    client->box = xalloc(sizeof(*client->box));
    return running_box_from_json(greeting, client->box, err);
}

int client_connect(const struct places *places, const char *id, struct client *client,
                   struct error *err)
{
    struct run_holder holder;
    for (int64_t deadline = io_clock_ms() + CLIENT_PATIENCE_MS;
         run_lock_is_held(places, id, &holder); usleep(RETRY_US)) {
        client->socket = client_dial(holder.socket_path);
        if (client->socket < 0)
            client->socket = client_reach(places, id, &holder);
        if (client->socket >= 0) {
            if (client_greet(client, err) == 0)
                return 0;
            client_close(client);
            if (err->code != ECONNRESET)
                return -1;
        }
        if (io_clock_ms() > deadline && !*holder.socket_path)
            return fail(err, "the box is still being started, stopped or deleted; try again");
        if (io_clock_ms() > deadline)
            return fail(err, "the box runs, but its socket %s is gone; `box stop` ends it",
                        holder.socket_path);
    }
    error_set(err, "the box is not running");
    err->code = ESRCH;
    return -1;
}

int client_stop(const struct places *places, const char *id, struct error *err)
{
    struct run_holder holder;
    pid_t asked = 0;
    int64_t start = io_clock_ms();
    /* The lock shows that the id is still the supervisor's. One that has since started stays. */
    for (; run_lock_is_held(places, id, &holder); usleep(RETRY_US)) {
        int64_t waited = io_clock_ms() - start;
        if (asked && holder.supervisor != asked)
            break;
        if (waited > CLIENT_PATIENCE_MS && !asked)
            return fail(err, "the box is still being started or deleted; try again");
        if (waited > CLIENT_PATIENCE_MS)
            return fail(err, "the box does not stop: process %d is stuck", holder.supervisor);
        if (holder.supervisor <= 0)
            continue;
        autoclose int socket = asked ? -1 : client_dial(holder.socket_path);
        if (!asked && (socket < 0 || wire_send(socket, MSG_STOP, NULL, 0) < 0))
            kill(holder.supervisor, SIGTERM);
        else if (waited > STOP_PATIENCE_MS)
            kill(holder.supervisor, SIGKILL);
        asked = holder.supervisor;
    }
    return asked != 0;
}

int client_hold_stopped(const struct places *places, const char *id, struct error *err)
{
    for (int64_t deadline = io_clock_ms() + CLIENT_PATIENCE_MS; io_clock_ms() < deadline;) {
        int lock = run_lock_take(places, id, err);
        if (lock >= 0 || err->code != EAGAIN)
            return lock;
        if (client_stop(places, id, err) < 0)
            return -1;
    }
    return fail(err, "something keeps starting the box; end that first");
}
