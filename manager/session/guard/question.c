#include "session/guard/question.h"

#include "base/io.h"
#include "base/text.h"
#include "session/client/asks.h"
#include "session/client/listen.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    PEERS_MAX = 16, /* one more takes the place of the oldest */
    INPUT_SHOWN_MAX = 16 << 10
};

struct question {
    const struct guard_call *call;
    struct call_record *record;
    cJSON *json, *answer;
    char *socket_path;
    int listener, signals;
    sigset_t mask; /* as it was, if `signals` is open */
    struct client peers[PEERS_MAX];
    size_t accepted;
};

/* A signal that has ended the wait takes effect here, with the socket gone and the log written. */
static void question_free(struct question *question)
{
    if (question->listener >= 0)
        unlink(question->socket_path);
    fd_close(&question->listener);
    for (size_t i = 0; i < PEERS_MAX; i++)
        client_close(&question->peers[i]);
    json_free(&question->json);
    mem_free(&question->socket_path);
    json_free(&question->answer);
    if (question->signals >= 0)
        pthread_sigmask(SIG_SETMASK, &question->mask, NULL);
    fd_close(&question->signals);
}

static void catch_signals(struct question *question)
{
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(ending); i++) {
        struct sigaction action;
        if (sigaction(ending[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, ending[i]);
    }
    question->signals = signalfd(-1, &set, SFD_CLOEXEC);
    if (question->signals >= 0)
        pthread_sigmask(SIG_BLOCK, &set, &question->mask);
}

/* Reads what the input holds by now, and leaves it there. */
static ssize_t peek_input(int fd, char *bytes, size_t room)
{
    off_t at = lseek(fd, 0, SEEK_CUR);
    int ends[2];
    if (at >= 0)
        return pread(fd, bytes, room, at);
    ssize_t len = recv(fd, bytes, room, MSG_PEEK | MSG_DONTWAIT);
    if (len >= 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return len;
    autoclose int out = ends[0], in = ends[1];
    return tee(fd, in, room, SPLICE_F_NONBLOCK) > 0 ? read(out, bytes, room) : 0;
}

static cJSON *describe(const struct question *question)
{
    cJSON *json = cJSON_Duplicate(question->json, true);
    autobuf struct buf shown = {0};
    autofree char *bytes = xalloc(2 * (size_t)INPUT_SHOWN_MAX);
    /* More than is shown, so that a secret across the cut is found. */
    ssize_t len = question->call->reads_input
                      ? peek_input(question->call->input_fd, bytes, 2 * (size_t)INPUT_SHOWN_MAX)
                      : 0;
    if (len <= 0)
        return json;
    redact_bytes(question->record->redactor, bytes, (size_t)len, &shown);
    if (len > INPUT_SHOWN_MAX)
        json_set_bool(json, "truncated", true);
    size_t kept = MIN(shown.len, INPUT_SHOWN_MAX);
    while (kept && kept < shown.len && (shown.data[kept] & 0xc0) == 0x80)
        kept--;
    json_set_bytes(json_get(json, "arguments"), "input", buf_text(&shown), kept);
    return json;
}

static cJSON *carry_out(struct question *question, const cJSON *request, struct error *err)
{
    const char *op = json_string(request, "op", "");
    if (text_is(op, "list")) {
        cJSON *state = cJSON_CreateObject();
        cJSON_AddItemToArray(cJSON_AddArrayToObject(state, "asks"), describe(question));
        return state;
    }
    if (!text_is(op, "answer") ||
        !text_is(json_string(request, "id", ""), json_string(question->json, "id", NULL)))
        error_set(err, "this call takes only `list`, and an `answer` with its id");
    else if (!text_is(json_string(request, "scope", "once"), "once"))
        error_set(err, "an answer to a call holds only once; leave out --run and --always");
    else
        question->answer = cJSON_Duplicate(request, true);
    return question->answer ? cJSON_Duplicate(question->json, true) : NULL;
}

/* One request a connection. A peer that does not read its reply holds nothing up. */
static void serve(struct question *question, struct client *peer)
{
    struct error err;
    struct message *message = client_receive(peer, 0, &err);
    if (!message && err.code == ETIMEDOUT)
        return;
    autojson cJSON *request = message ? json_parse(message->data, message->len, &err) : NULL;
    autojson cJSON *reply = request ? carry_out(question, request, &err) : NULL;
    autofree char *text = reply ? json_print(reply, false) : xstrdup(err.text);
    struct wire_header header = {(uint32_t)strlen(text), reply ? MSG_OK : MSG_ERROR, 0};
    struct iovec parts[] = {{&header, sizeof(header)}, {text, header.len}};
    struct msghdr whole = {.msg_iov = parts, .msg_iovlen = COUNT(parts)};
    setsockopt(peer->socket, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1},
               sizeof(struct timeval));
    sendmsg(peer->socket, &whole, MSG_NOSIGNAL);
    client_close(peer);
}

/* Returns false if the caller has given up. */
static bool await_answer(struct question *question, int64_t deadline)
{
    int cancel = question->call->cancel_fd ? question->call->cancel_fd : question->signals;
    for (int64_t left; !question->answer && (left = deadline - io_clock_ms()) > 0;) {
        struct pollfd fds[2 + PEERS_MAX] = {{cancel, POLLIN, 0}, {question->listener, POLLIN, 0}};
        for (size_t i = 0; i < PEERS_MAX; i++)
            fds[2 + i] = (struct pollfd){question->peers[i].socket, POLLIN, 0};
        if ((poll(fds, COUNT(fds), (int)MIN(left, INT_MAX)) < 0 && errno != EINTR) ||
            fds[0].revents)
            return false;
        for (size_t i = 0; i < PEERS_MAX && !question->answer; i++)
            if (fds[2 + i].revents)
                serve(question, &question->peers[i]);
        if (fds[1].revents) {
            struct client *peer = &question->peers[question->accepted++ % PEERS_MAX];
            client_close(peer);
            peer->socket = accept4(question->listener, NULL, NULL, SOCK_CLOEXEC);
        }
    }
    return true;
}

static int conclude(const struct question *question, bool is_wanted, struct error *err)
{
    const char *approver = json_string(question->answer, "approver", NULL);
    const char *note = json_string(question->answer, "note", NULL), *tool = question->call->tool;
    bool allows = json_bool(question->answer, "allow");
    const char *decision = allows             ? "approved"
                           : question->answer ? "rejected"
                           : is_wanted        ? "expired"
                                              : "cancelled";
    if (call_record_decide(question->record, decision, approver, note, err) < 0)
        return -1;
    if (allows)
        return 0;
    if (question->answer)
        error_set(err, "the user has rejected this %s%s%s", tool, note ? ": " : "",
                  note ? note : "");
    else if (is_wanted)
        error_set(err,
                  "nobody has approved this %s in time; the user answers in the menu or with "
                  "`box asks`, and ask_timeout gives them longer",
                  tool);
    else
        error_set(err, "this %s was cancelled while it waited for approval", tool);
    err->kind = ERROR_REFUSED;
    err->code = 0;
    return -1;
}

/* Whoever is attached to the box's agent sees neither the menu nor the caller. */
static void tell_box(const struct places *places, const char *box_id)
{
    autoclient struct client box = CLIENT_NONE;
    struct run_holder holder;
    if (box_id)
        box.socket = client_reach(places, box_id, &holder);
    if (box.socket >= 0)
        client_send(&box, MSG_CALL_WAITS, NULL);
}

int question_ask(const struct guard_call *call, struct call_record *record, uint64_t timeout_ms,
                 struct error *err)
{
    CLEANUP(question_free)
    struct question question = {call, record, .listener = -1, .signals = -1};
    for (size_t i = 0; i < PEERS_MAX; i++)
        question.peers[i].socket = -1;
    question.json = call_record_copy(record, RECORD_ASKED_MAX);
    json_set_int(question.json, "asked", time(NULL));
    json_set_int(question.json, "expires", time(NULL) + (int64_t)(timeout_ms + 999) / 1000);
    autofree char *name =
        xformat(CALL_SOCKET_PREFIX "%d-%s", getpid(), json_string(question.json, "id", ""));
    if (!call->cancel_fd)
        catch_signals(&question);
    question.listener =
        listen_in_runtime_folder(call->box.places, name, &question.socket_path, err);
    if (question.listener < 0) {
        struct error unused;
        call_record_decide(record, "rejected", GUARD_APPROVER, err->text, &unused);
        return -1;
    }
    tell_box(call->box.places, json_string(question.json, "box_id", NULL));
    if (call->announce)
        call->announce(call->announce_data, question.json);
    return conclude(&question, await_answer(&question, io_clock_ms() + (int64_t)timeout_ms), err);
}
