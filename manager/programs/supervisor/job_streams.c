/* The pipes of a background job: its output goes to a log, and `box send` feeds its input. */
#include "programs/supervisor/supervisor.h"

#include "base/io.h"
#include "session/log/job_log.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    UNREAD_INPUT_MAX = 16 << 20,
    DRAIN_READS_MAX = 32
};

struct job_streams {
    int folder, log;
    int64_t job;
    int input, output;
    struct event *writable, *readable;
    struct buf unsent;
    bool closing;
    struct redact_filter *filter;
};

void job_streams_filter(struct job_streams *streams, struct redact_filter *filter)
{
    streams->filter = filter;
}

static void log_bytes(struct job_streams *streams, const char *bytes, size_t len)
{
    if (len)
        job_log_write(streams->folder, streams->job, &streams->log, bytes, len);
}

static void end_filter(struct job_streams *streams)
{
    autobuf struct buf text = {0};
    redact_filter_end(streams->filter, &text);
    log_bytes(streams, text.data, text.len);
}

static bool copy_some(struct job_streams *streams)
{
    char block[65536];
    autobuf struct buf text = {0};
    ssize_t n = read(streams->output, block, sizeof(block));
    if (n > 0 && streams->filter) {
        redact_filter_feed(streams->filter, block, (size_t)n, &text);
        log_bytes(streams, text.data, text.len);
    } else if (n > 0) {
        log_bytes(streams, block, (size_t)n);
    } else if (n == 0) {
        event_del(streams->readable);
        end_filter(streams);
    }
    return n > 0;
}

static void on_readable(evutil_socket_t fd, short what, void *data)
{
    (void)fd, (void)what;
    copy_some(data);
}

bool job_streams_drain(struct job_streams *streams, bool is_last)
{
    /* Bounded, since a process that the job left behind may write for ever. */
    for (int i = 0; i < DRAIN_READS_MAX && copy_some(streams); i++)
        continue;
    if (is_last)
        end_filter(streams);
    return redact_filter_has_cut(streams->filter);
}

static void on_writable(evutil_socket_t fd, short what, void *data)
{
    struct job_streams *streams = data;
    (void)what;
    ssize_t n = streams->unsent.len ? write(fd, streams->unsent.data, streams->unsent.len) : 0;
    if (n < 0 && errno == EAGAIN)
        return;
    streams->closing |= n < 0;
    buf_drop(&streams->unsent, n < 0 ? streams->unsent.len : (size_t)n);
    if (streams->unsent.len)
        return;
    buf_free(&streams->unsent);
    event_del(streams->writable);
    if (streams->closing)
        fd_close(&streams->input);
}

int job_streams_send(struct job_streams *streams, const char *bytes, size_t len, bool then_close,
                     struct error *err)
{
    if (streams->closing)
        return fail(err, "the job's input is closed");
    if (streams->unsent.len + len > UNREAD_INPUT_MAX)
        return fail(err, "the job has left 16 MiB of input unread; try again later");
    buf_add(&streams->unsent, bytes, len);
    streams->closing = then_close;
    event_add(streams->writable, NULL);
    return 0;
}

struct job_streams *job_streams_open(struct supervisor *supervisor, int64_t job, int fds[2])
{
    int in[2] = {-1, -1}, out[2] = {-1, -1};
    bool made = pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0;
    autoclose int job_input = in[0], input = in[1], output = out[0], job_output = out[1], log = -1;
    if (made)
        job_log_write(supervisor->logs, job, &log, "", 0);
    if (log < 0 || io_set_blocking(input, false) < 0 || io_set_blocking(output, false) < 0)
        return NULL;
    struct job_streams *streams = xalloc(sizeof(*streams));
    *streams = (struct job_streams){
        .folder = supervisor->logs,
        .log = fd_take(&log),
        .job = job,
        .writable = event_new(supervisor->base, input, EV_WRITE | EV_PERSIST, on_writable, streams),
        .readable = event_new(supervisor->base, output, EV_READ | EV_PERSIST, on_readable, streams),
    };
    if (!streams->writable || !streams->readable || event_add(streams->readable, NULL) < 0)
        mem_exhausted();
    streams->input = fd_take(&input);
    streams->output = fd_take(&output);
    fds[0] = fd_take(&job_input);
    fds[1] = fd_take(&job_output);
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
    fd_close(&streams->log);
    buf_free(&streams->unsent);
    free(streams);
}
