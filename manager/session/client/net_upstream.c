/* HTTPS_PROXY, HTTP_PROXY and NO_PROXY of the user, for the proxy's configuration. */
#include "session/client/network.h"

#include "base/text.h"
#include "session/net/hosts.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char *variable(const char *lower, const char *upper)
{
    const char *value = getenv(lower);
    value = value && *value ? value : getenv(upper);
    return value && *value ? value : NULL;
}

static char *basic_credentials(const char *text, size_t len)
{
    autobuf struct buf plain = {0}, header = {0};
    for (size_t i = 0; i < len; i++) {
        bool escape = text[i] == '%' && i + 2 < len && isxdigit((unsigned char)text[i + 1]) &&
                      isxdigit((unsigned char)text[i + 2]);
        buf_add_char(&plain, (char)(escape ? strtol((char[]){text[i + 1], text[i + 2], 0}, NULL, 16)
                                           : text[i]));
        i += escape ? 2 : 0;
    }
    buf_add_text(&plain, memchr(text, ':', len) ? "" : ":");
    buf_add_text(&header, "Basic ");
    text_base64(plain.data, plain.len, &header);
    return buf_take(&header);
}

static int add_proxy(cJSON *config, const char *key, const char *lower, const char *upper,
                     struct error *err)
{
    const char *url = variable(lower, upper);
    struct endpoint at;
    if (!url)
        return 0;
    const char *start = strncasecmp(url, "http://", 7) == 0 ? url + 7 : url;
    const char *sign = strrchr(start, '@'), *host = sign ? sign + 1 : start;
    if (strstr(start, "://") || !endpoint_parse(host, strcspn(host, "/"), 80, &at))
        return fail(err,
                    "a filtered box can only go through a proxy like http://HOST:PORT; set %s so, "
                    "or unset it",
                    url == getenv(lower) ? lower : upper);
    cJSON *proxy = cJSON_AddObjectToObject(config, key);
    autofree char *credentials = sign ? basic_credentials(start, (size_t)(sign - start)) : NULL;
    json_set_string(proxy, "at", endpoint_print(&at).text);
    json_set_string(proxy, "credentials", credentials);
    return 0;
}

int network_add_upstream(cJSON *config, struct error *err)
{
    const char *list = variable("no_proxy", "NO_PROXY");
    autofree char *words = xstrdup(list ? list : "");
    autostrv struct strv bypass = {0};
    struct host_pattern pattern;
    /* A name takes in its subdomains. What is not a host, such as a range, is passed over. */
    for (char *rest, *word = strtok_r(words, ", \t", &rest); word;
         word = strtok_r(NULL, ", \t", &rest)) {
        word += text_starts(word, "*.") ? 2 : word[0] == '.';
        if (host_pattern_parse(word, &pattern, err) < 0)
            continue;
        strv_add(&bypass, word);
        if (pattern.kind == HOST_EXACT && !pattern.base.is_address)
            strv_add_owned(&bypass, xformat("*.%s", word));
    }
    json_set_strings(config, "bypass", &bypass);
    return add_proxy(config, "upstream", "https_proxy", "HTTPS_PROXY", err) < 0
               ? -1
               : add_proxy(config, "http_upstream", "http_proxy", "HTTP_PROXY", err);
}
