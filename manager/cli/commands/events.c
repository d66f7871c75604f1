/* box events: prints or follows a box's log of events. */
#include "cli/commands/commands.h"

#include "base/text.h"
#include "ops/boxes/events.h"
#include "session/log/events.h"

#include <poll.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static void print_as_json(void *data, const struct logged_event *event)
{
    (void)data;
    print_json(event->json);
}

static void print_as_text(void *data, const struct logged_event *event)
{
    (void)data;
    char timestamp[32] = "";
    time_t seconds = (time_t)event->time;
    struct tm local;
    if (localtime_r(&seconds, &local))
        strftime(timestamp, sizeof(timestamp), "%F %T", &local);

    autofree char *text = events_text(event->json);
    autofree char *line = xformat("%s  %-13s  %s", timestamp, event->kind, text);
    autofree char *escaped = text_escape(line);
    puts(escaped);
}

/* Returns false once nobody reads the output any more. */
static bool wait_while_read(void *data, int interval_ms)
{
    (void)data;
    if (fflush(stdout) != 0)
        return false;

    /* With no events requested, poll reports only that the other end has closed. */
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, interval_ms) <= 0;
}

int cmd_events(struct cli *cli)
{
    struct events_request request = {
        .box = cli->flags[FLAG_BOX],
        .runs = cli->flags[FLAG_RUNS] != NULL,
        .event = print_as_text,
    };
    if (cli->flags[FLAG_JSON])
        request.event = print_as_json;
    if (cli->flags[FLAG_FOLLOW])
        request.wait = wait_while_read;

    return op_events(&cli->op, &request, &cli->err);
}
