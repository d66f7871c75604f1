#include "programs/supervisor/terminal_flow.h"

#include "base/io.h"
#include "programs/supervisor/viewer_pace.h"
#include "session/protocol/view.h"

#include <string.h>

enum {
    DEFAULT_ROWS = 24,
    DEFAULT_COLUMNS = 80,
};

/* To save a hop, one viewer may write keys to the PTY itself. Those must not overtake anything. So
 * no input may be waiting here, and the viewer must be the first, whose size the PTY has: a key
 * from any other viewer has to follow a resize. */
static bool may_write_directly(const struct terminal *terminal, const struct viewer *viewer)
{
    return viewer == terminal->typist && viewer == viewers_first(terminal) &&
           terminal->input.len == 0;
}

void terminal_update_direct_input(struct terminal *terminal)
{
    for (struct viewer *viewer = viewers_first(terminal); viewer; viewer = viewer_next(viewer)) {
        /* The permission holds while the viewer has sent exactly this many inputs. 0 revokes it. */
        uint64_t count = may_write_directly(terminal, viewer) ? viewer->input_count : 0;
        if (count == viewer->granted_count)
            continue;

        /* A permission can wait until the viewer has caught up, but a revocation cannot. */
        if (count > 0 && link_queued(viewer->link) > 0)
            continue;

        /* The PTY's master goes along with the first such message only. */
        unsigned fd_count = viewer->has_master ? 0 : 1;
        link_send_fds(viewer->link, MSG_VIEW_DIRECT, &count, sizeof(count), &terminal->master,
                      fd_count);
        viewer->granted_count = count;
        viewer->has_master = true;
    }
}

static void set_reading(struct terminal *terminal, bool is_reading)
{
    if (is_reading == terminal->is_reading)
        return;

    if (is_reading)
        event_add(terminal->readable, NULL);
    else
        event_del(terminal->readable);
    terminal->is_reading = is_reading;
}

/* After the program's end, the terminal only waits for the last screen and for the viewers. */
static void update_ending(struct terminal *terminal)
{
    bool is_waiting = viewers_have_output_pending(terminal);

    viewers_start_stall_timer(terminal, is_waiting);
    terminal_update_direct_input(terminal);
    set_reading(terminal, false);

    if (terminal->ending.has_screens && !is_waiting)
        loop_fire_soon(terminal->ending.complete);
}

void terminal_update_flow(struct terminal *terminal)
{
    if (terminal->program_has_ended) {
        update_ending(terminal);
        return;
    }

    bool is_waiting = viewers_are_all_behind(terminal);
    viewers_start_stall_timer(terminal, is_waiting);
    terminal_update_direct_input(terminal);

    /* While the PTY is not read, it fills up, and the program's writes block. It is not read while
     * a cursor query waits either, so that the program cannot pile up more of them. */
    bool must_pause = is_waiting || terminal->cursor_query_count > 0;
    set_reading(terminal, !must_pause && !terminal->has_hung_up);
}

struct screen_size terminal_screen_size(struct winsize size)
{
    return (struct screen_size){
        .rows = size.ws_row ? size.ws_row : DEFAULT_ROWS,
        .columns = size.ws_col ? size.ws_col : DEFAULT_COLUMNS,
    };
}

void terminal_set_size(struct terminal *terminal, struct winsize size)
{
    if (terminal->program_has_ended || size.ws_row == 0 || size.ws_col == 0)
        return;
    if (memcmp(&size, &terminal->size, sizeof(size)) == 0)
        return;

    /* The size in pixels matters only to the program. */
    if (size.ws_row != terminal->size.ws_row || size.ws_col != terminal->size.ws_col) {
        term_output_resized(terminal->output);
        screen_resize(terminal->screen, terminal_screen_size(size));
    }

    terminal->size = size;
    ioctl(terminal->master, TIOCSWINSZ, &size);
    activity_on_input(&terminal->activity, io_clock_ms());
}

void terminal_resume(struct terminal *terminal)
{
    if (!terminal->program_is_stopped || terminal->program_has_ended)
        return;

    terminal->program_is_stopped = false;
    terminal->hooks->resume(terminal->owner);
}
