#include "workspace/watch.h"

#include "base/files.h"
#include "workspace/folder_index.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    LIST_MAX = 4 << 20,
    SMALL_NAMES_MAX = 2000 /* that a project can have for `box run` to leave nothing on disk */
};

/* A cache that was made for another list lacks this one's names. */
static void load_cache(const struct watch *watch, const char *name, struct catalog *catalog)
{
    struct watch_header header;
    if (watch_folder_load(watch->folder, name, &header, catalog) &&
        !digest_is(&header.list, &watch->header.list))
        catalog_free(catalog);
}

static void save_cache(const struct watch *watch, const char *name, const struct catalog *catalog)
{
    watch_folder_save(watch->folder, name, (struct watch_header){.list = watch->header.list},
                      catalog);
}

static void note_time(struct watch *watch)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now); /* the clock of file times */
    watch->header.seconds = now.tv_sec;
    watch->header.nanoseconds = now.tv_nsec;
}

/* Brings the index up to date. */
static void walk(struct watch *watch)
{
    /* Anew each time, as the project may have been replaced. */
    fd_close(&watch->root);
    watch->root = file_open(AT_FDCWD, watch->project, O_PATH | O_DIRECTORY, 0);
    if (!watch->index.count)
        load_cache(watch, "index", &watch->index);
    size_t names = 0;
    bool differs = folder_index_update(watch->root, &watch->list, &watch->index, &names);
    if (watch->folder < 0 && !watch->is_lasting && names > SMALL_NAMES_MAX) {
        watch->folder = watch_folder_open(watch->places, watch->project, NULL, true);
        flock(watch->folder, LOCK_SH);
    }
    if (differs)
        save_cache(watch, "index", &watch->index);
}

static void look(struct watch *watch, const struct catalog *known, bool is_live)
{
    findings_free(&watch->findings);
    watch_look_free(&watch->look);
    walk(watch);
    watch->copies.folder = watch->folder;
    watch->look = (struct watch_look){
        {.project = watch->project}, watch->root, &watch->copies, .is_live = is_live};
    watch_look_take(&watch->look, &watch->list, &watch->index, known);
}

static int refuse_newer(const struct watch *watch, struct error *err)
{
    static const char *const names[] = {"since", "index"};
    struct watch_header header;
    for (size_t i = 0; i < COUNT(names); i++)
        if (!watch_folder_load(watch->folder, names[i], &header, NULL) &&
            header.version > WATCH_VERSION)
            return fail(err, "a newer box has watched %s (format %u); upgrade box", watch->project,
                        header.version);
    return 0;
}

int watch_open(const struct places *places, const char *project, const char *id,
               struct watch *watch, struct error *err)
{
    autobuf struct buf saved = {0};
    struct watch_header earlier;
    if (hazard_list_load(places, &watch->list, err) < 0)
        return -1;
    autofree char *list = json_print(watch->list.json, false);
    watch->project = xstrdup(project);
    watch->is_lasting = id != NULL;
    watch->places = places;
    watch->folder = watch_folder_open(places, project, id, watch->is_lasting);
    /* Throw-away boxes share the lock while they run. */
    watch->is_alone = flock(watch->folder, id ? LOCK_EX : LOCK_EX | LOCK_NB) == 0;
    if (!watch->is_alone)
        flock(watch->folder, LOCK_SH);
    if (refuse_newer(watch, err) < 0)
        return -1;
    if (id && (file_read(watch->folder, "list", LIST_MAX, &saved) < 0 ||
               strcmp(buf_text(&saved), list) != 0))
        file_replace(watch->folder, "list", list, strlen(list), false);
    bool is_untold =
        watch->is_alone && watch_folder_load(watch->folder, "since", &earlier, &watch->since);
    if (is_untold)
        watch->header = earlier;
    watch->header.list = digest_of(list, strlen(list));
    if (id)
        unlinkat(watch->folder, "until", 0);
    return is_untold;
}

static void take_for_known(struct watch *watch)
{
    findings_free(&watch->findings);
    catalog_free(&watch->since);
    watch->since = watch->look.files;
    watch->look.files = (struct catalog){0};
}

bool watch_begin(struct watch *watch)
{
    autocatalog struct catalog known = {0};
    load_cache(watch, "files", &known);
    look(watch, &known, false);
    note_time(watch);
    take_for_known(watch);
    if (watch->look.differs)
        save_cache(watch, "files", &watch->since);
    if (watch->look.differs && watch->is_alone)
        watch_folder_prune(watch->folder, &watch->since);
    bool is_saved = (!watch->is_alone && faccessat(watch->folder, "since", F_OK, 0) == 0) ||
                    watch_folder_save(watch->folder, "since", watch->header, &watch->since);
    if (!watch->is_lasting)
        flock(watch->folder, LOCK_SH);
    return is_saved;
}

bool watch_resume(const struct places *places, const char *project, const char *id,
                  size_t folders_max, struct watch *watch)
{
    autobuf struct buf text = {0};
    struct watch_header header;
    struct error unused;
    watch->project = xstrdup(project);
    watch->is_lasting = watch->is_alone = true;
    watch->folder = watch_folder_open(places, project, id, false);
    if (watch->folder < 0 ||
        (watch_folder_load(watch->folder, "index", &header, NULL) && header.count > folders_max) ||
        flock(watch->folder, LOCK_EX) < 0 ||
        !watch_folder_load(watch->folder, "since", &watch->header, &watch->since) ||
        file_read(watch->folder, "list", LIST_MAX, &text) < 0)
        return false;
    hazard_list_adopt(json_parse(buf_text(&text), text.len, &unused), &watch->list);
    watch->header.list = digest_of(buf_text(&text), text.len);
    return access(project, F_OK) == 0;
}

void watch_check(struct watch *watch, bool is_live)
{
    struct watch_header unused;
    struct watch_span span = {
        &watch->since, {watch->header.seconds, watch->header.nanoseconds}, NULL};
    if (watch->is_lasting && watch_folder_load(watch->folder, "until", &unused, &watch->until))
        span.until = &watch->until;
    note_time(watch);
    look(watch, &watch->since, is_live);
    if (watch->root >= 0)
        watch_compare(&watch->list, &span, &watch->look, &watch->findings);
}

void watch_keep_unmentioned(struct watch *watch)
{
    autocatalog struct catalog mentioned = {0};
    struct findings *findings = &watch->findings;
    struct watch_header unused;
    size_t kept = 0;
    if (!findings->count)
        return;
    bool has_any = watch_folder_load(watch->folder, "mentioned", &unused, &mentioned);
    for (size_t i = 0; i < findings->count; i++)
        if (!has_any || watch_differs_at(&mentioned, &watch->look.files, findings->items[i].path))
            findings->items[kept++] = findings->items[i];
    findings->count = kept;
    if (kept)
        watch_folder_save(watch->folder, "mentioned", watch->header, &watch->look.files);
}

void watch_settle(struct watch *watch, bool goes_on)
{
    bool differs = watch->look.differs || watch->findings.count;
    take_for_known(watch);
    if (watch->is_lasting)
        unlinkat(watch->folder, "mentioned", 0);
    if (goes_on && differs)
        watch_folder_save(watch->folder, "since", watch->header, &watch->since);
    if (goes_on)
        return;
    watch->is_alone = flock(watch->folder, LOCK_EX | LOCK_NB) == 0;
    if (watch->is_alone)
        unlinkat(watch->folder, "since", 0);
    if (watch->is_lasting)
        unlinkat(watch->folder, "until", 0);
}

int watch_note_start(const struct places *places, const char *project, const char *id,
                     struct strv *notices, struct error *err)
{
    autowatch struct watch watch = WATCH_NONE;
    int untold = watch_open(places, project, id, &watch, err);
    if (untold == 0 && !watch_begin(&watch))
        strv_add_owned(
            notices,
            xformat("cannot write to %s, so changes to files that the host runs will not be named",
                    places->data));
    return untold < 0 ? -1 : 0;
}

void watch_note_end(const struct places *places, const char *project, const char *id)
{
    autowatch struct watch watch = WATCH_NONE;
    if (!watch_resume(places, project, id, SIZE_MAX, &watch))
        return;
    watch_check(&watch, false);
    if (watch.findings.count || watch.look.found.is_cut)
        watch_folder_save(watch.folder, "until", watch.header, &watch.look.files);
    else
        watch_settle(&watch, false);
}

void watch_close(struct watch *watch)
{
    findings_free(&watch->findings);
    watch_look_free(&watch->look);
    catalog_free(&watch->index);
    catalog_free(&watch->since);
    catalog_free(&watch->until);
    hazard_list_free(&watch->list);
    fd_close(&watch->root);
    fd_close(&watch->folder);
    buf_free(&watch->copies.memory);
    free(watch->project);
}
