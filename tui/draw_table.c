/* The table of boxes: which columns fit, and what each cell says. */
#include "tui/draw.h"

#include "base/path.h"
#include "base/text.h"
#include "tui/launch.h"

#include <inttypes.h>
#include <sys/param.h>
#include <time.h>

enum column {
    COLUMN_NAME,
    COLUMN_STATE,
    COLUMN_CHANGES,
    COLUMN_AGENT,
    COLUMN_MODES,
    COLUMN_UP,
    COLUMN_CPU,
    COLUMN_MEMORY,
    COLUMN_SIZE,
    COLUMN_PATH,
    COLUMNS
};

enum {
    MARGIN = 2
};

/* A column starts at `least` and grows with its cells up to `most`, as far as there is room. */
static const struct {
    const char *heading;
    int least, most;
    bool right;
} columns[COLUMNS] = {
    [COLUMN_NAME] = {"NAME", 13, 32, false},  [COLUMN_STATE] = {"STATE", 12, 14, false},
    [COLUMN_AGENT] = {"AGENT", 6, 12, false}, [COLUMN_MODES] = {"MODES", 8, 24, false},
    [COLUMN_UP] = {"UP", 5, 5, true},         [COLUMN_CPU] = {"CPU", 4, 6, true},
    [COLUMN_MEMORY] = {"MEM", 4, 4, true},    [COLUMN_SIZE] = {"SIZE", 4, 4, true},
    [COLUMN_PATH] = {"PATH", 9, 4096, false}, [COLUMN_CHANGES] = {"CHANGES", 7, 9, true},
};

/* In a narrow window, the last of these go first. */
static const enum column by_importance[COLUMNS] = {
    COLUMN_NAME, COLUMN_STATE, COLUMN_MODES,  COLUMN_CHANGES, COLUMN_AGENT,
    COLUMN_CPU,  COLUMN_UP,    COLUMN_MEMORY, COLUMN_PATH,    COLUMN_SIZE,
};

static const struct {
    const char *unicode, *ascii;
    enum tone tone;
} states[] = {
    [BOX_DAMAGED] = {"✗", "x", TONE_BAD},    [BOX_STOPPED] = {"·", ".", TONE_FAINT},
    [BOX_EXITED] = {"·", ".", TONE_FAINT},   [BOX_SILENT] = {"?", "?", TONE_BAD},
    [BOX_NO_AGENT] = {"○", "o", TONE_PLAIN}, [BOX_IDLE] = {"○", "o", TONE_CALM},
    [BOX_WORKING] = {"●", "*", TONE_GOOD},   [BOX_ATTENTION] = {"◆", "!", TONE_ALERT},
    [BOX_ASKING] = {"?", "?", TONE_ALERT},
};

struct cells {
    struct glyphs of[COLUMNS];
};

static void add_state(const struct menu *menu, const struct box_summary *box, struct glyphs *cell)
{
    const char *busy = launch_state(menu, box->id);
    autofree char *text = overview_state_text(box);
    bool failed = (box->state == BOX_EXITED && box->exit_code != 0) ||
                  (box->vanished && !box_is_running(box));
    enum box_state look = failed ? BOX_DAMAGED : box->state;
    if (busy)
        glyphs_printf(cell, draw_tone(TONE_ALERT), "%s %s", glyphs_symbol("…", "-"), busy);
    else
        glyphs_printf(cell, draw_tone(states[look].tone), "%s %s",
                      glyphs_symbol(states[look].unicode, states[look].ascii),
                      box->vanished && !box_is_running(box) ? "vanished" : text);
}

static void add_changes(const struct tally *tally, struct glyphs *cell)
{
    if (tally && tally->marked)
        glyphs_printf(cell, draw_tone(TONE_ALERT), "! %" PRIu64, tally->files);
    else if (tally && tally->files)
        glyphs_printf(cell, draw_tone(TONE_PLAIN), "%" PRIu64, tally->files);
    else if (tally && tally->in_git)
        glyphs_add_text(cell, ".git", draw_tone(TONE_FAINT));
}

static void fill_box(const struct menu *menu, const struct box_summary *box, struct glyphs *of)
{
    bool running = box_is_running(box);
    struct figures figures = scout_figures(menu->scout, box);
    struct style plain = draw_tone(running ? TONE_PLAIN : TONE_FAINT);
    autofree char *path = path_abbreviate(box->path, menu->listing.places->home);
    int64_t uptime = time(NULL) - box->started;
    glyphs_add_text(&of[COLUMN_NAME], box->name, draw_tone(running ? TONE_STRONG : TONE_PLAIN));
    add_state(menu, box, &of[COLUMN_STATE]);
    add_changes(tally_of(&menu->tallies, box->id), &of[COLUMN_CHANGES]);
    glyphs_add_text(&of[COLUMN_AGENT], box->agent, plain);
    glyphs_add_text(&of[COLUMN_MODES], box->modes, draw_tone(TONE_MODE));
    if (running && box->started > 0)
        glyphs_add_text(&of[COLUMN_UP], text_duration((uint64_t)MAX(uptime, 0)).text, plain);
    if (figures.cpu_percent >= 0)
        glyphs_printf(&of[COLUMN_CPU], figures.cpu_percent ? plain : draw_tone(TONE_FAINT), "%d%%",
                      figures.cpu_percent);
    if (figures.memory)
        glyphs_add_text(&of[COLUMN_MEMORY], text_size(figures.memory).text, plain);
    if (figures.size)
        glyphs_add_text(&of[COLUMN_SIZE], text_size(figures.size).text, plain);
    glyphs_add_text(&of[COLUMN_PATH], path, draw_tone(box->vanished ? TONE_BAD : TONE_FAINT));
}

static void fill_offer(const struct menu *menu, const struct offer *offer, struct glyphs *of)
{
    autofree char *path = path_abbreviate(offer->path, menu->listing.places->home);
    bool home = offer->home == CHOICE_ON, x11 = offer->x11 == CHOICE_ON;
    const char *where = offer == &menu->listing.here ? "here" : "there";
    if (offer->refusal) {
        glyphs_printf(&of[COLUMN_NAME], draw_tone(TONE_FAINT), "no box %s: %s %s", where, path,
                      offer->refusal);
        return;
    }
    glyphs_printf(&of[COLUMN_NAME], draw_tone(TONE_ACCENT), "%s %s",
                  offer->foreign ? "adopt" : "create", where);
    glyphs_add_text(&of[COLUMN_STATE], offer->foreign ? "? unknown" : "+ new",
                    draw_tone(TONE_CALM));
    glyphs_add_text(&of[COLUMN_AGENT], offer->agent ? offer->agent : "", draw_tone(TONE_PLAIN));
    glyphs_printf(&of[COLUMN_MODES], draw_tone(TONE_MODE), "%s%s%s", home ? "home" : "",
                  home && x11 ? "," : "", x11 ? "x11" : "");
    glyphs_add_text(&of[COLUMN_PATH], path, draw_tone(TONE_FAINT));
}

/* A refusal is one sentence across all columns. */
static bool is_sentence(const struct cells *cells)
{
    return cells->of[COLUMN_STATE].count == 0;
}

/* The first row is the heading. */
static bool has_changes(const struct cells *rows, size_t count)
{
    for (size_t row = 1; row < count; row++)
        if (rows[row].of[COLUMN_CHANGES].count)
            return true;
    return false;
}

/* A column that is left out gets the width 0. */
static void fit_columns(const struct cells *rows, size_t count, int room, int gap, int *widths)
{
    room += gap;
    for (size_t i = 0; i < COLUMNS; i++) {
        enum column column = by_importance[i];
        if (column == COLUMN_CHANGES && !has_changes(rows, count))
            continue;
        if (i > 0 && columns[column].least + gap > room)
            break;
        widths[column] = columns[column].least;
        room -= widths[column] + gap;
    }
    for (size_t i = 0; i < COLUMNS; i++) {
        enum column column = by_importance[i];
        int wanted = 0;
        for (size_t row = 0; row < count && widths[column]; row++)
            if (!is_sentence(&rows[row]))
                wanted = MAX(wanted, MIN(rows[row].of[column].width, columns[column].most));
        /* One long name leaves the paths their share. */
        int share = widths[COLUMN_PATH] && column != COLUMN_PATH ? (room + 1) / 2 : room;
        int more = MAX(0, MIN(wanted - widths[column], share));
        widths[column] += more;
        room -= more;
    }
}

static void draw_row(struct cells *cells, struct area line, const int *widths, int gap,
                     bool selected)
{
    int x = line.x + MARGIN;
    if (selected)
        draw_selection_bar(line.y, line.x, line.width);
    for (enum column column = 0; column < COLUMNS; column++) {
        struct glyphs *cell = &cells->of[column];
        int width = column == 0 && is_sentence(cells) ? line.width - 2 * MARGIN : widths[column];
        (column == COLUMN_PATH ? glyphs_keep_end : glyphs_keep_start)(cell, width);
        if (selected)
            draw_highlight(cell);
        console_put(line.y, x + (columns[column].right ? width - cell->width : 0), width, cell);
        x += width ? width + gap : 0;
    }
    for (enum column column = 0; column < COLUMNS; column++)
        glyphs_free(&cells->of[column]);
}

static void draw_scroll_bar(const struct listing *listing, struct area area)
{
    size_t page = listing->page, hidden = listing->count - page;
    size_t length = MAX(1, page * page / listing->count);
    size_t start = (listing->top * (page - length) + hidden / 2) / hidden;
    for (size_t i = start; i < start + length; i++)
        console_fill(area.y + 1 + (int)i, area.x + area.width - 1, 1, glyphs_symbol("▐", "#"),
                     draw_tone(TONE_FRAME));
}

void draw_table(const struct menu *menu, struct area area)
{
    const struct listing *listing = &menu->listing;
    size_t count = MIN(listing->page, listing->count - listing->top);
    autofree struct cells *rows = xalloc((count + 1) * sizeof(struct cells));
    int widths[COLUMNS] = {0}, gap = area.width < 96 ? 1 : 2;
    for (enum column column = 0; column < COLUMNS; column++)
        glyphs_add_text(&rows[0].of[column], columns[column].heading, draw_tone(TONE_FAINT));
    for (size_t i = 0; i < count; i++) {
        struct row row = listing->rows[listing->top + i];
        if (row.box)
            fill_box(menu, row.box, rows[i + 1].of);
        else
            fill_offer(menu, row.offer, rows[i + 1].of);
    }
    fit_columns(rows, count + 1, area.width - 2 * MARGIN, gap, widths);
    for (size_t i = 0; i <= count; i++)
        draw_row(&rows[i], (struct area){area.y + (int)i, area.x, 1, area.width}, widths, gap,
                 i > 0 && listing->top + i - 1 == listing->selected);
    if (listing->count > listing->page)
        draw_scroll_bar(listing, area);
    if (count == 0)
        draw_wrapped((struct area){area.y + 1, MARGIN, 1, area.width - MARGIN}, 0,
                     listing->filter.len ? "No box matches." : "No boxes yet.",
                     draw_tone(TONE_FAINT));
}
