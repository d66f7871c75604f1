#include "sandbox/policy/net_values.h"

#include "base/text.h"
#include "session/net/hosts.h"

#include <string.h>

bool net_is_switch(const char *value)
{
    return text_is(value, "true") || text_is(value, "false");
}

bool net_is_host(const char *value)
{
    return !net_is_switch(value) && !text_is(value, NET_EMPTY_LIST);
}

char *net_normalize_host(const char *value, struct error *err)
{
    struct host_pattern pattern;
    if (host_pattern_parse(value, &pattern, err) < 0)
        return NULL;

    /* A host named "true" or "false" would be taken for the switch. */
    autofree char *standard = host_pattern_print(&pattern);
    if (net_is_switch(standard)) {
        error_set(err, "'%s' is not a host; --net gives the host's network, and --no-net none",
                  value);
        return NULL;
    }
    return TAKE(standard);
}

bool net_matches_every_host(const char *pattern)
{
    return pattern[0] == '*' && pattern[1] != '.';
}

static int fail_port(const char *value, bool paired, struct error *err)
{
    const char *examples = "5432";
    if (paired)
        examples = "3000, 8080:3000 (the host's first), or 0:3000 for any free one";
    return fail(err, "'%s' is not a port; write one like %s", value, examples);
}

int net_parse_ports(const char *value, bool paired, uint16_t *host_port, uint16_t *box_port,
                    struct error *err)
{
    autofree char *host_text = xstrdup(value);
    const char *box_text = host_text;
    char *colon = strchr(host_text, ':');
    if (paired && colon) {
        *colon = '\0';
        box_text = colon + 1;
    }

    /* On the host, 0 asks for any free port. In the box it means nothing. */
    uint64_t host_number;
    if (!text_number(host_text, UINT16_MAX, &host_number))
        return fail_port(value, paired, err);

    uint64_t box_number;
    if (!text_number(box_text, UINT16_MAX, &box_number) || box_number == 0)
        return fail_port(value, paired, err);

    *host_port = (uint16_t)host_number;
    *box_port = (uint16_t)box_number;
    return 0;
}
