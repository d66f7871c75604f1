#include "project/hostruns/judge.h"

#include "base/path.h"
#include "base/text.h"
#include "project/git/inert.h"
#include "sandbox/policy/inside.h"

#include <string.h>
#include <sys/stat.h>

/* Where a path in one of git's files leads, as text: relative to the project, or NULL outside it.
 * A box writes its own name for the project, which means nothing on the host. */
static char *named_place(const struct hostruns_tree *tree, const char *file, const char *named)
{
    autofree char *whole = path_join(tree->project, file), *folder = path_parent(whole);
    autofree char *path = path_expand(named, "/", folder), *clean = path_clean(path);
    const char *rest = path_below(clean, tree->project);
    if (!rest)
        rest = path_below(clean, INSIDE_WORK);
    /* After a name, `..` depends on whether that is a link. */
    return rest && !strstr(named + strspn(named, "./"), "/..") ? xstrdup(rest) : NULL;
}

static bool config_matters(struct hostruns_tree *tree, const char *file, const struct entry *before,
                           const struct buf *text)
{
    autogitconfig struct git_config old = {0}, now = {0};
    autobuf struct buf old_text = {0};
    autostrv struct strv own = {0}, risky = {0};
    if (strlen(buf_text(text)) != text->len || !git_config_parse(buf_text(text), &now))
        return true;
    if (before && tree->read(tree, before, &old_text))
        git_config_parse(buf_text(&old_text), &old);
    autofree char *whole = path_join(tree->project, file), *dir = path_parent(whole);
    autofree char *base = text_is(path_name(dir), ".git") ? path_parent(dir) : xstrdup(dir);
    strv_add(&own, tree->project);
    git_risky_changes(&old, &now, &(struct git_reach){base, &own, &own}, &risky);
    if (risky.count != 1 || !text_is(risky.items[0], "core.worktree"))
        return risky.count > 0;
    /* A submodule's folder names its work tree. */
    autofree char *work = named_place(tree, file, git_config_get(&now, "core.worktree"));
    return !work || !(text_starts(file, ".git/modules/") || strstr(file, "/.git/modules/"));
}

/* What `git worktree add` and `git submodule add` write leads to folders that are watched too. */
static bool is_plain_pointer(const struct hostruns_tree *tree, const struct hazard *hazard,
                             const char *text)
{
    const char *path = hazard->entry.path;
    autofree char *line = xstrndup(text, strlen(text) - text_ends(text, "\n"));
    if (hazard->kind == HOSTRUNS_GIT_COMMON) {
        autofree char *dir = path_parent(path), *above = path_parent(dir);
        return text_is(line, "../..") && text_is(path_name(above), "worktrees");
    }
    autofree char *place =
        text_starts(line, "gitdir: ") ? named_place(tree, path, line + strlen("gitdir: ")) : NULL;
    autofree char *rooted = place ? xformat("/%s", place) : NULL;
    return rooted && (strstr(rooted, "/.git/worktrees/") || strstr(rooted, "/.git/modules/"));
}

static bool contains_any(const struct buf *text, const cJSON *words)
{
    const cJSON *word;
    cJSON_ArrayForEach (word, words) {
        if (cJSON_IsString(word) &&
            memmem(buf_text(text), text->len, word->valuestring, strlen(word->valuestring)))
            return true;
    }
    return false;
}

bool hostruns_matters(struct hostruns_tree *tree, const struct hazard *hazard,
                      const struct entry *before)
{
    const struct entry *now = &hazard->entry;
    const cJSON *words = hazard->rule ? hazard->rule->containing : NULL;
    autobuf struct buf text = {0};
    if (before && (before->mode & S_IFMT) == (now->mode & S_IFMT) &&
        digest_is(&before->digest, &now->digest) && !(now->mode & ~before->mode & S_IXUSR))
        return false;
    if (before && !S_ISREG(before->mode))
        before = NULL;
    if (!S_ISREG(now->mode) || (hazard->kind == HOSTRUNS_ANY && !words) ||
        !tree->read(tree, now, &text))
        return true;
    if (hazard->kind == HOSTRUNS_ANY)
        return contains_any(&text, words);
    if (hazard->kind == HOSTRUNS_GIT_CONFIG)
        return config_matters(tree, now->path, before, &text);
    return before || !is_plain_pointer(tree, hazard, buf_text(&text));
}
