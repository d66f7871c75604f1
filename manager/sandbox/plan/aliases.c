/* secrets_add_aliases: a bind mount shows the same files under a second name. */
#include "sandbox/plan/secrets.h"

#include "base/path.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

struct host_mount {
    const char *device; /* "major:minor" */
    const char *root;   /* within its file system */
    const char *place;
    bool has_twin;
};

/* mountinfo writes space, tab, newline and backslash as \ooo. */
static const char *unescape(char *field)
{
    char *out = field;
    for (const char *in = field; *in; out++) {
        bool octal = in[0] == '\\' && strspn(in + 1, "01234567") >= 3;
        *out = (char)(octal ? (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0') : in[0]);
        in += octal ? 4 : 1;
    }
    *out = '\0';
    return field;
}

static size_t parse(char *text, struct host_mount **mounts)
{
    size_t count = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        char *fields[5] = {0};
        for (size_t i = 0; i < COUNT(fields); i++)
            fields[i] = strsep(&line, " ");
        if (!fields[4])
            continue;
        if (count % 64 == 0)
            *mounts = xresize(*mounts, count + 64, sizeof(**mounts));
        struct host_mount mount = {fields[2], unescape(fields[3]), unescape(fields[4]), false};
        for (size_t i = 0; i < count; i++)
            if (text_is((*mounts)[i].device, mount.device))
                (*mounts)[i].has_twin = mount.has_twin = true;
        (*mounts)[count++] = mount;
    }
    return count;
}

void secrets_add_aliases(struct strv *paths, const char *mountinfo)
{
    autofree char *text = xstrdup(mountinfo);
    autofree struct host_mount *mounts = NULL;
    size_t count = parse(text, &mounts);
    for (size_t n = 0, given = paths->count; n < given; n++) {
        const char *path = paths->items[n];
        const struct host_mount *home = NULL;
        for (size_t i = 0; i < count; i++)
            if (path_within(path, mounts[i].place) &&
                (!home || strlen(mounts[i].place) >= strlen(home->place)))
                home = &mounts[i];
        if (!home || !home->has_twin)
            continue;
        autofree char *on_disk = path_join(home->root, path_below(path, home->place));
        for (const struct host_mount *other = mounts; other < mounts + count; other++) {
            if (other == home || !text_is(other->device, home->device))
                continue;
            const char *rest = path_below(on_disk, other->root);
            autofree char *alias = path_join(other->place, rest ? rest : "");
            if (rest || path_within(other->root, on_disk))
                strv_add_unique(paths, alias);
        }
    }
}
