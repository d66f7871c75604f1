#include "base/text.h"
#include "programs/proxy/secret.h"

#include <string.h>

#include "unit.h"

#define POST "POST / HTTP/1.1\r\nHost: a\r\n"
#define VALUE "made-up-key-123"

static int accept_any(void *data, struct http_request *request, struct error *err)
{
    (void)data, (void)request, (void)err;
    return 0;
}

static int feed(const char *text, size_t step, struct buf *out)
{
    struct http_stream *stream = http_stream_new(accept_any, NULL);
    struct error err;
    int result = 0;
    for (size_t at = 0, len = strlen(text); at < len && result == 0; at += step)
        result = http_stream_feed(stream, text + at, len - at < step ? len - at : step, out, &err);
    http_stream_free(stream);
    return result;
}

TEST(requests_pass_however_they_are_split)
{
    static const char text[] =
        POST "Empty: \r\nContent-Length: 3\r\n\r\nabc"
             "GET /b?c HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n\1\2";
    for (size_t step = 1; step <= strlen(text); step++) {
        autobuf struct buf out = {0};
        assert_int_equal(feed(text, step, &out), 0);
        assert_string_equal(buf_text(&out), text);
    }
}

TEST(chunks_are_written_anew_without_extensions_or_trailers)
{
    autobuf struct buf out = {0};
    assert_int_equal(feed(POST
                          "Transfer-Encoding: chunked\n\n003;x=y\r\nabc\r\n0\r\nHost: b\r\n\r\n",
                          999, &out),
                     0);
    assert_string_equal(buf_text(&out),
                        POST "Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n");
}

TEST(an_ambiguous_head_never_reaches_the_server)
{
    static const char *const heads[] = {
        POST "Content-Length: 1\r\nContent-Length: 1",
        POST "Content-Length: 1, 1",
        POST "Content-Length: 1 1",
        POST "Content-Length: +1",
        POST "Content-Length: 0x1",
        POST "Content-Length:",
        POST "Content-Length: 1\r\n 1",
        POST "Content-Length: 99999999999999999999",
        POST "Content-Length : 1",
        POST "Content-Length: 1\r\nTransfer-Encoding: chunked",
        POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
        POST "Transfer-Encoding: gzip, chunked",
        POST "Transfer-Encoding: identity",
        POST "Transfer-Encoding: \vchunked",
        POST "X: a\rContent-Length: 1",
        POST "Host: b",
        POST "Transfer-Encodings: chunked",
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked",
        "GET / HTTP/2.0",
        "GET /",
    };
    for (size_t i = 0; i < COUNT(heads); i++) {
        for (size_t step = 1; step < 999; step += 500) {
            autofree char *text = xformat("%s\r\n\r\n", heads[i]);
            autobuf struct buf out = {0};
            if (feed(text, step, &out) == 0 || out.len)
                fail_msg("accepted in steps of %zu: %s", step, heads[i]);
        }
    }
}

TEST(a_head_is_capped)
{
    for (int over = 0; over < 2; over++) {
        autofree char *wide = xformat(POST "X: %0*d\r\n\r\n", HTTP_HEAD_MAX - 7 + over, 0);
        autobuf struct buf many = {0}, out = {0};
        buf_add_text(&many, POST);
        for (int i = 1; i < HTTP_HEADERS_MAX + over; i++)
            buf_add_text(&many, "X: y\r\n");
        buf_add_text(&many, "\r\n");
        assert_int_equal(feed(wide, 4096, &out), -over);
        assert_int_equal(feed(many.data, 4096, &out), -over);
    }
}

static const struct secret_list *secrets(void)
{
    static const char text[] =
        "{\"secrets\": [{\"placeholder\": \"@\", \"value\": \"" VALUE "\", \"hosts\": [\"a\"]}]}";
    static struct secret_list list;
    struct error err;
    autojson cJSON *config = json_parse(text, strlen(text), &err);
    if (!list.count)
        assert_int_equal(secret_list_load(&list, json_get(config, "secrets"), &err), 0);
    return &list;
}

TEST(a_request_cannot_grow_without_bound)
{
    struct http_request request = {.method = "GET"};
    for (int i = 0; i <= SECRET_USES_MAX; i++)
        http_add_header(&request, "Key", "@");
    secret_list_insert(secrets(), &(struct endpoint){.host = "a"}, &request);
    assert_string_equal(request.headers.items[request.headers.count - 3], VALUE);
    assert_string_equal(request.headers.items[request.headers.count - 1], "@");
    strv_free(&request.headers);
}

TEST(a_value_that_spans_two_pieces_loses_its_second_part)
{
    char first[] = "<" VALUE "> <made-up", second[] = "-key-123>";
    autobuf struct buf tail = {0};
    secret_list_scrub(secrets(), &tail, first, strlen(first));
    secret_list_scrub(secrets(), &tail, second, strlen(second));
    assert_string_equal(first, "<***************> <made-up");
    assert_string_equal(second, "********>");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_pass_however_they_are_split),
        cmocka_unit_test(chunks_are_written_anew_without_extensions_or_trailers),
        cmocka_unit_test(an_ambiguous_head_never_reaches_the_server),
        cmocka_unit_test(a_head_is_capped),
        cmocka_unit_test(a_request_cannot_grow_without_bound),
        cmocka_unit_test(a_value_that_spans_two_pieces_loses_its_second_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
