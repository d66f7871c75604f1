#include "session/client/tty_relay.h"

#include "base/io.h"
#include "session/term/tty.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    BLOCK = 16384,
    DRAIN_READS_MAX = 256,
    LOOK_AGAIN_MS = 200,
    EOF_AGAIN_MS = 20,
    KEY_ANSWER_MS = 250, /* output so soon after a key is the line being edited */
    QUIET_MS = 20
};

#define LINE_MODES (ICANON | ECHO | ISIG)

static bool is_foreground(int terminal)
{
    pid_t group = tcgetpgrp(terminal);
    return group < 0 || group == getpgrp();
}

void tty_relay_open(struct tty_relay *relay, struct job_settings *settings,
                    struct redact_filter *redaction)
{
    *relay = (struct tty_relay){.input = -1, .output = -1, .master = -1, .redaction = redaction};
    redact_filter_for_terminal(redaction);
    unsigned streams = settings->pty_streams;
    if (!streams)
        return;
    relay->output = streams & 2 ? STDOUT_FILENO : streams & 4 ? STDERR_FILENO : STDIN_FILENO;
    relay->reads_stdin = streams & 1;
    relay->input = relay->reads_stdin ? STDIN_FILENO : relay->output;
    relay->wants_raw = (streams & 3) == 3;
    ioctl(relay->output, TIOCGWINSZ, &settings->size);
    /* From the background, the settings are those of whatever has the terminal now. */
    tcgetattr(relay->input, &relay->found);
    settings->modes = relay->found;
    if (!is_foreground(relay->input) || !relay->wants_raw) {
        settings->modes.c_lflag |= LINE_MODES | IEXTEN;
        settings->modes.c_iflag |= ICRNL;
        settings->modes.c_oflag |= OPOST | ONLCR;
    }
    /* The PTY then neither edits nor echoes, and reports each change of its settings. */
    if (!relay->wants_raw)
        settings->modes.c_lflag |= EXTPROC;
    settings->has_modes = true;
}

void tty_relay_start(struct tty_relay *relay, int master)
{
    int on = 1;
    relay->master = master;
    relay->filter = term_output_new();
    term_output_drop_forgeries(relay->filter);
    io_set_blocking(master, false);
    ioctl(master, TIOCPKT, &on);
    tty_relay_resize(relay);
}

/* Switches to raw for good once the job has changed how input is read. */
static void follow_settings(struct tty_relay *relay)
{
    struct termios modes;
    if (tcgetattr(relay->master, &modes) < 0)
        return;
    relay->wants_raw |= (modes.c_lflag & (LINE_MODES | EXTPROC)) != (LINE_MODES | EXTPROC);
    if (relay->wants_raw && (modes.c_lflag & EXTPROC)) {
        modes.c_lflag &= ~(tcflag_t)EXTPROC;
        tcsetattr(relay->master, TCSANOW, &modes);
    }
}

static void take_terminal(struct tty_relay *relay)
{
    struct termios modes;
    relay->is_raw = tty_make_raw(relay->input, &relay->found) == 0;
    /* The rest of a pipeline still writes plain newlines. */
    if (relay->is_raw && relay->output != STDOUT_FILENO && tcgetattr(relay->input, &modes) == 0) {
        modes.c_oflag = relay->found.c_oflag;
        tcsetattr(relay->input, TCSANOW, &modes);
    }
    relay->reads_stdin = true;
    /* No SIGWINCH comes while another job has the terminal. */
    tty_relay_resize(relay);
}

static int open_job_side(const struct tty_relay *relay)
{
    return ioctl(relay->master, TIOCGPTPEER, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
}

/* A job whose input is not the terminal gets a line only while it waits for one at /dev/tty.
 * Readers of a terminal take turns, so even an empty read would block then. */
static bool wants_line(const struct tty_relay *relay)
{
    char none;
    autoclose int theirs = relay->reads_stdin ? -1 : open_job_side(relay);
    return relay->reads_stdin || (read(theirs, &none, 0) < 0 && errno == EAGAIN);
}

/* Whether what is typed on a terminal that is not raw is for the job, rather than for the shell or
 * for a pager further down the pipeline. */
static bool line_is_ours(const struct tty_relay *relay)
{
    struct termios now;
    if (tcgetattr(relay->input, &now) < 0)
        return true; /* it has hung up, which the job is to learn */
    return is_foreground(relay->input) && (now.c_lflag & ICANON) && wants_line(relay);
}

/* A PTY that does no line editing takes the character for the end of input only if it is alone. */
static void pass_eof(struct tty_relay *relay)
{
    autoclose int theirs = open_job_side(relay);
    relay->owes_eof = theirs >= 0 && io_wait(theirs, POLLIN, 0) > 0;
    if (!relay->owes_eof)
        buf_add_char(&relay->typed, (char)relay->found.c_cc[VEOF]);
}

static int watch_ends(struct tty_relay *relay, struct pollfd watched[2])
{
    watched[0] = watched[1] = (struct pollfd){.fd = -1};
    if (relay->master < 0 || relay->master_hung_up)
        return -1;
    if (relay->owes_eof && !relay->typed.len)
        pass_eof(relay);
    watched[1] = (struct pollfd){relay->master, relay->typed.len ? POLLIN | POLLOUT : POLLIN, 0};
    if (relay->input < 0 || relay->typed.len)
        return -1;
    if (relay->owes_eof)
        return EOF_AGAIN_MS;
    if (!relay->is_raw) {
        if (!relay->wants_raw)
            follow_settings(relay);
        /* No signal tells of `fg` on a running command, of a pager that has quit, or of a read. */
        if (relay->wants_raw ? !is_foreground(relay->input)
                             : io_wait(relay->input, POLLIN, 0) > 0 && !line_is_ours(relay))
            return LOOK_AGAIN_MS;
        if (relay->wants_raw)
            take_terminal(relay);
    }
    watched[0] = (struct pollfd){relay->input, POLLIN, 0};
    return -1;
}

int tty_relay_watch(struct tty_relay *relay, struct pollfd watched[2])
{
    int patience = watch_ends(relay, watched);
    return relay->let_go_ms ? QUIET_MS : patience;
}

static void show(struct tty_relay *relay, struct buf *text)
{
    /* A terminal that is not raw adds the carriage return itself. */
    if (!relay->is_raw) {
        size_t kept = 0;
        for (size_t i = 0; i < text->len; i++)
            if (text->data[i] != '\r' || text->data[i + 1] != '\n')
                text->data[kept++] = text->data[i];
        buf_truncate(text, kept);
    }
    io_write_all(relay->output, text->data, text->len);
}

static void pass_on(struct tty_relay *relay, const char *bytes, size_t len)
{
    autobuf struct buf text = {0};
    term_output_feed(relay->filter, bytes, len, &text);
    show(relay, &text);
}

/* What may start a secret is held back, but not from someone who is editing a line: an echo shows
 * at once, and a line that a key has recalled or completed as soon as the output pauses. */
static void pass_redacted(struct tty_relay *relay, const char *bytes, size_t len)
{
    autobuf struct buf text = {0};
    int64_t now = io_clock_ms();
    bool edits = relay->key_ms && now - relay->key_ms < KEY_ANSWER_MS;
    redact_filter_feed(relay->redaction, bytes, len, &text);
    if (relay->key_ms)
        redact_filter_pass_echo(relay->redaction, relay->last_keys.data, relay->last_keys.len,
                                &text);
    relay->let_go_ms = edits && redact_filter_holds(relay->redaction) ? now + QUIET_MS : 0;
    pass_on(relay, buf_text(&text), text.len);
}

static void let_go(struct tty_relay *relay, void (*how)(struct redact_filter *, struct buf *))
{
    autobuf struct buf text = {0};
    relay->let_go_ms = 0;
    how(relay->redaction, &text);
    if (text.len && relay->master >= 0)
        pass_on(relay, text.data, text.len);
}

/* A terminal's answer to a query is no key; an arrow is. */
static void note_keys(struct tty_relay *relay, const char *keys, size_t len)
{
    bool enters = keys[len - 1] == '\r' || keys[len - 1] == '\n';
    if (!relay->redaction || (keys[0] == '\033' && len > 3 && !strchr("~ABCD", keys[len - 1])))
        return;
    relay->key_ms = enters ? 0 : io_clock_ms();
    buf_truncate(&relay->last_keys, 0);
    buf_add(&relay->last_keys, keys, len);
}

static bool move_output(struct tty_relay *relay)
{
    char packet[BLOCK];
    ssize_t n = read(relay->master, packet, sizeof(packet));
    if (n <= 0) {
        relay->master_hung_up = n == 0 || errno != EAGAIN;
        return false;
    }
    if (packet[0] & TIOCPKT_IOCTL)
        follow_settings(relay);
    if (packet[0] == TIOCPKT_DATA)
        (relay->redaction ? pass_redacted : pass_on)(relay, packet + 1, (size_t)n - 1);
    return true;
}

static void read_input(struct tty_relay *relay)
{
    if (!relay->is_raw && !line_is_ours(relay))
        return;
    ssize_t n = read(relay->input, buf_reserve(&relay->typed, BLOCK), BLOCK);
    if (n > 0) {
        note_keys(relay, relay->typed.data + relay->typed.len, (size_t)n);
        buf_commit(&relay->typed, (size_t)n);
        relay->saw_interrupt |=
            memchr(relay->typed.data, relay->found.c_cc[VINTR], relay->typed.len) != NULL;
    } else if (n == 0 && !relay->is_raw && isatty(relay->input))
        relay->owes_eof = true;
    else if (n == 0 || (errno != EAGAIN && errno != EINTR))
        relay->input = -1;
}

void tty_relay_move(struct tty_relay *relay, const struct pollfd watched[2])
{
    /* The job's terminal goes with the user's, or a job that ignores SIGHUP would wait for ever. */
    if (watched[0].revents & POLLHUP) {
        fd_close(&relay->master);
        return;
    }
    if (watched[0].revents)
        read_input(relay);
    ssize_t n = relay->typed.len ? write(relay->master, relay->typed.data, relay->typed.len) : 0;
    if (n > 0)
        buf_drop(&relay->typed, (size_t)n);
    if (watched[1].revents & ~POLLOUT)
        move_output(relay);
    if (relay->let_go_ms && io_clock_ms() >= relay->let_go_ms)
        let_go(relay, redact_filter_let_go);
}

void tty_relay_resize(struct tty_relay *relay)
{
    struct winsize size;
    if (relay->master < 0 || ioctl(relay->output, TIOCGWINSZ, &size) < 0)
        return;
    ioctl(relay->master, TIOCSWINSZ, &size);
    term_output_resized(relay->filter);
}

static void leave(struct tty_relay *relay, bool for_good)
{
    autobuf struct buf undo = {0};
    if (relay->master < 0)
        return;
    for (int reads = 0; reads < DRAIN_READS_MAX && move_output(relay); reads++)
        continue;
    if (for_good)
        let_go(relay, redact_filter_end);
    term_output_undo(relay->filter, &undo);
    show(relay, &undo);
    if (relay->is_raw)
        tty_restore(relay->input >= 0 ? relay->input : relay->output, &relay->found);
    relay->is_raw = false;
}

void tty_relay_leave(struct tty_relay *relay)
{
    leave(relay, false);
}

void tty_relay_return(struct tty_relay *relay)
{
    autobuf struct buf redo = {0};
    if (relay->master < 0 || !is_foreground(relay->output))
        return;
    if (relay->wants_raw && relay->input >= 0)
        take_terminal(relay);
    term_output_redo(relay->filter, &redo);
    show(relay, &redo);
    tty_relay_resize(relay);
}

void tty_relay_continued(struct tty_relay *relay)
{
    struct termios now;
    if (relay->is_raw && (!is_foreground(relay->input) ||
                          (tcgetattr(relay->input, &now) == 0 && (now.c_lflag & LINE_MODES))))
        relay->is_raw = false;
}

void tty_relay_close(struct tty_relay *relay)
{
    leave(relay, true);
    redact_filter_free(&relay->redaction);
    buf_free(&relay->last_keys);
    term_output_free(TAKE(relay->filter));
    buf_free(&relay->typed);
    fd_close(&relay->master);
}
