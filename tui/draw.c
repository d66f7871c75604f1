#include "tui/draw.h"

#include <string.h>
#include <sys/param.h>

enum {
    WIDTH_MIN = 20,
    HEIGHT_MIN = 5,
    PANE_MIN = 3, /* with its frame */
    PANE_WANTED = 8,
    ROWS_WANTED = 11 /* ten agents and the offer, before the pane grows */
};

#define INDEXED(index) (INK_INDEXED | (index))

struct style draw_tone(enum tone tone)
{
    /* Named colours follow the user's theme; the greys read on light and on dark. */
    static const struct {
        struct style rich, poor;
    } tones[] = {
        [TONE_STRONG] = {{.flags = STYLE_BOLD}, {.flags = STYLE_BOLD}},
        [TONE_FAINT] = {{.fg = INDEXED(244)}, {.flags = STYLE_DIM}},
        [TONE_FRAME] = {{.fg = INDEXED(240)}, {.flags = STYLE_DIM}},
        [TONE_ACCENT] = {{INDEXED(6), 0, STYLE_BOLD}, {INDEXED(6), 0, STYLE_BOLD}},
        [TONE_GOOD] = {{.fg = INDEXED(2)}, {.fg = INDEXED(2)}},
        [TONE_CALM] = {{.fg = INDEXED(6)}, {.fg = INDEXED(6)}},
        [TONE_ALERT] = {{INDEXED(3), 0, STYLE_BOLD}, {INDEXED(3), 0, STYLE_BOLD}},
        [TONE_BAD] = {{.fg = INDEXED(1)}, {.fg = INDEXED(1)}},
        [TONE_MODE] = {{.fg = INDEXED(5)}, {.fg = INDEXED(5)}},
        [TONE_SELECTED] = {{INDEXED(255), INDEXED(237), 0}, {.flags = STYLE_REVERSE}},
    };
    return console_colors() >= 256 ? tones[tone].rich : tones[tone].poor;
}

void draw_highlight(struct glyphs *line)
{
    struct style bar = draw_tone(TONE_SELECTED);
    for (size_t i = 0; i < line->count; i++) {
        struct style *style = &line->items[i].style;
        bool keeps_color = bar.bg && style->fg && (style->fg & INK_VALUE) < 8;
        *style = (struct style){keeps_color ? style->fg : bar.fg, bar.bg,
                                bar.flags | (style->flags & STYLE_BOLD)};
    }
}

void draw_selection_bar(int y, int x, int width)
{
    struct style marker = draw_tone(TONE_ACCENT);
    marker.bg = draw_tone(TONE_SELECTED).bg;
    console_fill(y, x, width, " ", draw_tone(TONE_SELECTED));
    console_fill(y, x, 1, glyphs_symbol("▌", ">"), marker);
}

struct area draw_frame(struct area area, struct style style)
{
    static const char *const unicode[3][3] = {{"╭", "─", "╮"}, {"│", " ", "│"}, {"╰", "─", "╯"}};
    static const char *const ascii[3][3] = {{"+", "-", "+"}, {"|", " ", "|"}, {"+", "-", "+"}};
    for (int line = 0; line < area.height; line++) {
        int part = line == 0 ? 0 : line == area.height - 1 ? 2 : 1, y = area.y + line;
        const char *const *rich = unicode[part], *const *poor = ascii[part];
        console_fill(y, area.x, 1, glyphs_symbol(rich[0], poor[0]), style);
        console_fill(y, area.x + 1, area.width - 2, glyphs_symbol(rich[1], poor[1]),
                     part == 1 ? draw_tone(TONE_PLAIN) : style);
        console_fill(y, area.x + area.width - 1, 1, glyphs_symbol(rich[2], poor[2]), style);
    }
    return (struct area){area.y + 1, area.x + 2, area.height - 2, area.width - 4};
}

void draw_label(struct area frame, int y, bool right, const struct glyphs *label)
{
    int x = right ? frame.x + frame.width - 3 - label->width : frame.x + 3;
    if (label->width == 0)
        return;
    console_fill(y, x - 1, label->width + 2, " ", draw_tone(TONE_PLAIN));
    console_put(y, x, label->width, label);
}

int draw_wrapped(struct area area, int skip, const char *text, struct style style)
{
    int count = 0;
    while (*text) {
        autofree char *paragraph = xstrndup(text, strcspn(text, "\n"));
        autoglyphs struct glyphs all = {0};
        glyphs_add_text(&all, *paragraph ? paragraph : " ", style);
        for (size_t at = 0; at < all.count; count++) {
            struct glyphs line = {.items = all.items + at,
                                  .count = glyphs_wrap(&all, at, area.width)};
            if (count >= skip && count - skip < area.height)
                console_put(area.y + count - skip, area.x, area.width, &line);
            at += line.count;
        }
        text += strlen(paragraph);
        text += *text == '\n';
    }
    return count;
}

void draw_add_hints(struct glyphs *line, int width, const char *const *pairs)
{
    for (; *pairs; pairs += 2) {
        const char *gap = line->count ? "  " : "";
        int needed = (int)strlen(gap) + glyphs_text_width(pairs[0]) + 1 + (int)strlen(pairs[1]);
        if (line->width + needed > width)
            return;
        glyphs_printf(line, draw_tone(TONE_STRONG), "%s%s", gap, pairs[0]);
        glyphs_printf(line, draw_tone(TONE_FAINT), " %s", pairs[1]);
    }
}

void draw_add_dot(struct glyphs *line)
{
    if (line->count)
        glyphs_add_text(line, glyphs_symbol(" · ", ", "), draw_tone(TONE_FAINT));
}

/* The most urgent count comes first, since those that do not fit are left out. */
static void add_counts(const struct listing *listing, int width, struct glyphs *line)
{
    size_t running = 0, waiting = 0, shown = 0, total = listing->overview.count;
    for (size_t i = 0; i < total; i++) {
        running += box_is_running(&listing->overview.boxes[i]);
        waiting += listing->overview.boxes[i].state >= BOX_ATTENTION;
    }
    for (size_t i = 0; i < listing->count; i++)
        shown += listing->rows[i].box != NULL;
    autofree char *attention = xformat("%zu want%s attention", waiting, waiting == 1 ? "s" : "");
    autofree char *active = xformat("%zu running", running);
    autofree char *all = listing->filter.len ? xformat("%zu of %zu", shown, total)
                                             : xformat("%zu box%s", total, total == 1 ? "" : "es");
    const struct {
        const char *text;
        enum tone tone;
    } counts[] = {{waiting ? attention : NULL, TONE_ALERT},
                  {running ? active : NULL, TONE_GOOD},
                  {all, TONE_FAINT}};
    for (size_t i = 0; i < COUNT(counts); i++)
        if (counts[i].text && line->width + 3 + (int)strlen(counts[i].text) <= width) {
            draw_add_dot(line);
            glyphs_add_text(line, counts[i].text, draw_tone(counts[i].tone));
        }
}

/* Returns the cursor's column. */
static int draw_top_line(const struct listing *listing, int width)
{
    autoglyphs struct glyphs prompt = {0}, filter = {0}, counts = {0}, hint = {0};
    glyphs_add_text(&prompt, "box", draw_tone(TONE_ACCENT));
    if (listing->places->tenant) {
        draw_add_dot(&prompt);
        glyphs_add_text(&prompt, listing->places->tenant, draw_tone(TONE_STRONG));
        glyphs_keep_end(&prompt, width / 2);
    }
    glyphs_add_text(&prompt, glyphs_symbol(" › ", " > "), draw_tone(TONE_FAINT));
    int x = 2 + console_put(0, 2, width, &prompt);
    glyphs_add_text(&filter, buf_text(&listing->filter), draw_tone(TONE_STRONG));
    glyphs_keep_end(&filter, width - x - 1);
    x += console_put(0, x, width, &filter);
    add_counts(listing, width - x - 2, &counts);
    console_put(0, width - 2 - counts.width, width, &counts);
    glyphs_add_text(&hint, "type to filter", draw_tone(TONE_FRAME));
    if (!filter.count && x + hint.width + counts.width + 4 <= width)
        console_put(0, x, width, &hint);
    return x;
}

static void draw_hints(const struct menu *menu, int y, int width)
{
    struct row row = listing_selected(&menu->listing);
    const char *home = menu->keyboard.control_h_erases ? "^O" : "^H";
    const char *const running[] = {"Enter",  "open", "^T",      "shell", "^K",      "stop", "^D",
                                   "delete", "^F",   "changes", "Tab",   "preview", NULL};
    const char *const stopped[] = {"Enter", "start", "^D", "delete",  home, "home",  "^X", "x11",
                                   "^A",    "agent", "^F", "changes", "^T", "shell", NULL};
    const char *const offered[] = {"Enter", "create", home,    "home", "^X",
                                   "x11",   "^A",     "agent", NULL};
    const char *const foreign[] = {"Enter", "open", NULL};
    const char *const broken[] = {"^D", "delete", NULL};
    const char *const filtered[] = {"^U", "clear the filter", NULL};
    autoglyphs struct glyphs left = {0}, right = {0};
    draw_add_hints(&right, width < 60 ? 6 : width,
                   (const char *const[]){"?", "help", "Esc", "leave", NULL});
    int room = width - right.width - 6;
    if (row.box && !box_is_running(row.box) && (row.box->problem || row.box->vanished))
        draw_add_hints(&left, room, broken);
    else if (row.box)
        draw_add_hints(&left, room, box_is_running(row.box) ? running : stopped);
    else if (row.offer && !row.offer->refusal)
        draw_add_hints(&left, room, row.offer->foreign ? foreign : offered);
    else if (menu->listing.filter.len)
        draw_add_hints(&left, room, filtered);
    console_put(y, 2, width, &left);
    console_put(y, width - 2 - right.width, width, &right);
}

/* A notice takes the place of the hints, and more lines if it needs them. Returns its height. */
static int draw_bottom(const struct menu *menu, struct area screen)
{
    const char *notice = menu->notice ? menu->notice : scout_trouble(menu->scout);
    struct area area = {.x = 2, .width = screen.width - 4};
    if (!notice) {
        if (!menu->dialog && *menu->review.box_id)
            draw_review_hints(&menu->review, screen.height - 1, screen.width);
        else if (!menu->dialog)
            draw_hints(menu, screen.height - 1, screen.width);
        return 1;
    }
    int needed = draw_wrapped(area, 0, notice, draw_tone(TONE_ALERT));
    area.height = MIN(needed, screen.height - 3);
    area.y = screen.height - area.height;
    draw_wrapped(area, 0, notice, draw_tone(TONE_ALERT));
    return area.height;
}

/* Goes by all boxes, not the matches, so that the pane stays put while the user types. */
static int table_rows(const struct menu *menu, int room)
{
    const struct listing *listing = &menu->listing;
    int all = (int)MAX(listing->overview.count + (listing->here.path != NULL), listing->count);
    int most = room < ROWS_WANTED ? room : MAX(room / 2, MIN(ROWS_WANTED, room - PANE_WANTED));
    int rows = menu->zoomed ? 1 : MAX(1, MIN(all, most));
    return room - rows < PANE_MIN ? room : rows;
}

/* Returns the cursor's column. */
static int draw_boxes(struct menu *menu, struct area screen)
{
    int cursor = draw_top_line(&menu->listing, screen.width);
    int gap = screen.height >= 28, top = 1 + MAX(gap, draw_question_line(menu, 1, screen.width));
    int room = screen.height - top - 1 - draw_bottom(menu, screen);
    if (room > 1)
        room -= draw_refusals_line(menu, top + room, screen.width);
    int rows = table_rows(menu, room);
    listing_scroll(&menu->listing, (size_t)rows);
    draw_table(menu, (struct area){top, 0, rows + 1, screen.width});
    if (rows + gap < room)
        draw_pane(menu, (struct area){top + 1 + rows + gap, 0, room - rows - gap, screen.width});
    return cursor;
}

/* A waiting question stays in view here too. */
static void draw_changes(struct menu *menu, struct area screen)
{
    int top = draw_question_line(menu, 0, screen.width);
    int room = screen.height - top - draw_bottom(menu, screen);
    draw_review(menu, (struct area){top, 0, room, screen.width});
}

void draw_menu(struct menu *menu)
{
    struct area screen = console_begin();
    if (screen.width < WIDTH_MIN || screen.height < HEIGHT_MIN) {
        draw_wrapped(screen, 0, "The window is too small.", draw_tone(TONE_PLAIN));
        console_end(0, -1);
        menu->consent.shown = 0;
        return;
    }
    int cursor = -1;
    if (*menu->review.box_id)
        draw_changes(menu, screen);
    else
        cursor = draw_boxes(menu, screen);
    if (menu->dialog)
        draw_dialog(menu, screen);
    console_end(0, menu->dialog ? -1 : cursor);
}
