#include "project/fs/client.h"

#include "session/client/foreground.h"
#include "session/protocol/limits.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The results of a message, which are also those of the job's callbacks. */
enum {
    JOB_FAILED = -1,
    JOB_CONTINUES = 0,
    JOB_DONE = 1,
};

bool fs_entry_unpack(const struct message *message, struct fs_entry *entry)
{
    if (message->len < sizeof(entry->item))
        return false;

    *entry = (struct fs_entry){0};
    memcpy(&entry->item, message->data, sizeof(entry->item));

    const char **strings[] = {&entry->name, &entry->path, &entry->other};
    const char *at = message->data + sizeof(entry->item);
    const char *end = message->data + message->len;
    for (size_t i = 0; i < COUNT(strings); i++) {
        const char *nul = memchr(at, '\0', (size_t)(end - at));
        if (!nul)
            return false;
        *strings[i] = at;
        at = nul + 1;
    }

    if (*entry->other == '\0')
        entry->other = NULL;
    return entry->item.event < FS_EVENT_COUNT;
}

/* Returns false if the message is malformed. */
static bool unpack_error(const struct message *message, struct error *err)
{
    int32_t code;
    if (message->len < sizeof(code))
        return false;
    memcpy(&code, message->data, sizeof(code));

    error_set(err, "%.*s", (int)(message->len - sizeof(code)), message->data + sizeof(code));
    err->code = code;

    /* The job has added any advice that applies. Not every ENOSPC means a full disk. */
    err->has_hint = true;
    return true;
}

static int handle_message(struct fs_job *job, const struct message *message, struct error *err)
{
    struct fs_entry entry;

    switch (message->type) {
    case FS_END:
        return JOB_DONE;
    case FS_DATA:
        return job->on_bytes(job->data, message->data, message->len);
    case FS_ITEM:
        if (fs_entry_unpack(message, &entry))
            return job->on_entry(job->data, &entry);
        break;
    case FS_ERROR:
        if (unpack_error(message, err))
            return JOB_FAILED;
        break;
    default:
        break;
    }
    return fail(err, "the box's answer makes no sense; `box stop` it, and try again");
}

static int wait_for_ending(struct client *client, struct job_ending *ending, struct error *err)
{
    for (;;) {
        struct message *message = client_receive(client, CLIENT_PATIENCE_MS, err);
        if (!message)
            return -1;

        if (message->type == MSG_EXITED && message_read(message, ending, sizeof(*ending)))
            return 0;
    }
}

/* The job has gone without an answer. Asks the supervisor why, and returns JOB_FAILED. */
static int fail_unanswered(struct client *client, struct fs_job *job, struct error *err)
{
    if (wait_for_ending(client, &job->ending, err) < 0) {
        err->code = ECANCELED;
        return JOB_FAILED;
    }

    /* An init that does not know FS_PROGRAM looks for it as a command. */
    const struct job_ending *ending = &job->ending;
    if (limits_key(ending->limit))
        error_set(err, "ended the operation: it reached %s (%s)", limits_phrase(ending->limit),
                  limits_key(ending->limit));
    else if (ending->box_stopped)
        error_set(err, "the box was stopped");
    else if (ending->code == JOB_CODE_NOT_FOUND)
        error_set(err, "an older release started this box; `box stop` it first");
    else
        error_set(err, "the operation was ended from inside the box, with status %d", ending->code);

    err->code = ending->limit == LIMIT_TIMEOUT ? ETIMEDOUT : ECANCELED;
    return JOB_FAILED;
}

/* Handles the messages that have arrived, without waiting for more. */
static int handle_messages(struct client *client, struct fs_job *job, struct wire_reader *reader,
                           int channel, struct error *err)
{
    for (;;) {
        struct message *message = wire_receive(reader, channel, 0);
        if (!message && errno == ETIMEDOUT)
            return JOB_CONTINUES;
        if (!message)
            return fail_unanswered(client, job, err);

        int result = handle_message(job, message, err);
        if (result != JOB_CONTINUES)
            return result;
    }
}

/* Sends one block of input, or FS_END after the last. The job changes nothing until FS_END, so a
 * read error, or the death of this process, leaves the files as they were. */
static int send_input(struct fs_job *job, int channel, struct error *err)
{
    autofree char *block = xalloc(FS_BLOCK);

    ssize_t len = read(job->input, block, FS_BLOCK);
    if (len < 0) {
        if (errno == EAGAIN || errno == EINTR)
            return 0;
        return fail_errno(err, "nothing was changed: cannot read the input");
    }

    /* If sending fails, the job has gone, and its reason is waiting to be read. */
    int status = wire_send(channel, len > 0 ? FS_DATA : FS_END, block, (size_t)len);
    if (status < 0 || len == 0)
        job->input = -1;
    return 0;
}

static int exchange_messages(struct client *client, struct fs_job *job, int channel,
                             struct error *err)
{
    autoreader struct wire_reader reader = {0};
    wire_send(channel, FS_REQUEST, &job->request, sizeof(job->request));

    for (;;) {
        int result = handle_messages(client, job, &reader, channel, err);
        if (result != JOB_CONTINUES)
            return result < 0 ? -1 : 0;

        /* The output has no events to wait for, but poll still reports that its reader has gone. */
        enum {
            CHANNEL,
            INPUT,
            OUTPUT
        };
        struct pollfd fds[] = {
            [CHANNEL] = {.fd = channel, .events = POLLIN},
            [INPUT] = {.fd = job->input, .events = POLLIN},
            [OUTPUT] = {.fd = job->output},
        };
        if (poll(fds, COUNT(fds), -1) < 0 && errno != EINTR)
            return fail_errno(err, "cannot wait for the box");

        if (fds[OUTPUT].revents)
            return 0;
        if (fds[INPUT].revents && send_input(job, channel, err) < 0)
            return -1;
    }
}

int fs_client_run(struct client *client, struct job_spec *spec, struct fs_job *job,
                  struct error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(err, "cannot reach the box");
    autoclose int channel = pair[0];
    autoclose int job_end = pair[1];

    /* `files` keeps the job out of the box's status and log. */
    autojson cJSON *start = cJSON_CreateObject();
    json_set_bool(start, "files", true);
    client_send(client, MSG_JOB_START, start);

    /* The socket becomes the job's standard input, and its other streams are /dev/null. */
    spec->settings.null_streams = JOB_ALL_STREAMS & ~(1u << STDIN_FILENO);
    if (foreground_send_spec(client, spec, &job_end, 1, err) < 0)
        return -1;
    fd_close(&job_end);

    return exchange_messages(client, job, channel, err);
}
