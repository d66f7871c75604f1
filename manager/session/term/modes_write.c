/* Writes the sequences that take a terminal out of a program's modes ("undo"), and back into them
 * ("redo"). Nothing is written for a mode that has its default. */
#include "session/term/modes.h"

#include "session/term/codes.h"

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define ST "\033\\"

static void write_private_mode(int mode, bool on, struct buf *out)
{
    buf_printf(out, "\033[?%d%c", mode, on ? 'h' : 'l');
}

/* The screen, and each screen's keyboard flags */

static void undo_kitty(const struct kitty_stack *stack, struct buf *out)
{
    if (stack->depth > 0)
        buf_printf(out, "\033[<%uu", stack->depth);
    if (stack->flags[0])
        buf_add_text(out, "\033[=0;1u");
}

static void redo_kitty(const struct kitty_stack *stack, struct buf *out)
{
    if (stack->flags[0])
        buf_printf(out, "\033[=%u;1u", (unsigned)stack->flags[0]);
    for (unsigned i = 1; i <= stack->depth; i++)
        buf_printf(out, "\033[>%uu", (unsigned)stack->flags[i]);
}

/* The alternate screen keeps its keyboard flags while it is hidden. To change them, the terminal
 * must switch to that screen and back. */
static void write_hidden_flags(const struct modes *modes,
                               void (*write_flags)(const struct kitty_stack *, struct buf *),
                               struct buf *out)
{
    const struct kitty_stack *stack = &modes->kitty[ALTERNATE_SCREEN];
    if (stack->depth == 0 && stack->flags[0] == 0)
        return;

    write_private_mode(MODE_ALT_SCREEN_SAVE_CURSOR, true, out);
    write_flags(stack, out);
    write_private_mode(MODE_ALT_SCREEN_SAVE_CURSOR, false, out);
}

static void undo_screen(const struct modes *modes, struct buf *out)
{
    if (modes->alternate) {
        undo_kitty(&modes->kitty[ALTERNATE_SCREEN], out);
        write_private_mode(modes->alternate, false, out);
    } else {
        write_hidden_flags(modes, undo_kitty, out);
    }

    undo_kitty(&modes->kitty[PRIMARY_SCREEN], out);
}

void modes_redo_screen(const struct modes *modes, struct buf *out)
{
    redo_kitty(&modes->kitty[PRIMARY_SCREEN], out);

    if (modes->alternate) {
        write_private_mode(modes->alternate, true, out);
        redo_kitty(&modes->kitty[ALTERNATE_SCREEN], out);
    } else {
        write_hidden_flags(modes, redo_kitty, out);
    }
}

/* The style */

static void undo_style(const struct style *style, struct buf *out)
{
    if (!pen_is_default(&style->pen))
        buf_add_text(out, "\033[0m");
    if (style->shifted)
        buf_add_char(out, ASCII_SHIFT_IN);
    if (style->charsets[0])
        buf_add_text(out, "\033(B");
    if (style->charsets[1])
        buf_add_text(out, "\033)B");
}

void modes_redo_style(const struct modes *modes, struct buf *out)
{
    const struct style *style = &modes->style;

    if (!pen_is_default(&style->pen))
        pen_write(&style->pen, out);
    if (style->charsets[0])
        buf_printf(out, "\033(%c", style->charsets[0]);
    if (style->charsets[1])
        buf_printf(out, "\033)%c", style->charsets[1]);
    if (style->shifted)
        buf_add_char(out, ASCII_SHIFT_OUT);
}

/* Private modes and margins. Setting margins sends the cursor home, so it is saved around that. */

static void undo_margins(const struct modes *modes, struct buf *out)
{
    if (modes->top || modes->bottom || modes->left || modes->right)
        buf_add_text(out, SAVE_CURSOR "\033[r" RESTORE_CURSOR);
}

/* `final` is 'r' for rows and 's' for columns. */
static void redo_margins(int first, int last, char final, struct buf *out)
{
    if (last)
        buf_printf(out, SAVE_CURSOR "\033[%d;%d%c" RESTORE_CURSOR, first ? first : 1, last, final);
    else if (first)
        buf_printf(out, SAVE_CURSOR "\033[%d%c" RESTORE_CURSOR, first, final);
}

static void undo_private_modes(const struct modes *modes, struct buf *out)
{
    for (unsigned i = modes->changed_count; i > 0; i--) {
        int mode = modes->changed[i - 1];
        write_private_mode(mode, modes_on_by_default(mode), out);
    }

    /* Leaving origin mode sends the cursor home too. Saving the cursor is no help, as restoring it
     * would bring the mode back, so the cursor goes to the last row. */
    if (modes_private(modes, MODE_ORIGIN))
        buf_add_text(out, "\033[9999H");
}

static void redo_private_modes(const struct modes *modes, struct buf *out)
{
    for (unsigned i = 0; i < modes->changed_count; i++) {
        int mode = modes->changed[i];

        /* Synchronized output would make the terminal hold back what is being drawn. */
        if (mode != MODE_SYNCHRONIZED)
            write_private_mode(mode, !modes_on_by_default(mode), out);
    }
}

/* The modes that have a sequence of their own */

static void undo_single_modes(const struct modes *modes, struct buf *out)
{
    if (modes->insert)
        buf_add_text(out, "\033[4l");
    if (modes->newline)
        buf_add_text(out, "\033[20l");
    if (modes->keypad)
        buf_add_text(out, "\033>");
    if (modes->cursor_shape)
        buf_add_text(out, "\033[0 q");
    if (modes->other_keys)
        buf_add_text(out, "\033[>4;0m");
    if (modes->shows_progress)
        buf_add_text(out, "\033]9;4;0" ST);
}

static void redo_single_modes(const struct modes *modes, struct buf *out)
{
    if (modes->insert)
        buf_add_text(out, "\033[4h");
    if (modes->newline)
        buf_add_text(out, "\033[20h");
    if (modes->keypad)
        buf_add_text(out, "\033=");
    if (modes->cursor_shape)
        buf_printf(out, "\033[%d q", modes->cursor_shape);
    if (modes->other_keys)
        buf_printf(out, "\033[>4;%dm", modes->other_keys);
}

/* Titles and colours */

static void undo_titles(const struct modes *modes, struct buf *out)
{
    for (unsigned i = 0; i < modes->title_depth; i++)
        buf_add_text(out, "\033[23;0t"); /* pop */
}

static void redo_titles(const struct modes *modes, struct buf *out)
{
    const char *previous = "";

    for (unsigned i = 0; i <= modes->title_depth; i++) {
        const char *title = modes->titles[i];

        if (i > 0)
            buf_add_text(out, "\033[22;0t"); /* push */

        /* An empty title is written only to clear the one before it. */
        if (title[0] || previous[0])
            buf_printf(out, "\033]%d;%s" ST, OSC_TITLE, title);
        previous = title;
    }
}

static void undo_colors(const struct modes *modes, struct buf *out)
{
    for (int i = 0; i < MODES_COLORS; i++) {
        if (modes->colors[i][0] == '\0')
            continue;

        if (i < MODES_PALETTE)
            buf_printf(out, "\033]%d;%d" ST, OSC_RESET_PALETTE, i);
        else
            buf_printf(out, "\033]%d" ST, OSC_RESET_FOREGROUND + i - MODES_FOREGROUND);
    }
}

static void redo_colors(const struct modes *modes, struct buf *out)
{
    for (int i = 0; i < MODES_COLORS; i++) {
        const char *color = modes->colors[i];
        if (color[0] == '\0')
            continue;

        if (i < MODES_PALETTE)
            buf_printf(out, "\033]%d;%d;%s" ST, OSC_PALETTE, i, color);
        else
            buf_printf(out, "\033]%d;%s" ST, OSC_FOREGROUND + i - MODES_FOREGROUND, color);
    }
}

/* Everything */

void modes_undo(const struct modes *modes, struct buf *out)
{
    if (modes->in_link)
        buf_printf(out, "\033]%d;;" ST, OSC_LINK);

    undo_screen(modes, out);
    undo_margins(modes, out);
    undo_private_modes(modes, out);
    undo_single_modes(modes, out);
    undo_titles(modes, out);
    undo_colors(modes, out);

    /* Leaving the alternate screen in this way has brought back the style from before it. */
    if (modes->alternate == MODE_ALT_SCREEN_SAVE_CURSOR)
        undo_style(&modes->saved[PRIMARY_SCREEN], out);
    undo_style(&modes->style, out);
}

void modes_redo_settings(const struct modes *modes, struct buf *out)
{
    redo_private_modes(modes, out);
    redo_margins(modes->top, modes->bottom, 'r', out);
    redo_margins(modes->left, modes->right, 's', out);
    redo_single_modes(modes, out);
    redo_titles(modes, out);
    redo_colors(modes, out);
}

void modes_redo(const struct modes *modes, struct buf *out)
{
    modes_redo_screen(modes, out);
    modes_redo_settings(modes, out);
    modes_redo_style(modes, out);
}
