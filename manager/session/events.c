#include "session/events.h"

#include "base/files.h"
#include "base/io.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void shorten_command(cJSON *event)
{
    autostrv struct strv words = {0}, kept = {0};
    size_t used = 0;
    json_strings(event, "command", &words);
    strv_each (word, &words) {
        if (used + strlen(word) >= EVENTS_COMMAND_MAX) {
            strv_add_owned(&kept, xstrndup(word, EVENTS_COMMAND_MAX - used));
            json_set_strings(event, "command", &kept);
            json_set_bool(event, "truncated", true);
            return;
        }
        strv_add(&kept, word);
        used += strlen(word) + 1;
    }
}

void events_append(int folder, int *file, cJSON *event)
{
    shorten_command(event);
    if (*file < 0)
        *file = file_open(folder, EVENTS_FILE, O_WRONLY | O_CREAT | O_APPEND, 0600);
    json_set_int(event, "time", time(NULL));
    json_set_int(event, "version", EVENTS_VERSION);
    autofree char *line = json_print_shown(event);
    if (*file >= 0 && lseek(*file, 0, SEEK_END) + (off_t)strlen(line) > EVENTS_PART_MAX) {
        renameat(folder, EVENTS_FILE, folder, EVENTS_OLDER);
        fd_close(file);
        *file = file_open(folder, EVENTS_FILE, O_WRONLY | O_CREAT | O_APPEND, 0600);
    }
    off_t end = lseek(*file, 0, SEEK_END);
    /* Half a line, as on a full disk, would spoil the next one too. */
    if (io_write_all(*file, line, strlen(line)) < 0 && ftruncate(*file, end) < 0)
        fd_close(file);
}

struct endpoint_text events_place(const cJSON *event)
{
    struct endpoint about = {.port = (uint16_t)json_int(event, "port", 0)};
    snprintf(about.host, sizeof(about.host), "%s", json_string(event, "host", ""));
    return endpoint_print(&about);
}

char *events_text(const cJSON *event)
{
    static const char *const details[] = {"agent",    "modes", "rule",  "pattern",
                                          "decision", "via",   "reason"};
    autostrv struct strv parts = {0}, command = {0};
    const char *kind = json_string(event, "event", ""), *host = json_string(event, "host", "");
    if ((text_is(kind, "refused") || text_is(kind, "failed")) &&
        strstr(json_string(event, "reason", ""), host))
        return xstrdup(json_string(event, "reason", ""));
    if (text_is(kind, "skipped"))
        return xformat("%" PRId64 " \"%s\" events came too fast to be kept",
                       json_int(event, "count", 0), json_string(event, "kind", ""));
    if (*host)
        strv_add(&parts, events_place(event).text);
    if (json_string(event, "id", NULL))
        strv_add_owned(&parts, xformat("question %s", json_string(event, "id", "")));
    if (json_get(event, "job"))
        strv_add_owned(&parts, xformat("job %" PRId64, json_int(event, "job", 0)));
    json_strings(event, "command", &command);
    if (command.count)
        strv_add_owned(&parts, strv_join(&command, " "));
    if (json_bool(event, "truncated"))
        strv_add(&parts, "cut short");
    if (json_get(event, "exit_code"))
        strv_add_owned(&parts, xformat("status %" PRId64, json_int(event, "exit_code", 0)));
    for (size_t i = 0; i < COUNT(details); i++)
        if (*json_string(event, details[i], ""))
            strv_add(&parts, json_string(event, details[i], ""));
    return strv_join(&parts, ", ");
}
