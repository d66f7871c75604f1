#include "sandbox/plan/explain.h"

#include "base/path.h"
#include "base/text.h"
#include "sandbox/plan/secrets.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_mask(const struct mount *mount)
{
    return mount->kind == MOUNT_MASK_FILE || mount->kind == MOUNT_MASK_DIR ||
           mount->kind == MOUNT_STAND_IN;
}

static int rank(const struct mount *mount)
{
    return is_mask(mount) ? 1 : 2 + mount->writable;
}

/* The mount that gives most access to a host path; /work before other names for the same. */
static const struct mount *best_mount(const struct plan *plan, const char *host, char **inside)
{
    const struct mount *best = NULL;
    for (const struct mount *mount = plan->mounts; mount < plan->mounts + plan->count; mount++) {
        bool from_host = mount->kind == MOUNT_BIND || mount->kind == MOUNT_DEVICE;
        const char *rest = from_host ? path_below(host, mount->source) : NULL;
        autofree char *place = rest ? path_join(mount->target, rest) : NULL;
        const struct mount *top = place ? plan_find(plan, place) : NULL;
        bool covers =
            top && (is_mask(top) || top->kind == MOUNT_LINK_OVER || top->kind == MOUNT_DATA);
        if (!top || (top != mount && !covers))
            continue;
        if (!best || rank(top) > rank(best) ||
            (rank(top) == rank(best) && path_within(place, INSIDE_WORK))) {
            best = top;
            free(*inside);
            *inside = TAKE(place);
        }
    }
    return best;
}

static char *with_flag(const char *flag, const char *path, const char *effect)
{
    autofree char *quoted = text_quote(path);
    return xformat("%s %s %s", flag, quoted, effect);
}

static const char *denying_rule(const struct plan *plan, const char *flag, const char *host)
{
    for (size_t i = 0; i < plan->denials.count; i += 2)
        if (path_within(host, plan->denials.items[i]) &&
            text_starts(plan->denials.items[i + 1], flag))
            return plan->denials.items[i + 1];
    return NULL;
}

static bool is_secret(const struct places *places, const char *host)
{
    struct secrets secrets = {0};
    secrets_find(places, &(struct strv){0}, true, &secrets);
    bool found = secrets_covering(&secrets, host) != NULL;
    secrets_free(&secrets);
    return found;
}

static void explain_unseen(const struct places *places, const struct plan *plan,
                           const struct mount *mask, struct verdict *verdict)
{
    const char *host = verdict->host, *rule = denying_rule(plan, "--deny-read", host);
    if (rule) {
        verdict->why = xstrdup(rule);
        verdict->change = xstrdup("only removing that rule shows it: a deny beats an allow");
    } else if (path_within(host, places->runtimes[2])) {
        verdict->why = xstrdup("box's own sockets, which no box may see");
    } else if (is_secret(places, host)) {
        verdict->why = xstrdup("a secret, which is left out of every folder that a box sees");
        verdict->change = with_flag("--allow-read", host, "names it, and so shows it");
    } else if (mask) {
        verdict->why = xstrdup(mask->why);
    } else {
        bool in_home = path_within(host, places->home) && !plan_find(plan, places->home);
        verdict->why = xstrdup("no rule shows it (base)");
        verdict->change =
            with_flag("--allow-read", host,
                      in_home ? "shows it, and so does --home; --allow-write makes it writable"
                              : "shows it; --allow-write makes it writable");
    }
}

static void explain_seen(const struct plan *plan, const struct mount *mount,
                         struct verdict *verdict)
{
    const char *host = verdict->host, *rule = denying_rule(plan, "--deny-write", host);
    bool exists = access(host, F_OK) == 0;
    verdict->readable = !exists || access(host, R_OK) == 0;
    verdict->writable = mount->writable && (!exists || access(host, W_OK) == 0);
    if (!verdict->readable || verdict->writable != mount->writable) {
        verdict->why = xformat("%s, but its own permissions hold inside too", mount->why);
    } else if (mount->writable) {
        verdict->why = xstrdup(mount->why);
        verdict->change = with_flag("--deny-write", host, "protects it; --deny-read hides it");
    } else if (rule) {
        verdict->why = xstrdup(rule);
        verdict->change =
            xstrdup("only removing that rule makes it writable: a deny beats an allow");
    } else if (text_is(mount->why, WHY_GIT)) {
        verdict->why = xstrdup(WHY_GIT " would obey what a box wrote there");
        verdict->change =
            with_flag("--allow-write", mount->kind == MOUNT_BIND ? mount->source : host,
                      "makes it writable, and so lets the box run programs outside");
    } else {
        verdict->why = xstrdup(mount->why);
        /* Box's own protections lie on top of whatever is allowed. */
        bool fixed = mount->kind != MOUNT_BIND && mount->kind != MOUNT_TMPFS;
        verdict->change =
            fixed || path_within(verdict->inside, INSIDE_WORK)
                ? with_flag("--deny-read", host, "hides it; nothing makes it writable")
                : with_flag("--allow-write", host, "makes it writable; --deny-read hides it");
    }
}

static void explain_private(const struct mount *mount, const char *path, struct verdict *verdict)
{
    *verdict = (struct verdict){.inside = xstrdup(path), .readable = true, .writable = true};
    verdict->why = xstrdup(mount->kind == MOUNT_BIND ? "the box's own, kept between starts"
                                                     : "the box's own, gone when it stops");
}

void explain_path(const struct places *places, const struct plan *plan, const char *path,
                  struct verdict *verdict)
{
    const struct mount *there = plan_find(plan, path);
    bool on_host = access(path, F_OK) == 0;
    const char *project = plan->project;
    autofree char *meant = NULL;
    if (project && path_within(path, INSIDE_WORK) && !path_within(path, project) &&
        (!on_host || !path_within(project, INSIDE_WORK))) {
        meant = path_join(project, path_below(path, INSIDE_WORK));
    } else if (there && (path_within(path, INSIDE_HOME) ||
                         (there->kind == MOUNT_TMPFS && there->writable &&
                          ((!on_host && !path_within(path, places->home)) ||
                           text_is(path, there->target))))) {
        explain_private(there, path, verdict);
        return;
    } else if (!on_host) {
        meant = plan_host_path(plan, path);
    }
    char *real = path_resolve(meant ? meant : path, NULL);
    *verdict = (struct verdict){.host = real ? real : xstrdup(path)};
    const struct mount *mount = best_mount(plan, verdict->host, &verdict->inside);
    /* A folder that is shown entry by entry. */
    for (size_t i = 0; i < plan->count && !mount; i++) {
        const struct mount *each = &plan->mounts[i];
        if ((each->kind == MOUNT_TMPFS || each->kind == MOUNT_DIR) && !each->writable &&
            !text_is(each->why, "base") && text_is(each->target, verdict->host)) {
            mount = each;
            verdict->inside = xstrdup(each->target);
        }
    }
    if (mount && !is_mask(mount)) {
        explain_seen(plan, mount, verdict);
        return;
    }
    free(TAKE(verdict->inside));
    explain_unseen(places, plan, mount, verdict);
}

void verdict_free(struct verdict *verdict)
{
    free(verdict->host);
    free(verdict->inside);
    free(verdict->why);
    free(verdict->change);
}
