/* However bytes arrive on a socket, they make the same messages, which are sent as those bytes
 * again. Each payload is then read as a job, as JSON, and as what a box says of a file. */
#include "fuzz.h"

#include "base/io.h"
#include "base/json.h"
#include "base/wire.h"
#include "project/fs/client.h"
#include "session/protocol/job_spec.h"

#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    INPUT_MAX = 4096 /* which a socket takes without a reader */
};

static void try_job(const struct message *message)
{
    autospec struct job_spec spec = {0}, again = {0};
    autobuf struct buf packed = {0}, repacked = {0};
    if (!job_spec_unpack(message->data, message->len, &spec))
        return;
    assert(spec.argv.count && spec.cwd);
    job_spec_pack(&spec, &packed);
    assert(job_spec_unpack(packed.data, packed.len, &again));
    job_spec_pack(&again, &repacked);
    assert(packed.len == repacked.len && memcmp(packed.data, repacked.data, packed.len) == 0);
}

static void try_json(const struct message *message)
{
    struct error err;
    autojson cJSON *json = json_parse(message->data, message->len, &err);
    if (!json)
        return;
    autofree char *text = json_print(json, false), *shown = json_print_shown(json);
    autojson cJSON *again = json_parse(text, strlen(text), &err);
    assert(again && cJSON_GetArraySize(again) == cJSON_GetArraySize(json));
    assert(!strpbrk(shown, "\033\r\177") && !strstr(shown, "\xc2\x9b"));
}

static void try_entry(const struct message *message)
{
    struct fs_entry entry;
    if (fs_entry_unpack(message, &entry))
        assert(entry.item.news < FS_NEWS_COUNT &&
               entry.path + strlen(entry.path) < message->data + message->len);
}

/* In a block of its own, where a read past its end shows. */
static void try_payload(const struct message *message)
{
    autofree char *copy =
        memcpy(xresize(NULL, MAX(message->len, 1), 1), message->data, message->len);
    struct message alone = {.type = message->type, .data = copy, .len = message->len};
    try_job(&alone);
    try_json(&alone);
    try_entry(&alone);
}

/* Sends each message back, and returns -1 if the reader finds the format broken. */
static int echo(struct wire_reader *reader, const int ends[2], bool inspect, struct buf *back)
{
    struct message *message;
    int result;
    while ((result = wire_next(reader, &message)) > 0) {
        assert(message->len <= WIRE_PAYLOAD_MAX && message->fd_count <= WIRE_FDS_MAX);
        assert(wire_send_fds(ends[1], message->type, message->data, message->len, message->fds,
                             message->fd_count) == 0);
        size_t len = sizeof(struct wire_header) + message->len;
        assert(read(ends[0], buf_reserve(back, len), len) == (ssize_t)len);
        buf_commit(back, len);
        if (inspect)
            try_payload(message);
    }
    wire_reader_trim(reader);
    return result;
}

/* A few descriptors come with the first byte, whether or not a message claims them. */
static int converse(const char *bytes, size_t size, size_t step, struct buf *back)
{
    autoreader struct wire_reader reader = {0};
    int ends[2], result = 0, fds[WIRE_FDS_MAX] = {0};
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    autoclose int ours = ends[0], theirs = ends[1], passed = io_memory_file("", 0);
    for (size_t i = 0; i < COUNT(fds); i++)
        fds[i] = passed;
    for (size_t at = 0; at < size && result == 0; at += step) {
        struct iovec part = {(char *)bytes + at, MIN(step, size - at)};
        ssize_t len = (ssize_t)part.iov_len;
        assert(wire_push(ours, &part, 1, fds, at ? 0 : size % (WIRE_FDS_MAX + 1)) == len);
        assert(wire_fill(&reader, theirs) == len);
        result = echo(&reader, ends, step == size, back);
    }
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    autobuf struct buf whole = {0}, split = {0};
    size = MIN(size, INPUT_MAX);
    int result = converse(bytes, size, size, &whole);
    assert(converse(bytes, size, 1 + size / 9, &split) == result && split.len == whole.len);
    assert(whole.len <= size && memcmp(buf_text(&whole), bytes, whole.len) == 0);
    assert(memcmp(buf_text(&split), bytes, split.len) == 0);
    try_payload(&(struct message){.data = bytes, .len = size});
    return 0;
}
