#include "session/client/streams.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    BLOCK = 65536,
    FIRST_FREE_FD = 3,
    DRAIN_READS_MAX = 32 /* a process that the job has left behind may write for ever */
};

/* What one of the caller's standard streams is. */
struct caller_stream {
    int fd;
    struct stat info;
    bool is_terminal;
    bool is_null;
};

static struct caller_stream inspect(int fd)
{
    struct caller_stream stream = {.fd = fd};
    if (fstat(fd, &stream.info) < 0 || !S_ISCHR(stream.info.st_mode))
        return stream;

    const dev_t null_device = makedev(1, 3);
    stream.is_terminal = isatty(fd);
    stream.is_null = stream.info.st_rdev == null_device;
    return stream;
}

enum input_state streams_probe_input(int timeout_ms)
{
    if (isatty(STDIN_FILENO))
        return INPUT_IS_EMPTY;
    if (io_wait(STDIN_FILENO, POLLIN, timeout_ms) == 0)
        return INPUT_IS_SILENT;

    int available = 0;
    if (ioctl(STDIN_FILENO, FIONREAD, &available) < 0 || available <= 0)
        return INPUT_IS_EMPTY;
    return INPUT_HAS_DATA;
}

/* A named pipe does not count: it is a file of the host, whose mode a job could change. */
static bool is_unnamed_pipe(int fd)
{
    struct statfs file_system;
    return fstatfs(fd, &file_system) == 0 && file_system.f_type == PIPEFS_MAGIC;
}

/* Gives the job a copy of a descriptor as its next stream. */
static int give_copy(struct streams *streams, int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    if (copy < 0)
        return -1;

    streams->job_fds[streams->job_fd_count++] = copy;
    return 0;
}

static int open_input(struct streams *streams, enum input_mode mode, struct job_settings *settings)
{
    struct caller_stream stream = inspect(STDIN_FILENO);
    bool is_interactive = stream.is_terminal && mode != INPUT_PIPED;

    /* A job whose output is captured could show no prompt, so it gets no terminal to read. */
    if (mode == INPUT_NONE || stream.is_null || (is_interactive && streams->capture)) {
        settings->null_streams |= 1u << STDIN_FILENO;
        return 0;
    }
    if (is_interactive) {
        settings->pty_streams |= 1u << STDIN_FILENO;
        return 0;
    }
    if (is_unnamed_pipe(STDIN_FILENO))
        return give_copy(streams, STDIN_FILENO);

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    streams->job_fds[streams->job_fd_count++] = ends[0];
    streams->input.job_end = fcntl(ends[0], F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    streams->input.pipe = ends[1];
    return io_set_blocking(streams->input.pipe, false);
}

static int relay_output(struct streams *streams, struct relayed_output *output,
                        const struct redact_rules *rules, struct redactor *redactor)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    output->pipe = ends[0];
    streams->job_fds[streams->job_fd_count++] = ends[1];

    if (redact_rules_are_on(rules))
        output->filter = redact_filter_new(redactor, rules->max_output);
    return io_set_blocking(output->pipe, false);
}

/* Whether standard error goes to the same file as a standard output that is relayed. */
static bool follows_stdout(const struct streams *streams, const struct caller_stream *stream)
{
    if (stream->fd != STDERR_FILENO || streams->outputs[0].pipe < 0)
        return false;

    struct stat out;
    if (fstat(STDOUT_FILENO, &out) < 0)
        return false;
    return out.st_dev == stream->info.st_dev && out.st_ino == stream->info.st_ino;
}

static int open_output(struct streams *streams, struct relayed_output *output,
                       struct job_spec *spec, struct redactor *redactor)
{
    if (streams->capture)
        return relay_output(streams, output, &spec->output, redactor);

    struct caller_stream stream = inspect(output->caller_fd);
    output->caller_is_pipe = S_ISFIFO(stream.info.st_mode);

    if (stream.is_null) {
        spec->settings.null_streams |= 1u << stream.fd;
        return 0;
    }
    if (stream.is_terminal) {
        spec->settings.pty_streams |= 1u << stream.fd;
        return 0;
    }
    if (!redact_rules_are_on(&spec->output) && is_unnamed_pipe(stream.fd))
        return give_copy(streams, stream.fd);

    /* With one pipe for both, the two streams keep their order. */
    if (follows_stdout(streams, &stream))
        return give_copy(streams, streams->job_fds[streams->job_fd_count - 1]);

    return relay_output(streams, output, &spec->output, redactor);
}

int streams_open(struct streams *streams, enum input_mode input, bool capture,
                 struct job_spec *spec, struct redactor *redactor, struct error *err)
{
    *streams = (struct streams){
        .input = {.pipe = -1, .job_end = -1},
        .outputs = {{.caller_fd = STDOUT_FILENO, .pipe = -1},
                    {.caller_fd = STDERR_FILENO, .pipe = -1}},
        .capture = capture,
    };

    if (open_input(streams, input, &spec->settings) < 0)
        return fail_errno(err, "cannot pass on the standard streams");

    for (size_t i = 0; i < OUTPUT_COUNT; i++)
        if (open_output(streams, &streams->outputs[i], spec, redactor) < 0)
            return fail_errno(err, "cannot pass on the standard streams");
    return 0;
}

void streams_close_job_fds(struct streams *streams)
{
    for (unsigned i = 0; i < streams->job_fd_count; i++)
        fd_close(&streams->job_fds[i]);
    streams->job_fd_count = 0;
}

/* Each stream waits to write what it has read before it reads more. */
void streams_prepare_poll(const struct streams *streams, struct pollfd polled[STREAM_COUNT])
{
    const struct relayed_input *input = &streams->input;
    if (input->pipe < 0)
        polled[STDIN_FILENO] = (struct pollfd){.fd = -1};
    else if (input->pending.len)
        polled[STDIN_FILENO] = (struct pollfd){.fd = input->pipe, .events = POLLOUT};
    else
        polled[STDIN_FILENO] = (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};

    for (size_t i = 0; i < OUTPUT_COUNT; i++) {
        const struct relayed_output *output = &streams->outputs[i];
        struct pollfd *entry = &polled[output->caller_fd];
        if (output->pending.len)
            *entry = (struct pollfd){.fd = output->caller_fd, .events = POLLOUT};
        else
            *entry = (struct pollfd){.fd = output->pipe, .events = POLLIN};
    }
}

/* Whether a read or write that returned `n` means the end of that stream. */
static bool is_end_of_stream(ssize_t n)
{
    return n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR);
}

static void move_input(struct relayed_input *input)
{
    struct buf *pending = &input->pending;

    if (!pending->len) {
        ssize_t got = read(STDIN_FILENO, buf_reserve(pending, BLOCK), BLOCK);
        if (is_end_of_stream(got))
            fd_close(&input->pipe);
        if (got <= 0)
            return;
        buf_commit(pending, (size_t)got);
    }

    ssize_t written = write(input->pipe, pending->data, pending->len);
    if (is_end_of_stream(written))
        fd_close(&input->pipe);
    if (written > 0)
        buf_drop(pending, (size_t)written);
}

/* Writes what a pipe takes at once. Others share the pipe, so it cannot be made non-blocking. */
static ssize_t write_to_shared_pipe(int fd, const struct buf *bytes)
{
    struct iovec all = {bytes->data, bytes->len};
    ssize_t n = pwritev2(fd, &all, 1, -1, RWF_NOWAIT);
    if (n >= 0 || errno != EOPNOTSUPP)
        return n;

    /* Older kernels lack RWF_NOWAIT for pipes. A pipe that is ready takes PIPE_BUF bytes. */
    size_t done = 0;
    while (done < bytes->len && io_wait(fd, POLLOUT, 0) > 0) {
        n = write(fd, bytes->data + done, MIN(bytes->len - done, PIPE_BUF));
        if (n < 0 && done == 0)
            return -1;
        if (n < 0)
            break;
        done += (size_t)n;
    }
    return (ssize_t)done;
}

/* Never blocks on a socket or a pipe, so that signals still reach the job while its reader stalls.
 * Returns how many bytes it has written, or -1 with errno. */
static ssize_t write_to_caller(const struct relayed_output *output)
{
    const struct buf *bytes = &output->pending;
    if (output->caller_is_pipe)
        return write_to_shared_pipe(output->caller_fd, bytes);

    ssize_t n = send(output->caller_fd, bytes->data, bytes->len, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (n >= 0 || errno != ENOTSOCK)
        return n;

    if (io_write_all(output->caller_fd, bytes->data, bytes->len) < 0)
        return -1;
    return (ssize_t)bytes->len;
}

static void write_pending(struct streams *streams, struct relayed_output *output)
{
    ssize_t n = write_to_caller(output);
    if (n >= 0) {
        buf_drop(&output->pending, (size_t)n);
        return;
    }
    if (errno == EAGAIN || errno == EINTR)
        return;

    /* A reader that has left is no error: closing the pipe tells the job, as it would a child. */
    if (errno != EPIPE && errno != ECONNRESET)
        streams->write_error = errno;
    fd_close(&output->pipe);
    buf_free(&output->pending);
    redact_filter_free(&output->filter);
}

/* Where the job's output goes once it has been filtered. */
static struct buf *destination(const struct streams *streams, struct relayed_output *output)
{
    return streams->capture ? &output->captured : &output->pending;
}

static void enforce_limits(struct streams *streams, struct relayed_output *output)
{
    if (redact_filter_has_cut(output->filter))
        streams->truncated = true;

    if (output->captured.len > CAPTURE_MAX) {
        streams->truncated = true;
        buf_truncate(&output->captured, CAPTURE_MAX);
    }
}

/* Takes what the filter has held back, and frees it. */
static void end_filter(struct streams *streams, struct relayed_output *output)
{
    redact_filter_end(output->filter, destination(streams, output));
    enforce_limits(streams, output);
    redact_filter_free(&output->filter);
}

/* Once output is cut, nothing more is written, so no write can fail to say that the reader has
 * left. poll(2) still reports that. */
static bool reader_left_after_cut(const struct streams *streams,
                                  const struct relayed_output *output)
{
    if (streams->capture || !redact_filter_has_cut(output->filter))
        return false;
    return io_wait(output->caller_fd, 0, 0) > 0;
}

/* Reads one block of the job's output. Returns whether there was any. */
static bool read_output(struct streams *streams, struct relayed_output *output)
{
    struct buf *into = destination(streams, output);
    char unfiltered[BLOCK];

    /* Without a filter, the bytes are read straight into their place. */
    char *block = unfiltered;
    if (!output->filter)
        block = buf_reserve(into, BLOCK);

    ssize_t n = read(output->pipe, block, BLOCK);
    bool has_ended = is_end_of_stream(n);
    size_t len = (size_t)MAX(n, 0);

    if (output->filter)
        redact_filter_feed(output->filter, block, len, into);
    else
        buf_commit(into, len);
    enforce_limits(streams, output);

    if (has_ended || reader_left_after_cut(streams, output)) {
        fd_close(&output->pipe);
        end_filter(streams, output);
    }
    return len > 0;
}

void streams_handle_poll(struct streams *streams, const struct pollfd polled[STREAM_COUNT])
{
    if (polled[STDIN_FILENO].revents)
        move_input(&streams->input);

    for (size_t i = 0; i < OUTPUT_COUNT; i++) {
        struct relayed_output *output = &streams->outputs[i];
        if (!polled[output->caller_fd].revents)
            continue;

        if (!output->pending.len)
            read_output(streams, output);
        if (output->pending.len)
            write_pending(streams, output);
    }
}

static void drain_output(struct streams *streams, struct relayed_output *output)
{
    for (int reads = 0; reads < DRAIN_READS_MAX && output->pipe >= 0; reads++)
        if (!read_output(streams, output))
            break;

    end_filter(streams, output);
}

static void write_all_pending(struct streams *streams, int interrupt, int timeout_ms)
{
    struct relayed_output *out = &streams->outputs[0];
    struct relayed_output *err = &streams->outputs[1];

    while (out->pending.len || err->pending.len) {
        struct pollfd polled[] = {
            {.fd = out->pending.len ? out->caller_fd : -1, .events = POLLOUT},
            {.fd = err->pending.len ? err->caller_fd : -1, .events = POLLOUT},
            {.fd = interrupt, .events = POLLIN},
        };
        if (poll(polled, COUNT(polled), timeout_ms) <= 0)
            return;
        if (!polled[0].revents && !polled[1].revents)
            return;

        if (polled[0].revents)
            write_pending(streams, out);
        if (polled[1].revents)
            write_pending(streams, err);
    }
}

/* If standard input is a file, the next command reads on from where the job has stopped. */
static void rewind_unread_input(const struct relayed_input *input)
{
    int in_pipe = 0;
    if (input->job_end < 0 || ioctl(input->job_end, FIONREAD, &in_pipe) < 0)
        return;

    off_t unread = (off_t)in_pipe + (off_t)input->pending.len;
    lseek(STDIN_FILENO, -unread, SEEK_CUR);
}

void streams_finish(struct streams *streams, int interrupt, int timeout_ms)
{
    for (size_t i = 0; i < OUTPUT_COUNT; i++)
        drain_output(streams, &streams->outputs[i]);
    write_all_pending(streams, interrupt, timeout_ms);
    rewind_unread_input(&streams->input);

    streams_close_job_fds(streams);
    fd_close(&streams->input.job_end);
    fd_close(&streams->input.pipe);
    buf_free(&streams->input.pending);
    for (size_t i = 0; i < OUTPUT_COUNT; i++) {
        fd_close(&streams->outputs[i].pipe);
        buf_free(&streams->outputs[i].pending);
    }
}
