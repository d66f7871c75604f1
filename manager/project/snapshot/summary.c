#include "project/snapshot/summary.h"

#include "base/path.h"
#include "base/text.h"
#include "project/store/digest.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const char *const change_kind_names[KIND_COUNT] = {"added", "changed", "deleted", "mode", "type"};

enum change_kind change_kind(const struct change *change)
{
    static const struct {
        unsigned trait;
        enum change_kind kind;
    } by_weight[] = {{CHANGE_ADDED, KIND_ADDED},
                     {CHANGE_REMOVED, KIND_DELETED},
                     {CHANGE_TYPE, KIND_TYPE},
                     {CHANGE_CONTENT, KIND_CHANGED},
                     {CHANGE_MODE, KIND_MODE}};
    for (size_t i = 0; i < COUNT(by_weight); i++)
        if (change->traits & by_weight[i].trait)
            return by_weight[i].kind;
    return KIND_NONE;
}

static bool is_folder(const struct entry *entry)
{
    return entry && S_ISDIR(entry->mode);
}

static const char *type_name(const struct entry *entry)
{
    return is_folder(entry) ? "folder" : S_ISLNK(entry->mode) ? "link" : "file";
}

static cJSON *entry_to_json(const struct entry *entry)
{
    char text[8];
    if (!entry)
        return cJSON_CreateNull();
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "type", type_name(entry));
    snprintf(text, sizeof(text), "%04o", entry->mode & ALLPERMS);
    json_set_string(json, "mode", text);
    if (is_folder(entry))
        return json;
    json_set_int(json, "size", (int64_t)entry->size);
    json_set_string(json, "sha256",
                    entry->flags & ENTRY_UNREAD ? NULL : digest_print(&entry->digest).text);
    return json;
}

cJSON *change_to_json(const struct change *change, const char *reason)
{
    const char *path = *change->path ? change->path : ".";
    cJSON *json = cJSON_CreateObject();
    json_set_bytes(json, "path", path, strlen(path));
    json_set_string(json, "change", change_kind_names[change_kind(change)]);
    json_set(json, "before", entry_to_json(change->before));
    json_set(json, "after", entry_to_json(change->after));
    json_set_string(json, "host_runs", reason);
    return json;
}

static struct summary_line *add_line(struct summary *summary, enum change_kind kind, char *path)
{
    if (summary->count == summary->capacity) {
        summary->capacity = summary->capacity ? 2 * summary->capacity : 64;
        summary->lines = xresize(summary->lines, summary->capacity, sizeof(*summary->lines));
    }
    summary->lines[summary->count] = (struct summary_line){kind, path, NULL, NULL};
    return &summary->lines[summary->count++];
}

static char *detail_of(const struct change *change)
{
    const struct entry *before = change->before, *after = change->after;
    const struct entry *latest = after ? after : before;
    autostrv struct strv parts = {0};
    if (change->traits & CHANGE_TYPE)
        strv_add_owned(&parts, xformat("%s -> %s", type_name(before), type_name(after)));
    else if (change->traits & CHANGE_MODE)
        strv_add_owned(&parts,
                       xformat("%03o -> %03o", before->mode & ALLPERMS, after->mode & ALLPERMS));
    else if (S_ISLNK(latest->mode))
        strv_add(&parts, "link");
    if (after && (after->flags & ENTRY_UNREAD))
        strv_add_owned(&parts, is_folder(after)
                                   ? xstrdup("unreadable")
                                   : xformat("%s, not read", text_size(after->size).text));
    return parts.count ? strv_join(&parts, ", ") : NULL;
}

static void add_change(struct summary *summary, const struct change *change, const char *reason)
{
    bool slash = is_folder(change->after ? change->after : change->before);
    struct summary_line *line =
        add_line(summary, change_kind(change),
                 xformat("%s%s", *change->path ? change->path : ".", slash ? "/" : ""));
    line->detail = detail_of(change);
    line->reason = reason;
}

static bool is_opened(const char *folder, const struct strv *opened)
{
    for (size_t i = 0; opened && i < opened->count; i++)
        if (path_within(opened->items[i], folder))
            return true;
    return false;
}

/* The length of the path up to the end of a folder .git that it lies in, or 0. */
static size_t git_prefix(const char *path)
{
    if (text_starts(path, ".git/"))
        return strlen(".git");
    const char *part = strstr(path, "/.git/");
    return part ? (size_t)(part - path) + strlen("/.git") : 0;
}

/* The changes that one line stands for. */
struct fold {
    char *folder; /* NULL: none is open */
    size_t line;
    uint64_t files;
    bool is_git;
};

static void fold_close(struct fold *fold, struct summary *summary)
{
    if (fold->folder && (fold->files || fold->is_git)) {
        struct summary_line *line = &summary->lines[fold->line];
        autofree char *earlier = line->detail;
        const char *plural = fold->files == 1 ? "" : "s";
        line->detail = fold->is_git ? xformat("%" PRIu64 " of git's own files", fold->files)
                                    : xformat("%s%s%" PRIu64 " file%s", earlier ? earlier : "",
                                              earlier ? ", " : "", fold->files, plural);
    }
    free(fold->folder);
    *fold = (struct fold){0};
}

/* A folder that came or went counts through what is in it, if anything is. */
static bool counts(const struct changes *changes, size_t at)
{
    const struct change *change = &changes->items[at];
    if (change->before && change->after)
        return true;
    if (!is_folder(change->before) && !is_folder(change->after))
        return true;
    return !changes_go_below(changes, at);
}

static void place(struct summary *summary, struct fold *fold, const struct change *change,
                  bool is_counted, const struct strv *opened)
{
    size_t git = git_prefix(change->path);
    bool has_folder = is_folder(change->before) || is_folder(change->after);
    if (git && !fold->folder) {
        autofree char *folder = xstrndup(change->path, git);
        if (!is_opened(folder, opened)) {
            add_line(summary, KIND_CHANGED, xformat("%s/", folder));
            *fold = (struct fold){TAKE(folder), summary->count - 1, .is_git = true};
        }
    }
    if (fold->folder) {
        fold->files += fold->is_git ? is_counted : !has_folder;
        return;
    }
    add_change(summary, change, NULL);
    if (is_folder(change->before) != is_folder(change->after) && *change->path &&
        !is_opened(change->path, opened))
        *fold = (struct fold){xstrdup(change->path), summary->count - 1, 0, false};
}

void summary_make(const struct changes *changes, const char *const *reasons,
                  const struct strv *opened, struct summary *summary)
{
    struct fold fold = {0};
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        const char *reason = reasons ? reasons[i] : NULL;
        enum change_kind kind = change_kind(change);
        if (kind == KIND_NONE)
            continue;
        if (fold.folder && !path_within(change->path, fold.folder))
            fold_close(&fold, summary);
        bool is_counted = counts(changes, i);
        if (git_prefix(change->path) && !reason)
            summary->in_git += is_counted;
        else
            summary->totals[kind] += is_counted;
        if (!reason) {
            place(summary, &fold, change, is_counted, opened);
            continue;
        }
        summary->marked++;
        fold.files += fold.folder && !fold.is_git;
        add_change(summary, change, reason);
    }
    fold_close(&fold, summary);
}

cJSON *summary_totals_to_json(const struct summary *summary)
{
    cJSON *json = cJSON_CreateObject();
    for (int kind = 0; kind < KIND_COUNT; kind++)
        json_set_int(json, change_kind_names[kind], (int64_t)summary->totals[kind]);
    json_set_int(json, "in_git", (int64_t)summary->in_git);
    json_set_int(json, "host_runs", (int64_t)summary->marked);
    return json;
}

char *summary_totals_text(const struct summary *summary, bool is_plan)
{
    static const char *const words[KIND_COUNT][2] = {
        [KIND_ADDED] = {"added", "to create"},
        [KIND_CHANGED] = {"changed", "to revert"},
        [KIND_DELETED] = {"deleted", "to delete"},
        [KIND_MODE] = {"with a new mode", "to chmod"},
        [KIND_TYPE] = {"with a new type", "to replace"},
    };
    autostrv struct strv parts = {0};
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (summary->totals[kind])
            strv_add_owned(&parts,
                           xformat("%" PRIu64 " %s", summary->totals[kind], words[kind][is_plan]));
    if (summary->in_git)
        strv_add_owned(&parts, xformat("%" PRIu64 " in .git", summary->in_git));
    return strv_join(&parts, ", ");
}

static cJSON *line_to_json(const struct summary_line *line)
{
    cJSON *json = cJSON_CreateObject();
    json_set_bytes(json, "path", line->path, strlen(line->path));
    json_set_string(json, "change", change_kind_names[line->kind]);
    json_set_string(json, "detail", line->detail);
    json_set_string(json, "host_runs", line->reason);
    return json;
}

void summary_to_json(const struct summary *summary, cJSON *object)
{
    enum {
        PATH_BYTES_MAX = 1 << 20 /* of all lines together */
    };
    cJSON *lines = cJSON_CreateArray();
    size_t count = 0, bytes = 0;
    for (int marked = 1; marked >= 0; marked--)
        for (size_t i = 0; i < summary->count && count < SUMMARY_JSON_LINES_MAX; i++) {
            const struct summary_line *line = &summary->lines[i];
            if ((line->reason != NULL) != marked || bytes + strlen(line->path) > PATH_BYTES_MAX)
                continue;
            cJSON_AddItemToArray(lines, line_to_json(line));
            bytes += strlen(line->path);
            count++;
        }
    json_set(object, "totals", summary_totals_to_json(summary));
    json_set(object, "lines", lines);
    json_set_int(object, "more_lines", (int64_t)(summary->count - count));
}

void summary_from_json(const cJSON *object, struct summary *summary)
{
    const cJSON *totals = json_get(object, "totals"), *lines = json_get(object, "lines"), *json;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        summary->totals[kind] = (uint64_t)json_int(totals, change_kind_names[kind], 0);
    summary->in_git = (uint64_t)json_int(totals, "in_git", 0);
    summary->marked = (uint64_t)json_int(totals, "host_runs", 0);
    cJSON_ArrayForEach (json, lines) {
        const char *detail = json_string(json, "detail", NULL);
        enum change_kind kind = KIND_COUNT - 1;
        struct buf path = {0};
        while (kind > 0 && !text_is(change_kind_names[kind], json_string(json, "change", NULL)))
            kind--;
        buf_add_text(&path, json_string(json, "path", ""));
        text_unbase64(json_string(json, "path_base64", ""), &path);
        struct summary_line *line = add_line(summary, kind, buf_take(&path));
        line->detail = detail ? xstrdup(detail) : NULL;
        line->reason = json_string(json, "host_runs", NULL);
    }
}

char *summary_point_text(const cJSON *snapshot)
{
    const char *label = json_string(snapshot, "name", json_string(snapshot, "kind", ""));
    int64_t age = time(NULL) - json_int(snapshot, "time", 0);
    return xformat("snapshot %" PRId64 " (%s, %s ago)", json_int(snapshot, "id", 0), label,
                   text_duration(age > 0 ? (uint64_t)age : 0).text);
}

void summary_free(struct summary *summary)
{
    for (size_t i = 0; i < summary->count; i++) {
        free(summary->lines[i].path);
        free(summary->lines[i].detail);
    }
    free(summary->lines);
    *summary = (struct summary){0};
}
