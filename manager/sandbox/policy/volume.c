#include "sandbox/policy/volume.h"

#include "base/path.h"
#include "base/text.h"
#include "sandbox/policy/inside.h"

#include <stdlib.h>
#include <string.h>

static bool is_absolute_or_in_home(const char *path)
{
    return path[0] == '/' || path_within(path, "~");
}

int volume_parse(const char *text, struct volume *volume, struct error *err)
{
    /* Cut off the mode, which leaves SRC:DST. */
    autofree char *paths = xstrdup(text);
    bool writable = text_ends(paths, ":rw");
    if (writable || text_ends(paths, ":ro"))
        paths[strlen(paths) - strlen(":ro")] = '\0';

    /* Split at the last colon: the source may hold colons, and the target may not. */
    const char *colon = strrchr(paths, ':');
    if (!colon || colon == paths || !is_absolute_or_in_home(colon + 1))
        return fail(err, "'%s' is not SRC:DST[:ro|rw] with an absolute DST, like ~/data:/data:rw",
                    text);

    autofree char *target = path_expand(colon + 1, INSIDE_HOME, "/");
    *volume = (struct volume){
        .source = xstrndup(paths, (size_t)(colon - paths)),
        .target = path_clean(target),
        .writable = writable,
    };
    return 0;
}

char *volume_print(const char *source, const struct volume *volume)
{
    return xformat("%s:%s:%s", source, volume->target, volume->writable ? "rw" : "ro");
}

void volume_free(struct volume *volume)
{
    free(volume->source);
    free(volume->target);
}
