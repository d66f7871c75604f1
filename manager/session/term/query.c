#include "session/term/query.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    int id;
    int param; /* the first one, or -1 for any */
    const char *answer;
} csi_queries[] = {
    {'c', 0, "\033[?62;22c"},
    {SEQUENCE('>', 0, 'c'), 0, "\033[>1;10;0c"},
    {SEQUENCE('=', 0, 'c'), 0, "\033P!|00000000\033\\"},
    {SEQUENCE('>', 0, 'q'), 0, "\033P>|box " BOX_VERSION "\033\\"},
    {'n', 5, "\033[0n"},
    {'n', 6, ""},
    {SEQUENCE('?', 0, 'n'), 996, "\033[?997;1n"},
    {SEQUENCE('?', 0, 'n'), -1, ""},
    {SEQUENCE('?', 0, 'u'), -1, ""},
    {SEQUENCE('?', 0, 'm'), -1, ""},
    {SEQUENCE('?', 0, 'S'), -1, ""},
    {SEQUENCE('?', '$', 'p'), -1, ""},
    {SEQUENCE(0, '$', 'p'), -1, ""},
    {SEQUENCE(0, '$', 'w'), -1, ""},
    {SEQUENCE(0, '*', 'y'), -1, ""},
    {'x', -1, ""},
    {'t', 11, "\033[1t"},
    {'t', 13, "\033[3;0;0t"},
    {'t', 14, ""},
    {'t', 15, ""},
    {'t', 16, ""},
    {'t', 18, ""},
    {'t', 19, ""},
    {'t', 20, "\033]L\033\\"},
    {'t', 21, "\033]l\033\\"},
};

/* Modes that any terminal that attaches later either has or can ignore. */
static const int known_modes[] = {1,    5,    6,    7,    12,   25,   47,   66,  1000,
                                  1002, 1003, 1004, 1006, 1047, 1049, 2004, 2026};

static const char *find_csi(const struct token *token)
{
    int id = token_id(token), param = token_param(token, 0, 0);
    for (size_t i = 0; id != 'm' && i < COUNT(csi_queries); i++)
        if (csi_queries[i].id == id && (csi_queries[i].param < 0 || csi_queries[i].param == param))
            return csi_queries[i].answer;
    return NULL;
}

static bool is_string_query(const struct token *token)
{
    const char *text = token->text;
    if (token->is_long)
        return false;
    if (token->final == 'P')
        return text_starts(text, "$q") || text_starts(text, "+q");
    if (token->final == '_')
        return text[0] == 'G' && memmem(text, strcspn(text, ";"), "a=q", 3);
    if (token->command == 99)
        return memmem(text, strcspn(text, ";"), "p=?", 3);
    if (token->command == 1337)
        return text_starts(text, "Report");
    bool is_free_text = token->command <= 2 || (token->command >= 7 && token->command <= 9) ||
                        token->command == 777;
    return !is_free_text && (text[0] == '?' || strstr(text, ";?") || text_ends(text, "=?"));
}

bool query_is(const struct token *token)
{
    if (token->kind == TOKEN_CSI)
        return find_csi(token);
    if (token->kind == TOKEN_ESC)
        return token_id(token) == 'Z';
    return token->kind == TOKEN_STRING && is_string_query(token);
}

bool query_is_cursor(const struct token *token)
{
    return token->kind == TOKEN_CSI && token->final == 'n' && token_param(token, 0, 0) == 6;
}

/* 0 for an unknown mode, 1 for one that is set, 2 for one that is reset. */
static int mode_report(const struct modes *modes, bool is_private, int mode)
{
    if (!is_private)
        return mode == 4 ? 2 - modes->insert : mode == 20 ? 2 - modes->newline : 0;
    for (size_t i = 0; i < COUNT(known_modes); i++)
        if (known_modes[i] == mode)
            return 2 - modes_private(modes, mode);
    return 0;
}

static void answer_size(int what, const struct winsize *size, struct buf *out)
{
    int rows = size->ws_row ? size->ws_row : 1, columns = size->ws_col ? size->ws_col : 1;
    int height = size->ws_ypixel ? size->ws_ypixel : rows * 16;
    int width = size->ws_xpixel ? size->ws_xpixel : columns * 8;
    if (what == 14 || what == 15)
        buf_printf(out, "\033[%d;%d;%dt", what - 10, height, width);
    else if (what == 16)
        buf_printf(out, "\033[6;%d;%dt", height / rows, width / columns);
    else if (what == 18 || what == 19)
        buf_printf(out, "\033[%d;%d;%dt", what - 10, rows, columns);
}

static void answer_csi(const struct token *token, const struct modes *modes,
                       const struct winsize *size, struct buf *out)
{
    const char *fixed = find_csi(token);
    int param = token_param(token, 0, 0);
    if (!fixed || *fixed)
        buf_add_text(out, fixed ? fixed : "");
    else if (token->final == 'u')
        buf_printf(out, "\033[?%uu", modes_kitty_flags(modes));
    else if (token->final == 'm' && param == 4)
        buf_printf(out, "\033[>4;%dm", modes->other_keys);
    else if (token->final == 'p')
        buf_printf(out, "\033[%s%d;%d$y", token->leader ? "?" : "", param,
                   mode_report(modes, token->leader, param));
    else if (token->final == 't')
        answer_size(param, size, out);
}

/* xterm's palette, and light text on black. */
static unsigned default_color(unsigned index)
{
    static const unsigned basic[] = {0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd,
                                     0x00cdcd, 0xe5e5e5, 0x7f7f7f, 0xff0000, 0x00ff00, 0xffff00,
                                     0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff};
    static const unsigned levels[] = {0, 0x5f, 0x87, 0xaf, 0xd7, 0xff};
    if (index >= MODES_PALETTE)
        return index == MODES_PALETTE + 1 ? basic[0] : basic[7];
    if (index >= 232)
        return (8 + 10 * (index - 232)) * 0x010101;
    if (index < 16)
        return basic[index];
    index -= 16;
    return levels[index / 36] << 16 | levels[index / 6 % 6] << 8 | levels[index % 6];
}

static void answer_color(const struct token *token, const struct modes *modes, unsigned index,
                         struct buf *out)
{
    unsigned rgb = default_color(index);
    if (index < MODES_PALETTE)
        buf_printf(out, "\033]4;%u;", index);
    else
        buf_printf(out, "\033]%u;", 10 + index - MODES_PALETTE);
    /* A colour that the program set comes back only if it cannot be anything but a colour. */
    const char *set = modes->colors[index];
    if (*set && !set[strspn(set, "#rgb:/0123456789abcdefABCDEF")])
        buf_add_text(out, set);
    else
        buf_printf(out, "rgb:%04x/%04x/%04x", (rgb >> 16) * 0x101, (rgb >> 8 & 0xff) * 0x101,
                   (rgb & 0xff) * 0x101);
    buf_add_text(out, token->bytes[token->len - 1] == '\a' ? "\a" : "\033\\");
}

static void answer_string(const struct token *token, const struct modes *modes, struct buf *out)
{
    const char *text = token->text;
    if (token->final == 'P') {
        buf_printf(out, "\033P0%cr\033\\", text[0]);
    } else if (token->command >= 10 && token->command <= 12) {
        unsigned index = MODES_PALETTE + (unsigned)token->command - 10;
        for (; *text == '?' && index < MODES_COLORS; text += text[1] == ';' ? 2 : 1)
            answer_color(token, modes, index++, out);
    } else if (token->command == 7501) { /* box shows a program's status in its menu */
        buf_add_text(out, "\033]7501;?\033\\");
    } else if (token->command == 4) {
        for (char *rest;; text = rest + (rest[2] == ';' ? 3 : 2)) {
            unsigned long index = strtoul(text, &rest, 10);
            if (index >= MODES_PALETTE || !text_starts(rest, ";?"))
                break;
            answer_color(token, modes, (unsigned)index, out);
        }
    }
}

void query_answer(const struct token *token, const struct modes *modes, const struct winsize *size,
                  struct buf *out)
{
    if (token->kind == TOKEN_CSI)
        answer_csi(token, modes, size, out);
    else if (token->kind == TOKEN_ESC)
        buf_add_text(out, csi_queries[0].answer);
    else
        answer_string(token, modes, out);
}
