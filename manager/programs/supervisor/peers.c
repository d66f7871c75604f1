/* The clients' connections: accepting, greeting and forgetting them. */
#include "programs/supervisor/supervisor.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void peer_refuse(struct peer *peer, const char *format, ...)
{
    char text[sizeof(((struct error *)NULL)->text)];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    link_send(peer->link, MSG_ERROR, text, strlen(text));
}

void peer_reply(struct peer *peer, unsigned type, const cJSON *json)
{
    autofree char *text = json ? json_print(json, false) : xstrdup("{}");
    link_send(peer->link, type, text, strlen(text));
}

void peer_drop(struct peer *peer)
{
    buf_free(&peer->held_spawn);
    *peer = (struct peer){.next = peer->next,
                          .supervisor = peer->supervisor,
                          .announced = peer->announced,
                          .deferred = peer->deferred,
                          .captures = peer->captures,
                          .stage = PEER_SERVED};
    if (peer->captures)
        return;
    struct peer **at = &peer->supervisor->peers;
    while (*at != peer)
        at = &(*at)->next;
    *at = peer->next;
    cJSON_Delete(peer->announced);
    buf_free(&peer->deferred);
    free(peer);
}

static void greet(struct peer *peer)
{
    struct supervisor *supervisor = peer->supervisor;
    peer->stage = PEER_GREETED;
    supervisor->box.agent_running = supervisor->agent != NULL;
    autojson cJSON *greeting = running_box_to_json(&supervisor->box);
    peer_reply(peer, MSG_HELLO, greeting);
}

static bool is_ready_for(const struct peer *peer)
{
    const struct supervisor *supervisor = peer->supervisor;
    return supervisor->phase == PHASE_RUNNING &&
           (!supervisor->network.starter || supervisor->network.starter == peer);
}

void peers_box_is_ready(struct supervisor *supervisor, const char *failure)
{
    for (struct peer *peer = supervisor->peers; peer; peer = peer->next) {
        if (failure && peer->link)
            peer_refuse(peer, "%s", failure);
        else if (peer->stage == PEER_AWAITS_BOX && is_ready_for(peer))
            greet(peer);
    }
}

void peer_serve_hello(struct peer *peer, struct message *message, const cJSON *request)
{
    (void)message, (void)request;
    if (is_ready_for(peer)) {
        greet(peer);
    } else if (peer->supervisor->phase <= PHASE_RUNNING) {
        peer->stage = PEER_AWAITS_BOX;
    } else {
        link_finish(peer->link);
        peer_drop(peer);
    }
}

static void on_message(void *owner, struct link *link, struct message *message)
{
    struct supervisor *supervisor = ((struct peer *)owner)->supervisor;
    (void)link;
    requests_serve(owner, message);
    life_review(supervisor);
}

static void on_closed(void *owner, struct link *link)
{
    struct peer *peer = owner;
    struct supervisor *supervisor = peer->supervisor;
    (void)link;
    if (peer->job && (peer->is_tied || (peer->interest == WANTS_ALL && !peer->job->ended)))
        job_signal(peer->job, MSG_TERMINATE, SIGHUP);
    if (supervisor->network.starter == peer) {
        supervisor->network.starter = NULL;
        life_stop(supervisor);
    }
    peer_drop(peer);
    life_review(supervisor);
}

static void on_drained(void *owner, struct link *link)
{
    (void)link;
    life_review(((struct peer *)owner)->supervisor);
}

void peers_accept(struct supervisor *supervisor, int socket)
{
    static const struct link_handler handler = {on_message, on_closed, on_drained};
    size_t count = 0;
    for (struct peer *peer = supervisor->peers; peer; peer = peer->next)
        count++;
    if (count >= PEERS_MAX) {
        static const char full[] = "the box has too many clients; try again when some have ended";
        wire_send(socket, MSG_ERROR, full, strlen(full));
        close(socket);
        return;
    }
    struct peer *peer = xalloc(sizeof(*peer));
    *peer = (struct peer){.next = supervisor->peers, .supervisor = supervisor};
    peer->link = link_open(supervisor->base, socket, &handler, peer);
    supervisor->peers = peer;
}
