#include "session/term/modes_osc.h"

#include "base/text.h"
#include "session/term/codes.h"

#include <stdlib.h>
#include <string.h>

/* Keeps only whole, printable characters, because the title is sent to terminals again. */
static void set_title(char title[MODES_TITLE_MAX], const char *text)
{
    const char *end = text + strlen(text);
    size_t len = 0;

    while (text < end) {
        uint32_t character = 0;
        size_t size = text_decode(text, (size_t)(end - text), &character);
        if (size == 0) {
            text++;
            continue;
        }
        if (len + size >= MODES_TITLE_MAX)
            break;

        /* The scanner has removed ASCII's control characters already. */
        if (character <= ASCII_DEL || character >= FIRST_AFTER_C1) {
            memcpy(title + len, text, size);
            len += size;
        }
        text += size;
    }

    title[len] = '\0';
}

static const char *skip_separator(const char *text)
{
    return *text == ';' ? text + 1 : text;
}

/* Stores the colour in the first field of `text`, unless that is a query. Returns the next field.
 */
static const char *set_color(struct modes *modes, unsigned long index, const char *text)
{
    size_t len = strcspn(text, ";");

    if (index < MODES_COLORS && len < MODES_COLOR_MAX && !memchr(text, '?', len)) {
        memcpy(modes->colors[index], text, len);
        modes->colors[index][len] = '\0';
    }
    return skip_separator(text + len);
}

/* Reads a field with an index of the palette, and advances *text. Returns false if it is none. */
static bool read_palette_index(const char **text, unsigned long *index)
{
    if (**text < '0' || **text > '9')
        return false;

    char *end;
    *index = strtoul(*text, &end, 10);
    *text = skip_separator(end);
    return *index < MODES_PALETTE;
}

/* The text is "INDEX;COLOUR;INDEX;COLOUR...". */
static void set_palette(struct modes *modes, const char *text)
{
    unsigned long index;

    while (read_palette_index(&text, &index))
        text = set_color(modes, index, text);
}

/* The text is "INDEX;INDEX...", or is empty for the whole palette. */
static void reset_palette(struct modes *modes, const char *text)
{
    unsigned long index;

    if (*text == '\0')
        memset(modes->colors, 0, MODES_PALETTE * sizeof(modes->colors[0]));

    while (read_palette_index(&text, &index))
        modes->colors[index][0] = '\0';
}

/* Further fields set the colours that follow the first one. */
static void set_colors_from(struct modes *modes, unsigned index, const char *text)
{
    while (*text) {
        text = set_color(modes, index, text);
        index++;
    }
}

/* The text is "PARAMETERS;URL", and an empty URL ends the link. */
static void track_link(struct modes *modes, const char *text)
{
    const char *separator = strchr(text, ';');

    modes->in_link = separator && separator[1] != '\0';
}

/* The text is "4;STATE;PERCENT", and state 0 removes the bar. */
static void track_progress(struct modes *modes, const char *text)
{
    if (!text_starts(text, "4;"))
        return;

    char state = text[strlen("4;")];
    modes->shows_progress = state != '\0' && state != '0';
}

void modes_track_osc(struct modes *modes, int command, const char *text)
{
    switch (command) {
    case OSC_ICON_AND_TITLE:
    case OSC_TITLE:
        set_title(modes->titles[modes->title_depth], text);
        break;
    case OSC_PALETTE:
        set_palette(modes, text);
        break;
    case OSC_RESET_PALETTE:
        reset_palette(modes, text);
        break;
    case OSC_FOREGROUND:
    case OSC_BACKGROUND:
    case OSC_CURSOR_COLOR:
        set_colors_from(modes, MODES_FOREGROUND + command - OSC_FOREGROUND, text);
        break;
    case OSC_RESET_FOREGROUND:
    case OSC_RESET_BACKGROUND:
    case OSC_RESET_CURSOR_COLOR:
        modes->colors[MODES_FOREGROUND + command - OSC_RESET_FOREGROUND][0] = '\0';
        break;
    case OSC_LINK:
        track_link(modes, text);
        break;
    case OSC_NOTIFY:
        track_progress(modes, text);
        break;
    default:
        break;
    }
}
