#include "session/client/attach.h"

#include "base/io.h"
#include "base/json.h"
#include "session/client/attach_display.h"
#include "session/protocol/view.h"
#include "session/term/keys.h"
#include "session/term/tty.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    UNSENT_MAX = 16 << 20, /* until then the detach key works though the agent reads nothing */
    PROGRESS_MS = 50,
    PROGRESS_BYTES = 4096,
    FAREWELL_MS = 1000,
    KEY_MAX = 4, /* a character in UTF-8 */
};

enum outcome {
    FAILED = -1,
    GO_ON,
    ENDED
};

struct attachment {
    int socket, signals;
    struct wire_reader *reader;
    struct attach_result result;
    struct error *err;
    bool read_only;
    bool resuming; /* output is stale until MSG_VIEW_RESUMED */
    sigset_t mask; /* as the caller had it */
    struct buf unsent;
    int64_t last_input, last_progress;
    int master;         /* the agent's PTY, or -1 */
    uint64_t posted;    /* how many MSG_VIEW_INPUT */
    uint64_t direct_at; /* while `posted` is this, and not 0, plain keys may go to `master` */
    struct key_filter keys;
    struct display display;
};

static sigset_t handled_signals(void)
{
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                  SIGALRM, SIGPIPE, SIGTSTP, SIGCONT, SIGWINCH};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(numbers); i++)
        sigaddset(&set, numbers[i]);
    return set;
}

static enum outcome end_as(struct attachment *self, int how, int signal)
{
    self->result.how = how;
    self->result.signal = signal;
    return ENDED;
}

/* A supervisor that is gone shows when reading, after all that it has sent. */
static void push(struct attachment *self)
{
    struct iovec all = {self->unsent.data, self->unsent.len};
    ssize_t n = wire_push(self->socket, &all, 1, NULL, 0);
    if (n >= 0 || (errno != EAGAIN && errno != EINTR))
        buf_drop(&self->unsent, n >= 0 ? (size_t)n : self->unsent.len);
}

static void post(struct attachment *self, unsigned type, const char *data, size_t len)
{
    struct wire_header header = {.len = (uint32_t)len, .type = (uint16_t)type};
    buf_add(&self->unsent, &header, sizeof(header));
    buf_add(&self->unsent, data, len);
    push(self);
}

static void push_all(struct attachment *self)
{
    while (self->unsent.len && io_wait(self->socket, POLLOUT, FAREWELL_MS) > 0)
        push(self);
}

static void post_window(struct attachment *self, unsigned type)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    autojson cJSON *window = cJSON_CreateObject();
    json_set_int(window, "rows", size.ws_row);
    json_set_int(window, "columns", size.ws_col);
    json_set_int(window, "width", size.ws_xpixel);
    json_set_int(window, "height", size.ws_ypixel);
    if (type == MSG_ATTACH)
        json_set_bool(window, "read_only", self->read_only);
    autofree char *text = json_print(window, false);
    post(self, type, text, strlen(text));
}

static enum outcome enter(struct attachment *self, unsigned announcement)
{
    /* With the signals still let through, a client that waits in the background can be ended. */
    if (tcdrain(STDIN_FILENO) < 0 && errno != EINTR)
        return fail_errno(self->err, "cannot use the terminal");
    sigset_t handled = handled_signals();
    sigprocmask(SIG_BLOCK, &handled, NULL);
    if (display_enter(&self->display) < 0)
        return fail_errno(self->err, "cannot set up the terminal");
    post_window(self, announcement);
    return GO_ON;
}

/* Stops `target` as kill(2) names it. Where no shell could resume it, the kernel ignores SIGTSTP
 * and the attachment simply goes on. */
static enum outcome suspend(struct attachment *self, pid_t target)
{
    display_leave(&self->display);
    post(self, MSG_VIEW_AWAY, NULL, 0);
    push_all(self);
    kill(target, SIGTSTP);
    sigprocmask(SIG_SETMASK, &self->mask, NULL);
    self->resuming = true;
    self->keys = (struct key_filter){.key = self->keys.key};
    return enter(self, MSG_VIEW_BACK);
}

static enum outcome on_message(struct attachment *self, struct message *message)
{
    switch (message->type) {
    case MSG_VIEW_OUTPUT:
        if (!self->resuming)
            display_show(&self->display, message->data, message->len);
        return GO_ON;
    case MSG_VIEW_TEXT:
        if (!self->resuming)
            display_show_text(&self->display, message->data, message->len);
        return GO_ON;
    case MSG_VIEW_DIRECT:
        if (message->fd_count && self->master < 0)
            self->master = fd_take(&message->fds[0]);
        if (!message_read(message, &self->direct_at, sizeof(self->direct_at)))
            self->direct_at = 0;
        return GO_ON;
    case MSG_VIEW_RESUMED:
        self->resuming = false;
        return GO_ON;
    case MSG_VIEW_SUSPEND: /* the whole job stops, as it does for Ctrl-Z */
        return self->resuming ? GO_ON : suspend(self, 0);
    case MSG_EXITED:
        /* A supervisor from another release may know fewer fields, or more. */
        memcpy(&self->result.ending, message->data, MIN(message->len, sizeof(struct job_ending)));
        return end_as(self, ATTACH_EXITED, 0);
    case MSG_ERROR:
        return fail(self->err, "%.*s", (int)message->len, message->data);
    default:
        return GO_ON;
    }
}

/* Writing may block, so a large write is a sign of life as much as a terminal that has room again.
 */
static enum outcome flush(struct attachment *self, bool was_behind)
{
    bool is_news = was_behind || self->display.unwritten.len >= PROGRESS_BYTES;
    if (display_flush(&self->display) < 0)
        return end_as(self, ATTACH_SIGNALLED, SIGHUP);
    if (is_news && io_clock_ms() - self->last_progress >= PROGRESS_MS) {
        self->last_progress = io_clock_ms();
        post(self, MSG_VIEW_PROGRESS, NULL, 0);
    }
    return GO_ON;
}

static enum outcome take_messages(struct attachment *self)
{
    enum outcome outcome = GO_ON;
    struct message *message;
    int found = 0;
    while (outcome == GO_ON && (found = wire_next(self->reader, &message)) > 0)
        outcome = on_message(self, message);
    if (outcome != GO_ON)
        return outcome;
    if (found < 0)
        return end_as(self, ATTACH_LOST, 0);
    return flush(self, false);
}

static enum outcome on_socket(struct attachment *self)
{
    ssize_t n = wire_fill(self->reader, self->socket);
    if (n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR))
        return end_as(self, ATTACH_LOST, 0);
    return take_messages(self);
}

/* A plain key need not wait for the supervisor, once that has passed on all earlier input. Returns
 * how much the PTY has taken. */
static size_t type_directly(struct attachment *self, const struct buf *input)
{
    if (!self->direct_at || self->direct_at != self->posted || input->len > KEY_MAX)
        return 0;
    for (size_t i = 0; i < input->len; i++)
        if ((unsigned char)input->data[i] < ' ' && input->data[i] != '\r')
            return 0;
    /* First, so that the echo does not count as the agent's work. */
    post(self, MSG_VIEW_TYPED, NULL, 0);
    ssize_t n = write(self->master, input->data, input->len);
    return n > 0 ? (size_t)n : 0;
}

static void post_input(struct attachment *self, const struct buf *input)
{
    self->last_input = io_clock_ms();
    if (!input->len || self->read_only)
        return;
    size_t typed = type_directly(self, input);
    if (typed == input->len)
        return;
    self->posted++;
    post(self, MSG_VIEW_INPUT, input->data + typed, input->len - typed);
}

static enum outcome on_input(struct attachment *self)
{
    char bytes[4096];
    ssize_t n = read(STDIN_FILENO, bytes, sizeof(bytes));
    if (n < 0 && (errno == EAGAIN || errno == EINTR))
        return GO_ON;
    if (n <= 0)
        return end_as(self, ATTACH_SIGNALLED, SIGHUP);
    autobuf struct buf input = {0};
    bool detach = keys_filter(&self->keys, bytes, (size_t)n, &input);
    post_input(self, &input);
    return detach ? end_as(self, ATTACH_DETACHED, 0) : GO_ON;
}

static enum outcome on_signal(struct attachment *self)
{
    struct signalfd_siginfo info;
    struct termios shells;
    if (read(self->signals, &info, sizeof(info)) != sizeof(info))
        return GO_ON;
    switch (info.ssi_signo) {
    case SIGTSTP:
        return suspend(self, getpid());
    case SIGCONT: /* after SIGSTOP, which gave the shell time to set the terminal its way */
        tty_make_raw(STDIN_FILENO, &shells);
        post_window(self, MSG_VIEW_RESIZE);
        return GO_ON;
    case SIGWINCH:
        post_window(self, MSG_VIEW_RESIZE);
        return GO_ON;
    default:
        return end_as(self, ATTACH_SIGNALLED, (int)info.ssi_signo);
    }
}

/* How long poll may wait before the key filter needs a call. */
static int time_left(const struct attachment *self)
{
    int patience = self->unsent.len < UNSENT_MAX ? keys_patience(&self->keys) : -1;
    if (patience < 0)
        return -1;
    int64_t left = self->last_input + patience - io_clock_ms();
    return left > 0 ? (int)left : 0;
}

static enum outcome step(struct attachment *self)
{
    /* Output is not read while the terminal is behind, which is what holds the program back. */
    bool busy = display_is_busy(&self->display);
    struct pollfd waits[] = {
        {.fd = self->signals, .events = POLLIN},
        {.fd = self->unsent.len < UNSENT_MAX ? STDIN_FILENO : -1, .events = POLLIN},
        {.fd = busy ? self->display.fd : self->socket, .events = busy ? POLLOUT : POLLIN},
        {.fd = self->socket, .events = POLLOUT},
    };
    if (poll(waits, COUNT(waits) - !self->unsent.len, time_left(self)) < 0)
        return errno == EINTR ? GO_ON : fail_errno(self->err, "cannot wait for the terminal");
    if (waits[0].revents)
        return on_signal(self);
    if (waits[3].revents)
        push(self);
    enum outcome outcome = waits[1].revents ? on_input(self) : GO_ON;
    if (!waits[1].revents && time_left(self) == 0) {
        autobuf struct buf input = {0};
        keys_expire(&self->keys, &input);
        post_input(self, &input);
    }
    if (outcome != GO_ON || !waits[2].revents)
        return outcome;
    return busy ? flush(self, true) : on_socket(self);
}

int attach_run(int socket, struct wire_reader *reader, const struct attach_options *options,
               struct attach_result *result, struct error *err)
{
    struct attachment self = {.socket = socket,
                              .reader = reader,
                              .err = err,
                              .master = -1,
                              .read_only = options->read_only};
    const char *key = options->detach_key ? options->detach_key : KEYS_DEFAULT;
    if (!keys_parse(key, &self.keys.key))
        return fail(err, "'%s' cannot be the detach key; use a name like ctrl-q, or none", key);
    sigset_t handled = handled_signals();
    self.signals = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
    if (self.signals < 0)
        return fail_errno(err, "cannot watch for signals");
    sigprocmask(SIG_SETMASK, NULL, &self.mask);

    enum outcome outcome = enter(&self, MSG_ATTACH);
    if (outcome == GO_ON)
        outcome = take_messages(&self);
    while (outcome == GO_ON)
        outcome = step(&self);

    display_leave(&self.display);
    if (self.result.how == ATTACH_DETACHED)
        push_all(&self);
    buf_free(&self.unsent);
    fd_close(&self.master);
    fd_close(&self.signals);
    sigprocmask(SIG_SETMASK, &self.mask, NULL);
    if (outcome == FAILED)
        return -1;
    *result = self.result;
    return 0;
}
