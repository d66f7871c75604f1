#include "programs/supervisor/terminal_screen.h"

#include "base/io.h"
#include "base/spawn.h"
#include "programs/supervisor/link.h"
#include "programs/supervisor/loop.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    /* Output is collected for this long. If less than FLOOD_BYTES came, it goes to the emulator. */
    COLLECT_MS = 100,
    FLOOD_BYTES = 128 << 10,

    /* The emulator is replaced when it makes no progress for HUNG_MS, or when a request has waited
     * for REQUEST_MS_MAX however much progress it makes. */
    HUNG_MS = 3000,
    REQUEST_MS_MAX = 10000,
};

struct screen {
    struct event_base *base;
    void (*on_lost)(void *owner);
    void *owner;

    int executable; /* opened at the start, so that an upgrade cannot swap it */
    pid_t pid;
    struct link *link; /* NULL while no process runs */

    struct backlog backlog;
    struct backlog_entries sent_requests; /* that have not been answered yet */
    bool is_catching_up;                  /* there is no flood, so all of the backlog is sent */

    /* The state after the last entry that has left the backlog. A new process starts from it. */
    struct buf modes;
    struct screen_size size;

    struct event *work; /* sends entries from the backlog */
    struct event *collect_timer;
    struct event *watchdog;

    size_t collected_bytes; /* since `collect_timer` was set */
    size_t untrimmed_bytes; /* since memory was last given back to the kernel */
};

static void answer_request(struct backlog_entry *entry, const char *reply, size_t len)
{
    entry->on_reply(entry->reply_data, reply, len);
    backlog_entry_free(entry);
}

/* Answers a request without the emulator. A drawing can at least restore the modes. */
static void answer_without_text(struct backlog_entry *entry)
{
    struct screen_request request;
    memcpy(&request, entry->payload.data, sizeof(request));

    bool is_drawing = request.form == FORM_APPEND || request.form == FORM_REPLACE;
    answer_request(entry, buf_text(&entry->modes), is_drawing ? entry->modes.len : 0);
}

static bool has_sent_requests(const struct screen *screen)
{
    return !TAILQ_EMPTY(&screen->sent_requests);
}

static struct backlog_entry *take_sent_request(struct screen *screen)
{
    struct backlog_entry *entry = TAILQ_FIRST(&screen->sent_requests);
    TAILQ_REMOVE(&screen->sent_requests, entry, next);
    return entry;
}

static void stop_process(struct screen *screen)
{
    link_close(TAKE(screen->link));

    if (screen->pid > 0) {
        kill(screen->pid, SIGKILL);
        spawn_wait(screen->pid);
    }
    screen->pid = 0;
    event_del(screen->watchdog);
}

/* Ends a process that has failed. on_work starts another when there is work. */
static void abandon_process(struct screen *screen)
{
    stop_process(screen);
    while (has_sent_requests(screen))
        answer_without_text(take_sent_request(screen));

    screen->on_lost(screen->owner);
    loop_fire_soon(screen->work);
}

static void on_progress(void *owner)
{
    struct screen *screen = owner;

    event_del(screen->watchdog);
    loop_fire_soon(screen->work);
}

static void on_reply_message(void *owner, struct message *message)
{
    struct screen *screen = owner;

    /* The emulator is not trusted, and has no reason to speak unasked. */
    if (!has_sent_requests(screen)) {
        abandon_process(screen);
        return;
    }

    on_progress(screen);
    screen->untrimmed_bytes += message->len;
    answer_request(take_sent_request(screen), message->data, message->len);
}

static void on_closed(void *owner)
{
    abandon_process(owner);
}

static void on_watchdog(evutil_socket_t fd, short what, void *data)
{
    (void)fd, (void)what;
    abandon_process(data);
}

/* If this fails, `link` stays NULL. */
static void start_process(struct screen *screen)
{
    static const struct link_handler handler = {
        .message = on_reply_message,
        .closed = on_closed,
        .drained = on_progress,
    };

    if (screen->executable < 0)
        return;

    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return;
    autoclose int ours = pair[0];
    autoclose int theirs = pair[1];

    /* The socket is its stdin, and it is executed through its own descriptor 3. */
    const int fds[] = {theirs, -1, -1, screen->executable};
    char *const argv[] = {"box-screen", NULL};
    struct spawn spawn = {
        .path = "/proc/self/fd/3",
        .argv = argv,
        .fds = fds,
        .fd_count = COUNT(fds),
    };
    struct error ignored;
    screen->pid = spawn_start(&spawn, &ignored);
    if (screen->pid < 0)
        return;

    screen->link = link_open(screen->base, fd_take(&ours), &handler, screen);
    link_send(screen->link, MSG_SCREEN_RESIZE, &screen->size, sizeof(screen->size));
    link_send(screen->link, MSG_SCREEN_SKIP, screen->modes.data, screen->modes.len);
}

/* Returns the request that has waited longest, whether it is sent or not; or NULL. */
static const struct backlog_entry *oldest_request(const struct screen *screen)
{
    if (has_sent_requests(screen))
        return TAILQ_FIRST(&screen->sent_requests);
    if (screen->backlog.request_count == 0)
        return NULL;

    const struct backlog_entry *entry = TAILQ_FIRST(&screen->backlog.entries);
    while (entry->type != MSG_SCREEN_RENDER)
        entry = TAILQ_NEXT(entry, next);
    return entry;
}

static bool has_overdue_request(const struct screen *screen)
{
    const struct backlog_entry *entry = oldest_request(screen);
    return entry && io_clock_ms() - entry->requested_at > REQUEST_MS_MAX;
}

/* Without a process, output is dropped and requests are answered without text. */
static void send_oldest_entry(struct screen *screen)
{
    struct backlog_entry *entry = backlog_take(&screen->backlog);

    if (screen->link) {
        bool is_gap = entry->type == MSG_SCREEN_SKIP;
        const struct buf *payload = is_gap ? &entry->modes : &entry->payload;
        link_send(screen->link, entry->type, payload->data, payload->len);
    }

    screen->size = entry->size;
    buf_truncate(&screen->modes, 0);
    buf_add(&screen->modes, entry->modes.data, entry->modes.len);

    if (entry->type != MSG_SCREEN_RENDER)
        backlog_entry_free(entry);
    else if (screen->link)
        TAILQ_INSERT_TAIL(&screen->sent_requests, entry, next);
    else
        answer_without_text(entry);
}

/* During a flood the backlog is held back, unless it is too large or somebody waits for a reply. */
static bool should_send(const struct screen *screen)
{
    const struct backlog *backlog = &screen->backlog;

    if (TAILQ_EMPTY(&backlog->entries))
        return false;
    return screen->is_catching_up || backlog->request_count > 0 ||
           backlog->bytes > BACKLOG_SOFT_MAX;
}

static bool is_link_full(const struct screen *screen)
{
    return screen->link && link_queued(screen->link) > 0;
}

static void finish_catching_up(struct screen *screen)
{
    screen->is_catching_up = false;

    /* An idle box should not keep the memory that a flood has needed. */
    if (screen->untrimmed_bytes > FLOOD_BYTES) {
        screen->untrimmed_bytes = 0;
        malloc_trim(0);
    }
}

static void on_work(evutil_socket_t fd, short what, void *data)
{
    struct screen *screen = data;
    (void)fd, (void)what;

    /* An overdue request must not wait for a new process either. */
    if (screen->link && has_overdue_request(screen))
        abandon_process(screen);
    if (!screen->link && should_send(screen) && !has_overdue_request(screen))
        start_process(screen);

    while (should_send(screen) && !is_link_full(screen))
        send_oldest_entry(screen);

    if (is_link_full(screen) || has_sent_requests(screen))
        loop_ensure_timer(screen->watchdog, HUNG_MS);
    else if (TAILQ_EMPTY(&screen->backlog.entries))
        finish_catching_up(screen);
}

static void on_collected(evutil_socket_t fd, short what, void *data)
{
    struct screen *screen = data;
    (void)fd, (void)what;

    screen->is_catching_up = screen->collected_bytes < FLOOD_BYTES;
    screen->collected_bytes = 0;

    if (screen->is_catching_up)
        loop_fire_soon(screen->work);
    else
        loop_ensure_timer(screen->collect_timer, COLLECT_MS);
}

struct screen *screen_open(struct event_base *base, const struct term_output *output,
                           struct screen_size size, void (*on_lost)(void *owner), void *owner)
{
    struct screen *screen = xalloc(sizeof(*screen));
    autofree char *path = spawn_program_path("box-screen");

    *screen = (struct screen){
        .base = base,
        .on_lost = on_lost,
        .owner = owner,
        .executable = open(path, O_PATH | O_CLOEXEC),
        .size = size,
        .work = loop_new_timer(base, on_work, screen),
        .collect_timer = loop_new_timer(base, on_collected, screen),
        .watchdog = loop_new_timer(base, on_watchdog, screen),
    };
    backlog_init(&screen->backlog, output, size);
    TAILQ_INIT(&screen->sent_requests);
    return screen;
}

void screen_close(struct screen *screen)
{
    if (!screen)
        return;

    stop_process(screen);
    backlog_clear(&screen->backlog);
    event_free(screen->work);
    event_free(screen->collect_timer);
    event_free(screen->watchdog);
    buf_free(&screen->modes);
    fd_close(&screen->executable);
    free(screen);
}

void screen_note(struct screen *screen, const struct token *token)
{
    backlog_note(&screen->backlog, token);
}

void screen_feed(struct screen *screen, const char *bytes, size_t len)
{
    backlog_add(&screen->backlog, bytes, len);
    screen->collected_bytes += len;
    screen->untrimmed_bytes += len;

    loop_ensure_timer(screen->collect_timer, COLLECT_MS);
    if (screen->backlog.bytes > BACKLOG_SOFT_MAX)
        loop_fire_soon(screen->work);
}

void screen_resize(struct screen *screen, struct screen_size size)
{
    backlog_post(&screen->backlog, MSG_SCREEN_RESIZE, &size, sizeof(size));
    loop_ensure_timer(screen->collect_timer, COLLECT_MS);
}

void screen_align(struct screen *screen, int row)
{
    int32_t payload = row;

    backlog_post(&screen->backlog, MSG_SCREEN_ALIGN, &payload, sizeof(payload));
    loop_ensure_timer(screen->collect_timer, COLLECT_MS);
}

void screen_render(struct screen *screen, struct screen_request request,
                   screen_reply_handler *on_reply, void *data)
{
    struct backlog_entry *entry =
        backlog_post(&screen->backlog, MSG_SCREEN_RENDER, &request, sizeof(request));

    entry->on_reply = on_reply;
    entry->reply_data = data;
    entry->requested_at = io_clock_ms();
    loop_fire_soon(screen->work);
}
