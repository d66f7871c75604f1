/* The windows that open over the table: help, questions, the choice of agent, and failures. */
#include "tui/draw.h"

#include "base/path.h"
#include "tui/actions.h"

#include <sys/param.h>

#define HINTS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct window {
    const char *title;
    enum tone tone;
    int width, height; /* that its content would like */
    const char *const *hints;
};

static int inner_width(struct area screen, int wanted)
{
    return MIN(wanted, screen.width - 4);
}

/* Draws the window in the middle of the screen and returns the room inside it. */
static struct area draw_window(struct area screen, const struct window *window)
{
    autoglyphs struct glyphs title = {0}, hints = {0};
    struct area frame = {.height = MIN(window->height + 2, screen.height),
                         .width = inner_width(screen, window->width) + 4};
    struct style style = draw_tone(window->tone);
    frame.y = (screen.height - frame.height) / 2;
    frame.x = (screen.width - frame.width) / 2;
    /* The margin also takes the other half of any wide character under the frame. */
    for (int y = frame.y; y < frame.y + frame.height; y++)
        console_fill(y, MAX(frame.x - 1, 0), frame.width + 2, " ", draw_tone(TONE_PLAIN));
    style.flags = 0;
    struct area inside = draw_frame(frame, style);
    style.flags = STYLE_BOLD;
    glyphs_add_text(&title, window->title, style);
    glyphs_keep_start(&title, frame.width - 6);
    draw_label(frame, frame.y, false, &title);
    draw_add_hints(&hints, frame.width - 6, window->hints);
    if (inside.height < window->height)
        draw_add_hints(&hints, frame.width - 6, HINTS(glyphs_symbol("↑↓", "Down"), "more"));
    draw_label(frame, frame.y + frame.height - 1, true, &hints);
    return inside;
}

/* Keeps the scroll position within the content, and returns it. */
static int first_line(struct menu *menu, int total, int shown)
{
    menu->dialog_line = MIN(menu->dialog_line, (size_t)MAX(total - shown, 0));
    return (int)menu->dialog_line;
}

static void draw_help(struct menu *menu, struct area screen)
{
    const char *const fixed[][2] = {{"text", "filter, or name a folder"},
                                    {glyphs_symbol("↑ ↓", "Up Down"), "select a box"},
                                    {"^\\", "in a box: back to the menu"}};
    autostrv struct strv labels = {0}, texts = {0};
    for (const struct binding *binding = action_bindings; binding->act; binding++)
        if (binding->label) {
            strv_add(&labels, action_label(menu, binding));
            strv_add(&texts, binding->help);
        }
    for (size_t i = 0; i < COUNT(fixed); i++) {
        strv_add(&labels, fixed[i][0]);
        strv_add(&texts, fixed[i][1]);
    }
    int total = (int)labels.count;
    struct area inside = draw_window(
        screen, &(struct window){"Keys", TONE_ACCENT, 36, total, HINTS("Esc", "close")});
    for (int y = 0, at = first_line(menu, total, inside.height); y < inside.height; y++, at++) {
        autoglyphs struct glyphs label = {0}, text = {0};
        glyphs_add_text(&label, labels.items[at], draw_tone(TONE_STRONG));
        glyphs_add_text(&text, texts.items[at], draw_tone(TONE_PLAIN));
        console_put(inside.y + y, inside.x, inside.width, &label);
        console_put(inside.y + y, inside.x + 9, inside.width - 9, &text);
    }
}

static void draw_question(const struct menu *menu, struct area screen)
{
    const struct box_summary *box = listing_find(&menu->listing, menu->target);
    bool stop = menu->dialog == DIALOG_STOP;
    autofree char *title = xformat("%s %s?", stop ? "Stop" : "Delete", box->name);
    autofree char *path = path_abbreviate(box->path, menu->listing.places->home);
    autofree char *text = stop ? xstrdup("Its agent and jobs end. History and files stay.")
                               : xformat("%sIts history, settings and private home are deleted. "
                                         "Project files stay.",
                                         box_is_running(box) ? "It is stopped first. " : "");
    struct area measure = {.width = inner_width(screen, 50)};
    struct area inside = draw_window(
        screen, &(struct window){title, stop ? TONE_ALERT : TONE_BAD, measure.width,
                                 2 + draw_wrapped(measure, 0, text, draw_tone(TONE_PLAIN)),
                                 HINTS("y", stop ? "stop" : "delete", "n", "cancel")});
    autoglyphs struct glyphs place = {0};
    glyphs_add_text(&place, path, draw_tone(TONE_STRONG));
    glyphs_keep_end(&place, inside.width);
    console_put(inside.y, inside.x, inside.width, &place);
    draw_wrapped((struct area){inside.y + 2, inside.x, inside.height - 2, inside.width}, 0, text,
                 draw_tone(TONE_PLAIN));
}

static void draw_agents(const struct menu *menu, struct area screen)
{
    struct area inside =
        draw_window(screen, &(struct window){"Agent", TONE_ACCENT, 32, (int)menu->agents.count,
                                             HINTS("Enter", "pick", "Esc", "cancel")});
    int chosen = (int)menu->dialog_line;
    for (int y = 0, at = MAX(0, chosen - inside.height + 1); y < inside.height; y++, at++) {
        const char *agent = menu->agents.items[at];
        bool installed = strv_has(&menu->installed, agent);
        autoglyphs struct glyphs line = {0};
        glyphs_printf(&line, draw_tone(installed ? TONE_STRONG : TONE_FAINT), "%-16s%s", agent,
                      installed ? "" : " not installed");
        glyphs_keep_start(&line, inside.width - 1);
        if (at == chosen) {
            draw_selection_bar(inside.y + y, inside.x - 1, inside.width + 2);
            draw_highlight(&line);
        }
        console_put(inside.y + y, inside.x + 1, inside.width - 1, &line);
    }
}

static void draw_failure(struct menu *menu, struct area screen)
{
    const char *text = buf_text(&menu->failures);
    struct area measure = {.width = inner_width(screen, 72)};
    int total = draw_wrapped(measure, 0, text, draw_tone(TONE_PLAIN));
    struct area inside = draw_window(
        screen, &(struct window){"Failed", TONE_BAD, measure.width, total, HINTS("Esc", "close")});
    draw_wrapped(inside, first_line(menu, total, inside.height), text, draw_tone(TONE_PLAIN));
}

void draw_dialog(struct menu *menu, struct area screen)
{
    if (menu->dialog == DIALOG_HELP)
        draw_help(menu, screen);
    else if (menu->dialog == DIALOG_AGENT)
        draw_agents(menu, screen);
    else if (menu->dialog == DIALOG_FAILURE)
        draw_failure(menu, screen);
    else
        draw_question(menu, screen);
}
