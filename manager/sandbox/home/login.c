/* A box reaches its login through links. An agent that saves by rename puts a file in place of the
 * link, so each start takes such files back, from every box that uses the same login. */
#include "sandbox/home/login.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "registry/project.h"
#include "sandbox/home/agent_home_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Opens the folder in which the agent looks for its login. */
static int open_links(const struct places *places, const struct record *record,
                      const struct agent *agent, int (*open_folder)(int, const char *))
{
    const char *own = json_string(json_get(agent->json, "login"), "folder",
                                  json_string(agent->json, "folder", NULL));
    autofree char *top = own ? registry_path(places, record->id, "home") : xstrdup(record->path);
    autofree char *place =
        own ? xstrdup(own + strlen("~/")) : path_join(".box/profile", agent->name);
    autoclose int dir = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return dir < 0 ? -1 : open_folder(dir, place);
}

/* A link, out of the box's reach, to the login that it last started with. */
static char *marker_path(const struct places *places, const struct record *record,
                         const struct agent *agent)
{
    autofree char *name = xformat("seeded/%s.login", agent->name);
    return registry_path(places, record->id, name);
}

/* A box in a bad state, or one that is hostile, must not keep others from starting. */
static void take_back(const struct places *places, const struct record *record,
                      const struct agent *agent, const struct strv *names, const char *only)
{
    autofree char *marker = marker_path(places, record, agent);
    autofree char *folder = file_link_text(AT_FDCWD, marker);
    if (!folder || (only && !text_is(folder, only)) || !project_is_present(record))
        return;
    autoclose int links = open_links(places, record, agent, dir_open);
    autoclose int login = links < 0 ? -1 : dir_ensure_trusted(folder);
    strv_each (name, names) {
        int64_t written;
        autofree char *inside = path_join(INSIDE_LOGIN, name);
        if (login >= 0 && agent_file_exists(links, name, &written))
            agent_file_relink(links, name, login, inside);
    }
}

static int link_files(const struct places *places, const struct record *record,
                      const struct agent *agent, const struct strv *names, int login,
                      struct error *err)
{
    autoclose int links = open_links(places, record, agent, dir_ensure);
    strv_each (name, names) {
        autofree char *inside = path_join(INSIDE_LOGIN, name);
        if (links < 0 || agent_file_relink(links, name, login, inside) < 0) {
            error_set_errno(err, "cannot link the login %s in the box", name);
            return fail_hint(err, "--new starts the box afresh");
        }
    }
    return 0;
}

int login_prepare(const struct places *places, const struct record *record,
                  const struct agent *agent, const char *folder, struct strv *notices,
                  struct error *err)
{
    autoclose int dir = dir_ensure_trusted(folder);
    if (dir < 0)
        return fail_errno(err, "cannot make the login folder %s", folder);
    autostrv struct strv names = {0};
    json_strings(json_get(agent->json, "login"), "files", &names);
    autorecords struct records all = {0};
    autoclose int lock = registry_lock(places, err);
    if (lock < 0 || registry_list(places, &all, err) < 0)
        return -1;
    /* This box's own file goes to the login that it came from, which may not be the one it gets. */
    for (const struct record *box = all.items; box < all.items + all.count; box++)
        if (box->path)
            take_back(places, box, agent, &names, text_is(box->id, record->id) ? NULL : folder);
    autofree char *marker = marker_path(places, record, agent);
    if (agent_file_link(AT_FDCWD, marker, folder) < 0)
        return registry_fail(places, err);
    if (link_files(places, record, agent, &names, dir, err) < 0)
        return -1;
    return login_import(places, agent, dir, folder, notices, err);
}
