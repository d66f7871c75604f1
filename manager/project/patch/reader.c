#include "project/patch/reader.h"

#include <limits.h>
#include <string.h>

enum {
    /* Room for two paths in which every byte is written as a four-character escape. */
    HEADER_MAX = 2 * 4 * PATH_MAX + 256
};

static void enter_line(struct patch_reader *reader, const char *line)
{
    const char *line_end = memchr(line, '\n', (size_t)(reader->end - line));
    if (!line_end)
        line_end = reader->end;

    reader->line = line;
    reader->len = (size_t)(line_end - line);
    reader->number++;
}

struct patch_reader patch_reader_start(const char *text, size_t len, struct error *err)
{
    struct patch_reader reader = {.end = text + len, .err = err};
    enter_line(&reader, text);
    return reader;
}

void patch_reader_advance(struct patch_reader *reader)
{
    const char *next = reader->line + reader->len;

    /* Step over the newline, which the last line may lack. */
    if (next < reader->end)
        next++;
    enter_line(reader, next);
}

bool patch_reader_at_end(const struct patch_reader *reader)
{
    return reader->line == reader->end;
}

bool patch_reader_starts_with(const struct patch_reader *reader, const char *prefix)
{
    size_t len = strlen(prefix);
    return reader->len >= len && memcmp(reader->line, prefix, len) == 0;
}

bool patch_reader_at_names(const struct patch_reader *reader)
{
    if (!patch_reader_starts_with(reader, "--- "))
        return false;

    struct patch_reader next = *reader;
    patch_reader_advance(&next);
    return patch_reader_starts_with(&next, "+++ ");
}

char *patch_reader_header_value(const struct patch_reader *reader, const char *prefix)
{
    if (!patch_reader_starts_with(reader, prefix))
        return NULL;
    if (reader->len > HEADER_MAX || memchr(reader->line, '\0', reader->len))
        return NULL;

    size_t len = reader->len;
    if (reader->line[len - 1] == '\r')
        len--;
    return xstrndup(reader->line + strlen(prefix), len - strlen(prefix));
}

int patch_reader_fail(const struct patch_reader *reader, const char *reason)
{
    return fail(reader->err, "line %zu of the patch: %s", reader->number, reason);
}
