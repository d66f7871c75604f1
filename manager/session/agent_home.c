/* The agent can write to all of these folders, so nothing in them is followed. */
#include "session/agent_home.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "registry/project.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRIVATE_SETTINGS ".local/state/box/settings"

enum {
    SETTING_MAX = 16 << 20
};

struct seeding {
    const struct record *record;
    const struct agent *agent;
    char *host;    /* the agent's folder on the host, or NULL */
    char *place;   /* of `profile`, below .box */
    int profile;   /* in the project */
    int home;      /* the box's */
    int originals; /* what was last copied, out of the box's reach */
    struct strv *notices;
};

static int cannot_use(const struct seeding *seeding, const char *name, struct error *err)
{
    autofree char *inner = path_join(seeding->place, name);
    return project_fail(seeding->record->path, inner, err);
}

static bool is_same(const struct buf *a, const struct buf *b)
{
    return a->len == b->len && memcmp(buf_text(a), buf_text(b), a->len) == 0;
}

/* Copies the host's file, and copies it again when that changes while the box's has not. */
static int seed(const struct seeding *seeding, int dir, const char *name)
{
    autofree char *source = seeding->host ? path_join(seeding->host, name) : NULL;
    autobuf struct buf fresh = {0}, current = {0}, original = {0};
    bool exists = file_read(dir, name, SETTING_MAX, &current) == 0;
    if (!exists && errno != ENOENT)
        return errno == EFBIG || errno == EACCES ? 0 : -1;
    if (!source)
        return 0;
    if (file_read_trusted(source, SETTING_MAX, &fresh) < 0) {
        if (errno != ENOENT && errno != ENOTDIR)
            strv_add_owned(seeding->notices,
                           xformat("not copied: %s: %s", source, strerror(errno)));
        return 0;
    }
    bool untouched = file_read(seeding->originals, name, SETTING_MAX, &original) == 0 &&
                     is_same(&original, &current);
    if (exists && (!untouched || is_same(&fresh, &current)))
        return 0;
    if (file_replace(dir, name, fresh.data, fresh.len, false) < 0)
        return -1;
    return file_replace(seeding->originals, name, fresh.data, fresh.len, false);
}

/* Points `name` at a place inside the box, unless the box has put something of its own there. */
static int link_unless_own(int dir, const char *name, const char *target)
{
    autofree char *text = file_link_text(dir, name);
    if (text_is(text, target))
        return 0;
    if (text)
        unlinkat(dir, name, 0);
    else
        unlinkat(dir, name, AT_REMOVEDIR); /* only if it is empty */
    return symlinkat(target, dir, name) < 0 && errno != EEXIST ? -1 : 0;
}

/* Files that may hold keys stay out of the project, in the box's home. */
static int seed_private(const struct seeding *seeding, struct error *err)
{
    autostrv struct strv names = {0};
    json_strings(seeding->agent->json, "seed_private", &names);
    autofree char *folder = path_join(PRIVATE_SETTINGS, seeding->agent->name);
    autoclose int dir = names.count ? dir_ensure(seeding->home, folder) : -1;
    strv_each (name, &names) {
        autofree char *inside = xformat(INSIDE_HOME "/%s/%s", folder, name);
        if (dir < 0 || seed(seeding, dir, name) < 0) {
            error_set_errno(err, "cannot write %s in the box's home", inside);
            return fail_hint(err, "--new starts the box afresh");
        }
        if (link_unless_own(seeding->profile, name, inside) < 0)
            return cannot_use(seeding, name, err);
    }
    return 0;
}

static int link_login(const struct seeding *seeding, struct error *err)
{
    autostrv struct strv names = {0};
    json_strings(json_get(seeding->agent->json, "login"), "files", &names);
    strv_each (name, &names) {
        autofree char *inside = path_join(INSIDE_LOGIN, name);
        if (link_unless_own(seeding->profile, name, inside) < 0)
            return cannot_use(seeding, name, err);
    }
    return 0;
}

static int fill_profile(const struct seeding *seeding, const struct plan *plan, struct error *err)
{
    autostrv struct strv seeds = {0}, shares = {0};
    json_strings(seeding->agent->json, "seed", &seeds);
    json_strings(seeding->agent->json, "share", &shares);
    strv_each (name, &seeds)
        if (seed(seeding, seeding->profile, name) < 0)
            return cannot_use(seeding, name, err);
    strv_each (name, &shares) {
        const char *inside = strv_get(&plan->shared, name);
        autofree char *stale = inside ? NULL : file_link_text(seeding->profile, name);
        if (stale)
            unlinkat(seeding->profile, name, 0);
        if (inside && link_unless_own(seeding->profile, name, inside) < 0)
            return cannot_use(seeding, name, err);
    }
    return seed_private(seeding, err) < 0 ? -1 : link_login(seeding, err);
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
    autofree char *home_path = registry_path(places, record->id, "home");
    autofree char *seeded = xformat("seeded/%s", agent->name);
    autofree char *originals_path = registry_path(places, record->id, seeded);
    autofree char *place = path_join("profile", agent->name);
    autofree char *host = agent_host_folder(agent, places);
    chmod(home_path, 0700);
    autoclose int home = dir_ensure_trusted(home_path);
    autoclose int originals = home < 0 ? -1 : dir_ensure_trusted(originals_path);
    if (originals < 0 || clear_mount_points(home) < 0)
        return fail_errno(err, "cannot make the box's home %s", home_path);
    autoclose int sessions = project_open_folder(record->path, "sessions", err);
    autoclose int profile = sessions < 0 ? -1 : project_open_folder(record->path, place, err);
    struct seeding seeding = {record, agent, host, place, profile, home, originals, notices};
    if (profile < 0 || fill_profile(&seeding, plan, err) < 0)
        return -1;
    return plan->login ? login_import(places, agent, plan->login, notices, err) : 0;
}
