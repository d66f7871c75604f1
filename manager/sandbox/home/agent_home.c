/* An agent finds its settings in one folder. Those that may hold keys lie in the box's home, the
 * others in the project's .box, and links bring them together. */
#include "sandbox/home/agent_home.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "registry/project.h"
#include "sandbox/agent/sealed.h"
#include "sandbox/home/agent_home_files.h"
#include "sandbox/home/login.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct seeding {
    const struct places *places;
    const struct record *record;
    const struct agent *agent;
    char *host;         /* the agent's folder on the host, or NULL */
    char *place;        /* of `profile`, below .box */
    char *secret_place; /* of the settings that may hold keys, below the box's home */
    int profile;        /* in the project */
    int folder;         /* where the agent looks: the one or the other */
    int originals;      /* what was last copied or linked, out of the box's reach */
    struct strv *notices;
    bool sealed;
};

static int cannot_use(const struct seeding *seeding, int dir, const char *name, struct error *err)
{
    autofree char *inner = path_join(seeding->place, name);
    if (dir == seeding->profile)
        return project_fail(seeding->record->path, inner, err);
    error_set_errno(err, "cannot write " INSIDE_HOME "/%s/%s in the box's home",
                    seeding->secret_place, name);
    return fail_hint(err, "--new starts the box afresh");
}

/* Copies the host's file, and copies it again when that changes while the box's has not. */
static int seed(const struct seeding *seeding, int dir, const char *name)
{
    /* What may hold the user's keys is not for a tenant, which gets only the defaults. */
    bool from_host = !seeding->places->tenant || dir == seeding->profile;
    const cJSON *edit = json_get(json_get(seeding->agent->json, "edit"), name);
    autofree char *source = from_host ? agent_host_path(edit, "from", seeding->places) : NULL;
    if (from_host && !source && seeding->host)
        source = path_join(seeding->host, name);
    autobuf struct buf fresh = {0};
    bool found = source && file_read_trusted(source, AGENT_FILE_MAX, &fresh) == 0;
    if (source && !found && errno != ENOENT && errno != ENOTDIR) {
        strv_add_owned(seeding->notices, xformat("not copied: %s: %s", source, strerror(errno)));
        return 0;
    }
    if (!found)
        buf_add_text(&fresh, json_string(edit, "text", json_get(edit, "defaults") ? "{}" : ""));
    if (!found && !fresh.len)
        return agent_file_seed(dir, seeding->originals, name, NULL);
    struct error err;
    if (agent_file_edit(edit, source ? source : name, &fresh, &err) < 0) {
        strv_add_owned(seeding->notices, xformat("not copied: %s", err.text));
        return 0;
    }
    return agent_file_seed(dir, seeding->originals, name, &fresh);
}

/* Seeds the files under `key` in `dir`, which the box sees as `inside`. */
static int seed_all(const struct seeding *seeding, const char *key, int dir, const char *inside,
                    struct error *err)
{
    autostrv struct strv names = {0};
    json_strings(seeding->agent->json, key, &names);
    strv_each (name, &names) {
        autofree char *target = path_join(inside, name);
        if (dir != seeding->folder && agent_file_relink(seeding->folder, name, dir, target) < 0)
            return cannot_use(seeding, seeding->folder, name, err);
        if (seed(seeding, dir, name) < 0)
            return cannot_use(seeding, dir, name, err);
    }
    return 0;
}

/* Links to the host's add-ons, or no longer, unless the box has a folder or link of its own. */
static int share(const struct seeding *seeding, const char *name, const char *inside)
{
    autofree char *now = file_link_text(seeding->folder, name);
    autofree char *made = file_link_text(seeding->originals, name);
    if (now && !text_is(now, made) && !text_is(now, inside))
        return 0;
    if (!inside)
        return now ? unlinkat(seeding->folder, name, 0) : 0;
    return agent_file_link(seeding->folder, name, inside) < 0
               ? -1
               : agent_file_link(seeding->originals, name, inside);
}

static const char *sessions_place(bool sealed)
{
    return sealed ? "sessions/" SEALED_STATE : "sessions";
}

/* Links the files under `key` to those that each start makes anew, whatever the last run left. */
static int link_sealed(int dir, const cJSON *object, const char *key, const char *inside,
                       struct error *err)
{
    autostrv struct strv names = {0};
    json_strings(object, key, &names);
    strv_each (name, &names) {
        autofree char *target = path_join(inside, name);
        if (dir >= 0 && tree_remove(dir, name) == 0 && symlinkat(target, dir, name) == 0)
            continue;
        error_set_errno(err, "cannot link %s in the sealed box", name);
        return fail_hint(err, "--new starts the box afresh");
    }
    return 0;
}

static int link_sealed_files(const struct seeding *seeding, int home, struct error *err)
{
    const cJSON *json = seeding->agent->json, *login = json_get(json, "login");
    const char *apart = json_string(login, "folder", NULL);
    autoclose int own = apart ? dir_ensure(home, apart + strlen("~/")) : -1;
    if (link_sealed(seeding->folder, json, "seed_private", INSIDE_SEALED, err) < 0)
        return -1;
    return link_sealed(apart ? own : seeding->folder, login, "files", INSIDE_LOGIN, err);
}

static int link_folders(const struct seeding *seeding, const struct plan *plan, struct error *err)
{
    autostrv struct strv shares = {0};
    json_strings(seeding->agent->json, "share", &shares);
    strv_each (name, &shares)
        if (share(seeding, name, strv_get(&plan->shared, name)) < 0)
            return cannot_use(seeding, seeding->folder, name, err);
    const cJSON *history = json_get(seeding->agent->json, "history"), *entry;
    cJSON_ArrayForEach (entry, history) {
        autofree char *place = path_join(sessions_place(seeding->sealed), entry->valuestring);
        autofree char *inside = path_join(INSIDE_SESSIONS, entry->valuestring);
        autoclose int dir = project_open_folder(seeding->record->path, place, err);
        if (dir < 0)
            return -1;
        if (agent_file_link(seeding->folder, entry->string, inside) < 0)
            return cannot_use(seeding, seeding->folder, entry->string, err);
    }
    return 0;
}

static int fill_folders(struct seeding *seeding, int home, const struct plan *plan,
                        struct error *err)
{
    const cJSON *json = seeding->agent->json;
    const char *own = json_string(json, "folder", NULL);
    autofree char *place =
        own ? xstrdup(own + strlen("~/")) : path_join(HOME_PRIVATE_SETTINGS, seeding->agent->name);
    autofree char *inside = path_join(INSIDE_HOME, place);
    bool needed = own || json_get(json, "seed_private");
    autoclose int secret = needed ? dir_ensure(home, place) : -1;
    seeding->secret_place = place;
    seeding->folder = own ? secret : seeding->profile;
    if (needed && secret < 0)
        return cannot_use(seeding, secret, "", err);
    if (seed_all(seeding, "seed", seeding->profile, INSIDE_PROFILE, err) < 0 ||
        (seeding->sealed ? link_sealed_files(seeding, home, err)
                         : seed_all(seeding, "seed_private", secret, inside, err)) < 0)
        return -1;
    return link_folders(seeding, plan, err);
}

/* Makes the mount points in the home, in place of whatever else an earlier run left there. */
static int clear_mount_points(int home)
{
    static const char *const names[] = {"profile", "sessions"};
    for (size_t i = 0; i < COUNT(names); i++) {
        unlinkat(home, names[i], 0);
        if (mkdirat(home, names[i], 0700) < 0 && errno != EEXIST)
            return -1;
    }
    return 0;
}

int agent_home_prepare(const struct places *places, const struct record *record,
                       const struct agent *agent, const struct plan *plan, struct strv *notices,
                       struct error *err)
{
    bool sealed = sealed_is_planned(plan);
    autofree char *home_path =
        registry_path(places, record->id, sealed ? SEALED_STATE "/home" : "home");
    autofree char *seeded = xformat("%sseeded/%s", sealed ? SEALED_STATE "/" : "", agent->name);
    autofree char *originals_path = registry_path(places, record->id, seeded);
    autofree char *place = xformat("profile/%s%s", agent->name, sealed ? SEALED_PROFILE : "");
    autofree char *host = agent_host_folder(agent, places);
    chmod(home_path, 0700);
    autoclose int home = dir_ensure_trusted(home_path);
    autoclose int originals = home < 0 ? -1 : dir_ensure_trusted(originals_path);
    if (originals < 0 || clear_mount_points(home) < 0)
        return fail_errno(err, "cannot make the box's home %s", home_path);
    autoclose int sessions = project_open_folder(record->path, sessions_place(sealed), err);
    autoclose int profile = sessions < 0 ? -1 : project_open_folder(record->path, place, err);
    struct seeding seeding = {places,
                              record,
                              agent,
                              host,
                              place,
                              .profile = profile,
                              .originals = originals,
                              .notices = notices,
                              .sealed = sealed};
    if (profile < 0)
        return -1;
    if (fill_folders(&seeding, home, plan, err) < 0)
        return -1;
    return plan->login ? login_prepare(places, record, agent, plan->login, notices, err) : 0;
}
