/* A filter's output is the same however its input is split, and holds no known value. The first
 * byte picks the rules and the limit, and the second the splits. */
#include "fuzz.h"

#include "session/redact/redact.h"

#include <sys/param.h>

#define KNOWN "0rrery 0r"

enum {
    PADDING = 4000 /* puts the input where the filter starts to drop what it has read */
};

static struct redactor *redactor_of(unsigned kind)
{
    static struct redactor *made[4];
    if (kind && !made[kind]) {
        CLEANUP(redact_rules_free) struct redact_rules rules = {kind & 1, kind & 2, {0}, 0};
        strv_split(&rules.values, KNOWN ",abab,bab\nc,m[x", ',');
        made[kind] = redactor_new(&rules);
    }
    return made[kind];
}

/* `seed` 0: all at once. */
static void run(uint8_t rules, unsigned seed, const struct buf *text, size_t from, struct buf *out)
{
    struct redact_filter *filter = redact_filter_new(redactor_of(rules & 3), rules >> 4 << 2);
    if (filter && (rules & 4))
        redact_filter_for_terminal(filter);
    for (size_t at = 0, random = seed, step; at < text->len; at += step) {
        random = random * 1103515245 + 12345;
        step = !seed ? text->len : at < from ? from : 1 + (random >> 16) % (1 + seed % 32);
        step = MIN(step, text->len - at);
        redact_filter_feed(filter, text->data + at, step, out);
    }
    redact_filter_end(filter, out);
    redact_filter_free(&filter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autobuf struct buf text = {0}, whole = {0}, split = {0}, screen = {0};
    if (size < 2)
        return 0;
    size_t padding = data[0] == 0xf && data[1] >= 0xf0 ? PADDING + (data[1] & 0xfu) * 6 : 0;
    buf_printf(&text, "%*s", (int)padding, "");
    buf_add(&text, data + 2, size - 2);
    run(data[0], 0, &text, padding, &whole);
    run(data[0], data[1] + 1u, &text, padding, &split);
    assert(whole.len == split.len && memcmp(buf_text(&whole), buf_text(&split), whole.len) == 0);
    assert(!(data[0] & 3) || !memmem(buf_text(&whole), whole.len, KNOWN, strlen(KNOWN)));
    if (data[0] == 8 + 3)
        redact_screen(redactor_of(3), text.data, text.len, &screen);
    return 0;
}
