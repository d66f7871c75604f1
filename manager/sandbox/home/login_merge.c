#include "sandbox/home/login_merge.h"

#include "sandbox/agent/login_paths.h"
#include "sandbox/home/login_file.h"
#include "sandbox/home/login_history.h"

/* One entry in all its versions, any of which may be NULL. */
struct entry {
    const char *name;
    char *title;
    const cJSON *format;

    const cJSON *box;
    const cJSON *seen;
    const cJSON *shared;
    const cJSON *common;

    struct login_verdict box_verdict;
    struct login_verdict seen_verdict;
};

static void entry_free(struct entry *entry)
{
    mem_free(&entry->title);
    login_verdict_free(&entry->box_verdict);
    login_verdict_free(&entry->seen_verdict);
}

/* Says what the box has newly written that cannot be shared. */
static void report_unshared(const struct login_merge *merge, const struct entry *entry)
{
    const char *agent = merge->copy->agent;
    const struct login_verdict *verdict = &entry->box_verdict;
    if (verdict->problem) {
        /* A login that stays in the box is still refreshed there, which is no news. */
        bool is_known = entry->seen_verdict.problem && verdict->refresh.count > 0;
        if (!is_known)
            strv_add_owned(merge->notices,
                           xformat("the %s login %s stays in this box, as %s; other boxes get only "
                                   "plain credentials (\"formats\" in box-agent(5))",
                                   agent, entry->title, verdict->problem));
        return;
    }

    autostrv struct strv fields = {0};
    strv_each (path, &verdict->left_out) {
        if (!strv_has(&entry->seen_verdict.left_out, path))
            strv_add(&fields, path);
    }
    if (fields.count == 0)
        return;

    autofree char *list = strv_join(&fields, ", ");
    strv_add_owned(merge->notices,
                   xformat("the %s login %s is shared without %.200s, which its profile does not "
                           "list (\"formats\" in box-agent(5))",
                           agent, entry->title, list));
}

/* Whether the box has made a change that should replace the shared entry. */
static bool box_has_news(const struct login_merge *merge, const struct entry *entry)
{
    const cJSON *now = entry->box_verdict.shared;
    if (login_entries_equal(now, entry->seen_verdict.shared))
        return false;
    if (login_entries_equal(now, entry->shared))
        return false;

    /* An agent that has read the file before a refresh elsewhere may write the old token back. */
    if (entry->shared && login_history_is_spent(merge->history, &entry->box_verdict))
        return false;

    if (login_entries_equal(entry->shared, entry->common))
        return true;

    /* Both sides have changed. An agent whose refresh came second may have logged out over that. */
    if (!now || !entry->shared)
        return now != NULL;
    return merge->box_is_later;
}

static void publish(struct login_merge *merge, const struct entry *entry)
{
    autoverdict struct login_verdict before = {0};
    login_fields_check(entry->format, entry->name, entry->shared, &before);

    const struct record *box = &merge->copy->box;
    struct login_change change = {
        .agent = merge->copy->agent,
        .box_id = box->id,
        .box_name = json_bool(box->json, RECORD_FOR_LOGIN) ? NULL : record_name(box),
        .title = entry->title,
        .before = &before,
        .after = &entry->box_verdict,
    };
    login_history_add(merge->history, &change);

    json_set(merge->shared, entry->name, cJSON_Duplicate(entry->box_verdict.shared, true));
    merge->shared_has_changed = true;
}

/* Gives the box the shared entry. The fields that are only the box's own stay. */
static void follow_shared(struct login_merge *merge, const struct entry *entry)
{
    const cJSON *valid = entry->box_verdict.shared;
    if (login_entries_equal(entry->box, entry->shared))
        return;
    if (valid && login_entries_equal(valid, entry->shared))
        return;

    cJSON *result = cJSON_Duplicate(entry->shared, true);
    if (cJSON_IsObject(result) && cJSON_IsObject(valid)) {
        const cJSON *field;
        cJSON_ArrayForEach (field, entry->box) {
            if (!json_get(valid, field->string) && !json_get(result, field->string))
                json_set(result, field->string, cJSON_Duplicate(field, true));
        }
    }

    if (login_entries_equal(result, entry->box)) {
        cJSON_Delete(result);
        return;
    }
    json_set(merge->box, entry->name, result);
    merge->box_has_changed = true;
}

static void merge_entry(struct login_merge *merge, const char *name)
{
    CLEANUP(entry_free)
    struct entry entry = {
        .name = name,
        .title = login_entry_title(merge->file, name),
        .format = login_copy_format(merge->copy, merge->file),
        .box = json_get(merge->box, name),
        .seen = json_get(merge->seen, name),
        .shared = json_get(merge->shared, name),
        .common = json_get(merge->common, name),
    };
    login_fields_check(entry.format, name, entry.box, &entry.box_verdict);
    login_fields_check(entry.format, name, entry.seen, &entry.seen_verdict);

    /* The shared login can hold an invalid entry too, if that is the user's own from the host. */
    bool came_from_shared = entry.box && (login_entries_equal(entry.box, entry.common) ||
                                          login_entries_equal(entry.box, entry.shared));
    if (!came_from_shared && !login_entries_equal(entry.box, entry.seen))
        report_unshared(merge, &entry);

    bool is_invalid = entry.box && !entry.box_verdict.shared;
    if (is_invalid && !came_from_shared)
        return;

    if (!is_invalid && box_has_news(merge, &entry))
        publish(merge, &entry);
    else
        follow_shared(merge, &entry);
}

static void add_names(const cJSON *entries, struct strv *names)
{
    const cJSON *entry;
    cJSON_ArrayForEach (entry, entries)
        strv_add_unique(names, entry->string);
}

void login_merge(struct login_merge *merge)
{
    autostrv struct strv names = {0};
    add_names(merge->box, &names);
    add_names(merge->shared, &names);

    strv_each (name, &names)
        merge_entry(merge, name);
}
