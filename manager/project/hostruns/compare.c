#include "project/hostruns/compare.h"

#include "base/files.h"
#include "project/hostruns/relevance.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct comparison {
    const struct hostruns_period *period;
    const struct hostruns_look *now;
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

/* `files` is the catalog of a look, where the only directories are the unsearchable ones. */
static bool is_unsearchable_dir(const struct catalog *files, const char *path)
{
    const struct entry *entry = catalog_find(files, path);

    return entry && S_ISDIR(entry->mode);
}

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

        if (is_unsearchable_dir(files, ancestor))
            return true;
    }
    return false;
}

/* Returns true if the baseline would have this file, had it existed then. */
static bool baseline_would_have_it(const struct comparison *comparison,
                                   const struct hostruns_file *file)
{
    const struct catalog *baseline = comparison->period->baseline;
    if (is_below_unsearchable_dir(baseline, file->entry.path))
        return false;

    /* A new or changed symlink or git setting may lead to a file that was there all along. */
    if (file->cause && hostruns_differs_at(baseline, &comparison->now->files, file->cause))
        return false;
    return true;
}

static bool is_at_or_after(struct statx_timestamp time, struct timespec start)
{
    if (time.tv_sec != start.tv_sec)
        return time.tv_sec > start.tv_sec;
    return time.tv_nsec >= start.tv_nsec;
}

/* Classifies a file that the baseline did not cover, by its timestamps. Returns false if it has not
 * been touched during the period. */
static bool classify_by_times(const struct comparison *comparison, const char *path,
                              enum hostruns_finding_kind *kind)
{
    autoclose int fd = file_open(comparison->now->project_fd, path, O_PATH | O_NOFOLLOW, 0);
    if (fd < 0)
        return false;

    struct statx info;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_CTIME, &info) < 0)
        return false;

    struct timespec start = comparison->period->start;
    if (!is_at_or_after(info.stx_ctime, start))
        return false;

    bool has_birth_time = (info.stx_mask & STATX_BTIME) != 0;
    if (has_birth_time && is_at_or_after(info.stx_btime, start))
        *kind = FINDING_APPEARED;
    else
        *kind = FINDING_CHANGED;
    return true;
}

static void add_finding(const struct comparison *comparison, const struct hostruns_finding *finding)
{
    /* If the box left the file as it found it, someone else has changed it since. */
    const struct hostruns_period *period = comparison->period;
    if (period->final && !hostruns_differs_at(period->baseline, period->final, finding->path))
        return;

    struct hostruns_findings *findings = comparison->findings;
    findings->items[findings->count++] = *finding;
}

static void compare_file(const struct comparison *comparison, const struct hostruns_file *file)
{
    struct hostruns_finding finding = {
        .path = file->entry.path,
        .why = file->why,
        .before = catalog_find(comparison->period->baseline, file->entry.path),
    };
    if (!hostruns_change_matters(&comparison->now->view, file, finding.before))
        return;

    if (finding.before)
        finding.kind = FINDING_CHANGED;
    else if (baseline_would_have_it(comparison, file))
        finding.kind = FINDING_NEW;
    else if (!classify_by_times(comparison, finding.path, &finding.kind))
        return;

    add_finding(comparison, &finding);
}

static void find_new_and_changed(const struct comparison *comparison)
{
    const struct hostruns_look *now = comparison->now;

    for (size_t i = 0; i < now->files.count; i++) {
        const char *path = now->files.entries[i].path;

        const struct hostruns_file *file = hostruns_file_set_find(&now->found, path);
        if (file) {
            compare_file(comparison, file);
            continue;
        }

        /* The other entries are unsearchable directories. Each is reported only once. */
        if (!is_unsearchable_dir(comparison->period->baseline, path)) {
            struct hostruns_finding finding = {.kind = FINDING_UNSEARCHABLE, .path = path};
            add_finding(comparison, &finding);
        }
    }
}

static void find_deleted(const struct comparison *comparison, const struct hostruns_list *list)
{
    const struct catalog *baseline = comparison->period->baseline;
    const struct catalog *files = &comparison->now->files;

    for (size_t i = 0; i < baseline->count; i++) {
        const struct entry *before = &baseline->entries[i];
        if (S_ISDIR(before->mode) || catalog_find(files, before->path))
            continue;

        const char *why = hostruns_list_removal(list, before->path);
        if (!why || is_below_unsearchable_dir(files, before->path))
            continue;

        struct hostruns_finding finding = {
            .kind = FINDING_DELETED,
            .path = before->path,
            .why = why,
            .before = before,
        };
        add_finding(comparison, &finding);
    }
}

void hostruns_compare(const struct hostruns_list *list, const struct hostruns_period *period,
                      const struct hostruns_look *now, struct hostruns_findings *findings)
{
    size_t count_max = period->baseline->count + now->files.count;
    findings->items = xresize(NULL, count_max + 1, sizeof(*findings->items));

    struct comparison comparison = {.period = period, .now = now, .findings = findings};
    find_new_and_changed(&comparison);

    /* After an incomplete search, a file that was not found may still be there. */
    if (!now->found.is_cut)
        find_deleted(&comparison, list);
}

void hostruns_findings_free(struct hostruns_findings *findings)
{
    free(findings->items);
    *findings = (struct hostruns_findings){0};
}
