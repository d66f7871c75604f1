/* A filter's output is the same however its input is split, and holds no known value. The first
 * byte of the input picks the rules and the limit, and the second the splits. */
#include "fuzz.h"

#include "session/redact/redact.h"

#include <sys/param.h>

#define KNOWN "0rrery 0r"

/* The first byte. Its high half, times four, is the limit. */
enum {
    WITH_SECRETS = 1,
    WITH_PII = 2,
    RULES_MASK = WITH_SECRETS | WITH_PII,
    ON_TERMINAL = 4,
    AS_SCREEN = 8,
    ALL_OPTIONS = 0xf,
};

enum {
    PADDING = 4000, /* puts the input where the filter starts to discard what it has read */
    PADDED_SEED_MIN = 0xf0,
    UNSPLIT = 0,
};

static struct redactor *redactor_for(unsigned options)
{
    static struct redactor *redactors[RULES_MASK + 1];
    unsigned kind = options & RULES_MASK;

    if (kind != 0 && !redactors[kind]) {
        CLEANUP(redact_rules_free) struct redact_rules rules = {0};

        rules.secrets = kind & WITH_SECRETS;
        rules.pii = kind & WITH_PII;
        strv_split(&rules.values, KNOWN ",abab,bab\nc,m[x", ',');
        redactors[kind] = redactor_new(&rules);
    }
    return redactors[kind];
}

/* Feeds the padding in one piece, and the rest in pieces whose sizes depend on the seed. */
static void run_filter(uint8_t options, unsigned seed, const struct buf *text, size_t padding,
                       struct buf *out)
{
    uint64_t limit = (uint64_t)(options >> 4) * 4;
    struct redact_filter *filter = redact_filter_new(redactor_for(options), limit);
    if (options & ON_TERMINAL)
        redact_filter_for_terminal(filter);

    size_t random = seed;
    size_t at = 0;
    while (at < text->len) {
        random = random * 1103515245 + 12345;

        size_t step = 1 + (random >> 16) % (1 + seed % 32);
        if (seed == UNSPLIT)
            step = text->len;
        else if (at < padding)
            step = padding;

        step = MIN(step, text->len - at);
        redact_filter_feed(filter, text->data + at, step, out);
        at += step;
    }

    redact_filter_end(filter, out);
    redact_filter_free(&filter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    uint8_t options = data[0];
    uint8_t seed = data[1];

    /* Padding is slow, so few inputs get it. */
    size_t padding = 0;
    if (options == ALL_OPTIONS && seed >= PADDED_SEED_MIN)
        padding = PADDING + (size_t)(seed - PADDED_SEED_MIN) * 6;

    autobuf struct buf text = {0};
    buf_printf(&text, "%*s", (int)padding, "");
    buf_add(&text, data + 2, size - 2);

    autobuf struct buf whole = {0};
    autobuf struct buf split = {0};
    run_filter(options, UNSPLIT, &text, padding, &whole);
    run_filter(options, seed + 1u, &text, padding, &split);

    assert(whole.len == split.len);
    assert(memcmp(buf_text(&whole), buf_text(&split), whole.len) == 0);
    if (options & RULES_MASK)
        assert(!memmem(buf_text(&whole), whole.len, KNOWN, strlen(KNOWN)));

    if (options == (AS_SCREEN | RULES_MASK)) {
        autobuf struct buf screen = {0};
        redact_screen(redactor_for(options), text.data, text.len, &screen);
    }
    return 0;
}
