#include "project/hostruns/compare.h"

#include "base/files.h"
#include "base/path.h"
#include "project/hostruns/judge.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool hostruns_differs_at(const struct catalog *first, const struct catalog *second,
                         const char *path)
{
    const struct entry *a = catalog_find(first, path), *b = catalog_find(second, path);
    return a && b ? a->mode != b->mode || !digest_is(&a->digest, &b->digest) : a != b;
}

/* The only folders in such a catalog are closed ones. */
static bool is_out_of_sight(const struct catalog *files, const char *path)
{
    autofree char *above = xstrdup(path);
    while (*above) {
        char *slash = strrchr(above, '/');
        *(slash ? slash : above) = '\0';
        const struct entry *entry = catalog_find(files, above);
        if (entry && S_ISDIR(entry->mode))
            return true;
    }
    return false;
}

/* Whether the earlier look would have had this file, had it been there. */
static bool was_in_sight(const struct hostruns_span *span, const struct hostruns_look *now,
                         const struct hazard *hazard)
{
    const char *cause = hazard->cause;
    return !is_out_of_sight(span->since, hazard->entry.path) &&
           (!cause || !hostruns_differs_at(span->since, &now->files, cause));
}

static bool is_later(struct statx_timestamp time, struct timespec than)
{
    return time.tv_sec != than.tv_sec ? time.tv_sec > than.tv_sec : time.tv_nsec >= than.tv_nsec;
}

/* For a file that a new link or setting leads to, only its times tell. False if it is untouched. */
static bool kind_by_time(const struct hostruns_span *span, const struct hostruns_look *now,
                         const char *path, enum hostruns_finding_kind *kind)
{
    autoclose int fd = file_open(now->root, path, O_PATH | O_NOFOLLOW, 0);
    struct statx about;
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_CTIME, &about) < 0)
        return false;
    bool is_young = (about.stx_mask & STATX_BTIME) && is_later(about.stx_btime, span->began);
    *kind = is_young ? FINDING_APPEARED : FINDING_CHANGED;
    return is_later(about.stx_ctime, span->began);
}

static void add(struct hostruns_findings *findings, const struct hostruns_span *span,
                struct hostruns_finding finding)
{
    if (!span->until || hostruns_differs_at(span->since, span->until, finding.path))
        findings->items[findings->count++] = finding;
}

static void add_hazard(struct hostruns_findings *findings, const struct hostruns_span *span,
                       struct hostruns_look *now, const struct hazard *hazard)
{
    const char *path = hazard->entry.path;
    const struct entry *before = catalog_find(span->since, path);
    enum hostruns_finding_kind kind = before ? FINDING_CHANGED : FINDING_NEW;
    if (hostruns_matters(&now->tree, hazard, before) &&
        (before || was_in_sight(span, now, hazard) || kind_by_time(span, now, path, &kind)))
        add(findings, span, (struct hostruns_finding){kind, path, hazard->why, before});
}

void hostruns_compare(const struct hostruns_list *list, const struct hostruns_span *span,
                      struct hostruns_look *now, struct hostruns_findings *findings)
{
    const struct catalog *since = span->since, *files = &now->files;
    findings->items = xresize(NULL, since->count + files->count + 1, sizeof(*findings->items));
    for (const struct entry *at = files->entries; at < files->entries + files->count; at++) {
        const struct hazard *hazard = hazards_find(&now->found, at->path);
        const struct entry *before = catalog_find(since, at->path);
        if (hazard)
            add_hazard(findings, span, now, hazard);
        else if (!before || !S_ISDIR(before->mode))
            add(findings, span,
                (struct hostruns_finding){.kind = FINDING_CLOSED, .path = at->path});
    }
    for (const struct entry *at = since->entries; at < since->entries + since->count; at++) {
        const char *why = S_ISDIR(at->mode) ? NULL : hostruns_list_removal(list, at->path);
        if (why && !now->found.is_cut && !catalog_find(files, at->path) &&
            !is_out_of_sight(files, at->path))
            add(findings, span, (struct hostruns_finding){FINDING_DELETED, at->path, why, at});
    }
}

void hostruns_findings_free(struct hostruns_findings *findings)
{
    free(findings->items);
    *findings = (struct hostruns_findings){0};
}
