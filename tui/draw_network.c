/* The lines about questions and refusals. They lie outside the pane, where no box can write. */
#include "tui/draw.h"

#include "session/client/asks.h"
#include "session/log/events.h"

#include <sys/param.h>

enum {
    MARGIN = 2,
    NAME_WIDTH_MAX = 24
};

int draw_question_line(const struct menu *menu, int y, int width)
{
    const cJSON *question = consent_next_question(&menu->listing);
    if (!question)
        return 0;
    autoglyphs struct glyphs who = {0}, place = {0}, hint = {0};
    struct style style = draw_tone(TONE_ALERT);
    int others = cJSON_GetArraySize(menu->listing.overview.asks) - 1;
    bool roomy = width >= 72, is_call = asks_is_call(question);
    autofree char *subject = asks_subject(question);
    style.flags |= STYLE_REVERSE;
    if (others && roomy)
        glyphs_printf(&hint, style, "%d more  ", others);
    glyphs_add_text(&hint, roomy ? "^Y answer" : "^Y", style);
    glyphs_add_text(&who, json_string(question, "box", ""), style);
    glyphs_keep_start(&who, MIN(NAME_WIDTH_MAX, width / 4));
    glyphs_add_text(&who, !roomy ? ": " : is_call ? " asks for " : " wants to reach ", style);
    /* The end of a name tells whose it is. */
    glyphs_add_text(&place, subject, style);
    (is_call ? glyphs_keep_start
             : glyphs_keep_end)(&place, MAX(1, width - 2 * MARGIN - who.width - hint.width - 1));
    console_fill(y, 0, width, " ", style);
    console_put(y, MARGIN + console_put(y, MARGIN, width, &who), place.width, &place);
    console_put(y, width - MARGIN - hint.width, hint.width, &hint);
    return 1;
}

int draw_refusals_line(const struct menu *menu, int y, int width)
{
    const struct box_summary *box = listing_selected(&menu->listing).box;
    int count = box ? cJSON_GetArraySize(box->refusals) : 0;
    if (count == 0)
        return 0;
    autoglyphs struct glyphs label = {0}, hint = {0};
    glyphs_add_text(&label, "Refused", draw_tone(TONE_BAD));
    draw_add_hints(&hint, width / 4, (const char *const[]){"^E", "allow", NULL});
    int x = MARGIN + console_put(y, MARGIN, width, &label) + 2;
    int end = width - MARGIN - hint.width;
    for (int i = count; i-- > 0;) {
        autoglyphs struct glyphs place = {0};
        glyphs_add_text(&place, events_place(cJSON_GetArrayItem(box->refusals, i)).text,
                        draw_tone(TONE_PLAIN));
        if (i < count - 1 && x + place.width + 2 > end)
            break;
        glyphs_keep_end(&place, MAX(1, end - x - 2));
        x += console_put(y, x, place.width, &place) + 2;
    }
    console_put(y, end, hint.width, &hint);
    return 1;
}
