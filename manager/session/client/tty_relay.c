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
    NO_TIMEOUT = -1,
    LOOK_AGAIN_MS = 200, /* at a terminal that is another program's for now */
    EOF_AGAIN_MS = 20,
    KEY_RESPONSE_MS = 250, /* output so soon after a key is the line being edited */
    QUIET_MS = 20,         /* after such output, before what redaction holds back is shown */
    ARROW_KEY_LEN = 3
};

#define LINE_MODES (ICANON | ECHO | ISIG)

static bool is_in_foreground(int terminal)
{
    pid_t group = tcgetpgrp(terminal);
    return group < 0 || group == getpgrp();
}

static bool uses_pty(const struct job_settings *settings, int stream)
{
    return settings->pty_streams & (1u << stream);
}

static int choose_output(const struct job_settings *settings)
{
    if (uses_pty(settings, STDOUT_FILENO))
        return STDOUT_FILENO;
    if (uses_pty(settings, STDERR_FILENO))
        return STDERR_FILENO;
    return STDIN_FILENO;
}

void tty_relay_open(struct tty_relay *relay, struct job_settings *settings,
                    struct redact_filter *redaction)
{
    *relay = (struct tty_relay){.input = -1, .output = -1, .master = -1, .redaction = redaction};
    redact_filter_for_terminal(redaction);
    if (!settings->pty_streams)
        return;

    /* A job with other input can still read the terminal through /dev/tty. */
    relay->output = choose_output(settings);
    relay->job_reads_terminal = uses_pty(settings, STDIN_FILENO);
    relay->input = relay->job_reads_terminal ? STDIN_FILENO : relay->output;
    relay->wants_raw = uses_pty(settings, STDIN_FILENO) && uses_pty(settings, STDOUT_FILENO);

    ioctl(relay->output, TIOCGWINSZ, &settings->size);
    tcgetattr(relay->input, &relay->original_modes);
    settings->modes = relay->original_modes;
    settings->has_modes = true;

    /* From the background or in a pipeline, those modes may be another program's. */
    if (!is_in_foreground(relay->input) || !relay->wants_raw) {
        settings->modes.c_lflag |= LINE_MODES | IEXTEN;
        settings->modes.c_iflag |= ICRNL;
        settings->modes.c_oflag |= OPOST | ONLCR;
    }

    /* With EXTPROC the PTY neither edits nor echoes, and reports each change of its modes. */
    if (!relay->wants_raw)
        settings->modes.c_lflag |= EXTPROC;
}

void tty_relay_resize(struct tty_relay *relay)
{
    struct winsize size;
    if (relay->master < 0 || ioctl(relay->output, TIOCGWINSZ, &size) < 0)
        return;

    ioctl(relay->master, TIOCSWINSZ, &size);
    term_output_resized(relay->filter);
}

void tty_relay_start(struct tty_relay *relay, int master)
{
    relay->master = master;
    relay->filter = term_output_new();
    term_output_drop_forgeries(relay->filter);

    /* In packet mode each read begins with a byte that tells data from a change of modes. */
    int on = 1;
    io_set_blocking(master, false);
    ioctl(master, TIOCPKT, &on);

    tty_relay_resize(relay);
}

/* Once the job has changed how its input is read, the terminal becomes raw for good. */
static void follow_job_modes(struct tty_relay *relay)
{
    struct termios modes;
    if (tcgetattr(relay->master, &modes) < 0)
        return;

    const tcflag_t as_started = LINE_MODES | EXTPROC;
    if ((modes.c_lflag & as_started) != as_started)
        relay->wants_raw = true;

    if (relay->wants_raw && (modes.c_lflag & EXTPROC)) {
        modes.c_lflag &= ~(tcflag_t)EXTPROC;
        tcsetattr(relay->master, TCSANOW, &modes);
    }
}

static void make_terminal_raw(struct tty_relay *relay)
{
    relay->is_raw = tty_make_raw(relay->input, &relay->original_modes) == 0;
    relay->job_reads_terminal = true;

    /* The rest of a pipeline still writes plain newlines, so output is processed as before. */
    struct termios modes;
    if (relay->is_raw && relay->output != STDOUT_FILENO && tcgetattr(relay->input, &modes) == 0) {
        modes.c_oflag = relay->original_modes.c_oflag;
        tcsetattr(relay->input, TCSANOW, &modes);
    }

    /* No SIGWINCH has come while another job had the terminal. */
    tty_relay_resize(relay);
}

static int open_job_side(const struct tty_relay *relay)
{
    return ioctl(relay->master, TIOCGPTPEER, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
}

/* A job whose standard input is not the terminal gets a line only while it waits for one at
 * /dev/tty. Readers of a terminal take turns, so even a read of no bytes would block then. */
static bool job_wants_line(const struct tty_relay *relay)
{
    if (relay->job_reads_terminal)
        return true;

    char unused;
    autoclose int job_side = open_job_side(relay);
    return read(job_side, &unused, 0) < 0 && errno == EAGAIN;
}

/* Whether what is typed on a terminal that is not raw is for the job, rather than for the shell or
 * for a pager further down the pipeline. */
static bool line_is_for_job(const struct tty_relay *relay)
{
    /* If the terminal has hung up, the job is to learn that. */
    struct termios modes;
    if (tcgetattr(relay->input, &modes) < 0)
        return true;

    if (!is_in_foreground(relay->input) || !(modes.c_lflag & ICANON))
        return false;
    return job_wants_line(relay);
}

/* A PTY that does no line editing takes Ctrl-D for the end of input only if it comes alone. So it
 * waits until the job has read all earlier input. */
static void try_to_pass_eof(struct tty_relay *relay)
{
    autoclose int job_side = open_job_side(relay);
    if (job_side >= 0 && io_wait(job_side, POLLIN, 0) > 0)
        return;

    relay->eof_is_pending = false;
    buf_add_char(&relay->typed, (char)relay->original_modes.c_cc[VEOF]);
}

/* Returns whether the terminal may be read now, and makes it raw if it should be. */
static bool claim_input(struct tty_relay *relay)
{
    if (relay->is_raw)
        return true;
    if (!relay->wants_raw)
        follow_job_modes(relay);

    if (!relay->wants_raw) {
        bool line_waits = io_wait(relay->input, POLLIN, 0) > 0;
        return !line_waits || line_is_for_job(relay);
    }

    if (!is_in_foreground(relay->input))
        return false;
    make_terminal_raw(relay);
    return true;
}

/* Fills in `polled`, and returns the timeout that the input needs. */
static int choose_descriptors(struct tty_relay *relay, struct pollfd polled[TTY_POLL_COUNT])
{
    polled[TTY_POLL_USER] = (struct pollfd){.fd = -1};
    polled[TTY_POLL_JOB] = (struct pollfd){.fd = -1};
    if (relay->master < 0 || relay->master_hung_up)
        return NO_TIMEOUT;

    if (relay->eof_is_pending && !relay->typed.len)
        try_to_pass_eof(relay);

    /* No more input is read until the job has taken what there is. */
    polled[TTY_POLL_JOB] = (struct pollfd){.fd = relay->master, .events = POLLIN};
    if (relay->typed.len) {
        polled[TTY_POLL_JOB].events |= POLLOUT;
        return NO_TIMEOUT;
    }
    if (relay->input < 0)
        return NO_TIMEOUT;
    if (relay->eof_is_pending)
        return EOF_AGAIN_MS;

    /* No signal reports `fg` on a running command, a pager that has quit, or a read by the job. */
    if (!claim_input(relay))
        return LOOK_AGAIN_MS;

    polled[TTY_POLL_USER] = (struct pollfd){.fd = relay->input, .events = POLLIN};
    return NO_TIMEOUT;
}

int tty_relay_prepare_poll(struct tty_relay *relay, struct pollfd polled[TTY_POLL_COUNT])
{
    int timeout_ms = choose_descriptors(relay, polled);
    if (relay->release_ms)
        return QUIET_MS;
    return timeout_ms;
}

/* Turns each CR LF into LF. */
static void remove_carriage_returns(struct buf *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < text->len; i++) {
        bool precedes_newline = text->data[i] == '\r' && text->data[i + 1] == '\n';
        if (!precedes_newline)
            text->data[kept++] = text->data[i];
    }
    buf_truncate(text, kept);
}

static void write_to_terminal(const struct tty_relay *relay, struct buf *text)
{
    /* A terminal that is not raw adds the carriage return itself. */
    if (!relay->is_raw)
        remove_carriage_returns(text);
    io_write_all(relay->output, text->data, text->len);
}

static void show_output(struct tty_relay *relay, const char *bytes, size_t len)
{
    autobuf struct buf text = {0};
    term_output_feed(relay->filter, bytes, len, &text);
    write_to_terminal(relay, &text);
}

/* What may start a secret is held back, but not from someone who is editing a line. An echo shows
 * at once, and a line that a key has recalled or completed shows as soon as the output pauses. */
static void show_redacted_output(struct tty_relay *relay, const char *bytes, size_t len)
{
    autobuf struct buf text = {0};
    redact_filter_feed(relay->redaction, bytes, len, &text);

    relay->release_ms = 0;
    if (relay->last_key_ms) {
        const struct buf *keys = &relay->last_keys;
        redact_filter_pass_echo(relay->redaction, keys->data, keys->len, &text);

        int64_t now = io_clock_ms();
        bool responds_to_key = now - relay->last_key_ms < KEY_RESPONSE_MS;
        if (responds_to_key && redact_filter_holds(relay->redaction))
            relay->release_ms = now + QUIET_MS;
    }

    show_output(relay, buf_text(&text), text.len);
}

/* Shows what redaction has held back. With `is_last`, no more output will follow. */
static void release_held_output(struct tty_relay *relay, bool is_last)
{
    autobuf struct buf text = {0};
    if (is_last)
        redact_filter_end(relay->redaction, &text);
    else
        redact_filter_let_go(relay->redaction, &text);
    relay->release_ms = 0;

    if (text.len && relay->master >= 0)
        show_output(relay, text.data, text.len);
}

/* Reads one packet from the job's PTY. Returns whether there was one. */
static bool read_job_output(struct tty_relay *relay)
{
    char packet[BLOCK];
    ssize_t n = read(relay->master, packet, sizeof(packet));
    if (n <= 0) {
        relay->master_hung_up = n == 0 || errno != EAGAIN;
        return false;
    }

    if (packet[0] & TIOCPKT_IOCTL)
        follow_job_modes(relay);
    if (packet[0] != TIOCPKT_DATA)
        return true;

    if (relay->redaction)
        show_redacted_output(relay, packet + 1, (size_t)n - 1);
    else
        show_output(relay, packet + 1, (size_t)n - 1);
    return true;
}

/* Tells a terminal's reply to a query from a key. Of the longer escape sequences, keys are those
 * that end as the arrows, Home or Delete do. */
static bool is_terminal_reply(const char *bytes, size_t len)
{
    return bytes[0] == '\033' && len > ARROW_KEY_LEN && !strchr("~ABCD", bytes[len - 1]);
}

/* Keeps the latest keys, so that redaction can recognise their echo. */
static void remember_keys(struct tty_relay *relay, const char *keys, size_t len)
{
    if (!relay->redaction || is_terminal_reply(keys, len))
        return;

    char last = keys[len - 1];
    if (last == '\r' || last == '\n')
        relay->last_key_ms = 0;
    else
        relay->last_key_ms = io_clock_ms();

    buf_truncate(&relay->last_keys, 0);
    buf_add(&relay->last_keys, keys, len);
}

static void read_user_input(struct tty_relay *relay)
{
    if (!relay->is_raw && !line_is_for_job(relay))
        return;

    char *keys = buf_reserve(&relay->typed, BLOCK);
    ssize_t n = read(relay->input, keys, BLOCK);
    if (n > 0) {
        remember_keys(relay, keys, (size_t)n);
        buf_commit(&relay->typed, (size_t)n);
        if (memchr(keys, relay->original_modes.c_cc[VINTR], (size_t)n))
            relay->saw_interrupt = true;
        return;
    }

    /* On a terminal that edits lines and is still there, an empty read is Ctrl-D. */
    if (n == 0 && !relay->is_raw && isatty(relay->input))
        relay->eof_is_pending = true;
    else if (n == 0 || (errno != EAGAIN && errno != EINTR))
        relay->input = -1;
}

static void write_job_input(struct tty_relay *relay)
{
    ssize_t n = write(relay->master, relay->typed.data, relay->typed.len);
    if (n > 0)
        buf_drop(&relay->typed, (size_t)n);
}

void tty_relay_handle_poll(struct tty_relay *relay, const struct pollfd polled[TTY_POLL_COUNT])
{
    /* The job's terminal goes with the user's, or a job that ignores SIGHUP would wait for ever. */
    if (polled[TTY_POLL_USER].revents & POLLHUP) {
        fd_close(&relay->master);
        return;
    }

    if (polled[TTY_POLL_USER].revents)
        read_user_input(relay);
    if (relay->typed.len)
        write_job_input(relay);

    if (polled[TTY_POLL_JOB].revents & ~POLLOUT)
        read_job_output(relay);
    if (relay->release_ms && io_clock_ms() >= relay->release_ms)
        release_held_output(relay, false);
}

static void restore_terminal(struct tty_relay *relay, bool is_last)
{
    if (relay->master < 0)
        return;

    for (int reads = 0; reads < DRAIN_READS_MAX; reads++)
        if (!read_job_output(relay))
            break;
    if (is_last)
        release_held_output(relay, true);

    /* Turn off what the job has turned on with escape sequences, such as the alternate screen. */
    autobuf struct buf undo = {0};
    term_output_undo(relay->filter, &undo);
    write_to_terminal(relay, &undo);

    if (relay->is_raw) {
        int terminal = relay->input >= 0 ? relay->input : relay->output;
        tty_restore(terminal, &relay->original_modes);
    }
    relay->is_raw = false;
}

void tty_relay_leave(struct tty_relay *relay)
{
    restore_terminal(relay, false);
}

void tty_relay_return(struct tty_relay *relay)
{
    if (relay->master < 0 || !is_in_foreground(relay->output))
        return;

    if (relay->wants_raw && relay->input >= 0)
        make_terminal_raw(relay);

    autobuf struct buf redo = {0};
    term_output_redo(relay->filter, &redo);
    write_to_terminal(relay, &redo);
    tty_relay_resize(relay);
}

void tty_relay_continued(struct tty_relay *relay)
{
    if (!relay->is_raw)
        return;

    struct termios modes;
    bool was_reset = tcgetattr(relay->input, &modes) == 0 && (modes.c_lflag & LINE_MODES);
    if (was_reset || !is_in_foreground(relay->input))
        relay->is_raw = false;
}

void tty_relay_close(struct tty_relay *relay)
{
    restore_terminal(relay, true);

    redact_filter_free(&relay->redaction);
    buf_free(&relay->last_keys);
    term_output_free(TAKE(relay->filter));
    buf_free(&relay->typed);
    fd_close(&relay->master);
}
