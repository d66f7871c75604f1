/* The view of a box's changes, which takes the place of the table and the pane. */
#include "tui/draw.h"

#include "base/text.h"
#include "tui/launch.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    PATH_COLUMNS_MIN = 24 /* before a line's remarks get any */
};

static const enum tone kind_tones[KIND_COUNT] = {
    [KIND_ADDED] = TONE_GOOD, [KIND_CHANGED] = TONE_PLAIN, [KIND_DELETED] = TONE_BAD,
    [KIND_MODE] = TONE_CALM,  [KIND_TYPE] = TONE_MODE,
};

/* The mark stands before the path, where no name can imitate it. */
static void draw_line(const struct summary_line *line, struct area area, bool selected)
{
    autoglyphs struct glyphs kind = {0}, path = {0}, remarks = {0};
    glyphs_add_text(&kind, line->reason ? "! " : "  ", draw_tone(TONE_ALERT));
    glyphs_printf(&kind, draw_tone(kind_tones[line->kind]), "%-8s", change_kind_names[line->kind]);
    glyphs_add_text(&path, line->path, draw_tone(line->reason ? TONE_ALERT : TONE_PLAIN));
    if (line->detail)
        glyphs_printf(&remarks, draw_tone(TONE_FAINT), "  (%s)", line->detail);
    if (line->reason)
        glyphs_printf(&remarks, draw_tone(TONE_FAINT), "  <- %s", line->reason);
    int room = area.width - kind.width;
    glyphs_keep_end(&path, MIN(room, MAX(room - remarks.width, MAX(room / 2, PATH_COLUMNS_MIN))));
    glyphs_keep_start(&remarks, room - path.width);
    if (selected)
        draw_selection_bar(area.y, area.x - 1, area.width + 2);
    struct glyphs *parts[] = {&kind, &path, &remarks};
    for (size_t i = 0; i < COUNT(parts); i++) {
        if (selected)
            draw_highlight(parts[i]);
        area.x += console_put(area.y, area.x, MIN(parts[i]->width, area.width), parts[i]);
    }
}

static void draw_list(struct review *review, struct area area)
{
    size_t count = review->summary.count, page = (size_t)area.height;
    review->page = page;
    review->top = MIN(MIN(review->top, review->selected), MAX(count, page) - page);
    review->top = MAX(review->top + page, review->selected + 1) - page;
    for (size_t at = review->top; at < MIN(count, review->top + page); at++, area.y++)
        draw_line(&review->summary.lines[at], area, at == review->selected);
    if (count == 0)
        draw_wrapped(area, 0,
                     review->trouble  ? review->trouble
                     : review->answer ? "No changes. `box snapshot list` shows earlier states."
                                      : "Looking for changes...",
                     draw_tone(TONE_FAINT));
}

static int draw_piece(const char *piece, struct area area)
{
    static const enum tone tones[] = {
        [PATCH_PLAIN] = TONE_PLAIN, [PATCH_HEADER] = TONE_STRONG, [PATCH_REMOVED] = TONE_BAD,
        [PATCH_ADDED] = TONE_GOOD,  [PATCH_HUNK] = TONE_CALM,     [PATCH_NOTICE] = TONE_FAINT};
    return draw_wrapped(area, 0, piece + 1, draw_tone(tones[(unsigned char)*piece]));
}

/* Long lines wrap, so that nothing hides beyond the edge. */
static void draw_patch(struct review *review, struct area area)
{
    const struct strv *patch = &review->patch;
    size_t last_top = patch->count;
    for (int left = area.height; last_top > 0; last_top--) {
        left -= draw_piece(patch->items[last_top - 1], (struct area){.width = area.width});
        if (left < 0 && last_top < patch->count)
            break;
    }
    review->patch_top = MIN(review->patch_top, last_top);
    review->page = 0;
    for (size_t at = review->patch_top; at < patch->count && area.height > 0; at++) {
        int used = draw_piece(patch->items[at], area);
        area.y += used;
        area.height -= used;
        review->page += area.height >= 0 || review->page == 0;
    }
    if (review->inquiry.pid)
        draw_wrapped(area, 0, "Comparing...", draw_tone(TONE_FAINT));
}

static void draw_title(const struct menu *menu, struct area frame)
{
    const struct review *review = &menu->review;
    const char *part = review->file ? review->file : review->folder;
    const char *busy = launch_state(menu, review->box_id);
    autoglyphs struct glyphs title = {0};
    glyphs_add_text(&title, listing_find(&menu->listing, review->box_id)->name,
                    draw_tone(TONE_STRONG));
    if (busy || part) {
        draw_add_dot(&title);
        glyphs_add_text(&title, busy ? busy : part, draw_tone(busy ? TONE_ALERT : TONE_PLAIN));
    } else if (review->answer) {
        autofree char *point = summary_point_text(json_get(review->answer, "from"));
        glyphs_printf(&title, draw_tone(TONE_PLAIN), " since %s", point);
    }
    (part ? glyphs_keep_end : glyphs_keep_start)(&title, frame.width - 6);
    draw_label(frame, frame.y, false, &title);
}

static void draw_totals(const struct review *review, struct area frame)
{
    const struct summary *summary = &review->summary;
    autoglyphs struct glyphs totals = {0}, place = {0};
    autofree char *text = summary_totals_text(summary, false);
    int64_t more = json_int(review->answer, "more_lines", 0);
    int bottom = frame.y + frame.height - 1;
    glyphs_printf(&place, draw_tone(TONE_FAINT), "%zu/%zu", review->selected + 1, summary->count);
    if (more)
        glyphs_printf(&place, draw_tone(TONE_ALERT), " +%" PRId64 " more", more);
    glyphs_keep_start(&place, frame.width - 6);
    if (summary->marked) {
        glyphs_printf(&totals, draw_tone(TONE_ALERT), "! %" PRIu64 " that the host will run",
                      summary->marked);
        draw_add_dot(&totals);
    }
    glyphs_add_text(&totals, text, draw_tone(TONE_FAINT));
    glyphs_keep_start(&totals, MAX(0, frame.width - 9 - place.width));
    draw_label(frame, bottom, false, &totals);
    draw_label(frame, bottom, true, &place);
}

void draw_review(struct menu *menu, struct area frame)
{
    struct review *review = &menu->review;
    struct area inside = frame.height > 2 ? draw_frame(frame, draw_tone(TONE_FRAME)) : frame;
    (review->file ? draw_patch : draw_list)(review, inside);
    if (frame.height <= 2)
        return;
    draw_title(menu, frame);
    if (!review->file && review->summary.count)
        draw_totals(review, frame);
}

void draw_review_hints(const struct review *review, int y, int width)
{
    const char *const list[] = {"u", "undo", "a", "undo all", "Enter", "look inside", NULL};
    const char *const patch[] = {"u", "undo", glyphs_symbol("↑↓", "Up Down"), "scroll", NULL};
    autoglyphs struct glyphs left = {0}, right = {0};
    draw_add_hints(&right, width, (const char *const[]){"Esc", "back", NULL});
    if (review->summary.count)
        draw_add_hints(&left, width - right.width - 6, review->file ? patch : list);
    console_put(y, 2, width, &left);
    console_put(y, width - 2 - right.width, width, &right);
}
