#include "tui/review.h"

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "tui/menu.h"

#include <string.h>

bool review_is_open(const struct review *review)
{
    return review->box_id[0] != '\0';
}

/* The next step fetches the list anew. */
static void clear_list(struct review *review)
{
    task_cancel(&review->task);
    diff_summary_free(&review->changes);
    mem_free(&review->error);
    review->has_list = false;
    review->list_due = 0;
    review->selected = 0;
    review->top = 0;
}

static void close_patch(struct review *review)
{
    task_cancel(&review->task);
    mem_free(&review->file);
    diff_patch_free(&review->patch);
    review->patch_top = 0;
}

void review_close(struct review *review)
{
    clear_list(review);
    close_patch(review);
    mem_free(&review->project);
    mem_free(&review->folder);
    mem_free(&review->to_undo);
    review->box_id[0] = '\0';
}

void review_open(struct menu *menu, const struct box_summary *box)
{
    /* The view scans the box itself, and updates the count from that. */
    change_counts_invalidate(&menu->change_counts, box->id);

    memcpy(menu->review.box_id, box->id, sizeof(box->id));
    menu->review.project = xstrdup(box->path);
}

/* Turns a line's path into one for an operation; NULL stays NULL. A folder loses its last slash,
 * since it may have become a link by now. */
static char *absolute_path(const struct review *review, const char *path)
{
    if (!path)
        return NULL;
    if (path[0] == '/')
        return path_clean(path);

    autofree char *joined = path_join(review->project, path);
    return path_clean(joined);
}

/* Returns NULL if the list is empty. */
static const struct summary_line *selected_line(const struct review *review)
{
    const struct summary *summary = &review->changes.summary;
    if (review->selected >= summary->count)
        return NULL;
    return &summary->lines[review->selected];
}

/* Selects the line with that path. If there is none, the selection keeps its position. */
static void restore_selection(struct review *review, const char *path)
{
    const struct summary *summary = &review->changes.summary;
    review->selected = keyboard_move_index(review->selected, 0, summary->count);

    for (size_t i = 0; i < summary->count; i++) {
        if (text_is(summary->lines[i].path, path))
            review->selected = i;
    }
}

static void replace_list(struct review *review, const struct task_outcome *outcome)
{
    const struct summary_line *line = selected_line(review);
    autofree char *selected_path = NULL;
    if (line)
        selected_path = xstrdup(line->path);

    diff_summary_free(&review->changes);
    mem_free(&review->error);
    review->has_list = diff_task_read_summary(outcome, &review->changes);
    if (!review->has_list)
        review->error = xstrdup(buf_text(&outcome->messages));

    restore_selection(review, selected_path);
    review->list_due = io_clock_ms() + RECOUNT_INTERVAL_MS + RECOUNT_REST_FACTOR * outcome->cpu_ms;
}

static void collect_task(struct menu *menu)
{
    struct review *review = &menu->review;
    autooutcome struct task_outcome outcome = {0};
    if (!task_collect(&review->task, &outcome))
        return;

    if (review->file) {
        diff_task_read_patch(&outcome, &review->patch);
        return;
    }

    replace_list(review, &outcome);

    /* A list of the whole project also gives the table its count. */
    if (!review->folder) {
        const struct summary *summary = review->has_list ? &review->changes.summary : NULL;
        change_counts_set(&menu->change_counts, review->box_id, summary);
    }
}

static void fetch_list(struct menu *menu)
{
    struct review *review = &menu->review;
    review->list_due = io_clock_ms() + RECOUNT_INTERVAL_MS;

    const struct places *places = menu->listing.places;
    autofree char *folder = absolute_path(review, review->folder);
    struct error err;
    if (diff_task_start_summary(&review->task, places, review->box_id, folder, &err) < 0)
        menu_set_notice(menu, "%s", err.text);
}

void review_step(struct menu *menu)
{
    struct review *review = &menu->review;
    if (menu->dialog != DIALOG_NONE || pending_activity(&menu->pending, review->box_id))
        return;

    collect_task(menu);

    bool shows_list = !review->file;
    if (shows_list && !task_is_running(&review->task) && io_clock_ms() >= review->list_due)
        fetch_list(menu);
}

/* `folder` may point into the list, or be NULL for the whole project. */
static void show_folder(struct review *review, const char *folder)
{
    mem_free(&review->folder);
    if (folder)
        review->folder = xstrdup(folder);
    clear_list(review);
}

static void show_patch(struct menu *menu, const char *file)
{
    struct review *review = &menu->review;
    const struct places *places = menu->listing.places;
    autofree char *path = absolute_path(review, file);

    struct error err;
    if (diff_task_start_patch(&review->task, places, review->box_id, path, &err) < 0) {
        menu_set_notice(menu, "%s", err.text);
        return;
    }
    review->file = xstrdup(file);
}

static void go_back(struct review *review)
{
    if (review->file)
        close_patch(review);
    else if (review->folder)
        show_folder(review, NULL);
    else
        review_close(review);
}

/* `path` is NULL for the whole project. */
static void ask_to_undo(struct menu *menu, const char *path)
{
    struct review *review = &menu->review;
    mem_free(&review->to_undo);
    if (path)
        review->to_undo = xstrdup(path);

    menu_open_dialog(menu, DIALOG_UNDO, listing_find(&menu->listing, review->box_id));
}

void review_undo(struct menu *menu)
{
    struct review *review = &menu->review;
    autofree char *path = absolute_path(review, review->to_undo);

    /* Name the snapshot by its number, so that a start in the meantime cannot change what the user
     * has agreed to. */
    struct pending_request request = {
        .kind = PENDING_UNDO,
        .box_id = review->box_id,
        .snapshot = review->changes.since.id,
        .path = path,
    };
    menu_start_pending(menu, &request);

    /* Leave whatever view the undo is about to empty. */
    close_patch(review);
    if (text_is(review->folder, review->to_undo))
        show_folder(review, NULL);
    review->list_due = 0;
}

static void move_by(struct review *review, long rows)
{
    if (review->file) {
        review->patch_top = keyboard_move_index(review->patch_top, rows, review->patch.count);
    } else {
        size_t line_count = review->changes.summary.count;
        review->selected = keyboard_move_index(review->selected, rows, line_count);
    }
}

static void press_on_line(struct menu *menu, const struct summary_line *line, uint32_t key)
{
    struct review *review = &menu->review;
    if (key == 'u') {
        ask_to_undo(menu, line->path);
        return;
    }

    /* The other keys work only in the list. */
    if (review->file)
        return;

    bool is_folder = text_ends(line->path, "/");
    if (key == 'a')
        ask_to_undo(menu, review->folder);
    else if (key == PRESS_ENTER && is_folder)
        show_folder(review, line->path);
    else if (key == PRESS_ENTER)
        show_patch(menu, line->path);
}

void review_press(struct menu *menu, uint32_t key)
{
    struct review *review = &menu->review;
    if (key == PRESS_ESCAPE || key == CONTROL('C') || key == CONTROL('F') || key == 'q') {
        go_back(review);
        return;
    }
    if (key == CONTROL('Y')) {
        consent_open_question(menu);
        return;
    }

    long rows = keyboard_motion(key, (long)review->page);
    if (rows != 0) {
        move_by(review, rows);
        return;
    }

    if (menu_refuse_if_busy(menu, review->box_id))
        return;

    const struct summary_line *line = selected_line(review);
    if (line)
        press_on_line(menu, line, key);
}
