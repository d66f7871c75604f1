/* The clients that view the terminal, and how each is kept up with the program.
 *
 * One that falls far behind is dropped: it gets no output until it has drained, and then a drawing.
 */
#include "programs/supervisor/viewer.h"

#include "base/io.h"
#include "base/json.h"
#include "session/protocol/view.h"
#include "session/term/keys.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    VIEWERS_MAX = 64,
    MESSAGE_MAX = 64 << 10,
};

static void send_output(struct viewer *viewer, const char *bytes, size_t len)
{
    if (viewer->drawings) {
        buf_add(&viewer->held, bytes, len);
        return;
    }
    for (size_t at = 0; at < len; at += MESSAGE_MAX)
        link_send(viewer->link, MSG_VIEW_OUTPUT, bytes + at, MIN(len - at, MESSAGE_MAX));
}

static void send_modes(struct viewer *viewer,
                       void (*write)(const struct term_output *, struct buf *))
{
    autobuf struct buf bytes = {0};
    write(viewer->terminal->output, &bytes);
    send_output(viewer, bytes.data, bytes.len);
}

static void drop(struct viewer *viewer)
{
    send_modes(viewer, term_output_undo);
    viewer->dropped = true;
}

static void on_drained(void *owner, struct link *link);

static void on_drawing(void *data, const char *drawing, size_t len)
{
    struct viewer *viewer = data;
    if (--viewer->drawings)
        return;
    autobuf struct buf held = viewer->held;
    viewer->held = (struct buf){0};
    if (!viewer->link) {
        free(viewer);
        return;
    }
    send_output(viewer, drawing, len);
    send_output(viewer, held.data, held.len);
    viewer->drawing_bytes = len;
    viewer_note_progress(viewer);
    if (link_queued(viewer->link))
        terminal_review(viewer->terminal);
    else
        on_drained(viewer, viewer->link);
}

static void draw(struct viewer *viewer, enum screen_form form, bool with_history)
{
    struct screen_request request = {
        form, with_history, {viewer->size.ws_row, viewer->size.ws_col}, false};
    buf_free(&viewer->held);
    viewer->dropped = false;
    viewer->drawings++;
    screen_render(viewer->terminal->screen, request, on_drawing, viewer);
}

static void on_drained(void *owner, struct link *link)
{
    struct viewer *viewer = owner;
    (void)link;
    viewer->drawing_bytes = 0;
    viewer_note_progress(viewer);
    if (viewer->dropped && !viewer->away && !viewer->drawings && viewer->terminal->hooks)
        draw(viewer, FORM_REPLACE, false);
    terminal_review(viewer->terminal);
}

/* The viewer that was used last gives the program its size. */
static void put_first(struct viewer *viewer)
{
    struct terminal *terminal = viewer->terminal;
    if (viewer->read_only)
        return;
    TAILQ_REMOVE(&terminal->viewers, viewer, next);
    TAILQ_INSERT_HEAD(&terminal->viewers, viewer, next);
    terminal_set_size(terminal, viewer->size);
}

static void on_closed(void *owner, struct link *link)
{
    struct viewer *viewer = owner;
    struct terminal *terminal = viewer->terminal;
    (void)link;
    TAILQ_REMOVE(&terminal->viewers, viewer, next);
    if (terminal->typist == viewer) {
        terminal->typist = NULL;
        terminal_resume(terminal);
    }
    viewer_settle(viewer);
    viewer->link = NULL;
    if (!viewer->drawings)
        free(viewer);
    struct viewer *heir = viewers_pick_answerer(terminal);
    if (heir)
        terminal_set_size(terminal, heir->size);
    terminal_review(terminal);
    if (terminal->hooks)
        terminal->hooks->viewer_left(terminal->owner);
}

static unsigned short dimension(const cJSON *window, const char *key, int64_t max)
{
    int64_t value = json_int(window, key, 0);
    return (unsigned short)MIN(MAX(value, 0), max);
}

static struct winsize window_size(const cJSON *window)
{
    return (struct winsize){
        dimension(window, "rows", SCREEN_SIDE_MAX), dimension(window, "columns", SCREEN_SIDE_MAX),
        dimension(window, "width", UINT16_MAX), dimension(window, "height", UINT16_MAX)};
}

static void on_window(struct viewer *viewer, const struct message *message)
{
    struct error err;
    autojson cJSON *window = json_parse(message->data, message->len, &err);
    viewer->size = window_size(window);
    put_first(viewer);
}

static void note_typing(struct viewer *viewer)
{
    struct terminal *terminal = viewer->terminal;
    terminal->typist = viewer;
    terminal->activity.attention = false;
    put_first(viewer);
    terminal_resume(terminal);
}

static void on_typed(struct viewer *viewer)
{
    viewer->silent_ms = 0;
    note_typing(viewer);
    activity_on_prompting(&viewer->terminal->activity, io_clock_ms());
}

static void on_input(struct viewer *viewer, const struct message *message)
{
    struct terminal *terminal = viewer->terminal;
    autobuf struct buf input = {0};
    replies_filter(&viewer->replies, message->data, message->len, &input);
    viewer->silent_ms = 0;
    struct input_summary summary = keys_summarize(buf_text(&input), input.len);
    if (summary.typed)
        note_typing(viewer);
    if (summary.cursor_row && terminal->awaits_cursor) {
        terminal->awaits_cursor = false;
        screen_align(terminal->screen, summary.cursor_row);
    }
    input_from_viewer(terminal, buf_text(&input), input.len);
    viewer->inputs++;
    link_pause(viewer->link, input_is_full(terminal));
}

static void on_away(struct viewer *viewer)
{
    /* Unless it was told to stop, output that was on its way is lost to it. */
    if (!viewer->away)
        viewer->away = viewer->missed = true;
    viewer_settle(viewer);
    viewer->replies = (struct replies){0};
}

/* A program that stops tidies up, and repaints when it goes on. Only what it cannot know about is
 * drawn: output in between, or an alternate screen that was taken from it. */
static void on_back(struct viewer *viewer)
{
    struct terminal *terminal = viewer->terminal;
    link_send(viewer->link, MSG_VIEW_RESUMED, NULL, 0);
    if (viewer->missed || viewer->dropped || viewer->drawings ||
        term_output_modes(terminal->output)->alternate)
        draw(viewer, FORM_APPEND, false);
    else
        send_modes(viewer, term_output_redo);
    viewer->away = viewer->missed = false;
    if (!viewer->read_only)
        terminal_resume(terminal);
}

static void on_message(void *owner, struct link *link, struct message *message)
{
    struct viewer *viewer = owner;
    struct terminal *terminal = viewer->terminal;
    (void)link;
    if (message->type == MSG_VIEW_PROGRESS || message->type == MSG_VIEW_BACK)
        viewer_note_progress(viewer);
    if (!terminal->hooks)
        return;
    if (message->type == MSG_VIEW_INPUT && !viewer->read_only)
        on_input(viewer, message);
    if (message->type == MSG_VIEW_TYPED && !viewer->read_only)
        on_typed(viewer);
    if (message->type == MSG_VIEW_RESIZE || message->type == MSG_VIEW_BACK)
        on_window(viewer, message);
    if (message->type == MSG_VIEW_BACK && viewer->away)
        on_back(viewer);
    if (message->type == MSG_VIEW_AWAY)
        on_away(viewer);
    terminal_review(terminal);
}

static void refuse(struct link *link, const char *reason)
{
    link_send(link, MSG_ERROR, reason, strlen(reason));
    link_finish(link);
}

void terminal_attach(struct terminal *terminal, struct link *link, const char *request, size_t len)
{
    static const struct link_handler handler = {on_message, on_closed, on_drained};
    struct error err;
    autojson cJSON *window = json_parse(request, len, &err);
    if (!window || viewers_count(terminal) >= VIEWERS_MAX) {
        refuse(link, window ? "too many clients are attached to this box; detach one"
                            : "the request to attach is malformed");
        return;
    }
    struct viewer *viewer = xalloc(sizeof(*viewer));
    *viewer = (struct viewer){.terminal = terminal,
                              .link = link,
                              .size = window_size(window),
                              .read_only = json_bool(window, "read_only")};
    link_hand_over(link, &handler, viewer);
    TAILQ_INSERT_TAIL(&terminal->viewers, viewer, next);
    put_first(viewer);
    if (terminal->has_output)
        draw(viewer, FORM_APPEND, true);
    terminal->activity.attention = false;
    if (!viewer->read_only)
        terminal_resume(terminal);
    terminal_review(terminal);
}

unsigned viewers_count(const struct terminal *terminal)
{
    unsigned count = 0;
    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer))
        count++;
    return count;
}

void viewers_send(struct terminal *terminal, const struct buf *for_answerer,
                  const struct buf *for_others)
{
    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer)) {
        const struct buf *bytes = viewer == terminal->answerer ? for_answerer : for_others;
        viewer->missed = viewer->away;
        if (!viewer_is_live(viewer))
            continue;
        if (terminal->batch_is_text && bytes->len && !viewer->drawings)
            link_send(viewer->link, MSG_VIEW_TEXT, bytes->data, bytes->len);
        else
            send_output(viewer, bytes->data, bytes->len);
        if (viewer_is_too_far_behind(viewer))
            drop(viewer);
    }
}

bool viewers_suspend_typist(struct terminal *terminal)
{
    struct viewer *viewer = terminal->typist;
    if (!viewer || !viewer_is_live(viewer))
        return false;
    link_send(viewer->link, MSG_VIEW_SUSPEND, NULL, 0);
    viewer->away = true;
    viewer->missed = viewer->drawings > 0;
    return true;
}

void viewers_take_input(struct terminal *terminal)
{
    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer))
        link_pause(viewer->link, false);
}

/* Only to the viewer whose size the program has, as another's key must follow a resize. */
void viewers_offer_pty(struct terminal *terminal)
{
    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer)) {
        bool may =
            viewer == terminal->typist && viewer == viewers_first(terminal) && !terminal->input.len;
        uint64_t at = may ? viewer->inputs : 0;
        if (at == viewer->direct_at || (at && link_queued(viewer->link)))
            continue;
        link_send_fds(viewer->link, MSG_VIEW_DIRECT, &at, sizeof(at), &terminal->master,
                      !viewer->has_master);
        viewer->direct_at = at;
        viewer->has_master = true;
    }
}

void viewers_catch_up(struct terminal *terminal)
{
    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer))
        if (viewer->dropped && !viewer->away)
            draw(viewer, FORM_REPLACE, false);
}

void viewers_dismiss(struct terminal *terminal)
{
    const struct buf *ending = &terminal->ending.payload;
    for (struct viewer *viewer; (viewer = TAILQ_FIRST(&terminal->viewers));) {
        TAILQ_REMOVE(&terminal->viewers, viewer, next);
        link_send(viewer->link, MSG_EXITED, ending->data, ending->len);
        link_finish(viewer->link);
        free(viewer);
    }
}
