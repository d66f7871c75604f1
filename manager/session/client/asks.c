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
    ASKED_AT_ONCE = 256 /* within the usual limit of open files */
};

/* The list stays in the order in which they were asked. */
static cJSON *add_copy(cJSON *all, const cJSON *ask, const char *name)
{
    static const char *const of_log[] = {"event", "time", "version"};
    cJSON *entry = cJSON_Duplicate(ask, true);
    int place = 0;
    for (size_t i = 0; i < COUNT(of_log); i++)
        json_set(entry, of_log[i], NULL);
    json_set_string(entry, "box", name);
    for (const cJSON *each = all->child;
         each && json_int(each, "asked", 0) <= json_int(ask, "asked", 0); each = each->next)
        place++;
    cJSON_InsertItemInArray(all, place, entry);
    return entry;
}

void asks_add_of_box(cJSON *all, const cJSON *asks, const char *name, const char *id,
                     const char *path)
{
    const cJSON *ask;
    cJSON_ArrayForEach (ask, asks) {
        cJSON *entry = add_copy(all, ask, name);
        json_set_string(entry, "box_id", id);
        json_set_string(entry, "path", path);
        json_set(entry, "socket", NULL);
    }
}

static void list_sockets(const char *folder, struct strv *paths)
{
    autoclose int dir = dir_open(AT_FDCWD, folder);
    autostrv struct strv names = {0};
    struct stat info;
    if (dir >= 0 && fstat(dir, &info) == 0 && info.st_uid == getuid())
        dir_list(dir, SOCKETS_MAX, &names);
    strv_each (name, &names)
        if (text_starts(name, RUN_SOCKET_PREFIX) || text_starts(name, CALL_SOCKET_PREFIX))
            strv_add_owned(paths, path_join(folder, name));
}

static int send_list(const char *path)
{
    static const char request[] = "{\"op\":\"list\"}";
    int socket = client_dial(path);
    bool is_deaf = socket < 0 && errno == ECONNREFUSED;
    /* One whose owner lives is about to listen. */
    pid_t owner = (pid_t)strtol(path_name(path) + strcspn(path_name(path), "0123456789"), NULL, 10);
    if (is_deaf && kill(owner, 0) < 0)
        unlink(path);
    if (socket >= 0)
        wire_send(socket, MSG_NET_REQUEST, request, strlen(request));
    return socket;
}

static void hear(cJSON *all, const char *path, int socket, int64_t deadline)
{
    autoclient struct client client = {.socket = socket};
    autofree char *run = xstrndup(path_name(path), strcspn(path_name(path), "."));
    struct error unused;
    int left = (int)MAX(deadline - io_clock_ms(), 0);
    struct message *answer = socket < 0 ? NULL : client_receive(&client, left, &unused);
    autojson cJSON *state = answer ? json_parse(answer->data, answer->len, &unused) : NULL;
    const cJSON *asks = json_get(state, "asks"), *ask;
    cJSON_ArrayForEach (ask, asks) {
        const char *name = asks_is_call(ask) ? path_name(json_string(ask, "path", "run")) : run;
        json_set_string(add_copy(all, ask, name), "socket", path);
    }
}

void asks_add_loose(cJSON *all, const struct places *places, int timeout_ms)
{
    autostrv struct strv folders = {0}, paths = {0};
    places_socket_folders(places, &folders);
    strv_each (folder, &folders)
        list_sockets(folder, &paths);
    for (size_t first = 0; first < paths.count; first += ASKED_AT_ONCE) {
        size_t count = MIN(paths.count - first, ASKED_AT_ONCE);
        int sockets[ASKED_AT_ONCE];
        for (size_t i = 0; i < count; i++)
            sockets[i] = send_list(paths.items[first + i]);
        int64_t deadline = io_clock_ms() + timeout_ms;
        for (size_t i = 0; i < count; i++)
            hear(all, paths.items[first + i], sockets[i], deadline);
    }
}

const cJSON *asks_find(const cJSON *all, const char *id)
{
    const cJSON *ask;
    cJSON_ArrayForEach (ask, all)
        if (text_is(json_string(ask, "id", ""), id))
            return ask;
    return NULL;
}

char *asks_subject(const cJSON *ask)
{
    return asks_is_call(ask) ? events_call(ask) : xstrdup(events_place(ask).text);
}
