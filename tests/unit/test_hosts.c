/* Names, patterns, addresses, and the DNS and SOCKS messages that carry them. */
#include "programs/proxy/dns.h"
#include "programs/proxy/socks.h"
#include "session/net/address.h"

#include <string.h>

#include "unit.h"

#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1

static struct endpoint parsed(const char *text)
{
    struct endpoint endpoint;
    assert_true(endpoint_parse(text, strlen(text), 443, &endpoint));
    return endpoint;
}

TEST(a_pattern_has_one_spelling)
{
    static const char *const cases[][2] = {{"Example.COM.", "example.com"},
                                           {"*.Example.com.:80", "*.example.com:80"},
                                           {":22", "*:22"},
                                           {"*", "*"},
                                           {"2001:DB8:0::1", "[2001:db8::1]"},
                                           {"[::ffff:192.0.2.1]:1", "192.0.2.1:1"},
                                           {"_a.xn--b-c.d1", "_a.xn--b-c.d1"}};

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct host_pattern pattern;
        struct error err;
        assert_int_equal(host_pattern_parse(cases[i][0], &pattern, &err), 0);
        autofree char *text = host_pattern_print(&pattern);
        assert_string_equal(text, cases[i][1]);
    }
}

TEST(malformed_patterns_are_errors)
{
    static const char *const cases[] = {"",
                                        ".",
                                        ".a",
                                        "a..",
                                        "a b",
                                        "a\n",
                                        "-a",
                                        "a:",
                                        "a:0",
                                        "a:65536",
                                        "a:+1",
                                        "a:1:2",
                                        "*.",
                                        "**",
                                        "*a",
                                        "a.*",
                                        "*.*.a",
                                        "*.192.0.2.1",
                                        "1",
                                        "127.1",
                                        "0x7f.1",
                                        "0x7f000001",
                                        "a.0X1",
                                        "0177.0.0.1",
                                        "1.2.3.4.5",
                                        "256.0.0.1",
                                        "[a]",
                                        "[192.0.2.1]",
                                        "[::1",
                                        "[::1]1",
                                        "[fe80::1%lo]",
                                        "a/",
                                        "a@b",
                                        "http://a",
                                        "192.0.2.0/24",
                                        "\xc3\xa4.a"};

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct host_pattern pattern;
        struct error err;
        if (host_pattern_parse(cases[i], &pattern, &err) == 0)
            fail_msg("took '%s'", cases[i]);
    }
}

TEST(names_and_labels_have_their_limits)
{
    char name[300];
    struct endpoint endpoint = {0};

    /* One label. */
    memset(name, 'a', sizeof(name));
    assert_true(endpoint_set_host(&endpoint, name, 63));
    assert_false(endpoint_set_host(&endpoint, name, 64));

    /* Several labels. */
    for (size_t i = 50; i < sizeof(name); i += 50)
        name[i] = '.';
    assert_true(endpoint_set_host(&endpoint, name, 253));
    assert_false(endpoint_set_host(&endpoint, name, 254));
    assert_false(endpoint_set_host(&endpoint, "a\0.b", 4));
}

TEST(patterns_match_whole_labels_and_ports)
{
    static const struct {
        const char *pattern, *host;
        bool matches;
    } cases[] = {{"a.b", "A.b.:1", true}, {"a.b", "x.a.b", false},
                 {"a.b", "a.b.c", false}, {"*.a.b", "x.y.a.b", true},
                 {"*.a.b", "a.b", false}, {"*.a.b", "xa.b", false},
                 {"a:1", "a:2", false},   {":1", "[::1]:1", true},
                 {":1", "a", false},      {"192.0.2.1", "[::ffff:c000:201]", true}};

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct host_pattern pattern;
        struct endpoint endpoint = parsed(cases[i].host);
        struct error err;
        assert_int_equal(host_pattern_parse(cases[i].pattern, &pattern, &err), 0);
        assert_int_equal(host_pattern_matches(&pattern, &endpoint), cases[i].matches);
    }
}

TEST(a_wildcard_does_not_name_an_address)
{
    static struct host_list list;
    struct endpoint address = parsed("127.0.0.1");
    struct error err;

    host_list_add(&list, "*", &err);
    assert_non_null(host_list_find(&list, &address));
    assert_false(host_list_names(&list, &address));

    /* These are two spellings of one address, so one removal takes it out. */
    host_list_add(&list, "127.0.0.1", &err);
    host_list_add(&list, "::ffff:127.0.0.1", &err);
    assert_true(host_list_names(&list, &address));
    host_list_remove(&list, "127.0.0.1");
    assert_false(host_list_names(&list, &address));
}

TEST(special_addresses_are_known_in_every_form)
{
    static const char *const cases[][2] = {{"127.255.0.1", "a loopback"},
                                           {"0.0.0.0", "a loopback"},
                                           {"[::]", "a loopback"},
                                           {"[::1]", "a loopback"},
                                           {"[::ffff:127.0.0.1]", "a loopback"},
                                           {"[::127.0.0.1]", "a loopback"},
                                           {"[2002:7f00:1::]", "a loopback"},
                                           {"169.254.169.254", "a metadata"},
                                           {"[64:ff9b::a9fe:a9fe]", "a metadata"},
                                           {"100.100.100.200", "a metadata"},
                                           {"[fd00:ec2::254]", "a metadata"},
                                           {"169.254.0.1", "a link-local"},
                                           {"[febf::1]", "a link-local"},
                                           {"224.0.0.1", "a multicast or reserved"},
                                           {"255.255.255.255", "a multicast or reserved"},
                                           {"[ff02::1]", "a multicast or reserved"},
                                           {"192.0.2.7", "this host's own"},
                                           {"[64:ff9b::192.0.2.7]", "this host's own"},
                                           {"192.0.2.8", "ordinary"},
                                           {"10.0.0.1", "ordinary"},
                                           {"128.0.0.1", "ordinary"},
                                           {"169.255.0.1", "ordinary"},
                                           {"223.255.255.255", "ordinary"},
                                           {"[fec0::1]", "ordinary"},
                                           {"[2001:db8::1]", "ordinary"}};
    struct endpoint own = parsed("192.0.2.7");
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct endpoint endpoint = parsed(cases[i][0]);
        const char *what = address_special(&endpoint.address, &own.address, 1);
        assert_string_equal(what ? what : "ordinary", cases[i][1]);
    }
}

/* A DNS query with the id "id", for a name in labels and a record type. */
#define QUERY(name, type) "id\1\0\0\1\0\0\0\0\0\1" name "\0\0" type "\0\1"

TEST(a_query_is_answered_with_the_address)
{
    static const char asked[] = QUERY("\1X\3org", "\1");
    static const char answer[] = "id\x85\x80\0\1\0\1\0\0\0\0\1X\3org\0\0\1\0\1"
                                 "\xc0\x0c\0\1\0\1\0\0\0\x1e\0\4\1\2\3\4";
    uint8_t packet[DNS_PACKET_MAX];
    struct dns_query query;
    memcpy(packet, asked, sizeof(asked));

    /* A query that is cut short gets no answer. */
    for (size_t len = 0; len < sizeof(asked) - 1; len++)
        assert_false(dns_parse(packet, len, &query));

    assert_true(dns_parse(packet, sizeof(asked), &query));
    assert_true(query.wants_address);
    assert_string_equal(query.name.host, "x.org");

    assert_int_equal(dns_answer(packet, &query, &(struct in_addr){htonl(0x01020304)}),
                     sizeof(answer) - 1);
    assert_memory_equal(packet, answer, sizeof(answer) - 1);
    assert_false(dns_parse(packet, sizeof(answer), &query));
}

TEST(other_queries_get_no_address)
{
    struct dns_query query;
    assert_true(dns_parse(BYTES(QUERY("\1x", "\x1c")), &query) && query.has_name);
    assert_false(query.wants_address);
    assert_true(dns_parse(BYTES(QUERY("\3x.y", "\1")), &query) && !query.has_name);
    assert_true(dns_parse(BYTES(QUERY("\2x\0", "\1")), &query) && !query.has_name);
    assert_true(dns_parse(BYTES(QUERY("", "\1")), &query) && !query.has_name);
    assert_false(dns_parse(BYTES(QUERY("\xc0\x0c", "\1")), &query));
}

TEST(a_socks_greeting_must_offer_no_authentication)
{
    bool usable;
    assert_true(socks_parse_greeting(BYTES("\5\2\2\0"), &usable) == 4 && usable);
    assert_true(socks_parse_greeting(BYTES("\5\1\2"), &usable) == 3 && !usable);
    assert_true(socks_parse_greeting(BYTES("\5\2\0"), &usable) == 4 && !usable);
}

TEST(a_socks_request_names_its_destination)
{
    static const struct {
        const uint8_t *bytes;
        size_t len;
        enum socks_reply reply;
        const char *to;
    } cases[] = {{BYTES("\5\1\0\1\xc0\0\2\1\1\0"), SOCKS_GRANTED, "192.0.2.1:256"},
                 {BYTES("\5\1\0\3\4X.y.\0\1"), SOCKS_GRANTED, "x.y:1"},
                 {BYTES("\5\1\0\4\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1\0\1"), SOCKS_GRANTED, "[::1]:1"},
                 {BYTES("\5\1\0\3\3x\0y\0\1"), SOCKS_BAD_ADDRESS, NULL},
                 {BYTES("\5\1\0\3\0\0\1"), SOCKS_BAD_ADDRESS, NULL},
                 {BYTES("\5\1\0\3\1x\0\0"), SOCKS_BAD_ADDRESS, NULL},
                 {BYTES("\5\1\0\2\0"), SOCKS_BAD_ADDRESS, NULL},
                 {BYTES("\5\3\0\3\1x\0\1"), SOCKS_BAD_COMMAND, NULL}};

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct endpoint to;
        enum socks_reply reply;

        /* The parser asks for more until the request is complete. */
        for (size_t len = 0; len < cases[i].len; len++)
            assert_true(socks_parse_request(cases[i].bytes, len, &to, &reply) > len);

        assert_int_equal(socks_parse_request(cases[i].bytes, cases[i].len, &to, &reply),
                         cases[i].len);
        assert_int_equal(reply, cases[i].reply);
        if (cases[i].to)
            assert_string_equal(endpoint_print(&to).text, cases[i].to);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pattern_has_one_spelling),
        cmocka_unit_test(malformed_patterns_are_errors),
        cmocka_unit_test(names_and_labels_have_their_limits),
        cmocka_unit_test(patterns_match_whole_labels_and_ports),
        cmocka_unit_test(a_wildcard_does_not_name_an_address),
        cmocka_unit_test(special_addresses_are_known_in_every_form),
        cmocka_unit_test(a_query_is_answered_with_the_address),
        cmocka_unit_test(other_queries_get_no_address),
        cmocka_unit_test(a_socks_greeting_must_offer_no_authentication),
        cmocka_unit_test(a_socks_request_names_its_destination),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
