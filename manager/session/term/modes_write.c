/* The sequences that take a terminal out of a program's modes, and back into them. */
#include "session/term/modes.h"

static void add_if(bool condition, const char *sequence, struct buf *out)
{
    if (condition)
        buf_add_text(out, sequence);
}

static bool has_margins(const struct modes *modes)
{
    return modes->top || modes->bottom || modes->left || modes->right;
}

static void write_private(int mode, bool on, struct buf *out)
{
    buf_printf(out, "\033[?%d%c", mode, on ? 'h' : 'l');
}

static void undo_kitty(const struct kitty_stack *stack, struct buf *out)
{
    if (stack->depth)
        buf_printf(out, "\033[<%uu", stack->depth);
    add_if(stack->flags[0], "\033[=0;1u", out);
}

static void redo_kitty(const struct kitty_stack *stack, struct buf *out)
{
    if (stack->flags[0])
        buf_printf(out, "\033[=%u;1u", (unsigned)stack->flags[0]);
    for (unsigned i = 1; i <= stack->depth; i++)
        buf_printf(out, "\033[>%uu", (unsigned)stack->flags[i]);
}

/* The alternate screen keeps its keyboard flags while it is hidden, and only a visit reaches them.
 */
static bool has_hidden_flags(const struct modes *modes)
{
    return !modes->alternate && (modes->kitty[1].depth || modes->kitty[1].flags[0]);
}

static void undo_screen(const struct modes *modes, struct buf *out)
{
    add_if(has_hidden_flags(modes), "\033[?1049h", out);
    undo_kitty(&modes->kitty[1], out);
    if (modes->alternate || has_hidden_flags(modes))
        write_private(modes->alternate ? modes->alternate : 1049, false, out);
    undo_kitty(&modes->kitty[0], out);
}

void modes_redo_screen(const struct modes *modes, struct buf *out)
{
    redo_kitty(&modes->kitty[0], out);
    if (modes->alternate || has_hidden_flags(modes))
        write_private(modes->alternate ? modes->alternate : 1049, true, out);
    redo_kitty(&modes->kitty[1], out);
    add_if(has_hidden_flags(modes), "\033[?1049l", out);
}

static void undo_style(const struct style *style, struct buf *out)
{
    add_if(!pen_is_default(&style->pen), "\033[0m", out);
    add_if(style->shifted, "\017", out);
    add_if(style->charsets[0], "\033(B", out);
    add_if(style->charsets[1], "\033)B", out);
}

void modes_redo_style(const struct modes *modes, struct buf *out)
{
    const struct style *style = &modes->style;
    if (!pen_is_default(&style->pen))
        pen_write(&style->pen, out);
    for (int set = 0; set < 2; set++)
        if (style->charsets[set])
            buf_printf(out, "\033%c%c", set ? ')' : '(', style->charsets[set]);
    add_if(style->shifted, "\016", out);
}

static void undo_colors(const struct modes *modes, struct buf *out)
{
    for (int i = 0; i < MODES_COLORS; i++)
        if (i < MODES_PALETTE && modes->colors[i][0])
            buf_printf(out, "\033]104;%d\033\\", i);
        else if (modes->colors[i][0])
            buf_printf(out, "\033]%d\033\\", 110 + i - MODES_PALETTE);
}

static void redo_colors(const struct modes *modes, struct buf *out)
{
    for (int i = 0; i < MODES_COLORS; i++)
        if (i < MODES_PALETTE && modes->colors[i][0])
            buf_printf(out, "\033]4;%d;%s\033\\", i, modes->colors[i]);
        else if (modes->colors[i][0])
            buf_printf(out, "\033]%d;%s\033\\", 10 + i - MODES_PALETTE, modes->colors[i]);
}

void modes_undo(const struct modes *modes, struct buf *out)
{
    add_if(modes->in_link, "\033]8;;\033\\", out);
    undo_screen(modes, out);
    /* Setting margins sends the cursor home. So does leaving origin mode, which saving the cursor
     * cannot hide, because restoring it brings the mode back. */
    add_if(has_margins(modes), "\0337\033[r\0338", out);
    for (unsigned i = modes->changed_count; i-- > 0;)
        write_private(modes->changed[i], modes_on_by_default(modes->changed[i]), out);
    add_if(modes_private(modes, MODE_ORIGIN), "\033[9999H", out);
    add_if(modes->insert, "\033[4l", out);
    add_if(modes->newline, "\033[20l", out);
    add_if(modes->keypad, "\033>", out);
    add_if(modes->cursor_shape, "\033[0 q", out);
    add_if(modes->other_keys, "\033[>4;0m", out);
    add_if(modes->shows_progress, "\033]9;4;0\033\\", out);
    for (unsigned i = 0; i < modes->title_depth; i++)
        buf_add_text(out, "\033[23;0t");
    undo_colors(modes, out);
    /* Leaving the alternate screen brings back the style from before it. */
    undo_style(modes->alternate == 1049 ? &modes->saved[0] : &(struct style){0}, out);
    undo_style(&modes->style, out);
}

static void redo_margins(int first, int last, char final, struct buf *out)
{
    if (last)
        buf_printf(out, "\0337\033[%d;%d%c\0338", first ? first : 1, last, final);
    else if (first)
        buf_printf(out, "\0337\033[%d%c\0338", first, final);
}

void modes_redo_settings(const struct modes *modes, struct buf *out)
{
    for (unsigned i = 0; i < modes->changed_count; i++)
        if (modes->changed[i] != MODE_SYNCHRONIZED) /* it would hold back the picture */
            write_private(modes->changed[i], !modes_on_by_default(modes->changed[i]), out);
    redo_margins(modes->top, modes->bottom, 'r', out);
    redo_margins(modes->left, modes->right, 's', out);
    add_if(modes->insert, "\033[4h", out);
    add_if(modes->newline, "\033[20h", out);
    add_if(modes->keypad, "\033=", out);
    if (modes->cursor_shape)
        buf_printf(out, "\033[%d q", modes->cursor_shape);
    if (modes->other_keys)
        buf_printf(out, "\033[>4;%dm", modes->other_keys);
    for (unsigned i = 0; i <= modes->title_depth; i++) {
        add_if(i > 0, "\033[22;0t", out);
        if (modes->titles[i][0] || (i > 0 && modes->titles[i - 1][0]))
            buf_printf(out, "\033]2;%s\033\\", modes->titles[i]);
    }
    redo_colors(modes, out);
}

void modes_redo(const struct modes *modes, struct buf *out)
{
    modes_redo_screen(modes, out);
    modes_redo_settings(modes, out);
    modes_redo_style(modes, out);
}
