/* The terminal's life, and the path of the program's output: PTY, filter, viewers, screen. */
#include "programs/supervisor/terminal_parts.h"

#include "base/io.h"
#include "session/term/notify.h"
#include "session/term/query.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BATCH_MAX = 32 << 10,
    FULL_READ = 2048,       /* after a read of this much, more is likely to be waiting */
    DRAIN_BATCHES_MAX = 64, /* far more than a PTY holds; a child may go on writing for ever */
    REPAINT_MS = 150,
};

static struct screen_size screen_size_of(struct winsize size)
{
    return (struct screen_size){size.ws_row ? size.ws_row : 24, size.ws_col ? size.ws_col : 80};
}

static void feed_screen(struct terminal *terminal)
{
    const struct buf *batch = &terminal->batch;
    screen_feed(terminal->screen, buf_text(batch) + terminal->batch_fed,
                batch->len - terminal->batch_fed);
    terminal->batch_fed = batch->len;
}

static void copy_for_others(struct terminal *terminal, size_t end)
{
    buf_add(&terminal->without_queries, terminal->batch.data + terminal->batch_copied,
            end - terminal->batch_copied);
    terminal->batch_copied = terminal->batch.len;
}

/* Each query gets one answer: from one viewer's terminal, or else from here. */
static void on_token(void *data, const struct token *token, const struct buf *batch)
{
    struct terminal *terminal = data;
    activity_on_token(&terminal->activity, token);
    screen_note(terminal->screen, token);
    if (token->kind == TOKEN_TEXT ||
        (token->kind == TOKEN_CSI && (token_id(token) == 'm' || token_id(token) == 'K')))
        return;
    terminal->batch_is_text = false;
    if (!query_is(token))
        return;
    copy_for_others(terminal, batch->len - token->len);
    if (terminal->answerer) {
        terminal->awaits_cursor = terminal->awaits_cursor || query_is_cursor(token);
        viewers_expect_reply(terminal, token);
    } else if (terminal->hooks) {
        feed_screen(terminal);
        input_answer(terminal, token);
    }
}

/* In the middle of an image or a character it would do harm, so there it waits. */
static void send_notification(struct terminal *terminal)
{
    if (!terminal->notification.len || term_output_is_open(terminal->output) ||
        terminal->in_character)
        return;
    terminal->batch_is_text = false;
    viewers_send(terminal, &terminal->notification, &terminal->notification);
    buf_free(&terminal->notification);
}

static void pass_on(struct terminal *terminal, const char *bytes, size_t len)
{
    buf_truncate(&terminal->batch, 0);
    buf_truncate(&terminal->without_queries, 0);
    terminal->batch_fed = terminal->batch_copied = 0;
    terminal->batch_is_text = !term_output_is_open(terminal->output);
    /* The reply to a program that has ended would land in the user's shell. */
    terminal->answerer = terminal->hooks ? viewers_pick_answerer(terminal) : NULL;
    term_output_feed(terminal->output, bytes, len, &terminal->batch);
    bool has_queries = terminal->batch_copied > 0;
    if (has_queries)
        copy_for_others(terminal, terminal->batch.len);
    viewers_send(terminal, &terminal->batch,
                 has_queries ? &terminal->without_queries : &terminal->batch);
    feed_screen(terminal);
    if (terminal->batch.len)
        terminal->in_character = term_ends_in_character(&terminal->batch);
    send_notification(terminal);
    terminal->has_output = true;
    activity_on_output(&terminal->activity, io_clock_ms());
}

/* Returns whether there was any. */
static bool read_output(struct terminal *terminal)
{
    char bytes[BATCH_MAX];
    size_t len = 0;
    ssize_t n;
    do {
        n = read(terminal->master, bytes + len, sizeof(bytes) - len);
        len += n > 0 ? (size_t)n : 0;
    } while (n >= FULL_READ && len < sizeof(bytes));
    terminal->hung_up = n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR);
    if (len)
        pass_on(terminal, bytes, len);
    return len > 0;
}

static void drain_output(struct terminal *terminal)
{
    for (int i = 0; i < DRAIN_BATCHES_MAX && read_output(terminal); i++)
        continue;
}

static void on_readable(evutil_socket_t fd, short what, void *data)
{
    (void)fd, (void)what;
    read_output(data);
    terminal_review(data);
}

void terminal_review(struct terminal *terminal)
{
    bool running = terminal->hooks;
    bool waiting = running ? viewers_hold_back(terminal) : viewers_are_busy(terminal);
    bool reading = running && !waiting && !terminal->hung_up && !terminal->questions;
    viewers_watch(terminal, waiting);
    viewers_offer_pty(terminal);
    if (reading && !terminal->reading)
        event_add(terminal->readable, NULL);
    else if (!reading && terminal->reading)
        event_del(terminal->readable);
    terminal->reading = reading;
    if (terminal->ending.captured && !waiting)
        event_active(terminal->ending.ready, EV_TIMEOUT, 0);
}

void terminal_set_size(struct terminal *terminal, struct winsize size)
{
    if (!size.ws_row || !size.ws_col || !terminal->hooks ||
        memcmp(&size, &terminal->size, sizeof(size)) == 0)
        return;
    if (size.ws_row != terminal->size.ws_row || size.ws_col != terminal->size.ws_col) {
        term_output_resized(terminal->output);
        screen_resize(terminal->screen, screen_size_of(size));
    }
    terminal->size = size;
    ioctl(terminal->master, TIOCSWINSZ, &size);
    activity_on_prompting(&terminal->activity, io_clock_ms());
}

/* Only the program can bring a lost screen back. Agents repaint for no SIGWINCH unless their size
 * has changed, and stayed changed for a moment. */
static void on_screen_lost(void *owner)
{
    struct terminal *terminal = owner;
    struct winsize narrower = terminal->size;
    if (!terminal->hooks || narrower.ws_col < 2 || evtimer_pending(terminal->repaint, NULL))
        return;
    narrower.ws_col--;
    ioctl(terminal->master, TIOCSWINSZ, &narrower);
    event_add(terminal->repaint, &(struct timeval){.tv_usec = REPAINT_MS * 1000});
}

static void on_repaint(evutil_socket_t fd, short what, void *data)
{
    struct terminal *terminal = data;
    (void)fd, (void)what;
    ioctl(terminal->master, TIOCSWINSZ, &terminal->size);
}

void terminal_resume(struct terminal *terminal)
{
    if (!terminal->stopped || !terminal->hooks)
        return;
    terminal->stopped = false;
    terminal->hooks->resume(terminal->owner);
}

void terminal_program_stopped(struct terminal *terminal)
{
    /* What the program wrote to restore the terminal comes first. */
    drain_output(terminal);
    terminal->stopped = true;
    if (!viewers_suspend_typist(terminal))
        terminal_resume(terminal);
    terminal_review(terminal);
}

void terminal_redact(struct terminal *terminal, struct redactor *redactor)
{
    terminal->redactor = redactor;
}

struct capture {
    struct redactor *redactor;
    terminal_captured *done;
    void *data;
};

static void on_capture_to_redact(void *data, const char *text, size_t len)
{
    autofree struct capture *capture = data;
    autobuf struct buf redacted = {0};
    redact_screen(capture->redactor, text, len, &redacted);
    capture->done(capture->data, buf_text(&redacted), redacted.len);
}

void terminal_capture(struct terminal *terminal, unsigned flags, terminal_captured *done,
                      void *data)
{
    struct screen_request request = {.form = flags & CAPTURE_COLOR ? FORM_COLORED : FORM_TEXT,
                                     .with_history = (flags & CAPTURE_SCROLLBACK) != 0,
                                     .with_marks = terminal->redactor != NULL};
    if (!terminal->redactor) {
        screen_render(terminal->screen, request, done, data);
        return;
    }
    struct capture *capture = xalloc(sizeof(*capture));
    *capture = (struct capture){terminal->redactor, done, data};
    screen_render(terminal->screen, request, on_capture_to_redact, capture);
}

void terminal_notify(struct terminal *terminal, const char *text)
{
    buf_truncate(&terminal->notification, 0);
    term_notification(text, &terminal->notification);
    send_notification(terminal);
}

struct terminal_state terminal_state(const struct terminal *terminal)
{
    bool working = activity_is_working(&terminal->activity, io_clock_ms());
    return (struct terminal_state){
        .viewers = viewers_count(terminal),
        .activity = terminal->activity.attention ? ACTIVITY_ATTENTION
                    : working                    ? ACTIVITY_WORKING
                                                 : ACTIVITY_IDLE,
        .title = modes_title(term_output_modes(terminal->output)),
        .redactor = terminal->redactor,
        .size = terminal->size,
    };
}

/* The owner may exit once it has the last screen, so this waits until the viewers have all. */
static void on_ended(evutil_socket_t fd, short what, void *data)
{
    struct terminal *terminal = data;
    (void)fd, (void)what;
    struct event *events[] = {terminal->readable, terminal->writable, terminal->repaint,
                              terminal->stall, terminal->ending.ready};
    struct buf *buffers[] = {&terminal->batch,        &terminal->without_queries,
                             &terminal->input,        &terminal->ending.payload,
                             &terminal->ending.plain, &terminal->ending.colored,
                             &terminal->notification};
    for (size_t i = 0; i < COUNT(events); i++)
        event_free(events[i]);
    screen_close(terminal->screen);
    redactor_free(&terminal->redactor);
    term_output_free(terminal->output);
    fd_close(&terminal->slave);
    fd_close(&terminal->master);
    viewers_dismiss(terminal);
    terminal->ending.done(terminal->ending.data, &terminal->ending.plain,
                          &terminal->ending.colored);
    for (size_t i = 0; i < COUNT(buffers); i++)
        buf_free(buffers[i]);
    free(terminal);
}

static void on_last_colors(void *data, const char *text, size_t len)
{
    struct terminal *terminal = data;
    buf_add(&terminal->ending.colored, text, len);
}

static void on_last_screen(void *data, const char *text, size_t len)
{
    struct terminal *terminal = data;
    buf_add(&terminal->ending.plain, text, len);
    terminal->ending.captured = true;
    terminal_review(terminal);
}

void terminal_finish(struct terminal *terminal, const void *ending, size_t ending_len,
                     terminal_ended *done, void *data)
{
    terminal->hooks = NULL;
    buf_add(&terminal->ending.payload, ending, ending_len);
    terminal->ending.done = done;
    terminal->ending.data = data;
    drain_output(terminal);
    viewers_catch_up(terminal);
    terminal_capture(terminal, CAPTURE_COLOR, on_last_colors, terminal);
    terminal_capture(terminal, 0, on_last_screen, terminal);
    terminal_review(terminal);
}

struct terminal *terminal_open(struct event_base *base, int master,
                               const struct terminal_hooks *hooks, void *owner)
{
    struct terminal *terminal = xalloc(sizeof(*terminal));
    *terminal = (struct terminal){
        .hooks = hooks,
        .owner = owner,
        .master = master,
        /* With this open, the PTY does not hang up when a program closes it and opens it again. */
        .slave = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC),
        .output = term_output_new(),
        .readable = event_new(base, master, EV_READ | EV_PERSIST, on_readable, terminal),
        .writable = event_new(base, master, EV_WRITE | EV_PERSIST, input_on_writable, terminal),
        .repaint = evtimer_new(base, on_repaint, terminal),
        .stall = evtimer_new(base, viewers_on_stall, terminal),
        .ending.ready = evtimer_new(base, on_ended, terminal),
    };
    if (!terminal->readable || !terminal->writable || !terminal->repaint || !terminal->stall ||
        !terminal->ending.ready)
        mem_exhausted();
    TAILQ_INIT(&terminal->viewers);
    io_set_blocking(master, false);
    ioctl(master, TIOCGWINSZ, &terminal->size);
    term_output_drop_forgeries(terminal->output);
    term_output_watch(terminal->output, on_token, terminal);
    terminal->screen = screen_open(base, terminal->output, screen_size_of(terminal->size),
                                   on_screen_lost, terminal);
    terminal_review(terminal);
    return terminal;
}
