/* box-proxy: a box's only way out, and the way in for published ports. See docs/protocol.md.
 *
 * usage: box-proxy                with its owner's socket as descriptor 3, and the box's as 4
 *        box-proxy --authority    prints a new certificate authority
 *
 * It ends when its owner's socket closes. */
#include "programs/proxy/proxy.h"

#include "base/io.h"
#include "base/text.h"
#include "base/wire.h"
#include "programs/proxy/tls.h"
#include "session/protocol/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    CONTROLS_MAX = 64,
    EVENTS_BURST = 500,
    EVENT_EVERY_MS = 100,
    SKIPS_EVERY_MS = 1000
};

struct secret_list proxy_secrets;

/* The first is the owner's. */
static struct control {
    int socket;
    struct wire_reader reader;
} controls[CONTROLS_MAX];
static size_t control_count;
static int control_listener = -1;
static bool configured, filtering, reports_all;

/* Only the owner's socket has several writers. An owner that does not read holds up nobody else. */
static void send_text(int socket, unsigned type, const char *text)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (socket == PROXY_OWNER_FD)
        pthread_mutex_lock(&lock);
    wire_send(socket, type, text, strlen(text));
    if (socket == PROXY_OWNER_FD)
        pthread_mutex_unlock(&lock);
}

cJSON *proxy_event(const struct endpoint *about)
{
    cJSON *event = cJSON_CreateObject();
    json_set_string(event, "host", about->host);
    json_set_int(event, "port", about->port);
    return event;
}

static void send_event(const char *kind, cJSON *event)
{
    json_set_string(event, "event", kind);
    autofree char *text = json_print(event, false);
    send_text(PROXY_OWNER_FD, MSG_NET_EVENT, text);
}

/* `box run` may be suspended. A flood then must leave room in its socket for the questions. */
static bool owner_keeps_up(void)
{
    return reports_all || io_wait(PROXY_OWNER_FD, POLLOUT, 0) > 0;
}

/* The events that a box can cause at will. Each kind has a ration, so that a flood neither keeps
 * the owner busy nor sweeps the other kinds out of the log in a moment. */
static struct ration {
    const char *kind;
    int64_t paid_until, skipped;
} rations[] = {{.kind = "connection"}, {.kind = "refused"}, {.kind = "failed"}};
static pthread_mutex_t rations_lock = PTHREAD_MUTEX_INITIALIZER;
static int skips_begun; /* an eventfd that wakes the main thread */

static bool is_within_ration(const char *kind)
{
    int64_t now = io_clock_ms();
    bool within = true;
    pthread_mutex_lock(&rations_lock);
    for (struct ration *each = rations; each < rations + COUNT(rations); each++) {
        if (!text_is(each->kind, kind))
            continue;
        within =
            each->paid_until < now + (int64_t)EVENTS_BURST * EVENT_EVERY_MS && owner_keeps_up();
        if (within)
            each->paid_until = MAX(each->paid_until, now) + EVENT_EVERY_MS;
        else if (each->skipped++ == 0)
            eventfd_write(skips_begun, 1);
    }
    pthread_mutex_unlock(&rations_lock);
    return within;
}

static void report_skips(void)
{
    for (struct ration *each = rations; each < rations + COUNT(rations); each++) {
        pthread_mutex_lock(&rations_lock);
        int64_t count = each->skipped;
        each->skipped = 0;
        pthread_mutex_unlock(&rations_lock);
        autojson cJSON *event = cJSON_CreateObject();
        json_set_string(event, "kind", each->kind);
        json_set_int(event, "count", count);
        if (count && owner_keeps_up())
            send_event("skipped", event);
    }
}

/* Reports skipped events a while after the first. Returns how long until then, or -1. */
static int review_skips(void)
{
    static int64_t due;
    eventfd_t unused;
    int64_t now = io_clock_ms();
    if (eventfd_read(skips_begun, &unused) == 0 && !due)
        due = now + SKIPS_EVERY_MS;
    if (due && now >= due) {
        due = 0;
        report_skips();
    }
    return due ? (int)(due - now) : -1;
}

void proxy_report(const char *kind, cJSON *event)
{
    autojson cJSON *owned = event;
    if ((reports_all || !text_is(kind, "connection")) && is_within_ration(kind))
        send_event(kind, owned);
}

static void add_control(int socket)
{
    if (socket >= 0 && control_count < CONTROLS_MAX)
        controls[control_count++] = (struct control){.socket = socket};
    else
        fd_close(&socket);
}

static cJSON *nothing_unless_failed(int result)
{
    return result < 0 ? NULL : cJSON_CreateObject();
}

/* Before this there is no listener and no thread, so the confinement holds for all that follows. */
static cJSON *configure(const cJSON *request, struct message *message, struct error *err)
{
    autostrv struct strv readable = {0};
    if (configured)
        return nothing_unless_failed(fail(err, "the proxy is set up already"));
    json_strings(request, "root_files", &readable);
    json_strings(request, "root_folders", &readable);
    control_listener = fd_take(&message->fds[0]);
    filtering = json_bool(request, "filter");
    reports_all = json_bool(request, "report_connections");
    intercept_load(request);
    configured = confine_proxy(&readable, err) == 0 && rules_load(request, err) == 0 &&
                 dial_load(request, err) == 0 &&
                 secret_list_load(&proxy_secrets, json_get(request, "secrets"), err) == 0 &&
                 (!filtering || listeners_open_filter(err) == 0);
    return nothing_unless_failed(configured ? 0 : -1);
}

static cJSON *change_rule(const cJSON *request, struct message *message, struct error *err)
{
    (void)message;
    if (rules_change(json_string(request, "host", ""), json_bool(request, "allow"), err) < 0)
        return NULL;
    if (filtering)
        listeners_refresh();
    return cJSON_CreateObject();
}

static cJSON *answer(const cJSON *request, struct message *message, struct error *err)
{
    (void)message;
    cJSON *question = rules_answer(request, err);
    if (question)
        listeners_refresh();
    return question;
}

static cJSON *list(const cJSON *request, struct message *message, struct error *err)
{
    cJSON *state = cJSON_CreateObject();
    (void)request, (void)message, (void)err;
    json_set(state, "asks", rules_questions());
    json_set(state, "ports", listeners_ports());
    return state;
}

static cJSON *add_port(const cJSON *request, struct message *message, struct error *err)
{
    uint16_t host_port = (uint16_t)json_int(request, "host_port", 0);
    return nothing_unless_failed(
        message->fd_count ? listeners_publish(fd_take(&message->fds[0]), host_port,
                                              (uint16_t)json_int(request, "box_port", 0), err)
                          : listeners_add_host_port(host_port, err));
}

static cJSON *remove_port(const cJSON *request, struct message *message, struct error *err)
{
    uint16_t port = (uint16_t)json_int(request, "port", 0);
    (void)message;
    if (listeners_remove(DOOR_PUBLISHED, port) + listeners_remove(DOOR_HOST_PORT, port) == 0)
        return nothing_unless_failed(
            fail(err, "port %u is not forwarded; `box port ls` lists those that are", port));
    return cJSON_CreateObject();
}

static const struct {
    const char *name;
    cJSON *(*serve)(const cJSON *request, struct message *message, struct error *err);
} operations[] = {{"configure", configure}, {"rule", change_rule},  {"answer", answer},
                  {"list", list},           {"add_port", add_port}, {"remove_port", remove_port}};

static void serve_request(int socket, struct message *message)
{
    struct error err;
    autojson cJSON *request = json_parse(message->data, message->len, &err), *result = NULL;
    error_set(&err, configured
                        ? "an older release started this box, and cannot do that; restart the box"
                        : "the box's network is not set up; restart the box");
    for (size_t i = 0; i < COUNT(operations); i++)
        if (text_is(operations[i].name, json_string(request, "op", "")) &&
            (configured || operations[i].serve == configure))
            result = operations[i].serve(request, message, &err);
    autofree char *text = result ? json_print(result, false) : xstrdup(err.text);
    send_text(socket, result ? MSG_OK : MSG_ERROR, text);
}

static void serve_control(size_t index)
{
    struct control *control = &controls[index];
    for (struct message *message; (message = wire_receive(&control->reader, control->socket, 0));) {
        if (message->type == MSG_NET_CONNECT && index == 0)
            add_control(fd_take(&message->fds[0]));
        else if (message->type == MSG_NET_REQUEST)
            serve_request(control->socket, message);
    }
    if (errno == ETIMEDOUT)
        return;
    if (index == 0)
        _exit(0);
    fd_close(&control->socket);
    wire_reader_free(&control->reader);
    *control = controls[--control_count];
}

int main(int argc, char **argv)
{
    static struct pollfd watched[2 + CONTROLS_MAX + LISTENERS_MAX];
    struct rlimit files;
    prctl(PR_SET_DUMPABLE, 0);
    if (argc == 2 && text_is(argv[1], "--authority"))
        return authority_create();
    if (fcntl(PROXY_FACTORY_FD, F_GETFD) < 0) {
        fputs("box-proxy: only box starts this program\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    mallopt(M_ARENA_MAX, 2);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    skips_begun = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    add_control(PROXY_OWNER_FD);
    for (;;) {
        size_t count = control_count, doors = listeners_watch(watched + 1 + count);
        watched[0] = (struct pollfd){control_listener, POLLIN, 0};
        for (size_t i = 0; i < count; i++)
            watched[1 + i] = (struct pollfd){controls[i].socket, POLLIN, 0};
        watched[1 + count + doors] = (struct pollfd){skips_begun, POLLIN, 0};
        if (poll(watched, 2 + count + doors, review_skips()) < 0 && errno != EINTR)
            return 1;
        listeners_serve(watched + 1 + count, doors);
        for (size_t i = count; i-- > 0;)
            if (watched[1 + i].revents)
                serve_control(i);
        if (watched[0].revents)
            add_control(accept4(control_listener, NULL, NULL, SOCK_CLOEXEC));
    }
}
