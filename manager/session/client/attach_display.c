#include "session/client/attach_display.h"

#include "base/io.h"
#include "session/term/query.h"
#include "session/term/tty.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
    STALL_MS = 2000,
    REPLY_MS = 500
};

static void follow_output(void *data, const struct token *token, const struct buf *out)
{
    struct display *display = data;
    (void)out;
    if (query_is(token))
        display->replies_until = io_clock_ms() + STALL_MS;
    if (term_output_modes(display->output)->alternate)
        return;
    if (token->kind == TOKEN_TEXT) {
        size_t len = token->len;
        while (len > 0 && (token->bytes[len - 1] == '\r' || token->bytes[len - 1] == '\a'))
            len--;
        if (len > 0) {
            display->drawn = true;
            display->mid_line = token->bytes[len - 1] != '\n';
        }
    } else if (token->kind == TOKEN_CSI && strchr("ABCDEFGHdf", token->final)) {
        display->drawn = display->mid_line = true;
    }
}

/* O_NONBLOCK on the inherited descriptor would reach the user's shell too, so the terminal is
 * opened again. After su(1) that is denied, and writes block instead. */
static int open_terminal(void)
{
    int fd = open("/proc/self/fd/1", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0)
        return fd;
    return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
}

int display_enter(struct display *display)
{
    autoclose int fd = open_terminal();
    struct termios found;
    if (fd < 0 || tty_make_raw(STDIN_FILENO, &found) < 0)
        return -1;
    *display = (struct display){.fd = fd_take(&fd), .found = found, .output = term_output_new()};
    term_output_watch(display->output, follow_output, display);
    buf_add_text(&display->unwritten, "\033[22;0t");
    return 0;
}

void display_show(struct display *display, const char *bytes, size_t len)
{
    term_output_feed(display->output, bytes, len, &display->unwritten);
}

void display_show_text(struct display *display, const char *bytes, size_t len)
{
    const char *last_line = memrchr(bytes, '\n', len);
    size_t unscanned = last_line ? (size_t)(last_line - bytes) : 0;
    buf_add(&display->unwritten, bytes, unscanned);
    display->unscanned = display->unscanned || memchr(bytes, '\033', unscanned);
    display_show(display, bytes + unscanned, len - unscanned);
}

int display_flush(struct display *display)
{
    struct buf *unwritten = &display->unwritten;
    if (!unwritten->len)
        return 0;
    ssize_t n =
        write(display->fd, unwritten->data + display->written, unwritten->len - display->written);
    if (n < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : -1;
    display->written += (size_t)n;
    if (display->written == unwritten->len) {
        buf_truncate(unwritten, 0);
        display->written = 0;
    }
    return 0;
}

static bool flush_all(struct display *display)
{
    while (display_is_busy(display))
        if (io_wait(display->fd, POLLOUT, STALL_MS) <= 0 || display_flush(display) < 0)
            return false;
    return true;
}

/* Reads input up to the reply to a status query, byte by byte so that later typing stays. */
static void discard_until_reply(void)
{
    static const char reply[] = "\033[0n";
    int64_t deadline = io_clock_ms() + REPLY_MS;
    for (size_t matched = 0; reply[matched];) {
        int64_t left = deadline - io_clock_ms();
        char c;
        if (left <= 0 || io_wait(STDIN_FILENO, POLLIN, (int)left) <= 0 ||
            read(STDIN_FILENO, &c, 1) != 1)
            return;
        matched = c == reply[matched] ? matched + 1 : c == reply[0];
    }
}

void display_leave(struct display *display)
{
    if (!display->output)
        return;
    struct buf *out = &display->unwritten;
    term_output_undo(display->output, out);
    buf_add_text(out, display->unscanned ? "\033[0m\033[23;0t" : "\033[23;0t");
    /* What lies below the cursor, such as a status line, would mix with the shell's prompt. */
    if (display->drawn)
        buf_add_text(out, display->mid_line ? "\r\n\033[J" : "\r\033[J");
    /* Replies, mouse reports and a key's release may be on their way, and are not for the shell. */
    bool reporting = modes_report_events(term_output_modes(display->output)) ||
                     io_clock_ms() < display->replies_until;
    if (reporting)
        buf_add_text(out, "\033[5n");
    if (flush_all(display) && reporting && tcgetpgrp(STDIN_FILENO) == getpgrp())
        discard_until_reply();
    tty_restore(STDIN_FILENO, &display->found);
    term_output_free(TAKE(display->output));
    buf_free(out);
    fd_close(&display->fd);
}
