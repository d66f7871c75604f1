#include "session/client/asks.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "session/client/client.h"
#include "session/log/events.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SOCKETS_MAX = 1 << 16,
    BATCH_MAX = 256 /* sockets that are open at once: within the usual limit of open files */
};

/* Takes `json` over. */
static struct ask ask_from_json(cJSON *json)
{
    struct ask ask = {
        .json = json,
        .id = json_string(json, "id", ""),
        .box_name = json_string(json, "box", ""),
        .box_id = json_string(json, "box_id", NULL),
        .path = json_string(json, "path", NULL),
        .socket = json_string(json, "socket", NULL),
        .asked = json_int(json, "asked", 0),
        .expires = json_int(json, "expires", 0),
        .is_call = asks_is_call(json),
    };

    if (ask.is_call) {
        ask.subject = events_call(json);
        ask.tool = json_string(json, "tool", "");
        ask.actor = json_string(json, "actor", "");
        ask.risk = json_string(json, "risk", "");
    } else {
        ask.subject = xstrdup(events_place(json).text);
    }
    return ask;
}

void ask_copy(const struct ask *original, struct ask *copy)
{
    *copy = ask_from_json(cJSON_Duplicate(original->json, true));
}

void ask_free(struct ask *ask)
{
    cJSON_Delete(ask->json);
    free(ask->subject);
    *ask = (struct ask){0};
}

void ask_list_free(struct ask_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        ask_free(&list->items[i]);
    free(list->items);
    *list = (struct ask_list){0};
}

/* Takes the question over, and puts it after all that are at least as old. */
static void insert_by_age(struct ask_list *list, struct ask ask)
{
    list->items = xresize(list->items, list->count + 1, sizeof(*list->items));

    size_t index = list->count;
    while (index > 0 && list->items[index - 1].asked > ask.asked) {
        list->items[index] = list->items[index - 1];
        index--;
    }

    list->items[index] = ask;
    list->count++;
}

void ask_list_add(struct ask_list *list, const struct ask *ask)
{
    struct ask copy;
    ask_copy(ask, &copy);
    insert_by_age(list, copy);
}

const struct ask *ask_list_find(const struct ask_list *list, const char *id)
{
    for (size_t i = 0; i < list->count; i++) {
        if (text_is(list->items[i].id, id))
            return &list->items[i];
    }
    return NULL;
}

/* Copies a question as it was received, without the keys that it has as an entry of the log. */
static cJSON *copy_received(const cJSON *received, const char *box_name)
{
    cJSON *json = cJSON_Duplicate(received, true);
    json_set(json, "event", NULL);
    json_set(json, "time", NULL);
    json_set(json, "version", NULL);
    json_set_string(json, "box", box_name);
    return json;
}

void ask_list_add_from_status(struct ask_list *list, const cJSON *status, const char *box_name,
                              const char *box_id, const char *path)
{
    const cJSON *all_received = json_get(status, "asks");
    const cJSON *received;
    cJSON_ArrayForEach (received, all_received) {
        cJSON *json = copy_received(received, box_name);
        json_set_string(json, "box_id", box_id);
        json_set_string(json, "path", path);

        /* The question must not choose where its answer goes. */
        json_set(json, "socket", NULL);
        insert_by_age(list, ask_from_json(json));
    }
}

/* Adds the path of each socket for questions in a folder, if that folder is the user's own. */
static void list_sockets(const char *folder, struct strv *paths)
{
    autoclose int dir = dir_open(AT_FDCWD, folder);
    if (dir < 0)
        return;

    struct stat info;
    if (fstat(dir, &info) < 0 || info.st_uid != getuid())
        return;

    autostrv struct strv names = {0};
    dir_list(dir, SOCKETS_MAX, &names);
    strv_each (name, &names) {
        if (text_starts(name, RUN_SOCKET_PREFIX) || text_starts(name, CALL_SOCKET_PREFIX))
            strv_add_owned(paths, path_join(folder, name));
    }
}

/* For a socket on which nobody listens. If its owner is alive, that is about to listen. */
static void remove_if_abandoned(const char *path)
{
    const char *name = path_name(path);
    const char *digits = name + strcspn(name, "0123456789");
    pid_t owner = (pid_t)strtol(digits, NULL, 10);

    if (kill(owner, 0) < 0)
        unlink(path);
}

/* Connects and requests the list of questions. Returns the socket, or -1. */
static int request_questions(const char *path)
{
    static const char request[] = "{\"op\":\"list\"}";

    int socket = client_dial(path);
    if (socket < 0) {
        if (errno == ECONNREFUSED)
            remove_if_abandoned(path);
        return -1;
    }

    wire_send(socket, MSG_NET_REQUEST, request, strlen(request));
    return socket;
}

/* Adds the questions in the reply, and closes the socket. */
static void receive_questions(struct ask_list *list, const char *path, int socket, int64_t deadline)
{
    autoclient struct client client = {.socket = socket};
    struct error ignored;
    int left_ms = (int)MAX(deadline - io_clock_ms(), 0);
    struct message *message = client_receive(&client, left_ms, &ignored);
    if (!message)
        return;

    /* A throw-away box has no name, so it goes by that of its socket, such as "run-1234". */
    const char *socket_name = path_name(path);
    autofree char *run_name = xstrndup(socket_name, strcspn(socket_name, "."));

    autojson cJSON *reply = json_parse(message->data, message->len, &ignored);
    const cJSON *all_received = json_get(reply, "asks");
    const cJSON *received;
    cJSON_ArrayForEach (received, all_received) {
        const char *box_name = run_name;
        if (asks_is_call(received))
            box_name = path_name(json_string(received, "path", "run"));

        cJSON *json = copy_received(received, box_name);
        json_set_string(json, "socket", path);
        insert_by_age(list, ask_from_json(json));
    }
}

/* Sends all requests before it reads any reply, so that the sockets share one timeout. */
static void query_batch(struct ask_list *list, char *const *paths, size_t count, int timeout_ms)
{
    int sockets[BATCH_MAX];
    for (size_t i = 0; i < count; i++)
        sockets[i] = request_questions(paths[i]);

    int64_t deadline = io_clock_ms() + timeout_ms;
    for (size_t i = 0; i < count; i++) {
        if (sockets[i] >= 0)
            receive_questions(list, paths[i], sockets[i], deadline);
    }
}

void ask_list_add_from_sockets(struct ask_list *list, const struct places *places, int timeout_ms)
{
    autostrv struct strv folders = {0};
    places_socket_folders(places, &folders);

    autostrv struct strv paths = {0};
    strv_each (folder, &folders)
        list_sockets(folder, &paths);

    for (size_t first = 0; first < paths.count; first += BATCH_MAX) {
        size_t count = MIN(paths.count - first, BATCH_MAX);
        query_batch(list, paths.items + first, count, timeout_ms);
    }
}
