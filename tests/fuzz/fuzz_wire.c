/* Fuzzes message framing. However the input is split on a socket, it must give the same messages,
 * and sending those must give the same bytes again. Each payload is also parsed as a job, as JSON,
 * and as a file entry from a box. */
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
    INPUT_MAX = 4096 /* a socket buffers this much without a reader */
};

static void try_job(const struct message *message)
{
    autospec struct job_spec spec = {0};
    if (!job_spec_unpack(message->data, message->len, &spec))
        return;
    assert(spec.argv.count && spec.cwd);

    /* What was accepted must survive a round trip. */
    autospec struct job_spec again = {0};
    autobuf struct buf packed = {0};
    autobuf struct buf repacked = {0};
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

    autofree char *text = json_print(json, false);
    autojson cJSON *again = json_parse(text, strlen(text), &err);
    assert(again && cJSON_GetArraySize(again) == cJSON_GetArraySize(json));

    autofree char *shown = json_print_shown(json);
    assert(!strpbrk(shown, "\033\r\177") && !strstr(shown, "\xc2\x9b"));
}

static void try_entry(const struct message *message)
{
    struct fs_entry entry;
    if (fs_entry_unpack(message, &entry))
        assert(entry.item.event < FS_EVENT_COUNT &&
               entry.path + strlen(entry.path) < message->data + message->len);
}

/* Copies the payload to an allocation of its own, so that a read past its end is caught. */
static void try_payload(const struct message *message)
{
    autofree char *copy = xresize(NULL, message->len, 1);
    memcpy(copy, message->data, message->len);

    struct message alone = {.type = message->type, .data = copy, .len = message->len};
    try_job(&alone);
    try_json(&alone);
    try_entry(&alone);
}

/* Sends each message back, and returns -1 if the reader finds the format broken. */
static int echo(struct wire_reader *reader, const int ends[2], bool inspect, struct buf *back)
{
    for (;;) {
        struct message *message;
        int result = wire_next(reader, &message);
        if (result <= 0) {
            wire_reader_trim(reader);
            return result;
        }

        assert(message->len <= WIRE_PAYLOAD_MAX && message->fd_count <= WIRE_FDS_MAX);
        assert(wire_send_fds(ends[1], message->type, message->data, message->len, message->fds,
                             message->fd_count) == 0);

        size_t len = sizeof(struct wire_header) + message->len;
        assert(read(ends[0], buf_reserve(back, len), len) == (ssize_t)len);
        buf_commit(back, len);
        if (inspect)
            try_payload(message);
    }
}

/* Feeds the bytes to a reader, `step` at a time, and collects the echo in `back`. A few descriptors
 * come with the first byte, whether or not a message claims them. */
static int converse(const char *bytes, size_t size, size_t step, struct buf *back)
{
    autoreader struct wire_reader reader = {0};
    int ends[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    autoclose int ours = ends[0];
    autoclose int theirs = ends[1];

    autoclose int passed = io_memory_file("", 0);
    int fds[WIRE_FDS_MAX];
    for (size_t i = 0; i < COUNT(fds); i++)
        fds[i] = passed;
    unsigned fd_count = size % (WIRE_FDS_MAX + 1);

    int result = 0;
    for (size_t at = 0; at < size && result == 0; at += step) {
        struct iovec part = {(char *)bytes + at, MIN(step, size - at)};
        ssize_t len = (ssize_t)part.iov_len;
        assert(wire_push(ours, &part, 1, fds, fd_count) == len);
        fd_count = 0;

        assert(wire_fill(&reader, theirs) == len);
        result = echo(&reader, ends, step == size, back);
    }
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    autobuf struct buf whole = {0};
    autobuf struct buf split = {0};
    size = MIN(size, INPUT_MAX);

    /* Send the input in one piece, and then in several. */
    int result = converse(bytes, size, size, &whole);
    assert(converse(bytes, size, 1 + size / 9, &split) == result && split.len == whole.len);
    assert(whole.len <= size && memcmp(buf_text(&whole), bytes, whole.len) == 0);
    assert(memcmp(buf_text(&split), bytes, split.len) == 0);

    try_payload(&(struct message){.data = bytes, .len = size});
    return 0;
}
