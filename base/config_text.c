/* One pass checks the structure and copies the tokens, which leaves plain JSON for cJSON. */
#include "base/config_text.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    DEPTH_MAX = 16,
    KEYS_MAX = 4096
};

struct scan {
    const char *at, *end; /* a NUL follows the end */
    unsigned line;
    struct buf plain;
    struct strv *outer_keys;
    struct error *err;
};

static bool skip_word(struct scan *scan, const char *word)
{
    bool found = text_starts(scan->at, word);
    scan->at += found ? strlen(word) : 0;
    return found;
}

static void step(struct scan *scan)
{
    scan->line += *scan->at == '\n' || (*scan->at == '\r' && scan->at[1] != '\n');
    scan->at++;
}

static int skip_blanks(struct scan *scan)
{
    for (;;) {
        unsigned line = scan->line;
        if (isspace((unsigned char)*scan->at)) {
            step(scan);
        } else if (skip_word(scan, "//") || skip_word(scan, "#")) {
            scan->at += strcspn(scan->at, "\r\n");
        } else if (skip_word(scan, "/*")) {
            while (*scan->at && !text_starts(scan->at, "*/"))
                step(scan);
            if (!skip_word(scan, "*/")) {
                scan->line = line;
                return fail(scan->err, "this comment is never closed; end it with */");
            }
        } else if (!skip_word(scan, "\u00a0") && !skip_word(scan, "\ufeff")) {
            return 0;
        }
    }
}

static int unexpected(struct scan *scan, const char *wanted)
{
    if (scan->at == scan->end)
        return fail(scan->err, "the file ends where %s should be", wanted);
    if (*scan->at == '\'' || text_starts(scan->at, "\u201c") || text_starts(scan->at, "\u201d") ||
        text_starts(scan->at, "\u2018"))
        return fail(scan->err, "JSON takes only plain double quotes; replace these with \"");
    if (!*scan->at)
        return fail(scan->err, "a NUL character; save the file as UTF-8 text");
    size_t len = strcspn(scan->at + 1, " \t\r\n,:]}") + 1;
    return fail(scan->err, "expected %s, but found %.*s", wanted, len > 40 ? 40 : (int)len,
                scan->at);
}

static size_t escape_length(const char *at)
{
    if (at[1] == 'u')
        return strspn(at + 2, "0123456789abcdefABCDEF") >= 4 && !text_starts(at, "\\u0000") ? 6 : 0;
    return at[1] && strchr("\"\\/bfnrt", at[1]) ? 2 : 0;
}

static int scan_string(struct scan *scan)
{
    const char *start = scan->at++;
    for (size_t size; *scan->at != '"'; scan->at += size) {
        uint32_t c = 0;
        size = text_decode(scan->at, (size_t)(scan->end - scan->at), &c);
        if (size == 0 && scan->at < scan->end)
            return fail(scan->err, "this text is not UTF-8; save the file as UTF-8");
        if (c == '\n' || c == '\r' || c == 0)
            return fail(scan->err, "this string has no closing quote");
        if (c == '\\' && !(size = escape_length(scan->at)))
            return fail(scan->err, "a backslash that escapes nothing; write it twice, as \\\\");
    }
    scan->at++;
    buf_add(&scan->plain, start, (size_t)(scan->at - start));
    return 0;
}

static int scan_key(struct scan *scan, struct strv *seen, int depth)
{
    size_t start = scan->plain.len;
    if (*scan->at != '"')
        return unexpected(scan, "a key in double quotes");
    if (scan_string(scan) < 0)
        return -1;
    autofree char *key = xstrndup(scan->plain.data + start + 1, scan->plain.len - start - 2);
    if (strv_has(seen, key))
        return fail(scan->err, "the key \"%s\" appears twice; merge the two", key);
    if (seen->count == KEYS_MAX)
        return fail(scan->err, "an object holds at most %d keys", KEYS_MAX);
    strv_add(seen, key);
    if (depth == 0)
        strv_add_owned(scan->outer_keys, xformat("%s=%u", key, scan->line));
    if (skip_blanks(scan) < 0)
        return -1;
    buf_add_char(&scan->plain, ':');
    return skip_word(scan, ":") ? skip_blanks(scan) : unexpected(scan, "a colon after the key");
}

static int scan_value(struct scan *scan, int depth);

static int scan_members(struct scan *scan, int depth)
{
    autostrv struct strv seen = {0};
    bool object = *scan->at == '{';
    const char *close = object ? "}" : "]";
    if (depth == DEPTH_MAX)
        return fail(scan->err, "this is nested more than %d deep", DEPTH_MAX);
    buf_add_char(&scan->plain, *scan->at++);
    for (bool first = true; skip_blanks(scan) == 0; first = false) {
        if (skip_word(scan, close)) {
            buf_add_text(&scan->plain, close);
            return 0;
        }
        buf_add_text(&scan->plain, first ? "" : ",");
        if ((object && scan_key(scan, &seen, depth) < 0) || scan_value(scan, depth + 1) < 0)
            return -1;
        unsigned line = scan->line;
        if (skip_blanks(scan) < 0)
            return -1;
        if (!skip_word(scan, ",") && *scan->at != *close) {
            scan->line = line;
            return unexpected(scan, object ? "a comma or }" : "a comma or ]");
        }
    }
    return -1;
}

static int scan_value(struct scan *scan, int depth)
{
    const char *start = scan->at;
    if (*start == '{' || *start == '[')
        return scan_members(scan, depth);
    if (*start == '"')
        return scan_string(scan);
    if (isdigit((unsigned char)start[*start == '-']))
        scan->at += strspn(start, "0123456789+-.eE");
    else if (!skip_word(scan, "true") && !skip_word(scan, "false") && !skip_word(scan, "null"))
        return unexpected(scan, "a value (text in double quotes, a number, true or false)");
    autofree char *word = xstrndup(start, (size_t)(scan->at - start));
    autojson cJSON *check = cJSON_ParseWithOpts(word, NULL, true);
    buf_add_text(&scan->plain, word);
    return check ? 0 : fail(scan->err, "%s is not a number", word);
}

static int scan_file(struct scan *scan)
{
    if (text_starts(scan->at, "\xff\xfe") || text_starts(scan->at, "\xfe\xff") ||
        (scan->end - scan->at > 1 && (!scan->at[0] || !scan->at[1])))
        return fail(scan->err, "this is UTF-16 or UTF-32; save the file as UTF-8");
    if (skip_blanks(scan) < 0)
        return -1;
    if (scan->at == scan->end) {
        buf_add_text(&scan->plain, "{}");
        return 0;
    }
    if (*scan->at != '{')
        return unexpected(scan, "an object in { }");
    if (scan_members(scan, 0) < 0 || skip_blanks(scan) < 0)
        return -1;
    return scan->at == scan->end ? 0 : unexpected(scan, "nothing after the closing }");
}

int config_text_parse(const char *name, const struct buf *bytes, struct config_text *config,
                      struct error *err)
{
    autoconfig struct config_text made = {.name = xstrdup(name)};
    struct scan scan = {buf_text(bytes), buf_text(bytes) + bytes->len, 1, {0}, &made.keys, err};
    int result = scan_file(&scan);
    autobuf struct buf plain = scan.plain;
    if (result < 0)
        return fail_in(err, "%s:%u", name, scan.line);
    if (!(made.json = json_parse(buf_text(&plain), plain.len, err)))
        return fail_in(err, "%s", name);
    *config = made;
    made = (struct config_text){0};
    return 0;
}

int config_text_load(const char *path, struct config_text *config, struct error *err)
{
    autobuf struct buf bytes = {0};
    struct stat info;
    if (file_read_trusted(path, CONFIG_SIZE_MAX, &bytes) == 0)
        return config_text_parse(path, &bytes, config, err);
    if (errno == EFBIG)
        return fail(err, "%s is over 1 MiB; use globs or folders to shorten it", path);
    if (errno != ENOENT && errno != ENOTDIR)
        return fail_errno(err, "cannot read %s", path);
    /* Rules that the user has written must not drop out unnoticed. */
    return lstat(path, &info) == 0 ? fail(err, "%s is a link to nothing; mend or remove it", path)
                                   : 0;
}

int config_text_blame(const struct config_text *config, const char *key, struct error *err)
{
    const char *line = strv_get(&config->keys, key);
    return fail_in(err, "%s%s%s", config->name, line ? ":" : "", line ? line : "");
}

void config_text_free(struct config_text *config)
{
    free(config->name);
    cJSON_Delete(config->json);
    strv_free(&config->keys);
    *config = (struct config_text){0};
}

void config_text_list(const char *config_folder, const char *folder, struct strv *names)
{
    autofree char *path = path_join(config_folder, folder);
    autoclose int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    autostrv struct strv files = {0};
    if (dir >= 0)
        dir_list(dir, KEYS_MAX, &files);
    strv_each (file, &files) {
        autofree char *name = xstrndup(file, strcspn(file, "."));
        if (*name && text_is(file + strlen(name), ".json"))
            strv_add_unique(names, name);
    }
}
