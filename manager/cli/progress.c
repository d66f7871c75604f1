#include "cli/progress.h"

#include "base/io.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_TO_LINE_END "\033[K"

enum {
    FIRST_DRAW_MS = 500,
    REDRAW_MS = 100,
    LOG_MS = 10000
};

static struct {
    int64_t due_ms; /* when to show it next */
    bool on_terminal;
    bool is_drawn;
} line;

static void draw(struct buf *text)
{
    /* A line that wraps cannot be redrawn. */
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    if (size.ws_col && text->len >= size.ws_col)
        buf_truncate(text, size.ws_col - 1U);

    fprintf(stderr, "\r%s" ERASE_TO_LINE_END, buf_text(text));
    line.is_drawn = true;
}

static void show(struct progress *progress, const char *doing, uint64_t files, uint64_t bytes,
                 uint64_t total_bytes)
{
    (void)progress;
    int64_t now = io_clock_ms();
    if (now < line.due_ms)
        return;

    autobuf struct buf text = {0};
    buf_printf(&text, "box: %s: %" PRIu64 " file%s, %s", doing, files, files == 1 ? "" : "s",
               text_size(bytes).text);
    if (total_bytes && bytes <= total_bytes) {
        double percent = 100.0 * (double)bytes / (double)total_bytes;
        buf_printf(&text, " of %s (%.0f%%)", text_size(total_bytes).text, percent);
    }

    if (line.on_terminal) {
        draw(&text);
        line.due_ms = now + REDRAW_MS;
    } else {
        fprintf(stderr, "%s\n", buf_text(&text));
        line.due_ms = now + LOG_MS;
    }
}

struct progress *progress_begin(void)
{
    static struct progress progress = {.show = show};
    progress_end();

    line.on_terminal = isatty(STDERR_FILENO) && !text_is(getenv("TERM"), "dumb");
    line.due_ms = io_clock_ms() + (line.on_terminal ? FIRST_DRAW_MS : LOG_MS);
    return &progress;
}

void progress_end(void)
{
    if (line.is_drawn)
        fputs("\r" ERASE_TO_LINE_END, stderr);
    line.is_drawn = false;
}
