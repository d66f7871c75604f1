/* What box itself prints and asks. Names come from anywhere, so all of it is escaped. */
#include "cli/cli.h"

#include "base/text.h"
#include "session/log/news.h"

#include <fcntl.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

static PRINTF(1, 0) char *escaped(const char *format, va_list args)
{
    autofree char *text = xvformat(format, args);
    return text_escape(text);
}

void say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    autofree char *text = escaped(format, args);
    va_end(args);
    fflush(stdout);
    fprintf(stderr, "box: %s\n", text);
}

int say_news(const struct cli *cli, const char *id, int status)
{
    autostrv struct strv notices = {0};
    news_take(&cli->op.places, id, &notices);
    say_all(&notices);
    return status;
}

void say_all(const struct strv *notices)
{
    strv_each (notice, notices)
        say("%s", notice);
}

void print_json(const cJSON *json)
{
    autofree char *text = json_print_shown(json);
    fputs(text, stdout);
}

void print_tamed(const char *bytes, size_t len)
{
    bool color = wants_color();
    for (size_t at = 0, size; at < len; at += size) {
        uint32_t c = 0;
        size = text_decode(bytes + at, len - at, &c);
        size_t sgr =
            c == '\033' && bytes[at + 1] == '[' ? 2 + strspn(bytes + at + 2, "0123456789;:") : 0;
        if (sgr && bytes[at + sgr] == 'm') {
            size = sgr + 1;
            fwrite(bytes + at, 1, color ? size : 0, stdout);
        } else if (c == '\n' || c == '\t' || c == '\r' || (c >= ' ' && (c < 0x7f || c >= 0xa0))) {
            fwrite(bytes + at, 1, size, stdout);
        } else {
            printf("\\x%02x", (unsigned char)bytes[at]);
            size = 1;
        }
    }
    fputs(color ? "\033[m" : "", stdout);
}

bool wants_color(void)
{
    const char *no_color = getenv("NO_COLOR");
    return isatty(STDOUT_FILENO) && !(no_color && *no_color);
}

static size_t width_of(const char *text)
{
    static bool has_locale;
    size_t width = 0;
    for (size_t left = strlen(text), size; left; text += size, left -= size) {
        uint32_t c = 0;
        size = text_decode(text, left, &c); /* it is escaped, and so valid */
        if (c > 0x7f && !has_locale) {
            setlocale(LC_CTYPE, "C.UTF-8");
            has_locale = true;
        }
        int columns = c > 0x7f ? wcwidth((wchar_t)c) : 1;
        width += columns < 0 ? 1 : (size_t)columns;
    }
    return width;
}

void print_table(const struct strv *cells, size_t columns)
{
    enum {
        ALIGNED_MAX = 40
    }; /* one long name must not push every row apart */
    autostrv struct strv safe = {0};
    autofree size_t *widths = xalloc(columns * sizeof(size_t));
    for (size_t i = 0; i < cells->count; i++) {
        strv_add_owned(&safe, text_escape(cells->items[i]));
        size_t width = width_of(safe.items[i]);
        if (width > widths[i % columns] && width <= ALIGNED_MAX)
            widths[i % columns] = width;
    }
    bool bold = wants_color();
    for (size_t i = 0; i < safe.count; i++) {
        size_t width = width_of(safe.items[i]), wanted = widths[i % columns];
        printf(bold && i < columns ? "\033[1m%s\033[m" : "%s", safe.items[i]);
        if (i % columns == columns - 1)
            putchar('\n');
        else
            printf("%*s", (int)(wanted > width ? wanted - width : 0) + 2, "");
    }
}

int ask(const char *format, ...)
{
    /* Not standard input, which may be data for the agent. */
    autoclose int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (terminal < 0 && isatty(STDIN_FILENO))
        terminal = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
    if (terminal < 0 || !(isatty(STDIN_FILENO) || isatty(STDERR_FILENO)))
        return -1;
    va_list args;
    va_start(args, format);
    autofree char *question = escaped(format, args);
    va_end(args);
    fflush(stdout);
    dprintf(terminal, "%s [y/N] ", question);
    char answer[256] = "";
    if (read(terminal, answer, sizeof(answer) - 1) <= 0)
        dprintf(terminal, "\n");
    answer[strcspn(answer, " \r\n")] = '\0';
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}
