#include "programs/proxy/secret.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* A shorter value would match ordinary text. */
enum {
    SCRUBBED_MIN = 8
};

/* Base64 spells the value in three ways, by how many bytes come before it. The letters at either
 * end also hold bits of the neighbours, and are left out. */
static void find_telltales(struct secret *secret)
{
    if (strlen(secret->value) < SCRUBBED_MIN)
        return;
    strv_add(&secret->telltales, secret->value);
    for (size_t before = 0; before < 3; before++) {
        autofree char *shifted = xformat("%*s%s", (int)before, "", secret->value);
        autobuf struct buf encoded = {0};
        size_t first = (before * 8 + 5) / 6, end = strlen(shifted) * 8 / 6;
        text_base64(shifted, strlen(shifted), &encoded);
        strv_add_owned(&secret->telltales, xstrndup(buf_text(&encoded) + first, end - first));
    }
}

int secret_list_load(struct secret_list *list, const cJSON *array, struct error *err)
{
    const cJSON *entry;
    cJSON_ArrayForEach (entry, array) {
        autostrv struct strv hosts = {0};
        list->items = xresize(list->items, list->count + 1, sizeof(struct secret));
        struct secret *secret = &list->items[list->count++];
        *secret = (struct secret){.placeholder = xstrdup(json_string(entry, "placeholder", "")),
                                  .value = xstrdup(json_string(entry, "value", ""))};
        find_telltales(secret);
        if (!*secret->placeholder)
            return fail(err, "a secret has no placeholder");
        json_strings(entry, "hosts", &hosts);
        strv_each (host, &hosts)
            if (host_list_add(&secret->hosts, host, err) < 0)
                return -1;
    }
    return 0;
}

bool secret_list_wants(const struct secret_list *list, const struct endpoint *server)
{
    for (size_t i = 0; i < list->count; i++)
        if (host_list_find(&list->items[i].hosts, server))
            return true;
    return false;
}

static bool replace(const struct secret *secret, const char *bytes, size_t len, size_t *uses,
                    struct buf *out)
{
    size_t size = strlen(secret->placeholder);
    size_t before = *uses;
    for (const char *found;
         *uses < SECRET_USES_MAX && (found = memmem(bytes, len, secret->placeholder, size));
         ++*uses) {
        buf_add(out, bytes, (size_t)(found - bytes));
        buf_add_text(out, secret->value);
        len -= (size_t)(found - bytes) + size;
        bytes = found + size;
    }
    buf_add(out, bytes, len);
    return *uses > before;
}

/* As in "Basic dXNlcjpwYXNz", which git, curl -u and package managers send. */
static void add_word(const struct secret *secret, const char *word, size_t *uses, struct buf *out)
{
    autobuf struct buf decoded = {0}, filled = {0};
    if (text_unbase64(word, &decoded) == 0 &&
        replace(secret, buf_text(&decoded), decoded.len, uses, &filled))
        text_base64(filled.data, filled.len, out);
    else
        replace(secret, word, strlen(word), uses, out);
}

static char *filled_in(const struct secret *secret, const char *value, size_t *uses)
{
    static const char separators[] = " \t,;\"";
    struct buf out = {0};
    while (*value) {
        autofree char *word = xstrndup(value, strcspn(value, separators));
        add_word(secret, word, uses, &out);
        value += strlen(word);
        buf_add(&out, value, strspn(value, separators));
        value += strspn(value, separators);
    }
    return buf_take(&out);
}

/* Headers that frame or route a request, or that servers are known to send back or to show. */
static bool is_unfit(const char *name)
{
    static const char *const unfit[] = {
        "Host",   "Origin",          "Referer",      "User-Agent",   "Content-",
        "Accept", "Access-Control-", "X-Forwarded-", "X-Request-Id", "Transfer-Encoding"};
    for (size_t i = 0; i < COUNT(unfit); i++)
        if (strncasecmp(name, unfit[i], strlen(unfit[i])) == 0)
            return true;
    return false;
}

void secret_list_insert(const struct secret_list *list, const struct endpoint *server,
                        struct http_request *request)
{
    /* TRACE asks for the request back. */
    for (size_t n = 0; n < list->count && !text_is(request->method, "TRACE"); n++) {
        if (!host_list_find(&list->items[n].hosts, server))
            continue;
        for (size_t i = 0, uses = 0; i < request->headers.count; i += 2) {
            char **value = &request->headers.items[i + 1];
            if (is_unfit(request->headers.items[i]))
                continue;
            autofree char *before = *value;
            *value = filled_in(&list->items[n], before, &uses);
        }
    }
}

/* `seen` ends with a copy of the `len` bytes. */
static void overwrite(const char *telltale, const struct buf *seen, char *bytes, size_t len)
{
    size_t size = strlen(telltale), carried = seen->len - len;
    for (const char *found = seen->data;
         (found = memmem(found, seen->len - (size_t)(found - seen->data), telltale, size));
         found += size) {
        size_t at = (size_t)(found - seen->data);
        for (size_t i = at > carried ? at : carried; i < at + size; i++)
            bytes[i - carried] = '*';
    }
}

void secret_list_scrub(const struct secret_list *list, struct buf *tail, char *bytes, size_t len)
{
    size_t longest = 0;
    if (!len)
        return;
    buf_add(tail, bytes, len);
    for (size_t n = 0; n < list->count; n++) {
        strv_each (telltale, &list->items[n].telltales) {
            longest = strlen(telltale) > longest ? strlen(telltale) : longest;
            overwrite(telltale, tail, bytes, len);
        }
    }
    if (tail->len > longest)
        buf_drop(tail, tail->len - longest);
}
