/* box events: prints or follows a box's log of events. */
#include "cli/cli.h"

#include "base/text.h"
#include "session/log/events.h"
#include "session/log/job_log.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    LOOK_AGAIN_MS = 100
};

static int print_event(struct cli *cli, const char *line, size_t len)
{
    autojson cJSON *event = json_parse(line, len, &cli->err);
    time_t when = (time_t)json_int(event, "time", 0);
    char stamp[32] = "";
    struct tm parts;
    if (json_int(event, "version", 0) > EVENTS_VERSION)
        return fail(&cli->err, "a newer box wrote these events; upgrade box");
    if (event && cli->flags[FLAG_JSON])
        print_json(event);
    if (!event || cli->flags[FLAG_JSON])
        return 0;
    if (localtime_r(&when, &parts))
        strftime(stamp, sizeof(stamp), "%F %T", &parts);
    autofree char *text = events_text(event);
    autofree char *whole = xformat("%s  %-13s  %s", stamp, json_string(event, "event", ""), text),
                  *safe = text_escape(whole);
    puts(safe);
    return 0;
}

static bool has_box_here(const struct cli *cli)
{
    autofree char *project = cli->op.places.cwd ? target_search(cli, cli->op.places.cwd) : NULL;
    return project;
}

int cmd_events(struct cli *cli)
{
    autorecord struct record record = {0};
    autobuf struct buf text = {0};
    autoclose int logs = -1, file = -1;
    if (cli->flags[FLAG_RUNS] && cli->flags[FLAG_BOX])
        return misuse(cli, "--runs is about the runs that have no box; leave it or -b out");
    /* In a folder without a box, the runs are all that there is to show. */
    if (!cli->flags[FLAG_RUNS] && target_find(cli, false, &record) < 0 &&
        (cli->flags[FLAG_BOX] || has_box_here(cli) ||
         (logs = events_folder(&cli->op.places, NULL, false)) < 0))
        return FAILED;
    for (;;) {
        if (logs < 0)
            logs = events_folder(&cli->op.places, *record.id ? record.id : NULL, false);
        job_log_read_on(logs, EVENTS_FILE, EVENTS_OLDER, &file, &text);
        size_t used = 0;
        for (const char *end; (end = memchr(buf_text(&text) + used, '\n', text.len - used));
             used = (size_t)(end - text.data) + 1)
            if (print_event(cli, text.data + used, (size_t)(end - text.data) - used) < 0)
                return FAILED;
        buf_drop(&text, used);
        /* It follows across stops and starts, until it is interrupted or its reader has gone. */
        if (!cli->flags[FLAG_FOLLOW] || fflush(stdout) != 0 ||
            poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, LOOK_AGAIN_MS) > 0)
            return 0;
    }
}
