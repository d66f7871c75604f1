#include "cli/status.h"

#include "base/io.h"
#include "base/text.h"
#include "session/guard/guard.h"
#include "session/protocol/limits.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    STATUS_VERSION = 1
};

static int status_fd = -1;
static struct job_ending job;
static struct error job_failure;
static struct strv unknown_keys;

static void close_status(void)
{
    fd_close(&status_fd);
}

int status_open(struct cli *cli)
{
    const char *given = TAKE(cli->flags[FLAG_STATUS_FD]);
    uint64_t fd;
    if (!given)
        return 0;
    if (!text_number(given, INT_MAX, &fd) || fd <= STDERR_FILENO)
        return fail(&cli->err, "--status-fd takes a descriptor from 3 up, not '%s'", given);
    int mode = fcntl((int)fd, F_GETFL);
    if (mode < 0 || (mode & O_ACCMODE) == O_RDONLY || fcntl((int)fd, F_SETFD, FD_CLOEXEC) < 0)
        return fail(&cli->err, "descriptor %s is not open for writing; add %s>FILE", given, given);
    status_fd = (int)fd;
    pthread_atfork(NULL, NULL, close_status);
    return 0;
}

void status_note_ending(const struct job_ending *ending)
{
    job = *ending;
}

void status_note_failure(const struct error *err)
{
    job_failure = *err;
}

void status_note_unknown_key(const char *key)
{
    strv_add(&unknown_keys, key);
}

static cJSON *describe_error(const struct error *err, int result)
{
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "kind",
                    err->kind == ERROR_REFUSED                      ? "refused"
                    : err->kind == ERROR_RATE_LIMITED               ? "rate_limited"
                    : result == MISUSED || err->kind == ERROR_USAGE ? "usage"
                                                                    : "failed");
    json_set_string(json, "message", err->text);
    if (err->kind == ERROR_RATE_LIMITED) {
        json_set_int(json, "retry_after_ms", err->retry_after_ms);
    } else if (err->code) {
        json_set_int(json, "errno", err->code);
        json_set_string(json, "errno_name", strerrorname_np(err->code));
    }
    if (unknown_keys.count)
        json_set_strings(json, "unknown_keys", &unknown_keys);
    return json;
}

void status_write(const struct cli *cli, int result, int exit_code)
{
    if (status_fd < 0)
        return;
    autojson cJSON *json = cJSON_CreateObject();
    json_set_int(json, "version", STATUS_VERSION);
    json_set_int(json, "exit_code", exit_code);
    const struct error *err = result < 0 ? &cli->err : *job_failure.text ? &job_failure : NULL;
    json_set(json, "error", err ? describe_error(err, result) : cJSON_CreateNull());
    json_set_string(json, "limit", limits_key(job.limit));
    json_set(json, "signal", job.signal ? cJSON_CreateNumber(job.signal) : cJSON_CreateNull());
    json_set_bool(json, "box_stopped", job.box_stopped);
    autofree char *text = json_print_shown(json);
    /* A caller that no longer listens still gets the exit status. */
    signal(SIGPIPE, SIG_IGN);
    io_write_all(status_fd, text, strlen(text));
}
