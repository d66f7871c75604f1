/* How far long work is: a line that is redrawn on a terminal, and now and then one in a log. */
#include "cli/workspace.h"

#include "base/io.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    FIRST_MS = 500,
    REDRAW_MS = 100,
    LOG_MS = 10000
};

static struct {
    int64_t due;
    bool on_terminal, is_drawn;
} line;

static void show(struct progress *progress, const char *doing, uint64_t files, uint64_t bytes,
                 uint64_t total_bytes)
{
    int64_t now = io_clock_ms();
    (void)progress;
    if (now < line.due)
        return;
    line.due = now + (line.on_terminal ? REDRAW_MS : LOG_MS);
    autobuf struct buf text = {0};
    buf_printf(&text, "box: %s: %" PRIu64 " file%s, %s", doing, files, files == 1 ? "" : "s",
               text_size(bytes).text);
    if (total_bytes && bytes <= total_bytes)
        buf_printf(&text, " of %s (%.0f%%)", text_size(total_bytes).text,
                   100.0 * (double)bytes / (double)total_bytes);
    struct winsize size;
    /* A line that wraps cannot be redrawn. */
    if (line.on_terminal && ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col &&
        text.len >= size.ws_col)
        buf_truncate(&text, size.ws_col - 1U);
    fprintf(stderr, line.on_terminal ? "\r%s\033[K" : "%s\n", buf_text(&text));
    line.is_drawn = line.on_terminal;
}

struct progress *progress_begin(void)
{
    static struct progress progress = {show};
    progress_end();
    line.on_terminal = isatty(STDERR_FILENO) && !text_is(getenv("TERM"), "dumb");
    line.due = io_clock_ms() + (line.on_terminal ? FIRST_MS : LOG_MS);
    return &progress;
}

void progress_end(void)
{
    if (line.is_drawn)
        fputs("\r\033[K", stderr);
    line.is_drawn = false;
}
