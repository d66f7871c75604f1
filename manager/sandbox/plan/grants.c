/* Collecting the host paths that a box is to see. */
#include "sandbox/plan/builder.h"

#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

void grants_add(struct builder *builder, struct grant grant)
{
    grant.source = xstrdup(grant.source);
    grant.target = xstrdup(grant.target);
    grant.why = xstrdup(grant.why);
    builder->grants = xresize(builder->grants, builder->grant_count + 1, sizeof(grant));
    builder->grants[builder->grant_count++] = grant;
}

static bool is_in_a_box_folder(const struct builder *builder, const char *path)
{
    strv_each (project, &builder->projects)
        if (path_within(path, project) && path_within(path_below(path, project), ".box"))
            return true;
    return false;
}

/* A link in a project that leads out of it, or into a .box or a secret. */
static const char *planted_link(const struct builder *builder, const struct strv *links,
                                const char *real)
{
    strv_each (link, links) {
        strv_each (project, &builder->projects) {
            if (path_within(link, project) &&
                (!path_within(real, project) || is_in_a_box_folder(builder, real) ||
                 secrets_covering(&builder->secrets, real)))
                return link;
        }
    }
    return NULL;
}

static int refuse_link(const char *link, const char *real, struct error *err)
{
    return fail(err, "%s is a link that an agent could have made; if you mean %s, name that", link,
                real);
}

char *grants_resolve(struct builder *builder, const char *path, bool mirror, struct error *err)
{
    autostrv struct strv links = {0};
    autofree char *real = access(path, F_OK) == 0 ? path_resolve(path, &links) : NULL;
    if (!real) {
        error_set_errno(err, "cannot use %s", path);
        return NULL;
    }
    const char *planted = planted_link(builder, &links, real);
    if (planted) {
        refuse_link(planted, real, err);
        return NULL;
    }
    if (mirror)
        strv_each (link, &links)
            strv_add_unique(&builder->links, link);
    return TAKE(real);
}

static bool place_is_taken(const char *path)
{
    return path_within(path, INSIDE_WORK) || path_within(path, INSIDE_HOME) ||
           path_within(path, INSIDE_OWN) || path_within(path, "/proc") || text_is(path, "/") ||
           text_is(path, "/run") || text_is(path, "/dev");
}

char *grants_place(const struct builder *builder, const char *path)
{
    if (!place_is_taken(path))
        return xstrdup(path);
    const char *rest = builder->project ? path_below(path, builder->project) : NULL;
    return rest ? path_join(INSIDE_WORK, rest) : path_join(INSIDE_MOVED, path + 1);
}

bool grants_imply(struct builder *builder, const char *path, const char *why)
{
    struct error unused;
    autofree char *real = grants_resolve(builder, path, true, &unused);
    if (!real || path_within(builder->places->home, real) ||
        secrets_covering(&builder->secrets, real) || path_within_any(real, &builder->denied))
        return false;
    if (path_within_any(real, &builder->public) && !path_within(real, builder->places->home))
        return true;
    if (builder->project && path_within(real, builder->project))
        return true;
    autofree char *target = grants_place(builder, real);
    grants_add(builder,
               (struct grant){GRANT_IMPLIED, real, target, (char *)why, .writable = false});
    return true;
}

static int check_target(const char *target, struct error *err)
{
    static const char *const fixed[] = {"/", INSIDE_WORK, INSIDE_HOME, "/dev", "/run"};
    static const char *const closed[] = {"/proc", INSIDE_OWN, (INSIDE_WORK "/.box"), INSIDE_PROFILE,
                                         INSIDE_SESSIONS};
    bool taken = false;
    for (size_t i = 0; i < COUNT(fixed); i++)
        taken |= text_is(target, fixed[i]);
    for (size_t i = 0; i < COUNT(closed); i++)
        taken |= path_within(target, closed[i]);
    return taken ? fail(err, "box itself uses %s; choose another place, like /mnt/data", target)
                 : 0;
}

/* Inside, /var/run, /bin and the like are links, as on the host. */
static char *volume_place(const struct builder *builder, const char *target, struct error *err)
{
    const char *in_run = path_below(target, "/var/run");
    autofree char *place = in_run                                      ? path_join("/run", in_run)
                           : path_within_any(target, &builder->public) ? path_resolve(target, NULL)
                                                                       : xstrdup(target);
    if (!place)
        error_set_errno(err, "cannot use %s", target);
    return place && check_target(place, err) == 0 ? TAKE(place) : NULL;
}

/* The project shows twice, so a part of it that is mounted onto itself must be read-only twice. */
static void protect_in_project(struct builder *builder, const struct grant *volume)
{
    const char *rest = builder->project ? path_below(volume->source, builder->project) : NULL;
    if (rest && (text_is(volume->target, volume->source) ||
                 text_is(path_below(volume->target, INSIDE_WORK), rest)))
        covers_add(builder,
                   (struct cover){COVER_READ_ONLY, volume->source, volume->why, .absolute = true});
}

/* A read-only mount does not keep anyone from writing to a device. */
static int check_device(const char *path, bool *writable, struct error *err)
{
    static const char *const harmless[] = {"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"};
    for (size_t i = 0; i < COUNT(harmless); i++)
        *writable |= text_is(path, harmless[i]);
    return *writable
               ? 0
               : fail(err, "%s is a device, which cannot be read-only; use :rw or --allow-write",
                      path);
}

static char *expand(const struct builder *builder, const char *given)
{
    const struct places *places = builder->places;
    const char *base = builder->project ? builder->project : places->cwd ? places->cwd : "/";
    return path_expand(given, places->home, base);
}

/* The host folders that the policy lets this box change, beside the project. */
static void list_writable(const struct builder *builder, struct strv *folders)
{
    autostrv struct strv given = {0};
    struct error unused;
    policy_each (rule, builder->policy, OPT_ALLOW_WRITE)
        strv_add(&given, rule->value);
    policy_each (rule, builder->policy, OPT_VOLUMES) {
        autovolume struct volume volume = {0};
        if (volume_parse(rule->value, &volume, &unused) == 0 && volume.writable)
            strv_add(&given, volume.source);
    }
    strv_each (each, &given) {
        autofree char *path = expand(builder, each), *real = path_resolve(path, NULL);
        if (real)
            strv_add(folders, real);
    }
}

/* `box run` keeps no record of where it has run, but that is mostly a repository of the user's. */
static void list_work_trees(const struct builder *builder, const char *path, struct strv *folders)
{
    autofree char *folder = path_parent(path), *marker = path_join(folder, ".git");
    struct stat info;
    if (path_within(builder->places->home, folder))
        return;
    if (lstat(marker, &info) == 0 && info.st_uid == getuid())
        strv_add(folders, folder);
    list_work_trees(builder, folder, folders);
}

/* A named path may be a secret or become writable, so its links get less credit than others: none
 * may leave a folder that a box is likely to have had, nor give a secret a harmless name. To
 * name a path as writable lifts its protection, so no link in such a folder can do that at all. */
static int check_named_links(const struct builder *builder, const char *path, bool writable,
                             struct error *err)
{
    autostrv struct strv links = {0}, exposed = {0};
    autofree char *real = path_resolve(path, &links);
    if (!real || !links.count)
        return 0;
    list_writable(builder, &exposed);
    strv_extend(&exposed, &builder->projects);
    strv_each (link, &links) {
        autofree char *next = path_resolve(link, NULL);
        if (next && secrets_covering(&builder->secrets, next) &&
            !secrets_covering(&builder->secrets, link))
            return refuse_link(link, real, err);
        list_work_trees(builder, link, &exposed);
        strv_each (folder, &exposed)
            if (path_within(link, folder) &&
                (writable || !path_within(real, folder) || is_in_a_box_folder(builder, real)))
                return refuse_link(link, real, err);
    }
    return 0;
}

/* `target` is NULL for the path's own place. */
static int add_named(struct builder *builder, const char *given, const char *target, bool writable,
                     const char *why, struct error *err)
{
    const struct places *places = builder->places;
    autofree char *path = expand(builder, given);
    autofree char *real = grants_resolve(builder, path, !target, err);
    if (!real)
        return err->code == ENOENT ? fail_hint(err, "create it, or correct the path") : -1;
    for (size_t i = 0; i < COUNT(places->runtimes); i++)
        if (path_within(real, places->runtimes[i]))
            return fail(err, "%s holds box's own sockets, which no box may see", real);
    if (check_named_links(builder, path, writable, err) < 0)
        return -1;
    if (path_within(real, "/proc"))
        return fail(err, "the host's /proc would show its processes; copy the file instead");
    autofree char *place =
        target ? volume_place(builder, target, err) : grants_place(builder, real);
    if (!place)
        return -1;
    if (!target && path_within(place, INSIDE_MOVED))
        strv_add_owned(&builder->plan->notices,
                       xformat("%s shows at %s, as box itself uses that place", real, place));
    struct stat info;
    if (stat(real, &info) < 0)
        return fail_errno(err, "cannot use %s", real);
    if ((S_ISCHR(info.st_mode) || S_ISBLK(info.st_mode)) && check_device(real, &writable, err) < 0)
        return -1;
    if (S_ISSOCK(info.st_mode) || (target && writable))
        strv_add(&builder->plan->sockets, place);
    struct grant grant = {GRANT_NAMED, real, place, (char *)why, writable, .exact = target != NULL};
    grants_add(builder, grant);
    if (target && !writable)
        protect_in_project(builder, &grant);
    return 0;
}

static int add_rule(struct builder *builder, const struct rule *rule, struct error *err)
{
    autofree char *flag = policy_flag(rule), *why = xformat("%s (%s)", flag, rule->layer);
    autovolume struct volume volume = {0};
    int result;
    if (rule->option != OPT_VOLUMES)
        result = add_named(builder, rule->value, NULL, rule->option == OPT_ALLOW_WRITE, why, err);
    else if ((result = volume_parse(rule->value, &volume, err)) == 0)
        result = add_named(builder, volume.source, volume.target, volume.writable, why, err);
    return result < 0 ? fail_in(err, "%s", why) : 0;
}

int grants_from_policy(struct builder *builder, struct error *err)
{
    static const enum option_id named[] = {OPT_ALLOW_READ, OPT_ALLOW_WRITE, OPT_VOLUMES};
    if (policy_is_on(builder->policy, OPT_HOME)) {
        autofree char *why = xformat("--home (%s)", policy_last(builder->policy, OPT_HOME)->layer);
        const char *home = getenv("HOME");
        if (add_named(builder, home && *home == '/' ? home : "~", NULL, false, why, err) < 0)
            return fail_in(err, "%s", why);
    }
    for (size_t i = 0; i < COUNT(named); i++)
        policy_each (rule, builder->policy, named[i])
            if (add_rule(builder, rule, err) < 0)
                return -1;
    return 0;
}
