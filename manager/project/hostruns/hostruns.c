#include "project/hostruns/hostruns.h"

#include "base/files.h"
#include "project/hostruns/folder_index.h"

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
static void load_cache(const struct hostruns *watch, const char *name, struct catalog *catalog)
{
    struct hostruns_header header;
    if (hostruns_state_load(watch->folder, name, &header, catalog) &&
        !digest_is(&header.list, &watch->header.list))
        catalog_free(catalog);
}

static void save_cache(const struct hostruns *watch, const char *name,
                       const struct catalog *catalog)
{
    hostruns_state_save(watch->folder, name, (struct hostruns_header){.list = watch->header.list},
                        catalog);
}

static void note_time(struct hostruns *watch)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now); /* the clock of file times */
    watch->header.seconds = now.tv_sec;
    watch->header.nanoseconds = now.tv_nsec;
}

/* Brings the index up to date. */
static void walk(struct hostruns *watch)
{
    /* Anew each time, as the project may have been replaced. */
    fd_close(&watch->root);
    watch->root = file_open(AT_FDCWD, watch->project, O_PATH | O_DIRECTORY, 0);
    if (!watch->index.count)
        load_cache(watch, "index", &watch->index);
    size_t names = 0;
    bool differs = folder_index_update(watch->root, &watch->list, &watch->index, &names);
    if (watch->folder < 0 && !watch->is_lasting && names > SMALL_NAMES_MAX) {
        watch->folder = hostruns_state_open(watch->places, watch->project, NULL, true);
        flock(watch->folder, LOCK_SH);
    }
    if (differs)
        save_cache(watch, "index", &watch->index);
}

static void look(struct hostruns *watch, const struct catalog *known, bool is_live)
{
    hostruns_findings_free(&watch->findings);
    hostruns_look_free(&watch->look);
    walk(watch);
    watch->copies.folder = watch->folder;
    watch->look = (struct hostruns_look){
        {.project = watch->project}, watch->root, &watch->copies, .is_live = is_live};
    hostruns_look_take(&watch->look, &watch->list, &watch->index, known);
}

static int refuse_newer(const struct hostruns *watch, struct error *err)
{
    static const char *const names[] = {"since", "index"};
    struct hostruns_header header;
    for (size_t i = 0; i < COUNT(names); i++)
        if (!hostruns_state_load(watch->folder, names[i], &header, NULL) &&
            header.version > HOSTRUNS_VERSION)
            return fail(err, "a newer box has watched %s (format %u); upgrade box", watch->project,
                        header.version);
    return 0;
}

int hostruns_open(const struct places *places, const char *project, const char *id,
                  struct hostruns *watch, struct error *err)
{
    autobuf struct buf saved = {0};
    struct hostruns_header earlier;
    if (hostruns_list_load(places, &watch->list, err) < 0)
        return -1;
    autofree char *list = json_print(watch->list.json, false);
    watch->project = xstrdup(project);
    watch->is_lasting = id != NULL;
    watch->places = places;
    watch->folder = hostruns_state_open(places, project, id, watch->is_lasting);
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
        watch->is_alone && hostruns_state_load(watch->folder, "since", &earlier, &watch->since);
    if (is_untold)
        watch->header = earlier;
    watch->header.list = digest_of(list, strlen(list));
    if (id)
        unlinkat(watch->folder, "until", 0);
    return is_untold;
}

static void take_for_known(struct hostruns *watch)
{
    hostruns_findings_free(&watch->findings);
    catalog_free(&watch->since);
    watch->since = watch->look.files;
    watch->look.files = (struct catalog){0};
}

bool hostruns_begin(struct hostruns *watch)
{
    autocatalog struct catalog known = {0};
    load_cache(watch, "files", &known);
    look(watch, &known, false);
    note_time(watch);
    take_for_known(watch);
    if (watch->look.differs)
        save_cache(watch, "files", &watch->since);
    if (watch->look.differs && watch->is_alone)
        hostruns_state_prune(watch->folder, &watch->since);
    bool is_saved = (!watch->is_alone && faccessat(watch->folder, "since", F_OK, 0) == 0) ||
                    hostruns_state_save(watch->folder, "since", watch->header, &watch->since);
    if (!watch->is_lasting)
        flock(watch->folder, LOCK_SH);
    return is_saved;
}

bool hostruns_resume(const struct places *places, const char *project, const char *id,
                     size_t folders_max, struct hostruns *watch)
{
    autobuf struct buf text = {0};
    struct hostruns_header header;
    struct error unused;
    watch->project = xstrdup(project);
    watch->is_lasting = watch->is_alone = true;
    watch->folder = hostruns_state_open(places, project, id, false);
    if (watch->folder < 0 ||
        (hostruns_state_load(watch->folder, "index", &header, NULL) &&
         header.count > folders_max) ||
        flock(watch->folder, LOCK_EX) < 0 ||
        !hostruns_state_load(watch->folder, "since", &watch->header, &watch->since) ||
        file_read(watch->folder, "list", LIST_MAX, &text) < 0)
        return false;
    hostruns_list_adopt(json_parse(buf_text(&text), text.len, &unused), &watch->list);
    watch->header.list = digest_of(buf_text(&text), text.len);
    return access(project, F_OK) == 0;
}

void hostruns_check(struct hostruns *watch, bool is_live)
{
    struct hostruns_header unused;
    struct hostruns_span span = {
        &watch->since, {watch->header.seconds, watch->header.nanoseconds}, NULL};
    if (watch->is_lasting && hostruns_state_load(watch->folder, "until", &unused, &watch->until))
        span.until = &watch->until;
    note_time(watch);
    look(watch, &watch->since, is_live);
    if (watch->root >= 0)
        hostruns_compare(&watch->list, &span, &watch->look, &watch->findings);
}

void hostruns_keep_unmentioned(struct hostruns *watch)
{
    autocatalog struct catalog mentioned = {0};
    struct hostruns_findings *findings = &watch->findings;
    struct hostruns_header unused;
    size_t kept = 0;
    if (!findings->count)
        return;
    bool has_any = hostruns_state_load(watch->folder, "mentioned", &unused, &mentioned);
    for (size_t i = 0; i < findings->count; i++)
        if (!has_any ||
            hostruns_differs_at(&mentioned, &watch->look.files, findings->items[i].path))
            findings->items[kept++] = findings->items[i];
    findings->count = kept;
    if (kept)
        hostruns_state_save(watch->folder, "mentioned", watch->header, &watch->look.files);
}

void hostruns_settle(struct hostruns *watch, bool goes_on)
{
    bool differs = watch->look.differs || watch->findings.count;
    take_for_known(watch);
    if (watch->is_lasting)
        unlinkat(watch->folder, "mentioned", 0);
    if (goes_on && differs)
        hostruns_state_save(watch->folder, "since", watch->header, &watch->since);
    if (goes_on)
        return;
    watch->is_alone = flock(watch->folder, LOCK_EX | LOCK_NB) == 0;
    if (watch->is_alone)
        unlinkat(watch->folder, "since", 0);
    if (watch->is_lasting)
        unlinkat(watch->folder, "until", 0);
}

int hostruns_note_start(const struct places *places, const char *project, const char *id,
                        struct strv *notices, struct error *err)
{
    autohostruns struct hostruns watch = HOSTRUNS_NONE;
    int untold = hostruns_open(places, project, id, &watch, err);
    if (untold == 0 && !hostruns_begin(&watch))
        strv_add_owned(
            notices,
            xformat("cannot write to %s, so changes to files that the host runs will not be named",
                    places->data));
    return untold < 0 ? -1 : 0;
}

void hostruns_note_end(const struct places *places, const char *project, const char *id)
{
    autohostruns struct hostruns watch = HOSTRUNS_NONE;
    if (!hostruns_resume(places, project, id, SIZE_MAX, &watch))
        return;
    hostruns_check(&watch, false);
    if (watch.findings.count || watch.look.found.is_cut)
        hostruns_state_save(watch.folder, "until", watch.header, &watch.look.files);
    else
        hostruns_settle(&watch, false);
}

void hostruns_close(struct hostruns *watch)
{
    hostruns_findings_free(&watch->findings);
    hostruns_look_free(&watch->look);
    catalog_free(&watch->index);
    catalog_free(&watch->since);
    catalog_free(&watch->until);
    hostruns_list_free(&watch->list);
    fd_close(&watch->root);
    fd_close(&watch->folder);
    buf_free(&watch->copies.memory);
    free(watch->project);
}
