#include "programs/supervisor/terminal_screen.h"

#include "base/io.h"
#include "base/spawn.h"

#include <event2/event.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    QUIET_MS = 100,
    FLOOD_BYTES = 128 << 10, /* within QUIET_MS */
    HUNG_SECONDS = 3,        /* without any progress */
    REQUEST_MS_MAX = 10000,  /* with it */
};

struct screen {
    struct event_base *base;
    void (*lost)(void *owner);
    void *owner;
    int program; /* opened at the start, so that an upgrade cannot swap it */
    pid_t pid;
    struct link *link; /* NULL while no process runs */
    struct backlog backlog;
    struct backlog_entries asked; /* requests that are sent and not yet answered */
    struct buf modes;             /* after the last entry that left the backlog */
    struct screen_size size;      /* likewise */
    struct event *work, *quiet, *watchdog;
    size_t recent;    /* bytes since `quiet` was set */
    size_t untrimmed; /* bytes since memory was last given back */
    bool catching_up;
};

static void finish_request(struct backlog_entry *entry, const char *reply, size_t len)
{
    entry->done(entry->data, reply, len);
    backlog_entry_free(entry);
}

static void fail_request(struct backlog_entry *entry)
{
    struct screen_request request;
    memcpy(&request, entry->payload.data, sizeof(request));
    bool draws = request.form == FORM_APPEND || request.form == FORM_REPLACE;
    finish_request(entry, buf_text(&entry->modes), draws ? entry->modes.len : 0);
}

static struct backlog_entry *take_asked(struct screen *screen)
{
    struct backlog_entry *entry = TAILQ_FIRST(&screen->asked);
    if (entry)
        TAILQ_REMOVE(&screen->asked, entry, next);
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

static void wake(struct screen *screen)
{
    event_active(screen->work, EV_TIMEOUT, 0);
}

static void give_up_process(struct screen *screen)
{
    stop_process(screen);
    for (struct backlog_entry *entry; (entry = take_asked(screen));)
        fail_request(entry);
    screen->lost(screen->owner);
    wake(screen);
}

static void on_progress(void *owner, struct link *link)
{
    struct screen *screen = owner;
    (void)link;
    event_del(screen->watchdog);
    wake(screen);
}

static void on_reply(void *owner, struct link *link, struct message *message)
{
    struct screen *screen = owner;
    struct backlog_entry *entry = take_asked(screen);
    if (!entry) {
        give_up_process(screen);
        return;
    }
    on_progress(screen, link);
    screen->untrimmed += message->len;
    finish_request(entry, message->data, message->len);
}

static void on_closed(void *owner, struct link *link)
{
    (void)link;
    give_up_process(owner);
}

static void on_watchdog(evutil_socket_t fd, short what, void *data)
{
    (void)fd, (void)what;
    give_up_process(data);
}

static void start_process(struct screen *screen)
{
    static const struct link_handler handler = {on_reply, on_closed, on_progress};
    int pair[2];
    if (screen->program < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return;
    autoclose int ours = pair[0];
    autoclose int theirs = pair[1];
    const int fds[] = {theirs, -1, -1, screen->program};
    char *const argv[] = {"box-screen", NULL};
    struct spawn spawn = {
        .path = "/proc/self/fd/3", .argv = argv, .fds = fds, .fd_count = COUNT(fds)};
    struct error err;
    screen->pid = spawn_start(&spawn, &err);
    if (screen->pid < 0)
        return;
    screen->link = link_open(screen->base, fd_take(&ours), &handler, screen);
    link_send(screen->link, MSG_SCREEN_RESIZE, &screen->size, sizeof(screen->size));
    link_send(screen->link, MSG_SCREEN_SKIP, screen->modes.data, screen->modes.len);
}

static bool is_overdue(const struct screen *screen)
{
    const struct backlog_entry *entry = TAILQ_FIRST(&screen->asked);
    if (!entry && screen->backlog.requests)
        for (entry = TAILQ_FIRST(&screen->backlog.entries); !entry->done;)
            entry = TAILQ_NEXT(entry, next);
    return entry && io_clock_ms() - entry->since > REQUEST_MS_MAX;
}

/* Without a process, output is dropped and requests fail. */
static void send_oldest(struct screen *screen)
{
    struct backlog_entry *entry = backlog_take(&screen->backlog);
    const struct buf *payload = entry->type == MSG_SCREEN_SKIP ? &entry->modes : &entry->payload;
    if (screen->link)
        link_send(screen->link, entry->type, payload->data, payload->len);
    screen->size = entry->size;
    buf_truncate(&screen->modes, 0);
    buf_add(&screen->modes, entry->modes.data, entry->modes.len);
    if (!entry->done)
        backlog_entry_free(entry);
    else if (screen->link)
        TAILQ_INSERT_TAIL(&screen->asked, entry, next);
    else
        fail_request(entry);
}

static bool has_work(const struct screen *screen)
{
    const struct backlog *backlog = &screen->backlog;
    return !TAILQ_EMPTY(&backlog->entries) &&
           (screen->catching_up || backlog->requests || backlog->bytes > BACKLOG_SOFT_MAX);
}

static void on_work(evutil_socket_t fd, short what, void *data)
{
    struct screen *screen = data;
    (void)fd, (void)what;
    if (screen->link && is_overdue(screen))
        give_up_process(screen);
    if (!screen->link && has_work(screen) && !is_overdue(screen))
        start_process(screen);
    while (has_work(screen) && !(screen->link && link_queued(screen->link)))
        send_oldest(screen);
    bool waits = screen->link && (link_queued(screen->link) || !TAILQ_EMPTY(&screen->asked));
    if (waits && !evtimer_pending(screen->watchdog, NULL))
        event_add(screen->watchdog, &(struct timeval){.tv_sec = HUNG_SECONDS});
    if (waits || !TAILQ_EMPTY(&screen->backlog.entries))
        return;
    screen->catching_up = false;
    if (screen->untrimmed > FLOOD_BYTES) {
        screen->untrimmed = 0;
        malloc_trim(0);
    }
}

static void await_quiet(struct screen *screen)
{
    if (!evtimer_pending(screen->quiet, NULL))
        event_add(screen->quiet, &(struct timeval){.tv_usec = QUIET_MS * 1000});
}

static void on_quiet(evutil_socket_t fd, short what, void *data)
{
    struct screen *screen = data;
    (void)fd, (void)what;
    screen->catching_up = screen->recent < FLOOD_BYTES;
    screen->recent = 0;
    if (screen->catching_up)
        wake(screen);
    else
        await_quiet(screen);
}

struct screen *screen_open(struct event_base *base, const struct term_output *output,
                           struct screen_size size, void (*lost)(void *owner), void *owner)
{
    struct screen *screen = xalloc(sizeof(*screen));
    autofree char *path = spawn_program_path("box-screen");
    *screen = (struct screen){
        .base = base,
        .lost = lost,
        .owner = owner,
        .program = open(path, O_PATH | O_CLOEXEC),
        .size = size,
        .work = evtimer_new(base, on_work, screen),
        .quiet = evtimer_new(base, on_quiet, screen),
        .watchdog = evtimer_new(base, on_watchdog, screen),
    };
    if (!screen->work || !screen->quiet || !screen->watchdog)
        mem_exhausted();
    backlog_init(&screen->backlog, output, size);
    TAILQ_INIT(&screen->asked);
    return screen;
}

void screen_close(struct screen *screen)
{
    if (!screen)
        return;
    stop_process(screen);
    backlog_clear(&screen->backlog);
    event_free(screen->work);
    event_free(screen->quiet);
    event_free(screen->watchdog);
    buf_free(&screen->modes);
    fd_close(&screen->program);
    free(screen);
}

void screen_note(struct screen *screen, const struct token *token)
{
    backlog_note(&screen->backlog, token);
}

void screen_feed(struct screen *screen, const char *bytes, size_t len)
{
    backlog_add(&screen->backlog, bytes, len);
    screen->recent += len;
    screen->untrimmed += len;
    await_quiet(screen);
    if (screen->backlog.bytes > BACKLOG_SOFT_MAX)
        wake(screen);
}

void screen_resize(struct screen *screen, struct screen_size size)
{
    backlog_post(&screen->backlog, MSG_SCREEN_RESIZE, &size, sizeof(size));
    await_quiet(screen);
}

void screen_align(struct screen *screen, int row)
{
    int32_t payload = row;
    backlog_post(&screen->backlog, MSG_SCREEN_ALIGN, &payload, sizeof(payload));
    await_quiet(screen);
}

void screen_render(struct screen *screen, struct screen_request request,
                   void (*done)(void *data, const char *reply, size_t len), void *data)
{
    struct backlog_entry *entry =
        backlog_post(&screen->backlog, MSG_SCREEN_RENDER, &request, sizeof(request));
    entry->done = done;
    entry->data = data;
    entry->since = io_clock_ms();
    wake(screen);
}
