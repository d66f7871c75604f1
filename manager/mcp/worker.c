/* The fork that does a call's work. What it prints goes to the server, and so does one report. */
#include "mcp/server.h"

#include "base/io.h"
#include "base/spawn.h"
#include "session/client/start.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    REPORT_FD = 3,
    BLOCK = 65536
};

static struct layers_input box_of(const struct server *server)
{
    struct cli *cli = server->cli;
    return (struct layers_input){&cli->op.places, server->record.path, &server->record,
                                 &cli->op.policy};
}

int worker_check(struct call *call, struct guard_call request)
{
    struct cli *cli = call->server->cli;
    request.box = box_of(call->server);
    request.tool = call->tool->name;
    request.actor = "mcp";
    request.arguments = call->arguments;
    request.has_users_flags = true;
    request.tightened = &cli->op.policy;
    return guard_check(&request, &cli->err);
}

int worker_connect(struct call *call)
{
    struct server *server = call->server;
    struct start_request request = {.input = box_of(server)};
    autoclient struct client client = CLIENT_NONE;
    autostrv struct strv notices = {0};
    if (start_box(&request, &client, &notices, &server->cli->err) < 0)
        return FAILED;
    say_all(&notices);
    json_set(call->worker.report, "box", running_box_to_json(client.box));
    call->worker.box = fd_take(&client.socket);
    return 0;
}

/* It keeps none of the server's descriptors: a copy would keep another call's job alive. */
static bool settle(int socket, int output, pid_t server)
{
    sigset_t none;
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != server ||
        dup2(null, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
        dup2(socket, REPORT_FD) < 0 || fcntl(REPORT_FD, F_SETFD, FD_CLOEXEC) < 0)
        return false;
    io_close_from(REPORT_FD + 1);
    signal(SIGTERM, SIG_DFL);
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

static _Noreturn void work(struct call *call)
{
    struct cli *cli = call->server->cli;
    cJSON *report = call->worker.report = cJSON_CreateObject();
    if (call->tool->work(call) < 0)
        json_set_string(report, "error", cli->err.text);
    json_set(report, "flags", policy_to_json(&cli->op.policy));
    fflush(stdout);
    autofree char *text = json_print(report, false);
    wire_send_fds(REPORT_FD, MSG_OK, text, strlen(text), &call->worker.box, call->worker.box >= 0);
    _exit(0);
}

int worker_start(struct call *call, struct error *err)
{
    int pair[2] = {-1, -1}, ends[2] = {-1, -1};
    bool is_ready = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 &&
                    pipe2(ends, O_CLOEXEC) == 0;
    autoclose int socket = pair[0], their_socket = pair[1], output = ends[0], printed = ends[1];
    pid_t server = getpid(), pid = is_ready ? fork() : -1;
    if (pid < 0)
        return fail_errno(err, "cannot start the call");
    if (pid == 0 && !settle(their_socket, printed, server))
        _exit(1);
    if (pid == 0)
        work(call);
    call->worker = (struct worker){pid, fd_take(&socket), fd_take(&output), .box = -1};
    return 0;
}

void worker_watch(const struct worker *worker, struct pollfd watched[2])
{
    watched[0] = (struct pollfd){worker->socket, POLLIN, 0};
    watched[1] = (struct pollfd){worker->output, POLLIN, 0};
}

static void reap(struct worker *worker)
{
    if (worker->pid) {
        kill(worker->pid, SIGKILL);
        spawn_wait(worker->pid);
    }
    worker->pid = 0;
}

static void read_report(struct worker *worker)
{
    struct error unused;
    struct message *message = wire_receive(&worker->reader, worker->socket, 0);
    if (!message && errno == ETIMEDOUT)
        return;
    if (message) {
        worker->report = json_parse(message->data, message->len, &unused);
        worker->box = message->fd_count ? fd_take(&message->fds[0]) : -1;
    }
    fd_close(&worker->socket);
}

/* What is over the cap is read and dropped, so that the worker comes to its end. */
static void read_output(struct worker *worker)
{
    ssize_t n = read(worker->output, buf_reserve(&worker->printed, BLOCK), BLOCK);
    buf_commit(&worker->printed, n > 0 && worker->printed.len < MCP_OUTPUT_MAX ? (size_t)n : 0);
    if (n == 0 || (n < 0 && errno != EINTR))
        fd_close(&worker->output);
}

void worker_move(struct worker *worker, const struct pollfd watched[2])
{
    if (watched[0].revents)
        read_report(worker);
    if (watched[1].revents)
        read_output(worker);
    if (worker_is_done(worker))
        reap(worker);
}

bool worker_is_done(const struct worker *worker)
{
    return worker->socket < 0 && worker->output < 0;
}

void worker_free(struct worker *worker)
{
    reap(worker);
    fd_close(&worker->socket);
    fd_close(&worker->output);
    fd_close(&worker->box);
    wire_reader_free(&worker->reader);
    buf_free(&worker->printed);
    json_free(&worker->report);
}

int worker_job(const struct call *call, struct job_spec *spec, struct error *err)
{
    const cJSON *report = call->worker.report;
    autopolicy struct policy policy = {0};
    struct cli cli = {.op.callbacks = &cli_callbacks, .op.places = call->server->cli->op.places};
    int status = policy_add_json(&cli.op.policy, json_get(report, "flags"), "flag", &cli.err);
    autorunningbox struct running_box box = {0};
    if (status == 0)
        status = running_box_from_json(json_get(report, "box"), &box, &cli.err);
    if (status == 0)
        status = job_prepare(&cli, &box, false, spec, &policy);
    policy_free(&cli.op.policy);
    *err = cli.err;
    return status;
}
