#include "project/hostruns/compare.h"

#include "base/path.h"
#include "base/text_set.h"
#include "project/hostruns/relevance.h"
#include "project/hostruns/status.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    REVERTED_MAX = 10000 /* so many reverted versions are remembered */
};

#define WHY_UNSEARCHABLE "it may hide files that the host runs"
#define WHY_SPECIAL "it is a FIFO, socket or device, which hangs or feeds a tool that reads it"

struct comparison {
    enum hostruns_writer writer;
    const struct hostruns_ledger *ledger;
    const struct hostruns_look *now;
    struct text_set suspect_versions;   /* see version_key */
    struct hostruns_findings *findings; /* has room for all */
};

bool hostruns_differs_at(const struct catalog *first, const struct catalog *second,
                         const char *path)
{
    const struct entry *a = catalog_find(first, path);
    const struct entry *b = catalog_find(second, path);

    if (!a || !b)
        return a != b;
    return a->mode != b->mode || !digest_equal(&a->digest, &b->digest);
}

struct entry hostruns_finding_version(const struct hostruns_finding *finding)
{
    struct entry version = {.path = finding->path};

    if (finding->now) {
        version.mode = finding->now->mode;
        version.digest = finding->now->digest;
    }
    return version;
}

bool hostruns_finding_is_version(const struct hostruns_finding *finding, const struct entry *known)
{
    struct entry version = hostruns_finding_version(finding);

    return known && known->mode == version.mode && digest_equal(&known->digest, &version.digest);
}

/* In a look and in a ledger, the only directories are the unsearchable ones. */
static bool is_below_unsearchable_dir(const struct catalog *files, const char *path)
{
    autofree char *ancestor = xstrdup(path);

    /* Cut off one component at a time, up to the project itself, whose path is "". */
    while (ancestor[0] != '\0') {
        char *slash = strrchr(ancestor, '/');
        if (slash)
            *slash = '\0';
        else
            ancestor[0] = '\0';

        const struct entry *entry = catalog_find(files, ancestor);
        if (entry && S_ISDIR(entry->mode))
            return true;
    }
    return false;
}

/* Identifies a version by name and contents, so that it is recognised in a folder that has moved.
 */
static char *version_key(const struct entry *entry)
{
    return xformat("%s/%s", path_name(entry->path), digest_print(&entry->digest).text);
}

static bool is_pending(const struct entry *suspect)
{
    return suspect && !(suspect->flags & SUSPECT_REVERTED);
}

/* Returns true if a difference from the approved version may be the work of a box. */
static bool may_be_from_box(const struct comparison *comparison,
                            const struct hostruns_finding *finding)
{
    const struct catalog *suspects = &comparison->ledger->suspects;
    if (comparison->writer != WRITER_USER)
        return true;
    if (is_pending(catalog_find(suspects, finding->path)))
        return true;
    if (is_below_unsearchable_dir(suspects, finding->path))
        return true;
    if (!finding->now)
        return false;

    autofree char *key = version_key(finding->now);
    return text_set_has(&comparison->suspect_versions, key);
}

/* Returns the flags that a finding inherits from the suspect at its path, which may be NULL. */
static uint32_t inherit_flags(const struct hostruns_finding *finding, const struct entry *suspect)
{
    const uint32_t shown = SUSPECT_MENTIONED | SUSPECT_REPORTED;
    if (!is_pending(suspect))
        return 0;
    if (hostruns_finding_is_version(finding, suspect) || !(suspect->flags & shown))
        return suspect->flags;

    return (suspect->flags & ~shown) | SUSPECT_CHANGED_AGAIN;
}

static void add_finding(const struct comparison *comparison, struct hostruns_finding finding)
{
    if (!may_be_from_box(comparison, &finding))
        return;

    const struct entry *suspect = catalog_find(&comparison->ledger->suspects, finding.path);
    finding.flags = inherit_flags(&finding, suspect);
    if (finding.kind == FINDING_NEW && (finding.flags & SUSPECT_APPEARED))
        finding.kind = FINDING_APPEARED;

    struct hostruns_findings *findings = comparison->findings;
    findings->items[findings->count++] = finding;
}

/* Returns true if this file would be among the approved ones, had it existed then. */
static bool would_be_approved(const struct comparison *comparison, const struct hostruns_file *file)
{
    const struct catalog *approved = &comparison->ledger->approved;
    if (comparison->writer == WRITER_UNKNOWN)
        return false;
    if (is_below_unsearchable_dir(approved, file->entry.path))
        return false;

    /* A new or changed symlink or git setting may lead to a file that was there all along. */
    return !file->cause || !hostruns_differs_at(approved, &comparison->now->files, file->cause);
}

static void compare_file(const struct comparison *comparison, const struct hostruns_file *file)
{
    struct hostruns_finding finding = {
        .path = file->entry.path,
        .why = hostruns_entry_is_special(&file->entry) ? WHY_SPECIAL : file->why,
        .before = catalog_find(&comparison->ledger->approved, file->entry.path),
        .now = &file->entry,
    };
    if (!hostruns_change_matters(&comparison->now->view, file, finding.before))
        return;

    if (finding.before)
        finding.kind = FINDING_CHANGED;
    else if (would_be_approved(comparison, file))
        finding.kind = FINDING_NEW;
    else
        finding.kind = FINDING_APPEARED;
    add_finding(comparison, finding);
}

static void find_new_and_changed(const struct comparison *comparison)
{
    const struct hostruns_look *now = comparison->now;

    for (size_t i = 0; i < now->files.count; i++) {
        const struct entry *entry = &now->files.entries[i];

        const struct hostruns_file *file = hostruns_file_set_find(&now->found, entry->path);
        if (file) {
            compare_file(comparison, file);
        } else if (hostruns_differs_at(&comparison->ledger->approved, &now->files, entry->path)) {
            struct hostruns_finding finding = {
                .kind = FINDING_UNSEARCHABLE,
                .path = entry->path,
                .why = WHY_UNSEARCHABLE,
                .now = entry,
            };
            add_finding(comparison, finding);
        }
    }
}

/* Returns true if a file that the look lacks may still be there. */
static bool may_be_hidden(const struct hostruns_look *now, const char *path)
{
    return now->found.is_cut || is_below_unsearchable_dir(&now->files, path);
}

static void find_deleted(const struct comparison *comparison, const struct hostruns_list *list)
{
    const struct catalog *approved = &comparison->ledger->approved;

    for (size_t i = 0; i < approved->count; i++) {
        const struct entry *before = &approved->entries[i];
        if (S_ISDIR(before->mode) || catalog_find(&comparison->now->files, before->path))
            continue;

        const char *why = hostruns_list_removal(list, before->path);
        if (!why || may_be_hidden(comparison->now, before->path))
            continue;

        struct hostruns_finding finding = {
            .kind = FINDING_DELETED,
            .path = before->path,
            .why = why,
            .before = before,
        };
        add_finding(comparison, finding);
    }
}

/* Makes the findings the pending suspects. The other suspects are remembered as reverted. */
static void update_suspects(const struct hostruns_findings *findings, struct catalog *suspects)
{
    struct catalog updated = {0};

    for (size_t i = 0; i < suspects->count && updated.count < REVERTED_MAX; i++) {
        struct entry reverted = suspects->entries[i];
        reverted.flags = SUSPECT_REVERTED;
        if (S_ISREG(reverted.mode) || S_ISLNK(reverted.mode))
            catalog_add(&updated, &reverted);
    }

    for (size_t i = 0; i < findings->count; i++) {
        struct entry pending = hostruns_finding_version(&findings->items[i]);
        pending.flags = findings->items[i].flags;
        if (findings->items[i].kind == FINDING_APPEARED)
            pending.flags |= SUSPECT_APPEARED;
        catalog_add(&updated, &pending);
    }

    /* Of two entries for one path, this keeps the pending one. */
    catalog_sort(&updated);
    catalog_free(suspects);
    *suspects = updated;
}

/* Approves each file of the look that is not pending. */
static void update_approved(const struct hostruns_look *now, struct hostruns_ledger *ledger,
                            struct hostruns_findings *findings)
{
    struct catalog updated = {0};

    for (size_t i = 0; i < ledger->approved.count; i++) {
        const struct entry *old = &ledger->approved.entries[i];
        if (is_pending(catalog_find(&ledger->suspects, old->path)) || may_be_hidden(now, old->path))
            catalog_add(&updated, old);
    }

    for (size_t i = 0; i < now->files.count; i++) {
        const struct entry *entry = &now->files.entries[i];
        if (!is_pending(catalog_find(&ledger->suspects, entry->path)))
            catalog_add(&updated, entry);
    }
    catalog_sort(&updated);

    /* The findings must not point into the catalog that is about to be freed. */
    for (size_t i = 0; i < findings->count; i++) {
        struct hostruns_finding *finding = &findings->items[i];
        if (finding->before) {
            finding->before = catalog_find(&updated, finding->path);
            finding->path = finding->before->path;
        }
    }

    catalog_free(&ledger->approved);
    ledger->approved = updated;
}

void hostruns_compare(const struct hostruns_list *list, enum hostruns_writer writer,
                      const struct hostruns_look *now, struct hostruns_ledger *ledger,
                      struct hostruns_findings *findings)
{
    size_t count_max = ledger->approved.count + now->files.count;
    findings->items = xresize(NULL, count_max + 1, sizeof(*findings->items));

    struct comparison comparison = {
        .writer = writer,
        .ledger = ledger,
        .now = now,
        .findings = findings,
    };
    for (size_t i = 0; i < ledger->suspects.count; i++)
        text_set_add_owned(&comparison.suspect_versions, version_key(&ledger->suspects.entries[i]));

    find_new_and_changed(&comparison);
    find_deleted(&comparison, list);
    text_set_free(&comparison.suspect_versions);

    update_suspects(findings, &ledger->suspects);
    if (!now->is_live)
        update_approved(now, ledger, findings);
}

void hostruns_findings_free(struct hostruns_findings *findings)
{
    free(findings->items);
    *findings = (struct hostruns_findings){0};
}
