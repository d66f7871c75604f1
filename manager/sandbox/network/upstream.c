#include "sandbox/network/upstream.h"

#include "base/text.h"
#include "session/net/hosts.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SCHEME "http://"

enum {
    HTTP_PORT = 80
};

/* These variables have two spellings, and the lower-case one wins. Returns the name of the one that
 * is set and not empty, or NULL. */
static const char *choose_variable(const char *lower, const char *upper)
{
    const char *names[] = {lower, upper};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *value = getenv(names[i]);
        if (value && *value)
            return names[i];
    }
    return NULL;
}

static void percent_decode(const char *text, size_t len, struct buf *out)
{
    for (size_t i = 0; i < len; i++) {
        bool is_escape = text[i] == '%' && i + 2 < len && isxdigit((unsigned char)text[i + 1]) &&
                         isxdigit((unsigned char)text[i + 2]);
        if (!is_escape) {
            buf_add_char(out, text[i]);
            continue;
        }

        char digits[] = {text[i + 1], text[i + 2], '\0'};
        buf_add_char(out, (char)strtol(digits, NULL, 16));
        i += 2;
    }
}

/* Turns the USER:PASSWORD of a URL into the value of a Proxy-Authorization header. */
static char *basic_credentials(const char *text, size_t len)
{
    autobuf struct buf plain = {0};
    percent_decode(text, len, &plain);
    if (!memchr(text, ':', len))
        buf_add_char(&plain, ':');

    autobuf struct buf header = {0};
    buf_add_text(&header, "Basic ");
    text_base64(plain.data, plain.len, &header);
    return buf_take(&header);
}

/* Parses the variable, unless that is NULL, as [http://][USER:PASSWORD@]HOST[:PORT][/]. */
static int add_proxy(cJSON *config, const char *key, const char *variable, struct error *err)
{
    const char *url = variable ? getenv(variable) : NULL;
    if (!url)
        return 0;
    if (strncasecmp(url, SCHEME, strlen(SCHEME)) == 0)
        url += strlen(SCHEME);

    const char *host = url;
    autofree char *credentials = NULL;
    const char *at_sign = strrchr(url, '@');
    if (at_sign) {
        credentials = basic_credentials(url, (size_t)(at_sign - url));
        host = at_sign + 1;
    }

    struct endpoint endpoint;
    if (strstr(url, "://") || !endpoint_parse(host, strcspn(host, "/"), HTTP_PORT, &endpoint))
        return fail(err,
                    "a filtered box can only go through a proxy like http://HOST:PORT; set %s so, "
                    "or unset it",
                    variable);

    cJSON *proxy = cJSON_AddObjectToObject(config, key);
    json_set_string(proxy, "at", endpoint_print(&endpoint).text);
    json_set_string(proxy, "credentials", credentials);
    return 0;
}

/* In NO_PROXY a name stands for its subdomains too. What is no host, such as a range of addresses,
 * is skipped. */
static void add_bypassed_host(const char *word, struct strv *patterns)
{
    if (text_starts(word, "*."))
        word += strlen("*.");
    else if (text_starts(word, "."))
        word += strlen(".");

    struct host_pattern pattern;
    struct error unused;
    if (host_pattern_parse(word, &pattern, &unused) < 0)
        return;

    strv_add(patterns, word);
    if (pattern.kind == HOST_EXACT && !pattern.base.is_address)
        strv_add_owned(patterns, xformat("*.%s", word));
}

static void add_bypass_list(cJSON *config)
{
    static const char separators[] = ", \t";
    const char *variable = choose_variable("no_proxy", "NO_PROXY");
    const char *list = variable ? getenv(variable) : NULL;
    autofree char *copy = xstrdup(list ? list : "");

    autostrv struct strv patterns = {0};
    char *rest;
    char *word = strtok_r(copy, separators, &rest);
    while (word) {
        add_bypassed_host(word, &patterns);
        word = strtok_r(NULL, separators, &rest);
    }
    json_set_strings(config, "bypass", &patterns);
}

int upstream_add_proxies(cJSON *config, struct error *err)
{
    add_bypass_list(config);

    if (add_proxy(config, "upstream", choose_variable("https_proxy", "HTTPS_PROXY"), err) < 0)
        return -1;
    return add_proxy(config, "http_upstream", choose_variable("http_proxy", "HTTP_PROXY"), err);
}
