#include "session/client/foreground.h"

#include "base/io.h"
#include "session/client/tty_relay.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    STALLED_READER_MS = 1000
};

struct foreground {
    struct client *client;
    struct foreground_aside aside;
    struct streams streams;
    struct tty_relay tty;
    bool started, ended;
    bool asked_to_stop, is_stopped, told_to_end;
    sigset_t ending_set;
    struct job_ending ending;
    struct error not_run;
};

/* A supervisor needs them for the job's record, its log and its screen. */
static int send_output_rules(struct client *client, const struct redact_rules *rules,
                             struct error *err)
{
    if (!redact_rules_are_on(rules) || !client->box || !client->box->id)
        return 0;
    if (!client->box->takes_output_rules)
        return fail(err, "an older release started this box, and cannot redact or limit output; "
                         "restart the box");
    autojson cJSON *json = redact_rules_to_json(rules);
    autofree char *text = json_print(json, false);
    if (wire_send(client->socket, MSG_OUTPUT_RULES, text, strlen(text)) < 0 && errno == EMSGSIZE)
        return fail(err, "the secrets to redact are over 16 MiB; pass fewer variables");
    return 0;
}

int foreground_send_spec(struct client *client, const struct job_spec *spec, const int *fds,
                         unsigned fd_count, struct error *err)
{
    autobuf struct buf packed = {0};
    if (send_output_rules(client, &spec->output, err) < 0)
        return -1;
    job_spec_pack(spec, &packed);
    /* After any other failure the reason is waiting to be read. */
    if (wire_send_fds(client->socket, MSG_SPAWN, packed.data, packed.len, fds, fd_count) < 0 &&
        errno == EMSGSIZE)
        return fail(err, "the command and its environment are over 16 MiB; pass data in files");
    return 0;
}

static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGIO};
static const int other_signals[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGCONT, SIGWINCH};

/* What the caller ignores, as nohup does, stays ignored. */
static void add_signals(sigset_t *set, const int *numbers, size_t count)
{
    struct sigaction action;
    for (size_t i = 0; i < count; i++)
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(set, numbers[i]);
}

static int catch_signals(sigset_t *ending)
{
    sigemptyset(ending);
    add_signals(ending, ending_signals, COUNT(ending_signals));
    sigset_t set = *ending;
    add_signals(&set, other_signals, COUNT(other_signals));
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    sigaddset(&set, SIGPIPE);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return fd;
}

static void send_signal(struct foreground *job, int32_t number)
{
    wire_send(job->client->socket, MSG_SIGNAL, &number, sizeof(number));
}

/* Stops as the job has, and takes it along on `fg`. Where no shell could continue this process,
 * the kernel drops the signal, and the job goes on at once. */
static void stop_too(struct foreground *job)
{
    /* With the terminal raw, its Ctrl-Z has not reached the rest of the pipeline. */
    pid_t who = job->asked_to_stop ? getpid() : 0;
    sigset_t stop, before;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    tty_relay_leave(&job->tty);
    sigprocmask(SIG_UNBLOCK, &stop, &before);
    kill(who, SIGTSTP);
    sigprocmask(SIG_SETMASK, &before, NULL);
    job->asked_to_stop = job->is_stopped = false;
    tty_relay_return(&job->tty);
    send_signal(job, SIGCONT);
}

/* As kill(2) names it; 0 if the terminal was raw, so that nobody else has had the signal. */
static pid_t to_interrupt = -1;

void foreground_pass_interrupt(void)
{
    sigset_t interrupt;
    if (to_interrupt < 0)
        return;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
    kill(to_interrupt, SIGINT);
}

static void on_signal(struct foreground *job, int number)
{
    job->asked_to_stop |= number == SIGTSTP;
    job->told_to_end |= sigismember(&job->ending_set, number) == 1;
    if (number == SIGCONT)
        tty_relay_continued(&job->tty);
    if (number == SIGIO) {
        /* The caller has given up, or died: see docs/scripting.md. */
        wire_send(job->client->socket, MSG_TERMINATE, &(int32_t){SIGKILL}, sizeof(int32_t));
    } else if (number == SIGWINCH) {
        tty_relay_resize(&job->tty);
    } else if (number == SIGTSTP && job->is_stopped) {
        stop_too(job);
    } else if (number != SIGCONT || job->is_stopped) {
        job->is_stopped &= number != SIGCONT;
        send_signal(job, number);
    }
}

static int on_messages(struct foreground *job, struct error *err)
{
    for (struct message *message; !job->ended && (message = client_receive(job->client, 0, err));) {
        if (message->type == MSG_STARTED && !job->started) {
            job->started = true;
            if (message->fd_count && job->tty.output >= 0)
                tty_relay_start(&job->tty, fd_take(&message->fds[0]));
        } else if (message->type == MSG_NET_EVENT) {
            autojson cJSON *event = json_parse(message->data, message->len, err);
            job->aside.question(event);
        } else if (message->type == MSG_STOPPED) {
            job->is_stopped = true;
            if (job->asked_to_stop || job->tty.is_raw)
                stop_too(job);
        } else if (message->type == MSG_NOT_RUN) {
            error_set(&job->not_run, "%.*s", (int)message->len, message->data);
        } else if (message->type == MSG_EXITED) {
            job->ended = message_read(message, &job->ending, sizeof(job->ending));
        }
    }
    if (job->ended || err->code == ETIMEDOUT)
        return 0;
    return job->started && err->code ? fail(err, "the box was killed while the command ran") : -1;
}

static int relay(struct foreground *job, int signals, struct error *err)
{
    enum {
        SOCKET,
        SIGNALS,
        ASIDE,
        STREAMS,
        TTY = STREAMS + 3,
        WATCHED = TTY + 2
    };
    while (!job->ended) {
        struct pollfd watched[WATCHED] = {{job->client->socket, POLLIN, 0},
                                          {signals, POLLIN, 0},
                                          {job->aside.readable ? job->aside.fd : -1, POLLIN, 0}};
        streams_watch(&job->streams, watched + STREAMS);
        if (poll(watched, WATCHED, tty_relay_watch(&job->tty, watched + TTY)) < 0 && errno != EINTR)
            return fail_errno(err, "cannot wait for the command");
        streams_move(&job->streams, watched + STREAMS);
        tty_relay_move(&job->tty, watched + TTY);
        struct signalfd_siginfo info;
        while (watched[SIGNALS].revents && read(signals, &info, sizeof(info)) == sizeof(info))
            on_signal(job, (int)info.ssi_signo);
        if (watched[ASIDE].revents && job->aside.readable && !job->aside.readable(job->aside.data))
            job->aside.readable = NULL;
        if (watched[SOCKET].revents && on_messages(job, err) < 0)
            return -1;
    }
    return 0;
}

int foreground_run(struct client *client, struct job_spec *spec, enum input_mode input,
                   bool capture, const struct foreground_aside *aside,
                   struct foreground_result *result, struct error *err)
{
    struct foreground job = {.client = client, .aside = *aside};
    int64_t start = io_clock_ms();
    autoclose int signals = catch_signals(&job.ending_set);
    if (signals < 0)
        return fail_errno(err, "cannot catch signals");
    autoredactor struct redactor *redactor = redactor_new(&spec->output);
    int status = streams_open(&job.streams, input, capture, spec, redactor, err);
    tty_relay_open(&job.tty, &spec->settings, redact_filter_new(redactor, spec->output.max_output));
    if (status == 0)
        status =
            foreground_send_spec(client, spec, job.streams.theirs, job.streams.their_count, err);
    streams_release(&job.streams);
    if (status == 0)
        status = relay(&job, signals, err);
    tty_relay_close(&job.tty);
    signalfd(signals, &job.ending_set, 0);
    bool cut_short = job.told_to_end || job.ending.limit != LIMIT_NONE;
    streams_finish(&job.streams, signals, cut_short ? STALLED_READER_MS : -1);
    if (job.ending.signal == SIGINT && !capture && job.tty.output >= 0 &&
        (job.tty.saw_interrupt || job.told_to_end))
        to_interrupt = job.tty.saw_interrupt ? 0 : getpid();
    /* The signals stay blocked: one that comes now was meant for the job, which has its status. */
    *result = (struct foreground_result){job.ending,
                                         job.streams.captured[1],
                                         job.streams.captured[2],
                                         job.streams.truncated,
                                         io_clock_ms() - start,
                                         job.not_run};
    errno = job.streams.write_error;
    return status == 0 && errno ? fail_errno(err, "cannot write the command's output") : status;
}
