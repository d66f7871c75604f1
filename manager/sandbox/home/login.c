/* A box reaches its login files through links. An agent that saves by renaming puts a file in place
 * of the link, where other boxes do not see it. So each start collects such files, from every box
 * that uses the same login. */
#include "sandbox/home/login.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "registry/project.h"
#include "sandbox/home/agent_home_files.h"
#include "sandbox/home/login_import.h"

#include <fcntl.h>
#include <string.h>

struct login_setup {
    const struct places *places;
    const struct agent *agent;
    const char *folder;       /* the login that the starting box gets */
    const struct strv *files; /* the names of the agent's login files */
};

/* Opens the folder of a box in which the agent looks for its login files, and so finds the links.
 * `open_below` is dir_open or dir_ensure. */
static int open_link_folder(const struct login_setup *setup, const struct record *box,
                            int (*open_below)(int dir, const char *path))
{
    const cJSON *json = setup->agent->json;
    const char *in_home = json_string(json_get(json, "login"), "folder", NULL);
    if (!in_home)
        in_home = json_string(json, "folder", NULL);

    /* The box controls everything below `top`, so links are followed only up to there. */
    autofree char *top = NULL;
    autofree char *relative = NULL;
    if (in_home) {
        top = registry_path(setup->places, box->id, "home");
        relative = xstrdup(in_home + strlen("~/"));
    } else {
        top = xstrdup(box->path);
        relative = path_join(".box/profile", setup->agent->name);
    }

    autoclose int top_dir = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (top_dir < 0)
        return -1;
    return open_below(top_dir, relative);
}

/* The marker is a link, out of the box's reach, to the login that the box last started with. */
static char *marker_path(const struct login_setup *setup, const struct record *box)
{
    autofree char *name = xformat("seeded/%s.login", setup->agent->name);
    return registry_path(setup->places, box->id, name);
}

/* Moves the login files that a box has saved to `folder`, and restores its links. Errors are
 * ignored: a box that is broken or hostile must not keep others from starting. */
static void collect_from_box(const struct login_setup *setup, const struct record *box,
                             const char *folder)
{
    if (!project_is_present(box))
        return;

    autoclose int link_dir = open_link_folder(setup, box, dir_open);
    if (link_dir < 0)
        return;

    autoclose int login_dir = dir_ensure_trusted(folder);
    if (login_dir < 0)
        return;

    strv_each (name, setup->files) {
        autofree char *target = path_join(INSIDE_LOGIN, name);
        if (agent_file_is_regular(link_dir, name))
            agent_file_relink(link_dir, name, login_dir, target);
    }
}

static int collect_saved_files(const struct login_setup *setup, const struct record *starting,
                               struct error *err)
{
    autorecords struct records boxes = {0};
    if (registry_list(setup->places, &boxes, err) < 0)
        return -1;

    for (size_t i = 0; i < boxes.count; i++) {
        const struct record *box = &boxes.items[i];
        if (!box->path)
            continue;

        autofree char *marker = marker_path(setup, box);
        autofree char *last_folder = file_link_text(AT_FDCWD, marker);
        if (!last_folder)
            continue;

        /* The starting box may be changing to another login. Its files still go to the login that
         * they came from. */
        if (text_is(last_folder, setup->folder) || text_is(box->id, starting->id))
            collect_from_box(setup, box, last_folder);
    }
    return 0;
}

static int fail_to_link(const char *name, struct error *err)
{
    error_set_errno(err, "cannot link the login %s in the box", name);
    return fail_hint(err, "--new starts the box afresh");
}

static int link_files(const struct login_setup *setup, const struct record *box, int login_dir,
                      struct error *err)
{
    autoclose int link_dir = open_link_folder(setup, box, dir_ensure);

    strv_each (name, setup->files) {
        if (link_dir < 0)
            return fail_to_link(name, err);

        autofree char *target = path_join(INSIDE_LOGIN, name);
        if (agent_file_relink(link_dir, name, login_dir, target) < 0)
            return fail_to_link(name, err);
    }
    return 0;
}

int login_prepare(const struct places *places, const struct record *record,
                  const struct agent *agent, const char *folder, struct strv *notices,
                  struct error *err)
{
    autoclose int login_dir = dir_ensure_trusted(folder);
    if (login_dir < 0)
        return fail_errno(err, "cannot make the login folder %s", folder);

    autostrv struct strv files = {0};
    json_strings(json_get(agent->json, "login"), "files", &files);
    struct login_setup setup = {
        .places = places,
        .agent = agent,
        .folder = folder,
        .files = &files,
    };

    /* Boxes that start at the same time share the login, and so take turns. */
    autoclose int lock = registry_lock(places, err);
    if (lock < 0)
        return -1;

    if (collect_saved_files(&setup, record, err) < 0)
        return -1;

    autofree char *marker = marker_path(&setup, record);
    if (agent_file_link(AT_FDCWD, marker, folder) < 0)
        return registry_fail(places, err);

    if (link_files(&setup, record, login_dir, err) < 0)
        return -1;
    return login_import(places, agent, login_dir, folder, notices, err);
}
