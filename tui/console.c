#include "tui/console.h"

#include "base/io.h"
#include "base/text.h"
#include "tui/palette.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

enum {
    ESCAPE_MS = 150,
    SIDE_MAX = 2000
};

static struct {
    bool active;
    bool takes_modes; /* it understands, or at least skips, ANSI mode switches */
    int colors;
    struct termios found;
} terminal;

static int check_terminal(struct error *err)
{
    const char *name = getenv("TERM");
    int status;
    if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &terminal.found) < 0)
        return fail(err, "the menu needs a terminal; `box ls` lists the boxes without one, and "
                         "`box .` creates one here");
    if (!name || !*name)
        return fail(err, "TERM is not set; set it to your terminal's type, such as xterm-256color");
    if (setupterm(name, STDOUT_FILENO, &status) != OK)
        return fail(err,
                    "the terminal type '%s' is unknown here; install its terminfo entry, or try "
                    "TERM=xterm-256color",
                    name);
    bool capable = cursor_address != NULL;
    del_curterm(cur_term);
    if (!capable)
        return fail(err, "the terminal type '%s' cannot move its cursor; set TERM, or use `box ls`",
                    name);
    return 0;
}

int console_open(struct keyboard *keyboard, struct error *err)
{
    const char *no_color = getenv("NO_COLOR");
    if (check_terminal(err) < 0)
        return -1;
    /* LINES and COLUMNS would outlast a resize. */
    use_env(FALSE);
    use_tioctl(TRUE);
    if (!newterm(NULL, stdout, stdin))
        return fail(err, "cannot set up the terminal; try TERM=xterm-256color");
    /* curses' own handler would take the terminal back after `fg`, also from an opened box. */
    signal(SIGTSTP, SIG_DFL);
    raw();
    noecho();
    nonl();
    typeahead(-1);
    if (!(no_color && *no_color) && has_colors() && start_color() == OK &&
        use_default_colors() == OK)
        terminal.colors = COLORS;
    terminal.takes_modes = text_starts(cursor_address, "\033[");
    /* In doubt it erases: a slip of the hand must not open the home to a box. */
    keyboard->control_h_erases =
        terminal.found.c_cc[VERASE] == CONTROL('H') || text_is(key_backspace, "\b");
    keyboard->escape_ms = getenv("ESCDELAY") ? get_escdelay() : ESCAPE_MS;
    return 0;
}

static void set_active(bool active)
{
    const char *bracketed_paste = active ? "\033[?2004h" : "\033[?2004l";
    if (terminal.takes_modes && active != terminal.active)
        io_write_all(STDOUT_FILENO, bracketed_paste, strlen(bracketed_paste));
    terminal.active = active;
}

void console_leave(void)
{
    set_active(false);
    if (isendwin())
        return;
    /* Where there is no alternate screen the picture would stay, and tmux spills it into the
     * primary one after a resize. */
    erase();
    refresh();
    endwin();
}

void console_want_keys(bool wanted)
{
    struct termios modes = terminal.found;
    if (wanted) {
        modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
        modes.c_cc[VMIN] = 1;
        modes.c_cc[VTIME] = 0;
    }
    tcsetattr(STDIN_FILENO, TCSADRAIN, &modes);
}

int console_colors(void)
{
    return terminal.colors;
}

struct area console_begin(void)
{
    struct winsize size;
    /* After `bg` this stops the menu, before it draws over the user's shell. */
    if (!terminal.active)
        reset_prog_mode();
    set_active(true);
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
        size.ws_row <= SIDE_MAX && size.ws_col <= SIDE_MAX &&
        is_term_resized(size.ws_row, size.ws_col)) {
        resize_term(size.ws_row, size.ws_col);
        console_invalidate();
    }
    erase();
    return (struct area){.height = LINES, .width = COLS};
}

void console_end(int cursor_y, int cursor_x)
{
    move(cursor_y, cursor_x < 0 ? 0 : cursor_x);
    refresh();
    curs_set(cursor_x >= 0);
}

void console_invalidate(void)
{
    clearok(curscr, TRUE);
}

static attr_t attributes_of(struct style style)
{
    static const struct {
        unsigned flag;
        attr_t attribute;
    } table[] = {{STYLE_BOLD, A_BOLD},
                 {STYLE_DIM, A_DIM},
                 {STYLE_ITALIC, A_ITALIC},
                 {STYLE_UNDERLINE, A_UNDERLINE},
                 {STYLE_REVERSE, A_REVERSE}};
    attr_t attributes = A_NORMAL;
    for (size_t i = 0; i < COUNT(table); i++)
        if (style.flags & table[i].flag)
            attributes |= table[i].attribute;
    return attributes;
}

static int pair_of(struct style style)
{
    int fg = palette_nearest(style.fg, terminal.colors);
    int bg = palette_nearest(style.bg, terminal.colors);
    /* With few colours, two that differed may have become one. */
    if (fg == bg && style.fg != style.bg)
        bg = -1;
    int pair = fg < 0 && bg < 0 ? 0 : alloc_pair(fg, bg);
    return pair < 0 ? 0 : pair;
}

int console_put(int y, int x, int width, const struct glyphs *line)
{
    struct style paired = {0};
    int used = 0, pair = 0;
    if (width > COLS - x)
        width = COLS - x;
    for (size_t i = 0; i < line->count && used + line->items[i].width <= width; i++) {
        const struct glyph *glyph = &line->items[i];
        cchar_t cell[2] = {0};
        if (glyph->style.fg != paired.fg || glyph->style.bg != paired.bg) {
            paired = glyph->style;
            pair = pair_of(paired);
        }
        setcchar(cell, glyph->style.flags & STYLE_HIDDEN ? L" " : glyph->chars,
                 attributes_of(glyph->style), 0, &pair);
        mvadd_wch(y, x + used, cell);
        used += glyph->width;
    }
    return used;
}

void console_fill(int y, int x, int width, const char *symbol, struct style style)
{
    autoglyphs struct glyphs line = {0};
    uint32_t character = ' ';
    text_decode(symbol, strlen(symbol), &character);
    for (int i = 0; i < width; i++)
        glyphs_add(&line, character, style);
    console_put(y, x, width, &line);
}
