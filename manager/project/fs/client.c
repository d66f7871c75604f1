#include "project/fs/client.h"

#include "base/io.h"
#include "session/client/foreground.h"
#include "session/protocol/limits.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

bool fs_entry_unpack(const struct message *message, struct fs_entry *entry)
{
    const char **texts[] = {&entry->name, &entry->path, &entry->other};
    const char *end = message->data + message->len;
    if (message->len < sizeof(entry->item))
        return false;
    *entry = (struct fs_entry){0};
    memcpy(&entry->item, message->data, sizeof(entry->item));
    const char *at = message->data + sizeof(entry->item);
    for (size_t i = 0; i < COUNT(texts); i++) {
        const char *stop = memchr(at, '\0', (size_t)(end - at));
        if (!stop)
            return false;
        *texts[i] = at;
        at = stop + 1;
    }
    if (!*entry->other)
        entry->other = NULL;
    return entry->item.news < FS_NEWS_COUNT;
}

/* Returns as a handler does. */
static int on_message(struct fs_job *job, const struct message *message, struct error *err)
{
    struct fs_entry entry;
    int32_t code;
    if (message->type == FS_END)
        return 1;
    if (message->type == FS_DATA)
        return job->on_bytes(job->data, message->data, message->len);
    if (message->type == FS_ITEM && fs_entry_unpack(message, &entry))
        return job->on_entry(job->data, &entry);
    if (message->type != FS_ERROR || message->len < sizeof(code))
        return fail(err, "the box's answer makes no sense; `box stop` it, and try again");
    memcpy(&code, message->data, sizeof(code));
    error_set(err, "%.*s", (int)(message->len - sizeof(code)), message->data + sizeof(code));
    err->code = code;
    return -1;
}

/* The job has gone without an answer, and its supervisor knows why. */
static int explain_silence(struct client *client, struct fs_job *job, struct error *err)
{
    const struct job_ending *ending = &job->ending;
    for (bool ended = false; !ended;) {
        struct message *message = client_receive(client, CLIENT_PATIENCE_MS, err);
        if (!message) {
            err->code = ECANCELED;
            return -1;
        }
        ended =
            message->type == MSG_EXITED && message_read(message, &job->ending, sizeof(job->ending));
    }
    if (limits_key(ending->limit))
        error_set(err, "ended the operation: it reached %s (%s)", limits_phrase(ending->limit),
                  limits_key(ending->limit));
    else if (ending->box_stopped)
        error_set(err, "the box was stopped");
    else if (ending->code == 127)
        error_set(err, "an older release started this box; `box stop` it first");
    else
        error_set(err, "the operation was ended from inside the box, with status %d", ending->code);
    err->code = ending->limit == LIMIT_TIMEOUT ? ETIMEDOUT : ECANCELED;
    return -1;
}

/* Without FS_END the job changes nothing, so a read error or the caller's death is safe. */
static int send_input(struct fs_job *job, int channel, struct error *err)
{
    autofree char *block = xalloc(FS_BLOCK);
    ssize_t n = read(job->input, block, FS_BLOCK);
    if (n < 0)
        return errno == EAGAIN || errno == EINTR
                   ? 0
                   : fail_errno(err, "nothing was changed: cannot read the input");
    /* If this fails, the reason is waiting to be read. */
    if (wire_send(channel, n ? FS_DATA : FS_END, block, (size_t)n) < 0 || n == 0)
        job->input = -1;
    return 0;
}

static int converse(struct client *client, struct fs_job *job, int channel, struct error *err)
{
    autoreader struct wire_reader reader = {0};
    wire_send(channel, FS_REQUEST, &job->request, sizeof(job->request));
    for (;;) {
        for (struct message *message; (message = wire_receive(&reader, channel, 0));) {
            int done = on_message(job, message, err);
            if (done)
                return done < 0 ? -1 : 0;
        }
        if (errno != ETIMEDOUT)
            return explain_silence(client, job, err);
        struct pollfd watched[] = {
            {channel, POLLIN, 0}, {job->input, POLLIN, 0}, {job->output, 0, 0}};
        if (poll(watched, COUNT(watched), -1) < 0 && errno != EINTR)
            return fail_errno(err, "cannot wait for the box");
        if (watched[2].revents)
            return 0;
        if (watched[1].revents && send_input(job, channel, err) < 0)
            return -1;
    }
}

int fs_client_run(struct client *client, struct job_spec *spec, struct fs_job *job,
                  struct error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(err, "cannot reach the box");
    autoclose int ours = pair[0], theirs = pair[1];
    autojson cJSON *kind = cJSON_CreateObject();
    json_set_bool(kind, "files", true);
    spec->settings.null_streams = JOB_ALL_STREAMS & ~1u;
    client_send(client, MSG_JOB_START, kind);
    if (foreground_send_spec(client, spec, &theirs, 1, err) < 0)
        return -1;
    fd_close(&theirs);
    return converse(client, job, ours, err);
}
