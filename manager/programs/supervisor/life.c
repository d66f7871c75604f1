/* The box from its start to its end, and the rule for when that end comes. */
#include "programs/supervisor/supervisor.h"

#include "base/io.h"
#include "base/spawn.h"
#include "registry/registry.h"
#include "registry/run_lock.h"
#include "session/client/client.h"
#include "session/client/listen.h"
#include "session/protocol/supervisor_start.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* The keepers' grace, and a little more. */
enum {
    STOP_MS = 2500,
    LAST_WORDS_MS = 2000
};

static void set_timer(struct supervisor *supervisor, int64_t ms)
{
    event_add(supervisor->timer, &(struct timeval){ms / 1000, ms % 1000 * 1000});
}

void life_note(struct supervisor *supervisor, const char *key, cJSON *value)
{
    autojson cJSON *changes = cJSON_CreateObject();
    struct error unused;
    json_set(changes, key, value);
    registry_update(&supervisor->places, supervisor->id, changes, &unused);
}

/* From here on a client finds the lock held but no socket, and waits to start the box anew. */
static void stop_listening(struct supervisor *supervisor)
{
    if (!supervisor->listener)
        return;
    run_lock_announce(START_LOCK_FD, getpid(), "");
    unlink(supervisor->box.socket);
    event_free(TAKE(supervisor->listener));
    close(START_LISTENER_FD);
}

static void end_box(struct supervisor *supervisor)
{
    stop_listening(supervisor);
    supervisor->phase = PHASE_GONE;
    link_close(TAKE(supervisor->init));
    /* The helper ends after init, and init after all else in the box. */
    spawn_wait(supervisor->sandbox.helper);
    git_watch_end(supervisor);
    network_end(supervisor);
    jobs_abandon(supervisor);
    network_log(supervisor, "stop", NULL);
    set_timer(supervisor, LAST_WORDS_MS);
}

void life_stop(struct supervisor *supervisor)
{
    if (supervisor->phase >= PHASE_STOPPING)
        return;
    stop_listening(supervisor);
    supervisor->phase = PHASE_STOPPING;
    /* As when its window closes: an interactive shell ignores SIGTERM. */
    for (struct job *job = supervisor->jobs; job; job = job->next)
        job_signal(job, MSG_TERMINATE, json_bool(job->record, "terminal") ? SIGHUP : SIGTERM);
    set_timer(supervisor, supervisor->jobs ? STOP_MS : 0);
}

static bool is_needed(const struct supervisor *supervisor)
{
    for (const struct peer *peer = supervisor->peers; peer; peer = peer->next)
        if (peer->stage == PEER_AWAITS_BOX || peer->stage == PEER_GREETED)
            return true;
    for (const struct job *job = supervisor->jobs; job; job = job->next)
        if (!job->ended || job->kind == JOB_BACKGROUND)
            return true;
    return false;
}

static bool has_unsent(const struct supervisor *supervisor)
{
    for (const struct peer *peer = supervisor->peers; peer; peer = peer->next)
        if (peer->captures || (peer->link && link_queued(peer->link)))
            return true;
    return supervisor->finishing > 0;
}

void life_review(struct supervisor *supervisor)
{
    int64_t idle_ms = supervisor->idle_until - io_clock_ms();
    if ((supervisor->phase == PHASE_GONE && !has_unsent(supervisor)) ||
        (supervisor->phase == PHASE_STOPPING && !supervisor->jobs))
        set_timer(supervisor, 0);
    else if (supervisor->phase != PHASE_RUNNING)
        return;
    else if (is_needed(supervisor))
        event_del(supervisor->timer);
    else if (idle_ms > 0)
        set_timer(supervisor, idle_ms);
    else
        life_stop(supervisor);
}

static void on_timer(evutil_socket_t unused, short what, void *data)
{
    struct supervisor *supervisor = data;
    (void)unused, (void)what;
    if (supervisor->phase == PHASE_GONE) {
        event_base_loopbreak(supervisor->base);
        return;
    }
    if (supervisor->phase == PHASE_STOPPING)
        end_box(supervisor);
    life_review(supervisor);
}

static void on_terminate(evutil_socket_t number, short what, void *data)
{
    struct supervisor *supervisor = data;
    (void)number, (void)what;
    supervisor->stop_was_asked = true;
    life_stop(supervisor);
}

static void on_connection(evutil_socket_t listener, short what, void *data)
{
    (void)what;
    int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket >= 0)
        peers_accept(data, socket);
    else if (errno == EMFILE || errno == ENFILE)
        usleep(10000); /* the connection stays pending: do not spin on it */
}

/* A client has found the socket gone. Its folder may be too, and then the one in /tmp serves. */
static void on_relisten(evutil_socket_t number, short what, void *data)
{
    struct supervisor *supervisor = data;
    autoplaces struct places places = {0};
    struct error unused;
    (void)number, (void)what;
    if (!supervisor->listener)
        return;
    autoclose int probe = client_dial(supervisor->box.socket);
    if (probe >= 0 || errno == EAGAIN || places_find(&places, &unused) < 0)
        return;
    autoclose int listener =
        listen_in_runtime_folder(&places, supervisor->id, &supervisor->box.socket, &unused);
    if (listener < 0)
        return;
    event_del(supervisor->listener);
    dup3(listener, START_LISTENER_FD, O_CLOEXEC);
    event_add(supervisor->listener, NULL);
    run_lock_announce(START_LOCK_FD, getpid(), supervisor->box.socket);
}

static void on_init_message(void *owner, struct link *link, struct message *message)
{
    struct supervisor *supervisor = owner;
    (void)link;
    if (message->type != MSG_READY || supervisor->phase != PHASE_STARTING)
        return;
    supervisor->phase = PHASE_RUNNING;
    git_watch_start(supervisor);
    peers_box_is_ready(supervisor, NULL);
    life_review(supervisor);
}

static void on_init_closed(void *owner, struct link *link)
{
    struct supervisor *supervisor = owner;
    struct error err;
    (void)link;
    supervisor->init = NULL;
    stop_listening(supervisor);
    if (supervisor->phase == PHASE_STARTING) {
        sandbox_failure(&supervisor->sandbox, &err);
        peers_box_is_ready(supervisor, err.text);
    }
    end_box(supervisor);
    life_review(supervisor);
}

int life_begin(struct supervisor *supervisor, const struct launch *launch, struct error *err)
{
    static const struct link_handler init_handler = {on_init_message, on_init_closed, NULL};
    struct event_base *base = supervisor->base;
    if (sandbox_start(launch, &supervisor->sandbox, err) < 0)
        return -1;
    git_watch_prepare(supervisor);
    supervisor->init = link_open(base, supervisor->sandbox.control, &init_handler, supervisor);
    supervisor->timer = evtimer_new(base, on_timer, supervisor);
    supervisor->listener =
        event_new(base, START_LISTENER_FD, EV_READ | EV_PERSIST, on_connection, supervisor);
    struct event *terminate = evsignal_new(base, SIGTERM, on_terminate, supervisor);
    struct event *relisten = evsignal_new(base, SIGUSR1, on_relisten, supervisor);
    if (!supervisor->timer || !supervisor->listener || !terminate || !relisten ||
        event_add(relisten, NULL) < 0 || event_add(supervisor->listener, NULL) < 0 ||
        event_add(terminate, NULL) < 0)
        return fail_errno(err, "cannot watch the box");
    peers_accept(supervisor, START_CLIENT_FD);
    /* The starter holds the box from the first moment, though its greeting may come later. */
    supervisor->peers->stage = PEER_GREETED;
    network_begin(supervisor, supervisor->peers);
    jobs_recover(supervisor);
    life_note(supervisor, "last_used", cJSON_CreateNumber((double)time(NULL)));
    return 0;
}
