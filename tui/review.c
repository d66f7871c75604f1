#include "tui/review.h"

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "tui/actions.h"
#include "tui/launch.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum {
    PIECE_MAX = 200 /* bytes */
};

static void forget_list(struct review *review)
{
    inquiry_cancel(&review->inquiry);
    summary_free(&review->summary);
    json_free(&review->answer);
    mem_free(&review->trouble);
    review->selected = review->top = 0;
    review->due = 0;
}

static void close_patch(struct review *review)
{
    inquiry_cancel(&review->inquiry);
    mem_free(&review->file);
    strv_free(&review->patch);
    review->patch_top = 0;
}

void review_close(struct review *review)
{
    forget_list(review);
    close_patch(review);
    mem_free(&review->project);
    mem_free(&review->folder);
    mem_free(&review->to_undo);
    *review->box_id = '\0';
}

void review_open(struct menu *menu, const struct box_summary *box)
{
    tally_forget(&menu->tallies, box->id);
    memcpy(menu->review.box_id, box->id, sizeof(box->id));
    menu->review.project = xstrdup(box->path);
}

/* A line's path as an operand. Its last slash goes, since the folder may be a link by now. */
static char *operand(const struct review *review, const char *path)
{
    if (!path)
        return NULL;
    autofree char *whole = *path == '/' ? xstrdup(path) : path_join(review->project, path);
    return path_clean(whole);
}

static const struct summary_line *selected_line(const struct review *review)
{
    return review->selected < review->summary.count ? &review->summary.lines[review->selected]
                                                    : NULL;
}

/* The selection stays with its path. */
static void take_list(struct menu *menu, const struct answer *answer)
{
    struct review *review = &menu->review;
    const struct summary_line *line = selected_line(review);
    autofree char *path = line ? xstrdup(line->path) : NULL;
    size_t selected = review->selected, top = review->top;
    forget_list(review);
    review->answer = answer_summary(answer);
    if (!review->answer)
        review->trouble =
            xstrdup(answer->errors.len ? buf_text(&answer->errors) : "box diff gave no answer");
    summary_from_json(review->answer, &review->summary);
    review->top = top;
    review->selected = MIN(selected, MAX(review->summary.count, 1) - 1);
    for (size_t i = 0; i < review->summary.count; i++)
        if (text_is(review->summary.lines[i].path, path))
            review->selected = i;
    review->due = io_clock_ms() + TALLY_EVERY_MS + TALLY_REST_FACTOR * answer->cpu_ms;
    if (!review->folder)
        tally_set(&menu->tallies, review->box_id, review->answer);
}

static void add_pieces(struct strv *patch, enum patch_color color, const char *text)
{
    struct buf piece = {0};
    buf_add_char(&piece, (char)color);
    for (; *text && *text != '\033'; text++) {
        if (piece.len > PIECE_MAX && (*text & 0xc0) != 0x80) {
            strv_add_owned(patch, buf_take(&piece));
            buf_add_char(&piece, (char)color);
        }
        if (*text == '\t')
            buf_add_text(&piece, "    ");
        else
            buf_add_char(&piece, *text);
    }
    strv_add_owned(patch, buf_take(&piece));
}

/* `box diff --color` escapes the files' text, and wraps whole lines in a colour. */
static void add_patch_line(struct strv *patch, const char *line)
{
    static const struct {
        const char *start;
        enum patch_color color;
    } colors[] = {{"\033[1m", PATCH_HEADER},
                  {"\033[31m", PATCH_REMOVED},
                  {"\033[32m", PATCH_ADDED},
                  {"\033[36m", PATCH_HUNK},
                  {"", PATCH_PLAIN}};
    size_t i = 0;
    while (!text_starts(line, colors[i].start))
        i++;
    add_pieces(patch, colors[i].color, line + strlen(colors[i].start));
}

static void take_patch(struct review *review, const struct answer *answer)
{
    autostrv struct strv lines = {0}, notices = {0};
    strv_split(&lines, buf_text(&answer->output), '\n');
    if (answer->failed && lines.count)
        strv_add(&notices, "The rest is too long for the menu: see box diff --patch.");
    else
        strv_split(&notices, buf_text(&answer->errors), '\n');
    strv_each (line, &lines)
        add_patch_line(&review->patch, line);
    strv_each (notice, &notices)
        add_pieces(&review->patch, PATCH_NOTICE, notice);
}

void review_step(struct menu *menu)
{
    struct review *review = &menu->review;
    autoanswer struct answer answer = {0};
    struct error err;
    if (menu->dialog || launch_state(menu, review->box_id))
        return;
    if (inquiry_collect(&review->inquiry, &answer)) {
        if (review->file)
            take_patch(review, &answer);
        else
            take_list(menu, &answer);
    }
    if (review->file || review->inquiry.pid || io_clock_ms() < review->due)
        return;
    autofree char *folder = operand(review, review->folder);
    review->due = io_clock_ms() + TALLY_EVERY_MS;
    if (inquiry_start_summary(&review->inquiry, review->box_id, folder, &err) < 0)
        action_notify(menu, xstrdup(err.text));
}

static void open_line(struct menu *menu, const struct summary_line *line)
{
    struct review *review = &menu->review;
    autofree char *path = operand(review, line->path);
    struct error err;
    if (text_ends(line->path, "/")) {
        mem_free(&review->folder);
        review->folder = xstrdup(line->path);
        forget_list(review);
    } else if (inquiry_start_patch(&review->inquiry, review->box_id, path, &err) < 0) {
        action_notify(menu, xstrdup(err.text));
    } else {
        review->file = xstrdup(line->path);
    }
}

static void go_back(struct review *review)
{
    if (review->file) {
        close_patch(review);
    } else if (review->folder) {
        mem_free(&review->folder);
        forget_list(review);
    } else {
        review_close(review);
    }
}

static void ask_to_undo(struct menu *menu, const char *path)
{
    struct review *review = &menu->review;
    mem_free(&review->to_undo);
    review->to_undo = path ? xstrdup(path) : NULL;
    action_open_dialog(menu, DIALOG_UNDO, listing_find(&menu->listing, review->box_id));
}

/* By the snapshot's number: a start meanwhile must not change what the user agreed to. */
void review_undo(struct menu *menu)
{
    struct review *review = &menu->review;
    autofree char *path = operand(review, review->to_undo);
    autofree char *snapshot =
        xformat("%" PRId64, json_int(json_get(review->answer, "from"), "id", 0));
    launch_pending(menu, review->box_id, "undoing",
                   ARGUMENTS("snapshot", "restore", "-f", "-b", review->box_id, snapshot, path));
    close_patch(review);
    if (text_is(review->folder, review->to_undo))
        go_back(review);
    review->due = 0;
}

static size_t moved(size_t place, long rows, size_t count)
{
    return (size_t)MAX(0, MIN((long)place + rows, (long)count - 1));
}

void review_press(struct menu *menu, uint32_t key)
{
    struct review *review = &menu->review;
    const struct summary_line *line = selected_line(review);
    const char *busy = launch_state(menu, review->box_id);
    long rows = keyboard_motion(key, (long)review->page);
    if (key == PRESS_ESCAPE || key == CONTROL('C') || key == CONTROL('F') || key == 'q')
        go_back(review);
    else if (key == CONTROL('Y'))
        consent_open_question(menu);
    else if (rows && review->file)
        review->patch_top = moved(review->patch_top, rows, review->patch.count);
    else if (rows)
        review->selected = moved(review->selected, rows, review->summary.count);
    else if (busy)
        action_notify(menu, xformat("Wait: it is still %s", busy));
    else if (line && key == 'u')
        ask_to_undo(menu, line->path);
    else if (line && key == 'a' && !review->file)
        ask_to_undo(menu, review->folder);
    else if (line && key == PRESS_ENTER && !review->file)
        open_line(menu, line);
}
