#include "tui/filter.h"

#include "base/path.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <wctype.h>

enum {
    FILTER_MAX = 4096
};

/* In UTF-8, each byte after a character's first is 10xxxxxx. */
enum {
    CONTINUATION_TAG_MASK = 0xc0,
    CONTINUATION_TAG = 0x80,
    CONTINUATION_VALUE_MASK = 0x3f,
    CONTINUATION_BITS = 6
};

static void add_utf8(struct buf *out, uint32_t character)
{
    /* By the number of continuation bytes. */
    static const struct {
        uint32_t last_character;
        unsigned char first_byte_tag;
    } forms[] = {{0x7f, 0x00}, {0x7ff, 0xc0}, {0xffff, 0xe0}, {UINT32_MAX, 0xf0}};

    int continuations = 0;
    while (character > forms[continuations].last_character)
        continuations++;

    int shift = continuations * CONTINUATION_BITS;
    buf_add_char(out, (char)(forms[continuations].first_byte_tag | character >> shift));

    for (int i = continuations - 1; i >= 0; i--) {
        shift = i * CONTINUATION_BITS;
        uint32_t bits = character >> shift & CONTINUATION_VALUE_MASK;
        buf_add_char(out, (char)(CONTINUATION_TAG | bits));
    }
}

bool filter_append(struct buf *text, uint32_t character)
{
    if (text->len >= FILTER_MAX)
        return false;

    add_utf8(text, character);
    return true;
}

bool filter_erase_last(struct buf *text)
{
    if (text->len == 0)
        return false;

    size_t start = text->len - 1;
    while ((text->data[start] & CONTINUATION_TAG_MASK) == CONTINUATION_TAG)
        start--;
    buf_truncate(text, start);
    return true;
}

static char *to_lower_case(const char *text)
{
    struct buf lowered = {0};
    size_t len = strlen(text);
    size_t offset = 0;

    while (offset < len) {
        /* A byte that is not UTF-8 becomes a question mark. */
        uint32_t character = '?';
        size_t size = text_decode(text + offset, len - offset, &character);
        offset += size ? size : 1;

        add_utf8(&lowered, towlower(character));
    }
    return buf_take(&lowered);
}

struct filter_query filter_query_make(const char *text, const char *project, const char *home)
{
    struct filter_query query = {.text = to_lower_case(text), .project = project, .home = home};
    strv_split(&query.words, query.text, ' ');
    return query;
}

void filter_query_free(struct filter_query *query)
{
    free(query->text);
    strv_free(&query->words);
}

static bool has_all_words(const char *text, const struct strv *words)
{
    strv_each (word, words) {
        if (!strstr(text, word))
            return false;
    }
    return true;
}

/* With the home folder spelled out, the user's own name would match every box. So it is "~", unless
 * the filter is an absolute path. */
static char *searchable_path(const struct filter_query *query, const char *path)
{
    if (query->text[0] == '/')
        return xstrdup(path);
    return path_abbreviate(path, query->home);
}

enum match_rank filter_match(const struct filter_query *query, const char *name, const char *path,
                             const char *labels)
{
    autofree char *lower_name = to_lower_case(name);
    if (text_is(lower_name, query->text) || text_is(path, query->project))
        return MATCH_EXACT;
    if (text_starts(lower_name, query->text))
        return MATCH_NAME_START;
    if (has_all_words(lower_name, &query->words))
        return MATCH_NAME;

    autofree char *shown_path = searchable_path(query, path);
    autofree char *everything = xformat("%s %s %s", name, shown_path, labels);
    autofree char *lower_everything = to_lower_case(everything);
    if (has_all_words(lower_everything, &query->words))
        return MATCH_ELSEWHERE;
    return MATCH_NONE;
}
