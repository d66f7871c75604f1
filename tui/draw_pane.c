/* The pane below the table: the selected box's screen, or else what there is to say about it. */
#include "tui/draw.h"

#include "base/path.h"
#include "base/text.h"

#include <inttypes.h>
#include <sys/param.h>
#include <time.h>

static void add_start_options(const struct menu *menu, struct buf *text)
{
    if (menu->start_options.count)
        buf_add_text(text, "\nStart options:");
    strv_each (option, &menu->start_options) {
        autofree char *quoted = text_quote(option);
        buf_printf(text, " %s", quoted);
    }
}

static void describe_offer(const struct menu *menu, const struct offer *offer, struct buf *text)
{
    if (offer->refusal) {
        buf_printf(text,
                   "This folder %s, so it cannot be a project. Type the path of a project's "
                   "folder to create a box there.",
                   offer->refusal);
        return;
    }
    buf_add_text(text, offer->foreign
                           ? "This folder has a .box that is not registered at this path. Enter "
                             "opens it: box follows a moved project, and asks about any other."
                           : "Enter creates a box for this folder and starts its agent.");
    add_start_options(menu, text);
}

static void describe_box(const struct menu *menu, const struct box_summary *box, struct buf *text)
{
    if (box->problem) {
        autofree char *problem = text_escape(box->problem);
        buf_printf(text, "%s\nRun box in the project's folder to repair it; ^D deletes the box.",
                   problem);
    } else if (box->vanished && !box_is_running(box)) {
        buf_add_text(text, "The project or its .box is gone. If it has moved, run box in its new "
                           "place; otherwise ^D deletes what is left.");
    } else if (box->state == BOX_SILENT) {
        buf_add_text(text, "This box does not answer. It may be starting, or very busy.");
    } else if (box->state == BOX_NO_AGENT) {
        buf_add_text(text, "This box runs without its agent. Enter starts the agent.");
    } else if (box_is_running(box)) {
        buf_add_text(text, "The agent's screen is empty.");
    } else {
        buf_add_text(text, "This box is not running. Enter starts it.");
        add_start_options(menu, text);
    }
}

static void add_count(struct glyphs *line, uint64_t count, const char *one, const char *many)
{
    if (count == 0)
        return;
    draw_add_dot(line);
    glyphs_printf(line, draw_tone(TONE_FAINT), "%" PRIu64 " %s", count, count == 1 ? one : many);
}

static void add_facts(const struct menu *menu, const struct box_summary *box, struct glyphs *line)
{
    int64_t unused = time(NULL) - box->last_used;
    if (!box_is_running(box) && box->last_used > 0)
        glyphs_printf(line, draw_tone(TONE_FAINT), "used %s ago",
                      text_duration((uint64_t)MAX(unused, 0)).text);
    add_count(line, box->viewers, "attached", "attached");
    add_count(line, box->jobs, "job", "jobs");
    add_count(line, scout_figures(menu->scout, box).sessions, "conversation", "conversations");
}

static void draw_labels(const struct menu *menu, struct row row, struct area frame)
{
    const char *path = row.box ? row.box->path : row.offer->path;
    autofree char *shown = path_abbreviate(path, menu->listing.places->home);
    autoglyphs struct glyphs title = {0}, place = {0}, facts = {0};
    int room = frame.width - 6, bottom = frame.y + frame.height - 1;
    glyphs_add_text(&title, row.box ? row.box->name : path_name(path), draw_tone(TONE_STRONG));
    if (row.box && *row.box->title) {
        draw_add_dot(&title);
        glyphs_add_text(&title, row.box->title, draw_tone(TONE_PLAIN));
    }
    glyphs_keep_start(&title, room);
    draw_label(frame, frame.y, false, &title);
    glyphs_add_text(&place, shown, draw_tone(TONE_FAINT));
    glyphs_keep_end(&place, room);
    draw_label(frame, bottom, false, &place);
    if (row.box)
        add_facts(menu, row.box, &facts);
    if (place.width + facts.width + 3 <= room)
        draw_label(frame, bottom, true, &facts);
}

/* False if the box has no screen to show. */
static bool draw_screen(const struct menu *menu, const struct box_summary *box, struct area area)
{
    if (box->state < BOX_EXITED || box->state == BOX_NO_AGENT ||
        (box->vanished && !box_is_running(box)))
        return false;
    const struct preview *preview = scout_preview(menu->scout, box);
    const struct glyphs *lines[PREVIEW_LINES_MAX];
    if (!preview)
        return box->state != BOX_SILENT;
    size_t count = preview_pick(preview, (size_t)area.height, lines);
    for (size_t i = 0; i < count; i++)
        console_put(area.y + (int)i, area.x, area.width, lines[i]);
    return count > 0;
}

void draw_pane(const struct menu *menu, struct area area)
{
    struct row row = listing_selected(&menu->listing);
    struct area inside = draw_frame(area, draw_tone(TONE_FRAME));
    autobuf struct buf text = {0};
    if (row.offer)
        describe_offer(menu, row.offer, &text);
    else if (!row.box)
        buf_add_text(&text,
                     "To create a box, type its folder's path, starting with /, ~ or a dot.");
    else if (!draw_screen(menu, row.box, inside))
        describe_box(menu, row.box, &text);
    draw_wrapped(inside, 0, buf_text(&text), draw_tone(TONE_FAINT));
    if (row.box || row.offer)
        draw_labels(menu, row, area);
}
