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
    DRAIN_READS_MAX = 32
};

static int add_pipe(struct streams *streams, int number)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    streams->pipes[number] = ends[number == 0];
    streams->theirs[streams->their_count++] = ends[number != 0];
    if (number == 0)
        streams->unread = fcntl(ends[0], F_DUPFD_CLOEXEC, 3);
    return io_set_blocking(streams->pipes[number], false);
}

static int add_copy(struct streams *streams, int fd)
{
    return (streams->theirs[streams->their_count++] = fcntl(fd, F_DUPFD_CLOEXEC, 3));
}

/* A named pipe is a file of the host, whose mode a job could change. */
static bool is_nameless_pipe(int fd)
{
    struct statfs home;
    return fstatfs(fd, &home) == 0 && home.f_type == PIPEFS_MAGIC;
}

int streams_open(struct streams *streams, enum input_mode input, bool capture,
                 struct job_spec *spec, struct redactor *redactor, struct error *err)
{
    struct job_settings *settings = &spec->settings;
    struct stat info[3] = {0};
    *streams = (struct streams){.pipes = {-1, -1, -1}, .unread = -1, .capture = capture};
    for (int i = 0; i < 3; i++) {
        bool captured = capture && i > 0,
             device = fstat(i, &info[i]) == 0 && S_ISCHR(info[i].st_mode);
        bool terminal = device && !(i == 0 && input == INPUT_PIPED) && isatty(i);
        bool nothing = (i == 0 && (input == INPUT_NONE || (capture && terminal))) ||
                       (device && info[i].st_rdev == makedev(1, 3));
        bool filtered = i > 0 && redact_rules_are_on(&spec->output);
        streams->is_pipe[i] = S_ISFIFO(info[i].st_mode);
        int result = 0;
        if (!captured && nothing)
            settings->null_streams |= 1u << i;
        else if (!captured && terminal)
            settings->pty_streams |= 1u << i;
        else if (!captured && !filtered && is_nameless_pipe(i))
            result = add_copy(streams, i);
        else if (i == 2 && !captured && streams->pipes[1] >= 0 &&
                 info[1].st_dev == info[2].st_dev && info[1].st_ino == info[2].st_ino)
            result = add_copy(streams, streams->theirs[streams->their_count - 1]); /* keeps order */
        else
            result = add_pipe(streams, i);
        if (result < 0)
            return fail_errno(err, "cannot pass on the standard streams");
        if (filtered && streams->pipes[i] >= 0)
            streams->filters[i] = redact_filter_new(redactor, spec->output.max_output);
    }
    return 0;
}

void streams_release(struct streams *streams)
{
    while (streams->their_count)
        fd_close(&streams->theirs[--streams->their_count]);
}

void streams_watch(const struct streams *streams, struct pollfd watched[3])
{
    if (streams->pending[0].len)
        watched[0] = (struct pollfd){streams->pipes[0], POLLOUT, 0};
    else
        watched[0] = (struct pollfd){streams->pipes[0] < 0 ? -1 : STDIN_FILENO, POLLIN, 0};
    for (int i = 1; i < 3; i++)
        watched[i] = streams->pending[i].len ? (struct pollfd){i, POLLOUT, 0}
                                             : (struct pollfd){streams->pipes[i], POLLIN, 0};
}

static void move_input(struct streams *streams)
{
    struct buf *pending = &streams->pending[0];
    ssize_t n = pending->len ? 1 : read(STDIN_FILENO, buf_reserve(pending, BLOCK), BLOCK);
    if (n > 0 && !pending->len)
        buf_commit(pending, (size_t)n);
    if (n > 0 && (n = write(streams->pipes[0], pending->data, pending->len)) > 0)
        buf_drop(pending, (size_t)n);
    if (n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR))
        fd_close(&streams->pipes[0]);
}

/* The pipe is shared with others, so its mode must stay as it is. */
static ssize_t write_to_pipe(int fd, const struct buf *bytes)
{
    ssize_t n = pwritev2(fd, &(struct iovec){bytes->data, bytes->len}, 1, -1, RWF_NOWAIT);
    if (n >= 0 || errno != EOPNOTSUPP)
        return n;
    size_t done = 0;
    while (done < bytes->len && io_wait(fd, POLLOUT, 0) > 0) {
        if ((n = write(fd, bytes->data + done, MIN(bytes->len - done, PIPE_BUF))) < 0)
            return done ? (ssize_t)done : -1;
        done += (size_t)n;
    }
    return (ssize_t)done;
}

/* Never blocks on a socket or a pipe, so that signals still reach the job while its reader stalls.
 */
static void deliver(struct streams *streams, int number)
{
    struct buf *pending = &streams->pending[number];
    ssize_t n = streams->is_pipe[number]
                    ? write_to_pipe(number, pending)
                    : send(number, pending->data, pending->len, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (n < 0 && errno == ENOTSOCK)
        n = io_write_all(number, pending->data, pending->len) < 0 ? -1 : (ssize_t)pending->len;
    if (n >= 0) {
        buf_drop(pending, (size_t)n);
    } else if (errno != EAGAIN && errno != EINTR) {
        if (errno != EPIPE && errno != ECONNRESET)
            streams->write_error = errno;
        fd_close(&streams->pipes[number]);
        buf_free(pending);
        redact_filter_free(&streams->filters[number]);
    }
}

static struct buf *destination(struct streams *streams, int number)
{
    return streams->capture ? &streams->captured[number] : &streams->pending[number];
}

static void note_size(struct streams *streams, int number)
{
    struct buf *into = destination(streams, number);
    streams->truncated |= redact_filter_has_cut(streams->filters[number]);
    if (streams->capture && into->len > CAPTURE_MAX) {
        streams->truncated = true;
        buf_truncate(into, CAPTURE_MAX);
    }
}

static void end_filter(struct streams *streams, int number)
{
    redact_filter_end(streams->filters[number], destination(streams, number));
    note_size(streams, number);
    redact_filter_free(&streams->filters[number]);
}

static bool fetch(struct streams *streams, int number)
{
    char block[BLOCK];
    struct redact_filter *filter = streams->filters[number];
    struct buf *into = destination(streams, number);
    ssize_t n = read(streams->pipes[number], filter ? block : buf_reserve(into, BLOCK), BLOCK);
    bool is_over = n == 0 || (n < 0 && errno != EAGAIN);
    if (filter)
        redact_filter_feed(filter, block, n > 0 ? (size_t)n : 0, into);
    else
        buf_commit(into, n > 0 ? (size_t)n : 0);
    note_size(streams, number);
    /* After a cut no write fails any more to tell that the reader has left. */
    is_over |= redact_filter_has_cut(filter) && !streams->capture && io_wait(number, 0, 0) > 0;
    if (is_over) {
        fd_close(&streams->pipes[number]);
        end_filter(streams, number);
    }
    return n > 0;
}

static void move_output(struct streams *streams, int number)
{
    if (!streams->pending[number].len)
        fetch(streams, number);
    if (streams->pending[number].len)
        deliver(streams, number);
}

void streams_move(struct streams *streams, const struct pollfd watched[3])
{
    if (watched[0].revents)
        move_input(streams);
    for (int i = 1; i < 3; i++)
        if (watched[i].revents)
            move_output(streams, i);
}

void streams_finish(struct streams *streams, int interrupt, int patience_ms)
{
    /* Bounded, since a process that the job left behind may write for ever. */
    for (int i = 1; i < 3; i++)
        for (int reads = 0; reads < DRAIN_READS_MAX && streams->pipes[i] >= 0; reads++)
            if (!fetch(streams, i))
                break;
    for (int i = 1; i < 3; i++)
        end_filter(streams, i);
    while (streams->pending[1].len || streams->pending[2].len) {
        struct pollfd watched[3] = {{interrupt, POLLIN, 0}};
        for (int i = 1; i < 3; i++)
            watched[i] = (struct pollfd){streams->pending[i].len ? i : -1, POLLOUT, 0};
        if (poll(watched, 3, patience_ms) <= 0 || !(watched[1].revents | watched[2].revents))
            break;
        for (int i = 1; i < 3; i++)
            if (watched[i].revents)
                deliver(streams, i);
    }
    /* So that the next command reads a file on from where the job stopped. */
    int left = 0;
    if (streams->unread >= 0 && ioctl(streams->unread, FIONREAD, &left) == 0)
        lseek(STDIN_FILENO, -(off_t)left - (off_t)streams->pending[0].len, SEEK_CUR);
    streams_release(streams);
    fd_close(&streams->unread);
    for (int i = 0; i < 3; i++) {
        fd_close(&streams->pipes[i]);
        buf_free(&streams->pending[i]);
    }
}
