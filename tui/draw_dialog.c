/* The windows that open over the table: help, questions, choices, and failures. */
#include "tui/draw.h"

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "session/client/asks.h"
#include "session/log/events.h"
#include "tui/actions.h"

#include <sys/param.h>
#include <time.h>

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

/* `window` lacks its size. */
static void draw_question(struct area screen, struct window window, const char *path,
                          const char *text)
{
    struct area measure = {.width = inner_width(screen, 50)};
    window.width = measure.width;
    window.height = 2 + draw_wrapped(measure, 0, text, draw_tone(TONE_PLAIN));
    struct area inside = draw_window(screen, &window);
    autoglyphs struct glyphs place = {0};
    glyphs_add_text(&place, path, draw_tone(TONE_STRONG));
    glyphs_keep_end(&place, inside.width);
    console_put(inside.y, inside.x, inside.width, &place);
    draw_wrapped((struct area){inside.y + 2, inside.x, inside.height - 2, inside.width}, 0, text,
                 draw_tone(TONE_PLAIN));
}

static void draw_stop_or_delete(const struct menu *menu, struct area screen)
{
    const struct box_summary *box = listing_find(&menu->listing, menu->target);
    bool stop = menu->dialog == DIALOG_STOP;
    autofree char *title = xformat("%s %s?", stop ? "Stop" : "Delete", box->name);
    autofree char *path = path_abbreviate(box->path, menu->listing.places->home);
    autofree char *text = stop ? xstrdup("Its agent and jobs end. History and files stay.")
                               : xformat("%sIts history, settings and private home are deleted. "
                                         "Project files stay.",
                                         box_is_running(box) ? "It is stopped first. " : "");
    draw_question(screen,
                  (struct window){title, stop ? TONE_ALERT : TONE_BAD,
                                  .hints = HINTS("y", stop ? "stop" : "delete", "n", "cancel")},
                  path, text);
}

static void draw_undo(const struct menu *menu, struct area screen)
{
    const struct box_summary *box = listing_find(&menu->listing, menu->target);
    const struct review *review = &menu->review;
    autofree char *title = xformat("Undo %sin %s?", review->to_undo ? "" : "all ", box->name);
    autofree char *project = path_abbreviate(box->path, menu->listing.places->home);
    autofree char *point = summary_point_text(json_get(review->answer, "from"));
    autofree char *text =
        xformat("%sThis goes back to %s. What is there now is kept as a snapshot.",
                box_is_running(box) ? "The box is stopped first. " : "", point);
    draw_question(screen,
                  (struct window){title, TONE_ALERT, .hints = HINTS("y", "undo", "n", "cancel")},
                  review->to_undo ? review->to_undo : project, text);
}

static void draw_choice(struct area list, int y, struct glyphs *line, bool chosen)
{
    if (chosen) {
        draw_selection_bar(list.y + y, list.x - 1, list.width + 2);
        draw_highlight(line);
    }
    console_put(list.y + y, list.x + 1, list.width - 1, line);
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
        draw_choice(inside, y, &line, at == chosen);
    }
}

/* The host comes first and in full; where the room is too small, its end, which tells whose it is.
 */
static void draw_subject(const struct menu *menu, struct area area, const char *detail)
{
    struct endpoint_text place = events_place(menu->consent.subject);
    struct style strong = draw_tone(TONE_STRONG);
    autoglyphs struct glyphs line = {0};
    int needed = draw_wrapped((struct area){.width = area.width}, 0, place.text, strong);
    if (needed > area.height) {
        glyphs_add_text(&line, place.text, strong);
        glyphs_keep_end(&line, area.width);
        console_put(area.y, area.x, area.width, &line);
        return;
    }
    draw_wrapped(area, 0, place.text, strong);
    draw_wrapped((struct area){area.y + needed, area.x, area.height - needed, area.width}, 0,
                 detail, draw_tone(TONE_FAINT));
}

/* A call that does not fit says so, and scrolls. */
static void draw_call(struct consent *consent, struct area area, const char *call,
                      const char *detail)
{
    struct area measure = {.width = area.width}, top = area;
    int total = draw_wrapped(measure, 0, call, draw_tone(TONE_STRONG));
    int below = draw_wrapped(measure, 0, detail, draw_tone(TONE_FAINT)) + 1;
    top.height = MIN(total, MAX(1, area.height - below));
    consent->scroll = MAX(0, MIN(consent->scroll, total - top.height));
    draw_wrapped(top, consent->scroll, call, draw_tone(TONE_STRONG));
    struct area rest = {area.y + top.height, area.x, area.height - top.height, area.width};
    if (top.height < total) {
        autofree char *place = xformat("Lines %d-%d of %d; Space shows more", consent->scroll + 1,
                                       consent->scroll + top.height, total);
        draw_wrapped((struct area){rest.y, rest.x, MIN(rest.height, 1), rest.width}, 0, place,
                     draw_tone(TONE_ALERT));
        rest.y++;
        rest.height--;
    }
    consent->next_scroll = consent->scroll + top.height < total ? consent->scroll + top.height : 0;
    draw_wrapped(rest, 0, detail, draw_tone(TONE_FAINT));
}

static char *consent_detail(const struct menu *menu, bool stale)
{
    const struct consent *consent = &menu->consent;
    autofree char *path = path_abbreviate(consent->box_path, menu->listing.places->home);
    autofree char *safe = text_escape(path);
    int64_t left = json_int(consent->subject, "expires", 0) - time(NULL);
    if (stale)
        return xstrdup("This question no longer waits.");
    if (!consent_is_question(consent))
        return xstrdup(json_string(consent->subject, "reason", ""));
    autofree char *actor = text_escape(json_string(consent->subject, "actor", ""));
    if (asks_is_call(consent->subject))
        return xformat("from %s in %s, %s risk\nNo answer in %s means no.", actor, safe,
                       json_string(consent->subject, "risk", ""),
                       text_duration((uint64_t)MAX(left, 0)).text);
    return xformat("from %s\nNo answer in %s means no.", safe,
                   text_duration((uint64_t)MAX(left, 0)).text);
}

static void draw_consent_choices(const struct menu *menu, struct area area)
{
    const struct consent *consent = &menu->consent;
    int chosen = (int)menu->dialog_line;
    for (int y = 0, at = MAX(0, chosen - area.height + 1); y < area.height; y++, at++) {
        autoglyphs struct glyphs line = {0};
        glyphs_add_text(&line,
                        consent->subject
                            ? consent->choices[at].label
                            : events_place(cJSON_GetArrayItem(consent->subjects, at)).text,
                        draw_tone(TONE_PLAIN));
        (consent->subject ? glyphs_keep_start : glyphs_keep_end)(&line, area.width - 1);
        draw_choice(area, y, &line, at == chosen);
    }
}

static void draw_consent(struct menu *menu, struct area screen)
{
    struct consent *consent = &menu->consent;
    bool stale = consent_is_stale(menu);
    consent->shown = consent->shown ? consent->shown : io_clock_ms();
    bool takes_enter = !stale && (!consent->subject || consent_pause_left(consent) == 0);
    bool is_call = asks_is_call(consent->subject);
    autofree char *subject = asks_subject(consent->subject);
    autofree char *title = xformat(is_call                        ? "%s asks for"
                                   : consent_is_question(consent) ? "%s wants to reach"
                                                                  : "%s was refused",
                                   consent->box_name);
    autofree char *detail = consent_detail(menu, stale);
    autofree char *text = xformat("%s\n%s", subject, detail);
    struct area measure = {.width = inner_width(screen, is_call ? 76 : 56)};
    int choices = stale ? 0 : (int)consent->count;
    int above =
        consent->subject ? draw_wrapped(measure, 0, text, draw_tone(TONE_PLAIN)) + !stale : 0;
    struct area inside =
        draw_window(screen, &(struct window){title, TONE_ALERT, measure.width, above + choices,
                                             takes_enter ? HINTS("Enter", "pick", "Esc", "close")
                                                         : HINTS("Esc", "close")});
    above = MIN(above, inside.height - MIN(choices, is_call ? 3 : 2));
    if (is_call)
        draw_call(consent, (struct area){inside.y, inside.x, above, inside.width}, subject, detail);
    else if (consent->subject)
        draw_subject(menu, (struct area){inside.y, inside.x, above, inside.width}, detail);
    draw_consent_choices(
        menu, (struct area){inside.y + above, inside.x, inside.height - above, inside.width});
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
    else if (menu->dialog == DIALOG_CONSENT)
        draw_consent(menu, screen);
    else if (menu->dialog == DIALOG_FAILURE)
        draw_failure(menu, screen);
    else if (menu->dialog == DIALOG_UNDO)
        draw_undo(menu, screen);
    else
        draw_stop_or_delete(menu, screen);
}
