/* The proxy of a throw-away box, and telling the caller of its questions and refusals. */
#include "cli/net.h"

#include "base/spawn.h"
#include "base/text.h"
#include "session/client/listen.h"
#include "session/log/events.h"
#include "session/term/notify.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    REFUSALS_SHOWN = 5
};

void net_announce(const cJSON *event)
{
    autofree char *host = text_escape(events_place(event).text);
    autofree char *text = xformat("box: waiting %s%s; answer with `box asks` in another terminal",
                                  asks_is_call(event) ? "for approval" : "to reach ",
                                  asks_is_call(event) ? "" : host);
    autobuf struct buf notification = {0};
    if (isatty(STDERR_FILENO))
        term_notification(text, &notification);
    fprintf(stderr, "%s%s%s\n", buf_text(&notification), text, notification.len ? "\r" : "");
}

static bool take_events(void *data)
{
    struct run_network *network = data;
    struct error err;
    for (struct message *message; (message = client_receive(&network->proxy, 0, &err));) {
        autojson cJSON *event = json_parse(message->data, message->len, &err);
        autofree char *text = events_text(event);
        if (text_is(json_string(event, "event", ""), "ask"))
            net_announce(event);
        if (text_is(json_string(event, "event", ""), "refused") &&
            network->refusals.count < REFUSALS_SHOWN)
            strv_add_unique(&network->refusals, text);
    }
    return err.code == ETIMEDOUT;
}

int run_network_start(struct cli *cli, struct client *box, cJSON *config,
                      const struct policy *policy, struct run_network *network)
{
    struct proxy proxy;
    autostrv struct strv notices = {0};
    autofree char *name = xformat(RUN_SOCKET_PREFIX "%d", getpid());
    bool asks = json_int(config, "ask_ms", 0) > 0;
    autoclose int listener =
        asks ? listen_in_runtime_folder(&cli->op.places, name, &network->socket_path, &cli->err)
             : -1;
    if ((asks && listener < 0) || network_spawn(&proxy, &cli->err) < 0)
        return -1;
    autoclose int factory = proxy.factory;
    network->pid = proxy.pid;
    network->proxy.socket = proxy.socket;
    wire_send_fds(box->socket, MSG_NEW_FACTORY, NULL, 0, &factory, 1);
    fd_close(&factory);
    if (network_configure(&network->proxy, config, listener, policy, &notices, &cli->err) < 0)
        return -1;
    say_all(&notices);
    cli->aside = (struct foreground_aside){network->proxy.socket, take_events, network, NULL};
    return 0;
}

void run_network_end(struct run_network *network)
{
    if (network->pid > 0) {
        kill(network->pid, SIGKILL);
        spawn_wait(network->pid);
        take_events(network);
    }
    strv_each (refusal, &network->refusals)
        say("refused: %s", refusal);
    if (network->socket_path)
        unlink(network->socket_path);
    free(network->socket_path);
    strv_free(&network->refusals);
    client_close(&network->proxy);
}
