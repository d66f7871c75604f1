#include "session/log/events.h"

#include "base/files.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "session/log/job_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    LOCK_PATIENCE_MS = 200,
    LOCK_RETRY_US = 200
};

int events_folder(const struct places *places, const char *box_id, bool create)
{
    if (box_id)
        return job_log_folder(places, box_id, create);
    autofree char *path = path_join(places->data, "logs");
    return create ? dir_ensure_trusted(path) : dir_open(AT_FDCWD, path);
}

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

/* Locks the file that is EVENTS_FILE by now, as another writer may have begun a new one. Returns
 * false if a writer that has been stopped holds the lock: that must hold up no supervisor. */
static bool lock_current(int folder, int *file)
{
    for (int64_t deadline = io_clock_ms() + LOCK_PATIENCE_MS;;) {
        struct stat ours, named;
        if (*file < 0)
            *file = file_open(folder, EVENTS_FILE, O_WRONLY | O_CREAT | O_APPEND, 0600);
        if (*file < 0 || io_clock_ms() > deadline)
            return false;
        if (flock(*file, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
            usleep(LOCK_RETRY_US);
        else if (fstat(*file, &ours) == 0 && fstatat(folder, EVENTS_FILE, &named, 0) == 0 &&
                 ours.st_ino == named.st_ino)
            return true;
        else {
            flock(*file, LOCK_UN);
            fd_close(file);
        }
    }
}

int events_append(int folder, int *file, cJSON *event)
{
    shorten_command(event);
    json_set_int(event, "time", time(NULL));
    json_set_int(event, "version", EVENTS_VERSION);
    autofree char *line = json_print_shown(event);
    bool locked = lock_current(folder, file);
    if (locked && lseek(*file, 0, SEEK_END) + (off_t)strlen(line) > EVENTS_PART_MAX) {
        renameat(folder, EVENTS_FILE, folder, EVENTS_OLDER);
        locked = lock_current(folder, file);
    }
    if (*file < 0)
        return -1;
    off_t end = lseek(*file, 0, SEEK_END);
    int result = io_write_all(*file, line, strlen(line)), code = errno;
    /* Half a line, as on a full disk, would spoil the next one too. */
    bool spoilt = result < 0 && locked && ftruncate(*file, end) < 0;
    flock(*file, LOCK_UN);
    if (spoilt)
        fd_close(file);
    errno = code;
    return result;
}

static void add_value(const cJSON *value, bool quotes, struct buf *text)
{
    const cJSON *item;
    if (!value || cJSON_IsArray(value)) {
        cJSON_ArrayForEach (item, value) {
            buf_add_text(text, item == value->child ? "" : " ");
            add_value(item, quotes, text);
        }
        return;
    }
    autofree char *shown = !cJSON_IsString(value) ? json_print_shown(value)
                           : quotes               ? text_quote(value->valuestring)
                                                  : text_escape(value->valuestring);
    buf_add(text, shown, strcspn(shown, "\n"));
}

char *events_call(const cJSON *call)
{
    static const char *const operands[] = {"command", "cmd", "paths", "path"};
    const cJSON *arguments = json_get(call, "arguments"), *operand = NULL, *item;
    struct buf text = {0};
    arguments = cJSON_IsObject(arguments) ? arguments : NULL;
    add_value(json_get(call, "tool"), false, &text);
    for (size_t i = 0; i < COUNT(operands) && !operand; i++)
        operand = json_get(arguments, operands[i]);
    if (operand) {
        buf_add_char(&text, ' ');
        add_value(operand, true, &text);
    }
    cJSON_ArrayForEach (item, arguments) {
        autofree char *key = text_escape(item->string);
        if (item == operand || cJSON_IsFalse(item) || cJSON_IsNull(item))
            continue;
        buf_printf(&text, " [%s%s", key, cJSON_IsTrue(item) ? "" : ": ");
        if (!cJSON_IsTrue(item))
            add_value(item, !text_is(key, "options"), &text);
        buf_add_char(&text, ']');
    }
    buf_add_text(&text, json_bool(call, "truncated") ? " (cut short)" : "");
    return buf_take(&text);
}

static char *call_text(const cJSON *event)
{
    const char *id = json_string(event, "id", ""), *note = json_string(event, "note", NULL);
    const char *approver = json_string(event, "approver", NULL);
    if (json_get(event, "decision"))
        return xformat("%s, %s%s%s%s%s", id, json_string(event, "decision", ""),
                       approver ? " by " : "", approver ? approver : "", note ? ": " : "",
                       note ? note : "");
    autofree char *call = events_call(event);
    return xformat("%s, %s, %s risk: %s", id, json_string(event, "actor", ""),
                   json_string(event, "risk", ""), call);
}

struct endpoint_text events_place(const cJSON *event)
{
    struct endpoint about = {.port = (uint16_t)json_int(event, "port", 0)};
    snprintf(about.host, sizeof(about.host), "%s", json_string(event, "host", ""));
    return endpoint_print(&about);
}

char *events_text(const cJSON *event)
{
    static const char *const details[] = {"agent",    "modes", "rule",   "pattern",
                                          "decision", "via",   "reason", "note"};
    autostrv struct strv parts = {0}, command = {0};
    const char *kind = json_string(event, "event", ""), *host = json_string(event, "host", "");
    if ((text_is(kind, "refused") || text_is(kind, "failed")) &&
        strstr(json_string(event, "reason", ""), host))
        return xstrdup(json_string(event, "reason", ""));
    if (json_get(event, "tool"))
        return call_text(event);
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
