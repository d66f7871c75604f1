/* The box that a command means which only looks, and so must work before there is one. */
#include "cli/cli.h"

#include "registry/project.h"

#include <errno.h>

int preview_record(struct cli *cli, struct record *record)
{
    if (cli->flags[FLAG_BOX])
        return target_open(cli, ".", false, record);
    autofree char *here = places_folder(&cli->places, ".", &cli->err);
    autofree char *project = here ? project_search(&cli->places, here) : NULL;
    const char *refusal = here && !project ? places_refusal(&cli->places, here) : NULL;
    if (refusal)
        return fail(&cli->err, "%s %s; go to a project, or pick a box with -b NAME", here, refusal);
    if (!here)
        return -1;
    if (project && target_claim(cli, project, false, record) == 0)
        return 0;
    if (project && cli->err.code != EEXIST && cli->err.code != ENOENT)
        return -1;
    *record = (struct record){.id = "NEW", .path = xstrdup(project ? project : here)};
    return 0;
}
