/* What the proxy writes, a second reader takes for the very same requests, wherever the input was
 * split. Secrets go into the heads, and out of the bytes again. The first byte is the size of the
 * pieces. */
#include "fuzz.h"

#include "programs/proxy/secret.h"

#define VALUE "made-up-key"

static struct secret_list secrets;

static int note(void *heads, struct http_request *request, struct error *err)
{
    (void)err;
    buf_printf(heads, "%s %s\n", request->method, request->target);
    strv_each (piece, &request->headers) {
        assert(!strpbrk(piece, "\r\n"));
        buf_printf(heads, "%s\n", piece + strspn(piece, " \t"));
    }
    return 0;
}

static int fill_in_and_note(void *heads, struct http_request *request, struct error *err)
{
    secret_list_insert(&secrets, &(struct endpoint){.host = "a"}, request);
    return note(heads, request, err);
}

static int feed(http_head_handler *handler, const char *bytes, size_t len, size_t step,
                struct buf *heads, struct buf *out)
{
    struct http_stream *stream = http_stream_new(handler, heads);
    struct error err;
    int result = 0;
    for (size_t at = 0; at < len && result == 0; at += step)
        result = http_stream_feed(stream, bytes + at, len - at < step ? len - at : step, out, &err);
    http_stream_free(stream);
    return result;
}

static void load_secrets(void)
{
    static const char text[] = "{\"secrets\": [{\"placeholder\": \"@KEY\", \"value\": \"" VALUE
                               "\", \"hosts\": [\"a\"]}]}";
    struct error err;
    autojson cJSON *config = json_parse(text, strlen(text), &err);
    assert(secret_list_load(&secrets, json_get(config, "secrets"), &err) == 0 && secrets.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autobuf struct buf heads = {0}, heads_again = {0}, out = {0}, out_again = {0}, tail = {0};
    if (!secrets.count)
        load_secrets();
    if (size == 0)
        return 0;
    size_t step = 1 + (size_t)data[0];
    int result = feed(fill_in_and_note, (const char *)data + 1, size - 1, step, &heads, &out);
    assert(feed(note, out.data, out.len, out.len, &heads_again, &out_again) == 0);
    assert(heads.len == heads_again.len || (result < 0 && heads.len > heads_again.len));
    assert(memcmp(buf_text(&heads), buf_text(&heads_again), heads_again.len) == 0);
    for (size_t at = 0; at < out.len; at += step)
        secret_list_scrub(&secrets, &tail, out.data + at,
                          out.len - at < step ? out.len - at : step);
    assert(!memmem(buf_text(&out), out.len, VALUE, strlen(VALUE)));
    return 0;
}
