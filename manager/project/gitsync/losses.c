#include "project/gitsync/losses.h"

#include "base/text.h"
#include "project/gitsync/command.h"
#include "project/gitsync/objects.h"
#include "project/gitsync/refs_read.h"

#include <string.h>

enum {
    ANCESTRY_CHECKS_MAX = 16, /* each takes a command of its own */
    DROPPED_MAX = 64,
};

static bool is_fast_forward(const struct repo *repo, const struct ref_update *update)
{
    if (!objects_is_id(repo, update->new))
        return false;

    struct git_command command = {
        .args = GIT_ARGS("merge-base", "--is-ancestor", update->old, update->new),
    };
    struct error ignored;
    return side_run_git(repo, &repo->host, &command, &ignored) == 0;
}

/* Git keeps these only while a command needs them. */
static bool is_temporary(const char *name)
{
    return text_starts(name, "refs/bisect/") || text_starts(name, "refs/rewritten/") ||
           text_starts(name, "refs/prefetch/");
}

/* Lists the ids that the host's refs will have after the updates. */
static void list_future_tips(const struct repo *repo, const struct refs_merge *merge,
                             const struct ref_update *updates, size_t count, struct table *tips)
{
    autotable struct table changing = {0};
    for (size_t i = 0; i < count; i++) {
        table_set(&changing, updates[i].name, "");

        if (objects_is_id(repo, updates[i].new) && !is_temporary(updates[i].name))
            table_set(tips, updates[i].new, "");
        if (updates[i].keep)
            table_set(tips, updates[i].keep, "");
    }

    for (size_t i = 0; i < merge->host.count; i++) {
        const struct table_row *ref = &merge->host.rows[i];
        bool stays = !table_get(&changing, ref->name) && !is_temporary(ref->name);
        if (stays && objects_is_id(repo, ref->value))
            table_set(tips, ref->value, "");
    }

    strv_each (name, &merge->overruled)
        table_set(tips, table_get(&merge->box, name), "");
}

/* The commits that can be reached from `candidates`, but from none of `tips`. */
struct unreachable {
    struct table commits;
    struct table parents; /* of those commits */
    bool is_unknown;
};

static void unreachable_free(struct unreachable *found)
{
    table_free(&found->commits);
    table_free(&found->parents);
}

static void find_unreachable(const struct repo *repo, const struct strv *candidates,
                             const struct table *tips, struct unreachable *found)
{
    autobuf struct buf input = {0};
    strv_each (id, candidates) {
        if (!table_get(tips, id))
            buf_printf(&input, "%s\n", id);
    }
    if (!input.len)
        return;

    for (size_t i = 0; i < tips->count; i++)
        buf_printf(&input, "^%s\n", tips->rows[i].name);

    autobuf struct buf output = {0};
    struct git_command command = {
        .args = GIT_ARGS("rev-list", "--ignore-missing", "--parents", "--stdin"),
        .input = &input,
        .output = &output,
    };
    struct error ignored;
    found->is_unknown = side_run_git(repo, &repo->host, &command, &ignored) != 0;

    autostrv struct strv lines = {0};
    strv_split(&lines, buf_text(&output), '\n');
    strv_each (line, &lines) {
        autostrv struct strv ids = {0};
        strv_split(&ids, line, ' ');

        for (size_t i = 0; i < ids.count; i++)
            table_set(i == 0 ? &found->commits : &found->parents, ids.items[i], "");
    }
}

static bool is_unreachable(const struct unreachable *found, const char *id)
{
    return found->is_unknown || table_get(&found->commits, id);
}

/* Decides the updates of tags and branches, and lists the old ids of the others in `undecided`. */
static void keep_rewound(const struct repo *repo, struct ref_update *updates, size_t count,
                         struct strv *undecided)
{
    size_t checks = 0;

    for (size_t i = 0; i < count; i++) {
        struct ref_update *update = &updates[i];
        if (!objects_is_id(repo, update->old) || is_temporary(update->name))
            continue;

        bool is_branch = text_starts(update->name, "refs/heads/");
        if (text_starts(update->name, "refs/tags/") || (is_branch && !update->new)) {
            update->keep = update->old;
        } else if (is_branch && checks < ANCESTRY_CHECKS_MAX) {
            checks++;
            if (!is_fast_forward(repo, update))
                update->keep = update->old;
        } else {
            strv_add(undecided, update->old);
        }
    }
}

void losses_find(const struct repo *repo, const struct refs_merge *merge,
                 struct ref_update *updates, size_t count, struct strv *dropped)
{
    autostrv struct strv candidates = {0};
    keep_rewound(repo, updates, count, &candidates);

    autostrv struct strv new_commits = {0};
    strv_each (id, &merge->new_commits) {
        if (text_is(table_get(&merge->arrived, id), "commit"))
            strv_add(&new_commits, id);
    }
    table_sort_names(&new_commits);
    strv_extend(&candidates, &new_commits);
    if (!candidates.count)
        return;

    autotable struct table tips = {0};
    list_future_tips(repo, merge, updates, count, &tips);

    CLEANUP(unreachable_free) struct unreachable found = {0};
    find_unreachable(repo, &candidates, &tips, &found);

    for (size_t i = 0; i < count; i++) {
        const char *old = updates[i].old;
        if (objects_is_id(repo, old) && !is_temporary(updates[i].name) &&
            is_unreachable(&found, old))
            updates[i].keep = old;
    }

    /* Of a row of dropped commits, the last one keeps the others. */
    strv_each (id, &new_commits) {
        bool is_last = !table_get(&found.parents, id);
        if (is_unreachable(&found, id) && is_last && dropped->count < DROPPED_MAX)
            strv_add(dropped, id);
    }
}

void losses_report(struct repo *repo, const struct ref_update *update)
{
    if (!update->old || (ref_is_head(update->name) && !objects_is_id(repo, update->old)))
        repo_note_made_by_box(repo, update->name);
    if (!update->keep || repo_was_made_by_this_run(repo, update->name))
        return;

    autofree char *kept = refs_kept_name(update->name, update->keep);
    if (ref_is_head(update->name)) {
        pass_notice(repo->pass, "git: the box has left a detached commit in %s; it is kept as %s",
                    repo_place(repo), kept);
        return;
    }

    const char *verb = update->new ? "rewound" : "deleted";
    pass_notice(repo->pass, "git: the box has %s %s in %s; what it had is kept as %s", verb,
                update->name, repo_place(repo), kept);
}

void losses_keep_dropped_commit(struct repo *repo, const char *id, bool was_rewritten)
{
    static const char name[] = "refs/dropped";

    struct error err;
    if (refs_keep(repo, name, id, &err) < 0) {
        repo_failed(repo, "a dropped commit", err.text);
        return;
    }
    if (was_rewritten)
        return;

    autofree char *kept = refs_kept_name(name, id);
    pass_notice(repo->pass, "git: the box has left a commit on no branch in %s; it is kept as %s",
                repo_place(repo), kept);
}
