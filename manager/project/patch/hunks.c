#include "project/patch/hunks.h"

#include "project/patch/lines.h"

#include <string.h>
#include <sys/param.h>

enum {
    CONTEXT = 3,
    STORED_BLOCK_MAX = 0xffff,
    ADLER_MODULUS = 65521,
    BYTES_PER_LINE = 52
};

/* A line of each side. */
struct place {
    size_t before, after;
};

struct texts {
    struct lines before, after;
};

static size_t run_of(const struct lines *lines, size_t from, bool changed)
{
    size_t end = from;
    while (end < lines->count && lines->changed[end] == changed)
        end++;
    return end - from;
}

/* Steps both sides together: one side's run alone may be far longer, and be walked many times. */
static size_t common_run(const struct texts *texts, struct place at)
{
    size_t count = 0;
    while (at.before + count < texts->before.count && at.after + count < texts->after.count &&
           !texts->before.changed[at.before + count] && !texts->after.changed[at.after + count])
        count++;
    return count;
}

static struct place moved(struct place place, size_t count)
{
    return (struct place){place.before + count, place.after + count};
}

static bool is_end(const struct texts *texts, struct place at)
{
    return at.before == texts->before.count && at.after == texts->after.count;
}

/* From a change on, past all whose contexts touch, and past the last context. */
static struct place hunk_end(const struct texts *texts, struct place at)
{
    for (;;) {
        at.before += run_of(&texts->before, at.before, true);
        at.after += run_of(&texts->after, at.after, true);
        size_t common = common_run(texts, at);
        if (common > CONTEXT + CONTEXT || is_end(texts, moved(at, common)))
            return moved(at, MIN(common, CONTEXT));
        at = moved(at, common);
    }
}

static void add_range(char sign, size_t start, size_t count, struct buf *out)
{
    buf_printf(out, " %c%zu", sign, count ? start + 1 : start);
    if (count != 1)
        buf_printf(out, ",%zu", count);
}

static void add_line(char sign, const struct lines *lines, size_t at, struct buf *out)
{
    buf_add_char(out, sign);
    buf_add(out, lines->text + lines->starts[at], lines->starts[at + 1] - lines->starts[at]);
    if (out->data[out->len - 1] != '\n')
        buf_add_text(out, "\n\\ No newline at end of file\n");
}

static void add_hunk(const struct texts *texts, struct place at, struct place end, struct buf *out)
{
    buf_add_text(out, "@@");
    add_range('-', at.before, end.before - at.before, out);
    add_range('+', at.after, end.after - at.after, out);
    buf_add_text(out, " @@\n");
    while (at.before < end.before || at.after < end.after) {
        if (at.before < end.before && texts->before.changed[at.before]) {
            add_line('-', &texts->before, at.before++, out);
        } else if (at.after < end.after && texts->after.changed[at.after]) {
            add_line('+', &texts->after, at.after++, out);
        } else {
            add_line(' ', &texts->before, at.before, out);
            at = moved(at, 1);
        }
    }
}

static bool split_text(const struct buf *contents, struct lines *lines)
{
    const char *text = buf_text(contents);
    return strlen(text) == contents->len && lines_split(text, contents->len, lines);
}

static void texts_free(struct texts *texts)
{
    lines_free(&texts->before);
    lines_free(&texts->after);
}

bool hunks_of_text(const struct buf *before, const struct buf *after, struct buf *out)
{
    CLEANUP(texts_free) struct texts texts = {0};
    if (!split_text(before, &texts.before) || !split_text(after, &texts.after))
        return false;
    lines_compare(&texts.before, &texts.after);
    for (struct place at = {0, 0};;) {
        size_t common = common_run(&texts, at);
        if (is_end(&texts, moved(at, common)))
            return true;
        struct place end = hunk_end(&texts, moved(at, common));
        add_hunk(&texts, moved(at, common - MIN(common, CONTEXT)), end, out);
        at = end;
    }
}

/* A zlib stream (RFC 1950) of stored blocks, which spares every start of box a library. */
static void add_zlib(const struct buf *contents, struct buf *out)
{
    const uint8_t *bytes = (const uint8_t *)buf_text(contents);
    uint64_t sum = 1, sum_of_sums = 0;
    size_t left = contents->len;
    buf_add_text(out, "\x78\x01");
    do {
        size_t len = MIN(left, STORED_BLOCK_MAX);
        uint8_t header[] = {len == left, len & 0xff, len >> 8, ~len & 0xff, ~len >> 8 & 0xff};
        buf_add(out, header, sizeof(header));
        buf_add(out, bytes, len);
        for (left -= len; len--; sum_of_sums += sum)
            sum += *bytes++;
        sum %= ADLER_MODULUS;
        sum_of_sums %= ADLER_MODULUS;
    } while (left);
    uint8_t check[] = {sum_of_sums >> 8, sum_of_sums & 0xff, sum >> 8, sum & 0xff};
    buf_add(out, check, sizeof(check));
}

/* A letter for the length, then five digits for each four bytes. */
static void add_base85_line(const uint8_t *bytes, size_t len, struct buf *out)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                 "!#$%&()*+-;<=>?@^_`{|}~";
    buf_add_char(out, (char)(len <= 26 ? 'A' + len - 1 : 'a' + len - 27));
    for (size_t at = 0; at < len; at += 4) {
        char group[5];
        uint32_t value = 0;
        for (size_t i = at; i < at + 4; i++)
            value = value << 8 | (i < len ? bytes[i] : 0);
        for (size_t i = sizeof(group); i-- > 0; value /= 85)
            group[i] = digits[value % 85];
        buf_add(out, group, sizeof(group));
    }
    buf_add_char(out, '\n');
}

static void add_literal(const struct buf *contents, struct buf *out)
{
    autobuf struct buf packed = {0};
    add_zlib(contents, &packed);
    buf_printf(out, "literal %zu\n", contents->len);
    for (size_t at = 0; at < packed.len; at += BYTES_PER_LINE)
        add_base85_line((const uint8_t *)packed.data + at, MIN(packed.len - at, BYTES_PER_LINE),
                        out);
    buf_add_char(out, '\n');
}

void hunks_of_bytes(const struct buf *before, const struct buf *after, struct buf *out)
{
    buf_add_text(out, "GIT binary patch\n");
    add_literal(after, out);
    add_literal(before, out);
}
