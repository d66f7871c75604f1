#include "programs/supervisor/job_streams.h"

#include "base/io.h"
#include "programs/supervisor/loop.h"
#include "session/log/job_log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    UNREAD_INPUT_MAX = 16 << 20,
    READ_SIZE = 64 << 10,

    /* There is a limit because a process that the job has left behind may write for ever. */
    DRAIN_READS_MAX = 32,
};

struct job_streams {
    int64_t job_id;
    int logs; /* not owned */
    int log_file;

    int output;
    struct event *readable;
    struct redact_filter *filter; /* or NULL */

    int input;
    struct event *writable;
    struct buf unsent;
    bool is_input_closing; /* no more is accepted, and the pipe closes once `unsent` is empty */
};

static void write_log(struct job_streams *streams, const char *bytes, size_t len)
{
    if (len > 0)
        job_log_write(streams->logs, streams->job_id, &streams->log_file, bytes, len);
}

static void log_output(struct job_streams *streams, const char *bytes, size_t len)
{
    if (!streams->filter) {
        write_log(streams, bytes, len);
        return;
    }

    autobuf struct buf filtered = {0};
    redact_filter_feed(streams->filter, bytes, len, &filtered);
    write_log(streams, filtered.data, filtered.len);
}

static void flush_filter(struct job_streams *streams)
{
    autobuf struct buf rest = {0};
    redact_filter_end(streams->filter, &rest);
    write_log(streams, rest.data, rest.len);
}

/* Reads once from the job's output. Returns whether there was any. */
static bool read_output(struct job_streams *streams)
{
    char bytes[READ_SIZE];

    ssize_t len = read(streams->output, bytes, sizeof(bytes));
    if (len < 0)
        return false;
    if (len == 0) {
        event_del(streams->readable);
        flush_filter(streams);
        return false;
    }

    log_output(streams, bytes, (size_t)len);
    return true;
}

static void on_readable(evutil_socket_t fd, short what, void *data)
{
    (void)fd, (void)what;
    read_output(data);
}

void job_streams_drain(struct job_streams *streams, bool is_last)
{
    for (int i = 0; i < DRAIN_READS_MAX; i++) {
        if (!read_output(streams))
            break;
    }

    if (is_last)
        flush_filter(streams);
}

bool job_streams_is_truncated(const struct job_streams *streams)
{
    return redact_filter_has_cut(streams->filter);
}

void job_streams_set_filter(struct job_streams *streams, struct redact_filter *filter)
{
    streams->filter = filter;
}

static void write_unsent(struct job_streams *streams)
{
    ssize_t written = write(streams->input, streams->unsent.data, streams->unsent.len);

    if (written >= 0) {
        buf_drop(&streams->unsent, (size_t)written);
    } else if (errno != EAGAIN) {
        /* The job has closed its input. */
        buf_truncate(&streams->unsent, 0);
        streams->is_input_closing = true;
    }
}

static void on_writable(evutil_socket_t fd, short what, void *data)
{
    struct job_streams *streams = data;
    (void)fd, (void)what;

    if (streams->unsent.len > 0)
        write_unsent(streams);
    if (streams->unsent.len > 0)
        return;

    buf_free(&streams->unsent);
    event_del(streams->writable);
    if (streams->is_input_closing)
        fd_close(&streams->input);
}

int job_streams_send(struct job_streams *streams, const char *bytes, size_t len, bool then_close,
                     struct error *err)
{
    if (streams->is_input_closing)
        return fail(err, "the job's input is closed");
    if (streams->unsent.len + len > UNREAD_INPUT_MAX)
        return fail(err, "the job has left %d MiB of input unread; try again later",
                    UNREAD_INPUT_MAX >> 20);

    buf_add(&streams->unsent, bytes, len);
    streams->is_input_closing = then_close;
    event_add(streams->writable, NULL);
    return 0;
}

static int open_pipe(int *read_end, int *write_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;

    *read_end = ends[0];
    *write_end = ends[1];
    return 0;
}

struct job_streams *job_streams_open(struct event_base *base, int logs, int64_t job_id,
                                     int *job_input, int *job_output)
{
    autoclose int their_input = -1;
    autoclose int our_input = -1;
    if (open_pipe(&their_input, &our_input) < 0)
        return NULL;
    if (io_set_blocking(our_input, false) < 0)
        return NULL;

    autoclose int our_output = -1;
    autoclose int their_output = -1;
    if (open_pipe(&our_output, &their_output) < 0)
        return NULL;
    if (io_set_blocking(our_output, false) < 0)
        return NULL;

    /* Writing nothing creates the log. */
    int log_file = -1;
    job_log_write(logs, job_id, &log_file, "", 0);
    if (log_file < 0)
        return NULL;

    struct job_streams *streams = xalloc(sizeof(*streams));
    streams->job_id = job_id;
    streams->logs = logs;
    streams->log_file = log_file;
    streams->input = fd_take(&our_input);
    streams->output = fd_take(&our_output);
    streams->writable = loop_new_io(base, streams->input, EV_WRITE, on_writable, streams);
    streams->readable = loop_new_io(base, streams->output, EV_READ, on_readable, streams);
    loop_add(streams->readable);

    *job_input = fd_take(&their_input);
    *job_output = fd_take(&their_output);
    return streams;
}

void job_streams_close(struct job_streams *streams)
{
    if (!streams)
        return;

    job_streams_drain(streams, true);

    redact_filter_free(&streams->filter);
    event_free(streams->writable);
    event_free(streams->readable);
    fd_close(&streams->input);
    fd_close(&streams->output);
    fd_close(&streams->log_file);
    buf_free(&streams->unsent);
    free(streams);
}
