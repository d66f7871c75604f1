#include "session/net/hosts.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LABEL_MAX = 63
};

void endpoint_set_address(struct endpoint *endpoint, const struct in6_addr *address)
{
    bool four = IN6_IS_ADDR_V4MAPPED(address);
    endpoint->is_address = true;
    endpoint->address = *address;
    inet_ntop(four ? AF_INET : AF_INET6, endpoint->address.s6_addr + (four ? 12 : 0),
              endpoint->host, sizeof(endpoint->host));
}

static bool is_name(const char *name)
{
    for (;;) {
        size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        if (len == 0 || len > LABEL_MAX || name[0] == '-' || (name[len] && name[len] != '.'))
            return false;
        if (!name[len])
            return strspn(name, "0123456789") != len && !text_starts(name, "0x");
        name += len + 1;
    }
}

bool endpoint_set_host(struct endpoint *endpoint, const char *text, size_t len)
{
    struct endpoint made = {.port = endpoint->port};
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    len -= len > 0 && text[len - 1] == '.';
    if (len > HOST_NAME_LENGTH_MAX || memchr(text, '\0', len))
        return false;
    for (size_t i = 0; i < len; i++)
        made.host[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
    if (inet_pton(AF_INET, made.host, address.s6_addr + 12) == 1 ||
        inet_pton(AF_INET6, made.host, &address) == 1)
        endpoint_set_address(&made, &address);
    else if (!is_name(made.host))
        return false;
    *endpoint = made;
    return true;
}

static bool parse_port(const char *text, size_t len, uint16_t *port)
{
    autofree char *digits = xstrndup(text, len);
    uint64_t number;
    if (strlen(digits) != len || !text_number(digits, UINT16_MAX, &number) || number == 0)
        return false;
    *port = (uint16_t)number;
    return true;
}

bool endpoint_parse(const char *text, size_t len, uint16_t default_port, struct endpoint *endpoint)
{
    struct endpoint made = {.port = default_port};
    bool bracketed = len > 0 && text[0] == '[';
    const char *end = text + len, *stop = memchr(text, bracketed ? ']' : ':', len);
    const char *rest = !stop ? end : stop + bracketed;
    if ((bracketed && (!stop || !memchr(text, ':', (size_t)(stop - text)))) ||
        !endpoint_set_host(&made, text + bracketed,
                           (size_t)((stop ? stop : end) - text - bracketed)) ||
        (rest < end &&
         (*rest != ':' || !parse_port(rest + 1, (size_t)(end - rest - 1), &made.port))))
        return false;
    *endpoint = made;
    return true;
}

struct endpoint_text endpoint_print(const struct endpoint *endpoint)
{
    struct endpoint_text out;
    bool six = strchr(endpoint->host, ':');
    int len = snprintf(out.text, sizeof(out.text), six ? "[%s]" : "%s", endpoint->host);
    if (endpoint->port)
        snprintf(out.text + len, sizeof(out.text) - (size_t)len, ":%u", endpoint->port);
    return out;
}

static bool parse_pattern(const char *text, struct host_pattern *pattern)
{
    *pattern = (struct host_pattern){HOST_EXACT, {.port = 0}};
    if (text_starts(text, "*.")) {
        pattern->kind = HOST_SUBDOMAINS;
        return endpoint_parse(text + 2, strlen(text + 2), 0, &pattern->base) &&
               !pattern->base.is_address;
    }
    const char *rest = text + (text[0] == '*');
    if (text_is(text, "*") ||
        (rest[0] == ':' && parse_port(rest + 1, strlen(rest + 1), &pattern->base.port))) {
        pattern->kind = HOST_ANY;
        return true;
    }
    /* An IPv6 address without a port needs no brackets. */
    return endpoint_parse(text, strlen(text), 0, &pattern->base) ||
           endpoint_set_host(&pattern->base, text, strlen(text));
}

int host_pattern_parse(const char *text, struct host_pattern *pattern, struct error *err)
{
    if (parse_pattern(text, pattern))
        return 0;
    const char *scheme = strstr(text, "://"), *start = scheme ? scheme + 3 : text;
    autofree char *authority = xstrndup(start, strcspn(start, "/?#"));
    const char *at = strrchr(authority, '@'), *host = at ? at + 1 : authority;
    bool is_range = !scheme && strchr(text, '/') && isdigit((unsigned char)strchr(text, '/')[1]);
    /* Not the text itself: a URL may hold a password. */
    if (!is_range && parse_pattern(host, pattern))
        return fail(err, "that is a URL, not a host; write just %s", host);
    return fail(err,
                "'%s' is not a host; write one like example.com, *.example.com, example.com:8443, "
                "192.0.2.1 or [2001:db8::1]:443, with international names as xn--",
                at ? host : text);
}

char *host_pattern_print(const struct host_pattern *pattern)
{
    static const char *const prefixes[] = {
        [HOST_EXACT] = "", [HOST_SUBDOMAINS] = "*.", [HOST_ANY] = "*"};
    return xformat("%s%s", prefixes[pattern->kind], endpoint_print(&pattern->base).text);
}

bool host_pattern_matches(const struct host_pattern *pattern, const struct endpoint *endpoint)
{
    size_t len = strlen(endpoint->host), base = strlen(pattern->base.host);
    if (pattern->base.port && pattern->base.port != endpoint->port)
        return false;
    if (pattern->kind == HOST_SUBDOMAINS)
        return !endpoint->is_address && len > base && endpoint->host[len - base - 1] == '.' &&
               text_ends(endpoint->host, pattern->base.host);
    return pattern->kind == HOST_ANY || text_is(endpoint->host, pattern->base.host);
}

int host_list_add(struct host_list *list, const char *text, struct error *err)
{
    struct host_pattern pattern;
    if (host_pattern_parse(text, &pattern, err) < 0)
        return -1;
    host_list_remove(list, text);
    if (list->count == HOST_LIST_MAX)
        return fail(err, "a list holds at most %d hosts; use wildcards", HOST_LIST_MAX);
    list->items = xresize(list->items, list->count + 1, sizeof(pattern));
    list->items[list->count++] = pattern;
    return 0;
}

void host_list_remove(struct host_list *list, const char *text)
{
    struct host_pattern wanted;
    for (size_t i = parse_pattern(text, &wanted) ? list->count : 0; i-- > 0;) {
        const struct host_pattern *each = &list->items[i];
        if (each->kind == wanted.kind && each->base.port == wanted.base.port &&
            text_is(each->base.host, wanted.base.host))
            list->items[i] = list->items[--list->count];
    }
}

const struct host_pattern *host_list_find(const struct host_list *list,
                                          const struct endpoint *endpoint)
{
    for (size_t i = 0; i < list->count; i++)
        if (host_pattern_matches(&list->items[i], endpoint))
            return &list->items[i];
    return NULL;
}

bool host_list_names(const struct host_list *list, const struct endpoint *address)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].kind == HOST_EXACT && host_pattern_matches(&list->items[i], address))
            return true;
    return false;
}
