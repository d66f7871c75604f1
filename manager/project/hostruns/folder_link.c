/* The state directory has a duplicate of each of its links, so that they are found without a search
 * when it is deleted. There are several if the project's folder has been replaced. */
#include "project/hostruns/folder_link.h"

#include "base/files.h"
#include "base/text.h"
#include "project/git/layout.h"
#include "project/hostruns/state.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAME_PREFIX "folder-"

/* Makes the link dangle, so that nothing follows it into the project. */
#define TARGET_PREFIX "path:"

enum {
    STATE_FILES_MAX = 1 << 16
};

/* Returns NULL if there is no folder at `project`. */
static char *name_of_link(const char *project)
{
    autofree char *identity = git_folder_identity(project);

    return identity ? xformat(NAME_PREFIX "%s", identity) : NULL;
}

/* Returns the project's path that a link holds, or NULL. */
static char *read_project(int dir, const char *link)
{
    char target[PATH_MAX] = "";
    if (readlinkat(dir, link, target, sizeof(target) - 1) < 0)
        return NULL;
    if (strncmp(target, TARGET_PREFIX, strlen(TARGET_PREFIX)) != 0)
        return NULL;
    return xstrdup(target + strlen(TARGET_PREFIX));
}

void folder_link_add(int dir, const char *project)
{
    autofree char *name = name_of_link(project);
    if (dir < 0 || !name)
        return;

    autofree char *target = xformat(TARGET_PREFIX "%s", project);
    autofree char *beside = xformat("../%s", name);
    if (symlinkat(target, dir, name) < 0 && errno != EEXIST)
        return;

    /* A hard link is cheaper, but not every file system has them. */
    if (linkat(dir, name, dir, beside, 0) == 0 || errno == EEXIST)
        return;
    if (symlinkat(target, dir, beside) < 0)
        unlinkat(dir, name, 0);
}

void folder_link_remove(int dir, const char *project)
{
    autofree char *name = name_of_link(project);
    if (!name)
        return;

    autofree char *beside = xformat("../%s", name);
    unlinkat(dir, beside, 0);
}

void folder_link_remove_all(int dir)
{
    autostrv struct strv names = {0};
    if (dir < 0 || dir_list(dir, STATE_FILES_MAX, &names) < 0)
        return;

    strv_each (name, &names) {
        autofree char *project = read_project(dir, name);
        if (!project)
            continue;

        /* The link may have followed its folder to another state directory. */
        autofree char *beside = xformat("../%s", name);
        autofree char *linked = read_project(dir, beside);
        if (linked && text_is(linked, project))
            unlinkat(dir, beside, 0);
    }
}

char *folder_link_former_path(const struct places *places, const char *project)
{
    autofree char *name = name_of_link(project);
    if (!name)
        return NULL;

    autofree char *link = xformat("%s/" HOSTRUNS_STATES_DIR "/%s", places->data, name);
    autofree char *former = read_project(AT_FDCWD, link);
    if (!former || text_is(former, project))
        return NULL;

    /* A folder that is mounted at both paths has not moved. */
    autofree char *resolved = realpath(former, NULL);
    autofree char *name_there = name_of_link(former);
    if (resolved && name_there && text_is(resolved, former) && text_is(name_there, name))
        return NULL;
    return xstrdup(former);
}
