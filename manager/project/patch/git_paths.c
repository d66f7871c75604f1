/* Git guards against Windows' alternative spellings of its own files on every system. Windows
 * ignores case and trailing dots and spaces, splits paths at backslashes too, takes what follows a
 * colon for a stream of the same file, and gives files short names such as GIT~1. */
#include "project/patch/git_paths.h"

#include "base/text.h"

#include <limits.h>
#include <string.h>

enum {
    SHORT_NAME_LENGTH = 8,
    SHORT_NAME_STEM_MAX = 6,
    TEMPORARY_SUFFIX_MAX = 16, /* what git may add to a path while it writes the file */
};

/* Whether Windows sees nothing more of the name in `rest`. */
static bool ends_windows_name(const char *rest)
{
    char next = rest[strspn(rest, ". ")];
    return next == '\0' || strchr("/\\:", next);
}

/* Whether Windows would take the path component at `part` for `name`. */
static bool is_alias_of(const char *part, const char *name)
{
    size_t len = strlen(name);
    return strncasecmp(part, name, len) == 0 && ends_windows_name(part + len);
}

/* A short name is a stem, a tilde and digits, eight characters in all. For .gitmodules the stem is
 * "gitmod", or the start of "gi7eba", which Windows derives from a hash of the name. */
static bool is_short_name_of_gitmodules(const char *part)
{
    size_t stem_len = strcspn(part, "~/");
    if (stem_len > SHORT_NAME_STEM_MAX || part[stem_len] != '~')
        return false;

    size_t digit_count = strspn(part + stem_len + 1, "0123456789");
    if (stem_len + 1 + digit_count != SHORT_NAME_LENGTH)
        return false;
    if (!ends_windows_name(part + SHORT_NAME_LENGTH))
        return false;

    return strncasecmp(part, "gi7eba", stem_len) == 0 ||
           strncasecmp(part, "gitmod", strlen("gitmod")) == 0;
}

static bool is_reserved(const char *part, bool is_link)
{
    if (is_alias_of(part, ".git") || is_alias_of(part, "git~1"))
        return true;

    /* .gitmodules may be a file, but not a link. */
    if (!is_link)
        return false;
    return is_alias_of(part, ".gitmodules") || is_short_name_of_gitmodules(part);
}

enum git_path_verdict git_path_check(const char *path, bool is_link)
{
    const char *part = path;
    char separator = '/'; /* the one before `part` */

    while (*part) {
        bool is_git_dir = text_is(part, ".git") || text_starts(part, ".git/");
        if (is_git_dir && separator == '/')
            return GIT_PATH_IN_GIT_DIR;
        if (is_reserved(part, is_link))
            return GIT_PATH_REFUSED;

        part += strcspn(part, "/\\");
        separator = *part;
        if (separator != '\0')
            part++;
    }

    if (strlen(path) + TEMPORARY_SUFFIX_MAX > PATH_MAX)
        return GIT_PATH_REFUSED;
    return GIT_PATH_ACCEPTED;
}
