/* Keeps git from taking a mask for a change, without touching the host's index.
 *
 * The box gets a private `info` folder, whose lists outrank the project's. One ignores the masked
 * paths. For a tracked file, a stand-in of the size that git expects takes the mask's place, and
 * the other list sends it through a filter that yields what the index holds. */
#include "sandbox/plan/git.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "project/git/index.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    STAND_INS_MAX = 400, /* each takes a descriptor, and the project shows twice */
    STAND_IN_BYTES_MAX = 64 << 20
};

#define WHY "masks, as git sees them"

/* The lists also hold for other worktrees, where a file of that name is real, and writable. */
static const char filter[] =
    "[filter \"box-mask\"]\n"
    "\tclean = \"if test -w %f; then cat; else git cat-file blob :0:%f; fi\"\n"
    "\tsmudge = cat\n"
    "\trequired = true\n";

struct masks {
    struct plan *plan;
    const struct git_repo *repo;
    size_t mount_count; /* before any stand-in */
    struct strv hidden; /* relative to the work tree, sorted */
    struct strv tracked;
    struct buf exclude, attributes;
    size_t count, bytes;
    bool overflow;
};

static bool is_mask(const struct mount *mount)
{
    return (mount->kind == MOUNT_MASK_FILE || mount->kind == MOUNT_MASK_DIR) && mount->source;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool is_hidden(const struct masks *masks, const char *path)
{
    autofree char *part = xstrdup(path);
    for (char *slash;
         !bsearch(&part, masks->hidden.items, masks->hidden.count, sizeof(char *), by_text);
         *slash = '\0')
        if (!(slash = strrchr(part, '/')))
            return false;
    return true;
}

/* A list has no way to write a line's end, so any character may stand there. */
static void add_pattern(struct buf *list, const char *path, bool quoted)
{
    buf_add_text(list, quoted ? "\"/" : "/");
    for (; *path; path++) {
        if (strchr("*?[\\ ", *path))
            buf_add_text(list, quoted ? "\\\\" : "\\");
        if (quoted && strchr("\\\"", *path))
            buf_add_char(list, '\\');
        buf_add_char(list, (char)(strchr("\r\n", *path) ? '?' : *path));
    }
    buf_add_text(list, quoted ? "\"" : "");
}

static void add_stand_in(struct masks *masks, struct mount mount, const char *host,
                         const struct git_index_entry *entry)
{
    static const char words[] = "# hidden by box";
    struct stat info;
    size_t size =
        entry->status.size || lstat(host, &info) < 0 ? entry->status.size : (size_t)info.st_size;
    masks->overflow |=
        ++masks->count > STAND_INS_MAX || (masks->bytes += size) > STAND_IN_BYTES_MAX;
    if (masks->overflow)
        return;
    autofree char *text = memset(xalloc(size + 1), '\n', size);
    memcpy(text, words, size < sizeof(words) ? 0 : sizeof(words) - 1);
    mount.source = text;
    mount.mode = entry->mode & S_IXUSR ? 0755 : 0644;
    plan_add(masks->plan, mount);
}

static void stand_in_at(struct masks *masks, size_t index, const char *host,
                        const struct git_index_entry *entry)
{
    const struct mount *mask = &masks->plan->mounts[index];
    const char *rest = is_mask(mask) ? path_below(host, mask->source) : NULL;
    if (!rest || (mask->kind == MOUNT_MASK_DIR) != (*rest != '\0'))
        return;
    autofree char *target = path_join(mask->target, rest);
    autofree char *link = S_ISLNK(entry->mode) ? file_link_text(AT_FDCWD, host) : NULL;
    struct mount mount = {MOUNT_STAND_IN, .target = target, .why = mask->why};
    if (S_ISREG(entry->mode)) {
        add_stand_in(masks, mount, host, entry);
    } else if (*rest && ++masks->count <= STAND_INS_MAX) {
        mount.kind = link ? MOUNT_LINK : MOUNT_DIR;
        mount.source = link;
        plan_add(masks->plan, mount);
    }
}

static void visit(struct masks *masks, const struct git_index_entry *entry)
{
    if (entry->skip_worktree || !git_index_entry_is_valid(entry))
        return;
    if (masks->overflow || masks->count > STAND_INS_MAX || !is_hidden(masks, entry->path))
        return;
    autofree char *host = path_join(masks->repo->work, entry->path);
    /* A box can write the index, and a path that cannot be created would fail the next start. So
     * would a second stand-in, for another side of a conflict. */
    autoclose int exists = file_open(AT_FDCWD, host, O_PATH | O_NOFOLLOW, 0);
    struct stat info;
    if (exists < 0 || fstat(exists, &info) < 0 ||
        S_ISDIR(info.st_mode) != (entry->mode == GIT_MODE_SUBMODULE) ||
        strv_has(&masks->tracked, entry->path))
        return;
    strv_add(&masks->tracked, entry->path);
    for (size_t i = 0; i < masks->mount_count; i++)
        stand_in_at(masks, i, host, entry);
    add_pattern(&masks->attributes, entry->path, true);
    buf_add_text(&masks->attributes, " filter=box-mask -text -ident !working-tree-encoding\n");
}

/* Adds to the private copy of a list, which an earlier worktree may have begun. */
static void add_list(struct git_plan *git, const char *host, const char *inside, const char *more)
{
    struct plan *plan = git->builder->plan;
    struct mount *begun = plan_find(plan, inside);
    autobuf struct buf text = {0};
    if (begun && begun->kind == MOUNT_FILE) {
        buf_add_text(&text, begun->source);
        plan_remove(plan, (size_t)(begun - plan->mounts));
    } else if (!builder_may_show(git->builder, host) ||
               git_config_read(AT_FDCWD, host, &text) < 0) {
        buf_truncate(&text, 0);
    }
    if (*more)
        buf_printf(&text, "\n%s", more);
    if (text.len)
        plan_add(plan, (struct mount){MOUNT_FILE, .source = text.data, .target = (char *)inside,
                                      .why = WHY, .mode = 0644, .writable = true});
}

/* The places inside at which a host path shows. */
static void find_places(const struct plan *plan, const char *host, struct strv *places)
{
    for (const struct mount *mount = plan->mounts; mount < plan->mounts + plan->count; mount++) {
        if (mount->kind != MOUNT_BIND || !path_within(host, mount->source) ||
            path_within(mount->target, INSIDE_OWN "/git"))
            continue;
        autofree char *inside = path_join(mount->target, path_below(host, mount->source));
        const struct mount *top = plan_find(plan, inside);
        if (top == mount || top->own || text_is(top->why, WHY))
            strv_add_unique(places, inside);
    }
}

/* Has lines appended to a list in the private copy. An earlier worktree may have added some. */
static void add_suffix(struct git_setup *setup, const char *common, const char *list,
                       const struct buf *lines)
{
    autofree char *file = path_join(common, list);

    for (size_t i = 0; i + 1 < setup->suffixes.count; i += 2) {
        if (!text_is(setup->suffixes.items[i], file))
            continue;

        char *joined = xformat("%s%s", setup->suffixes.items[i + 1], buf_text(lines));
        free(setup->suffixes.items[i + 1]);
        setup->suffixes.items[i + 1] = joined;
        return;
    }

    autofree char *text = xformat("\n# for the files that box hides\n%s", buf_text(lines));
    git_setup_add_pair(&setup->suffixes, file, text);
}

static bool add_lists(struct git_plan *git, const struct masks *masks)
{
    const struct private_repo *private = git_setup_find_repo(git->setup, masks->repo->common);
    if (private && !strv_has(&private->excluded, "info")) {
        add_suffix(git->setup, masks->repo->common, "info/exclude", &masks->exclude);
        add_suffix(git->setup, masks->repo->common, "info/attributes", &masks->attributes);
        return true;
    }

    const char *lists[][2] = {{"exclude", buf_text(&masks->exclude)},
                              {"attributes", buf_text(&masks->attributes)},
                              {"sparse-checkout", ""}};
    autofree char *info = path_join(masks->repo->common, "info");
    autoclose int exists = file_open(AT_FDCWD, info, O_PATH | O_DIRECTORY, 0);
    autostrv struct strv places = {0};
    if (exists >= 0)
        find_places(masks->plan, info, &places);
    strv_each (place, &places) {
        if (plan_find(masks->plan, place)->kind != MOUNT_TMPFS)
            plan_add(masks->plan, (struct mount){MOUNT_TMPFS, .target = (char *)place, .why = WHY,
                                                 .writable = true});
        for (size_t i = 0; i < COUNT(lists); i++) {
            autofree char *host = path_join(info, lists[i][0]),
                          *inside = path_join(place, lists[i][0]);
            add_list(git, host, inside, lists[i][1]);
        }
    }
    return places.count > 0;
}

/* Better that git cannot stage at all than that it stages the removal of hidden files. */
static void freeze_index(const struct masks *masks, const char *reason)
{
    autofree char *index = path_join(masks->repo->dir, "index");
    autoclose int exists = file_open(AT_FDCWD, index, O_PATH, 0);
    autostrv struct strv places = {0};
    if (exists >= 0) {
        find_places(masks->plan, index, &places);
        strv_add(&masks->plan->git.frozen_indexes, index);
    }
    strv_each (place, &places)
        plan_add(masks->plan,
                 (struct mount){MOUNT_BIND, .source = index, .target = (char *)place, .why = WHY});
    if (places.count)
        strv_add_owned(&masks->plan->notices,
                       xformat("git: nothing can be staged in %s, as git would take hidden files "
                               "for changes: %s",
                               masks->repo->work, reason));
}

void git_masks_apply(struct git_plan *git, const struct git_repo *repo)
{
    struct plan *plan = git->builder->plan;
    struct masks masks = {plan, repo, .mount_count = plan->count};
    for (const struct mount *mount = plan->mounts; mount < plan->mounts + plan->count; mount++) {
        const char *rest = is_mask(mount) ? path_below(mount->source, repo->work) : NULL;
        if (rest && *rest && !text_is(path_name(rest), ".box"))
            strv_add_unique(&masks.hidden, rest);
    }
    if (!masks.hidden.count)
        return;
    strv_sort(&masks.hidden);
    strv_each (path, &masks.hidden) {
        add_pattern(&masks.exclude, path, false);
        buf_add_char(&masks.exclude, '\n');
    }
    autoclose int dir = dir_open(AT_FDCWD, repo->dir);
    autogitindex struct git_index index = {0};
    bool read = git_index_read(dir, "index", git_format_of(&repo->config).is_sha256, &index) == 0;
    for (size_t i = 0; i < index.count; i++)
        visit(&masks, &index.entries[i]);
    bool fits = !masks.overflow && masks.count <= STAND_INS_MAX;
    if (!add_lists(git, &masks) && masks.count)
        freeze_index(&masks, "its git folder has no `info`; create that folder");
    else if (!read)
        freeze_index(&masks, "its index is split or damaged; `git update-index --no-split-index`");
    else if (!fits)
        freeze_index(&masks, "too many of them are tracked, or too large; deny fewer");
    if (masks.count && !strstr(buf_text(&git->settings), filter))
        buf_add_text(&git->settings, filter);
    strv_free(&masks.hidden);
    strv_free(&masks.tracked);
    buf_free(&masks.exclude);
    buf_free(&masks.attributes);
}
