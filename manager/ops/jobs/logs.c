#include "ops/jobs/logs.h"

#include "base/io.h"
#include "ops/lookup.h"
#include "session/client/overview.h"
#include "session/log/job_log.h"
#include "session/log/rotated.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
    FOLLOW_JOB_INTERVAL_MS = 100,
    FOLLOW_AGENT_INTERVAL_US = 300 * 1000,
    MIB = 1 << 20
};

static int check_job_exists(const struct places *places, const char *box_id, int logs, int64_t job,
                            struct error *err)
{
    autojson cJSON *record = job_log_load(logs, job);
    if (record)
        return 0;

    if (job_log_refuse_newer(places, box_id, err) < 0)
        return -1;
    return fail(err,
                "no background job has the number %" PRId64 "; `box ps` lists them, and "
                "`box logs` alone shows the agent's output",
                job);
}

/* Makes the client's socket become readable when the job ends. If the box does not run, the client
 * stays unconnected. */
static void watch_for_end(const struct places *places, const char *box_id, int64_t job,
                          struct client *client)
{
    struct error not_running;
    if (client_connect(places, box_id, client, &not_running) < 0)
        return;

    autojson cJSON *request = cJSON_CreateObject();
    json_set_int(request, "job", job);
    client_send(client, MSG_JOB_WAIT, request);
}

/* Follows the output until `end_socket` is readable. With -1, it only reads what is there. */
static void stream_job_output(int logs, int64_t job, int end_socket, const struct logs_sink *sink)
{
    autofree char *newest_name = job_log_name(job, "log");
    autofree char *older_name = job_log_name(job, "old");
    autoclose int file = -1;
    bool has_ended = end_socket < 0;
    bool is_first = true;

    for (;;) {
        autobuf struct buf output = {0};
        rotated_log_read(logs, newest_name, older_name, &file, &output);

        if (output.len > 0 || is_first) {
            if (!sink->write(sink->data, &output))
                return;
        }
        is_first = false;

        /* The job's end is seen before the last read, so that no output is missed. */
        if (has_ended)
            return;

        int pause_ms = output.len > 0 ? 0 : FOLLOW_JOB_INTERVAL_MS;
        has_ended = io_wait(end_socket, POLLIN, pause_ms) != 0;
    }
}

int op_job_logs(struct op_context *op, const struct job_logs_request *request, struct error *err)
{
    autorecord struct record record = {0};
    if (lookup_box(op, request->box, &record, err) < 0)
        return -1;

    autoclose int logs = job_log_folder(&op->places, record.id, false);
    if (check_job_exists(&op->places, record.id, logs, request->job, err) < 0)
        return -1;

    autoclient struct client client = CLIENT_NONE;
    if (request->follow)
        watch_for_end(&op->places, record.id, request->job, &client);

    if (job_log_is_cut(logs, request->job))
        op_notice(op, "the start of this output is gone: a job's log keeps its last %d to %d MiB",
                  JOB_LOG_PART_MAX / MIB, 2 * JOB_LOG_PART_MAX / MIB);

    stream_job_output(logs, request->job, client.socket, &request->sink);
    return 0;
}

/* Returns the length of the whole lines with which both texts start. */
static size_t common_lines_length(const char *a, const char *b)
{
    size_t length = 0;
    for (size_t i = 0; a[i] && a[i] == b[i]; i++) {
        if (a[i] == '\n')
            length = i + 1;
    }
    return length;
}

/* Returns how many bytes at the start of `current` were in `previous` already. The scrollback is
 * bounded, so `current` may begin at any line of `previous`. */
static size_t overlap_length(const struct buf *previous, const struct buf *current)
{
    size_t longest = 0;
    size_t start = 0;

    while (start + longest < previous->len) {
        const char *line = buf_text(previous) + start;
        size_t length = common_lines_length(line, buf_text(current));
        if (length > longest)
            longest = length;
        start += strcspn(line, "\n") + 1;
    }
    return longest;
}

/* Appends the scrollback and the screen. Returns false if no agent runs. */
static bool read_scrollback(const struct places *places, const char *box_id, struct buf *text)
{
    autoclient struct client client = CLIENT_NONE;
    struct error ignored;
    if (client_connect(places, box_id, &client, &ignored) < 0)
        return false;

    autojson cJSON *request = cJSON_CreateObject();
    json_set_bool(request, "scrollback", true);
    struct message *reply = client_ask(&client, MSG_SCREEN, request, CLIENT_PATIENCE_MS, &ignored);
    if (!reply)
        return false;

    buf_add(text, reply->data, reply->len);
    return true;
}

int op_agent_logs(struct op_context *op, const struct agent_logs_request *request,
                  struct error *err)
{
    autorecord struct record record = {0};
    if (lookup_box(op, request->box, &record, err) < 0)
        return -1;

    /* The agent has no log, only a terminal. So following it means comparing one capture of the
     * terminal with the next. */
    autobuf struct buf previous = {0};
    bool is_first = true;
    for (;;) {
        autobuf struct buf current = {0};
        bool agent_runs = read_scrollback(&op->places, record.id, &current);
        if (!agent_runs) {
            if (overview_screen(&op->places, record.id, false, CLIENT_PATIENCE_MS, &current, err) <
                0)
                return -1;
        }

        size_t overlap = overlap_length(&previous, &current);
        buf_truncate(&previous, 0);
        buf_add(&previous, buf_text(&current), current.len);
        buf_drop(&current, overlap);

        if (current.len > 0 || is_first) {
            if (!request->sink.write(request->sink.data, &current))
                return 0;
        }
        is_first = false;

        if (!request->follow || !agent_runs)
            return 0;
        usleep(FOLLOW_AGENT_INTERVAL_US);
    }
}

int op_screen(struct op_context *op, const struct screen_request *request, struct buf *result,
              struct error *err)
{
    autorecord struct record record = {0};
    if (lookup_box(op, request->box, &record, err) < 0)
        return -1;

    /* Connecting waits while the box starts or stops. Whether it then runs does not matter. */
    autoclient struct client client = CLIENT_NONE;
    int timeout_ms = request->timeout_ms;
    if (timeout_ms == 0) {
        struct error ignored;
        client_connect(&op->places, record.id, &client, &ignored);
        timeout_ms = CLIENT_PATIENCE_MS;
    }

    return overview_screen(&op->places, record.id, request->color, timeout_ms, result, err);
}
