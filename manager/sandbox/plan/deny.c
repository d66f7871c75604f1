/* deny_read and deny_write: from paths and globs to the host paths that they mean now. */
#include "sandbox/plan/builder.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WALK_ENTRIES_MAX = 1000000,
    WALK_DEPTH_MAX = 64,
    GLOBS_MAX = 256
};

struct glob {
    const struct rule *rule;
    struct strv parts; /* from the root */
    size_t literal;    /* how many of them are names, whatever characters they hold */
};

/* One glob, with the part that the next name has to match. */
struct cursor {
    const struct glob *glob;
    size_t part;
};

struct cursors {
    struct cursor *items;
    size_t count;
};

struct walk {
    struct builder *builder;
    size_t entries;
};

static char *describe(const struct rule *rule)
{
    autofree char *flag = policy_flag(rule);
    return xformat("%s (%s)", flag, rule->layer);
}

static void deny_place(struct builder *builder, const struct rule *rule, const char *path)
{
    autofree char *why = describe(rule);
    bool hide = rule->option == OPT_DENY_READ;
    strv_add(&builder->plan->denials, path);
    strv_add(&builder->plan->denials, why);
    if (hide)
        strv_add(&builder->denied, path);
    covers_add(builder, (struct cover){hide ? COVER_HIDE : COVER_READ_ONLY, (char *)path, why,
                                       .absolute = true});
}

/* Pins the links on the way, or a box could lead the next start elsewhere. `planted` tells whether
 * one of them is in the project. */
static char *resolve_pinned(struct builder *builder, const struct rule *rule, const char *path,
                            bool *planted)
{
    autostrv struct strv links = {0};
    autofree char *real = path_resolve(path, &links), *why = describe(rule);
    strv_each (link, &links) {
        covers_add(builder, (struct cover){COVER_PIN, (char *)link, why, .absolute = false});
        *planted |= builder->project && path_within(link, builder->project);
    }
    return TAKE(real);
}

/* Denies what the path leads to. */
static void deny_path(struct builder *builder, const struct rule *rule, const char *path)
{
    bool planted = false;
    autofree char *real = resolve_pinned(builder, rule, path, &planted);
    /* A link from the project to /usr, or to the project itself, must not wreck the next start. */
    if (real && !(planted &&
                  (path_within(builder->project, real) || path_within_any(real, &builder->public))))
        deny_place(builder, rule, real);
}

static void add_cursor(struct cursors *set, const struct glob *glob, size_t part)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i].glob == glob && set->items[i].part == part)
            return;
    set->items = xresize(set->items, set->count + 1, sizeof(struct cursor));
    set->items[set->count++] = (struct cursor){glob, part};
    if (part >= glob->literal && part < glob->parts.count && text_is(glob->parts.items[part], "**"))
        add_cursor(set, glob, part + 1);
}

static bool is_literal(const struct cursor *cursor)
{
    return cursor->part < cursor->glob->literal;
}

static void advance(const struct cursors *here, const char *name, bool folder, struct cursors *next)
{
    for (const struct cursor *at = here->items; at < here->items + here->count; at++) {
        const char *part = at->glob->parts.items[at->part];
        bool last = at->part + 1 == at->glob->parts.count;
        if (!part)
            continue;
        if (!is_literal(at) && text_is(part, "**")) {
            /* Git's objects are many, and no pattern is about them. */
            if (last || (folder && !text_is(name, ".git") && !text_is(name, ".box")))
                add_cursor(next, at->glob, at->part);
        } else if ((folder || last) &&
                   (text_is(part, name) || (!is_literal(at) && fnmatch(part, name, 0) == 0))) {
            add_cursor(next, at->glob, at->part + 1);
        }
    }
}

static int walk_folder(struct walk *walk, const char *path, const struct cursors *here, int depth,
                       struct error *err);

static int walk_entry(struct walk *walk, const char *folder, const char *name, bool is_folder,
                      const struct cursors *here, int depth, struct error *err)
{
    struct cursors next = {0};
    advance(here, name, is_folder, &next);
    autofree struct cursor *owned = next.items;
    autofree char *path = next.count ? path_join(folder, name) : NULL;
    size_t open = 0;
    bool hidden = false;
    for (size_t i = 0; i < next.count; i++) {
        const struct glob *glob = next.items[i].glob;
        if (next.items[i].part < glob->parts.count)
            continue;
        deny_path(walk->builder, glob->rule, path);
        hidden |= glob->rule->option == OPT_DENY_READ;
    }
    for (size_t i = 0; i < next.count; i++)
        if (next.items[i].part < next.items[i].glob->parts.count)
            next.items[open++] = next.items[i];
    next.count = open;
    return open && is_folder && !hidden ? walk_folder(walk, path, &next, depth + 1, err) : 0;
}

static int too_large(const struct cursors *here, const char *path, struct error *err)
{
    autofree char *why = describe(here->items[0].glob->rule);
    return fail(err,
                "%s: gave up at %s, past %d entries or %d levels; start the pattern in a smaller "
                "folder, or name the paths",
                why, path, WALK_ENTRIES_MAX, WALK_DEPTH_MAX);
}

static void close_dir(DIR **dir)
{
    if (*dir)
        closedir(*dir);
}

/* Steps through folders that the patterns name outright, without reading what else is there. */
static int walk_names(struct walk *walk, const char *path, const struct cursors *here, int depth,
                      struct error *err)
{
    autostrv struct strv names = {0};
    for (size_t i = 0; i < here->count; i++)
        strv_add_unique(&names, here->items[i].glob->parts.items[here->items[i].part]);
    strv_each (name, &names)
        if (walk_entry(walk, path, name, true, here, depth - 1, err) < 0)
            return -1;
    return 0;
}

static int walk_folder(struct walk *walk, const char *path, const struct cursors *here, int depth,
                       struct error *err)
{
    bool literal = true;
    for (size_t i = 0; i < here->count; i++)
        literal &= is_literal(&here->items[i]);
    if (literal)
        return walk_names(walk, path, here, depth, err);
    if (depth > WALK_DEPTH_MAX)
        return too_large(here, path, err);
    int fd = dir_open(AT_FDCWD, path);
    CLEANUP(close_dir) DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    struct stat info;
    if (!dir) {
        /* A box could open up a folder of the user's that cannot be searched now. If one above
         * it is closed, covers_apply judges that. */
        if (errno == EACCES && (lstat(path, &info) < 0 || info.st_uid == getuid()))
            for (size_t i = 0; i < here->count; i++)
                deny_place(walk->builder, here->items[i].glob->rule, path);
        return errno == EACCES || errno == ENOENT || errno == ENOTDIR || errno == ELOOP
                   ? 0
                   : fail_errno(err, "cannot search %s for denied paths", path);
    }
    for (const struct dirent *entry; (entry = readdir(dir));) {
        if (text_is(entry->d_name, ".") || text_is(entry->d_name, ".."))
            continue;
        if (++walk->entries > WALK_ENTRIES_MAX)
            return too_large(here, path, err);
        bool folder =
            entry->d_type == DT_DIR ||
            (entry->d_type == DT_UNKNOWN &&
             fstatat(fd, entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(info.st_mode));
        if (walk_entry(walk, path, entry->d_name, folder, here, depth, err) < 0)
            return -1;
    }
    return 0;
}

/* Where a rule starts, and in `pattern` the rest from its first part with a wildcard. Without
 * `pattern`, the whole rule as a path. */
static char *split_rule(const struct builder *builder, const char *value, const char **pattern)
{
    const char *base = builder->project ? builder->project : "/nonexistent";
    /* People also write the project as they see it inside. */
    if (path_within(value, INSIDE_WORK) && !path_within(base, INSIDE_WORK))
        value = path_below(value, INSIDE_WORK);
    size_t plain = strcspn(value, "*?[");
    if (!value[plain] || !pattern)
        return path_expand(value, builder->places->home, base);
    while (plain && value[plain - 1] != '/')
        plain--;
    *pattern = value + plain;
    autofree char *start = xstrndup(value, plain);
    return path_expand(start, builder->places->home, base);
}

static void note_if_missing(struct builder *builder, const struct rule *rule, const char *path)
{
    struct stat info;
    if (lstat(path, &info) == 0 || errno != ENOENT)
        return;
    autofree char *why = describe(rule), *real = path_resolve(path, NULL);
    strv_add(&builder->missing, real ? real : path);
    strv_add(&builder->missing, why);
}

int deny_from_policy(struct builder *builder, struct error *err)
{
    struct glob globs[GLOBS_MAX];
    struct cursors start = {0};
    size_t count = 0;
    int result = 0;
    const struct policy *policy = builder->policy;
    for (const struct rule *rule = policy->rules; rule < policy->rules + policy->count; rule++) {
        if (rule->option != OPT_DENY_READ && rule->option != OPT_DENY_WRITE)
            continue;
        const char *pattern = NULL;
        autofree char *path = split_rule(builder, rule->value, &pattern);
        autofree char *real = pattern ? resolve_pinned(builder, rule, path, &(bool){false}) : NULL;
        autofree char *whole = split_rule(builder, rule->value, NULL);
        struct stat info;
        /* A name may have a wildcard in it. The glob holds too, as a box can make such a name. */
        bool is_path = !pattern || lstat(whole, &info) == 0;
        if (is_path)
            deny_path(builder, rule, whole);
        if (!pattern) {
            note_if_missing(builder, rule, path);
        } else if (!is_path && strchr(pattern, '{') && strchr(pattern, ',')) {
            autofree char *why = describe(rule);
            result = fail(err, "%s: a glob has no {a,b}; write one glob for each", why);
        } else if (count == GLOBS_MAX) {
            result = fail(err, "a policy holds at most %d globs; merge some", GLOBS_MAX);
        } else if (real) {
            struct glob *glob = &globs[count++];
            *glob = (struct glob){.rule = rule};
            strv_split(&glob->parts, real, '/');
            glob->literal = glob->parts.count;
            strv_split(&glob->parts, pattern, '/');
            add_cursor(&start, glob, 0);
        }
    }
    if (result == 0 && count)
        result = walk_folder(&(struct walk){builder, 0}, "/", &start, 0, err);
    while (count)
        strv_free(&globs[--count].parts);
    free(start.items);
    return result;
}

int deny_report_missing(struct builder *builder, struct error *err)
{
    const struct plan *plan = builder->plan;
    for (size_t n = 0; n < builder->missing.count; n += 2) {
        const char *path = builder->missing.items[n], *why = builder->missing.items[n + 1];
        bool reachable = false;
        for (const struct mount *mount = plan->mounts; mount < plan->mounts + plan->count;
             mount++) {
            if (mount->kind != MOUNT_BIND || !path_within(path, mount->source))
                continue;
            autofree char *inside = path_join(mount->target, path_below(path, mount->source));
            reachable |= plan_find(plan, inside) == mount &&
                         (mount->writable || strv_has(&builder->denied, path));
        }
        if (!reachable)
            continue;
        error_set(err,
                  "%s is not enforced: %s does not exist, and only what exists at the start can be "
                  "covered",
                  why, path);
        if (policy_is_on(builder->policy, OPT_STRICT_SANDBOX))
            return fail_hint(err, "create it, or use --no-strict-sandbox");
        strv_add(&builder->plan->notices, err->text);
    }
    return 0;
}
