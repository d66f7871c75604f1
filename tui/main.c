/* box-menu [--create-here] [-- START-OPTIONS...]: every box on one screen. `box` starts it. */
#include "base/io.h"
#include "base/text.h"
#include "tui/actions.h"
#include "tui/draw.h"
#include "tui/launch.h"

#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    INPUT_BATCH_MS = 50, /* a flood of input still lets the screen be drawn */
    EXIT_USAGE = 2
};

static void complain(const char *text)
{
    autofree char *safe = text_escape(text);
    fprintf(stderr, "%s%s\n", text_starts(safe, "box: ") ? "" : "box: ", safe);
}

static int parse_arguments(char **arguments, struct menu *menu, bool *create, struct error *err)
{
    for (; *arguments && !text_is(*arguments, "--"); arguments++) {
        if (!text_is(*arguments, "--create-here"))
            return fail(err, "the menu does not know '%s'; start it with `box menu`", *arguments);
        *create = true;
    }
    while (*arguments && *++arguments)
        strv_add(&menu->start_options, *arguments);
    return 0;
}

/* Reads byte by byte, so that what is typed ahead of an opening box is left for that box. */
static void read_keys(struct menu *menu)
{
    int64_t deadline = io_clock_ms() + INPUT_BATCH_MS;
    do {
        unsigned char byte;
        ssize_t len = read(STDIN_FILENO, &byte, 1);
        if (len == 1) {
            action_press(menu, keyboard_feed(&menu->keyboard, byte));
        } else if (len == 0 || (errno != EINTR && errno != EAGAIN)) {
            menu->leaving = true;
            menu->fatal_signal = SIGHUP;
        }
    } while (!menu->leaving && io_clock_ms() < deadline && io_wait(STDIN_FILENO, POLLIN, 0) > 0);
}

static void handle_signal(struct menu *menu)
{
    int number = launch_next_signal(menu);
    if (number == SIGTSTP)
        launch_suspend();
    if (number == SIGCONT || number == SIGWINCH)
        console_invalidate();
    if (number == SIGINT || number == SIGQUIT) {
        menu->leaving = true;
        menu->fatal_signal = number;
    }
}

static void run(struct menu *menu)
{
    struct pollfd fds[] = {
        {menu->signals, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}, {scout_fd(menu->scout), POLLIN, 0}};
    int64_t last_input = 0;
    draw_menu(menu);
    while (!menu->leaving) {
        if (launch_collect(menu, false))
            action_reload(menu);
        int64_t timeout = scout_step(menu->scout);
        action_settle_dialog(menu);
        if (*menu->review.box_id)
            review_step(menu);
        else
            tally_step(&menu->tallies, &menu->listing);
        int pause = menu->dialog == DIALOG_CONSENT ? consent_pause_left(&menu->consent) : 0;
        timeout = pause && pause < timeout ? pause : timeout;
        draw_menu(menu);

        int patience = keyboard_patience_ms(&menu->keyboard);
        int64_t left = last_input + patience - io_clock_ms();
        bool expires = patience >= 0 && left <= timeout;
        int ready = poll(fds, COUNT(fds), (int)(!expires ? timeout : left > 0 ? left : 0));
        if (ready > 0 && fds[0].revents) {
            handle_signal(menu);
        } else if (ready > 0 && fds[1].revents) {
            read_keys(menu);
            last_input = io_clock_ms();
        } else if (expires && io_clock_ms() >= last_input + patience) {
            action_press(menu, keyboard_expire(&menu->keyboard));
        }
    }
}

/* A failure that the menu can no longer show goes to the user's shell. */
static int finish(struct menu *menu)
{
    autostrv struct strv lines = {0};
    console_leave();
    inquiry_cancel(&menu->tallies.inquiry);
    review_close(&menu->review);
    if (menu->fatal_signal)
        return 128 + menu->fatal_signal;
    sigset_t none;
    sigemptyset(&none);
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    launch_collect(menu, true);
    strv_split(&lines, buf_text(&menu->failures), '\n');
    strv_each (line, &lines)
        complain(line);
    return lines.count > 0;
}

int main(int argc, char **argv)
{
    /* Static, because errands may still be using them when the program ends. */
    static struct places places;
    static struct menu menu = {.listing.places = &places};
    struct error err;
    bool create = false;
    setlocale(LC_CTYPE, "");
    io_fill_standard();
    if (parse_arguments(argv + (argc > 0), &menu, &create, &err) < 0) {
        complain(err.text);
        return EXIT_USAGE;
    }
    if (places_find(&places, &err) < 0 || (menu.signals = launch_catch_signals(&err)) < 0 ||
        !(menu.scout = scout_new(&menu.listing, &err)) || scout_reload(menu.scout, &err) < 0 ||
        console_open(&menu.keyboard, &err) < 0) {
        complain(err.text);
        return 1;
    }
    listing_select_start(&menu.listing, create);
    run(&menu);
    return finish(&menu);
}
