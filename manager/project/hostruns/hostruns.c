/* The life cycle of the baseline: see hostruns.h.
 *
 * The state directory is locked with flock. A command for a lasting box holds the lock exclusively
 * while it works. Throw-away boxes share one directory for each project, and each holds a shared
 * lock while it runs. So one that gets the exclusive lock knows that it is alone. */
#include "project/hostruns/hostruns.h"

#include "base/files.h"
#include "base/lock.h"
#include "base/text.h"
#include "project/hostruns/directory_index.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LIST_SIZE_MAX = 4 << 20,

    /* Up to this size, `box run` lists a project anew each time and leaves nothing on disk. */
    SMALL_PROJECT_ENTRIES_MAX = 2000
};

static void load_cache(const struct hostruns *hostruns, const char *name, struct catalog *catalog)
{
    struct hostruns_header header;
    if (!hostruns_state_load(hostruns->state_dir, name, &header, catalog))
        return;

    /* A cache that was made with another list may lack names that are on this one. */
    if (!digest_equal(&header.list, &hostruns->header.list))
        catalog_free(catalog);
}

static void save_cache(const struct hostruns *hostruns, const char *name,
                       const struct catalog *catalog)
{
    struct hostruns_header header = {.list = hostruns->header.list};

    hostruns_state_save(hostruns->state_dir, name, header, catalog);
}

static bool save_state(const struct hostruns *hostruns, const char *name,
                       const struct catalog *catalog)
{
    return hostruns_state_save(hostruns->state_dir, name, hostruns->header, catalog);
}

static void delete_state(const struct hostruns *hostruns, const char *name)
{
    unlinkat(hostruns->state_dir, name, 0);
}

static void take_shared_lock(const struct hostruns *hostruns)
{
    lock_wait(hostruns->state_dir, LOCK_SH, LOCK_NO_TIMEOUT);
}

static void set_header_time_to_now(struct hostruns *hostruns)
{
    /* It will be compared with file times, which the kernel takes from the coarse clock. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);

    hostruns->header.seconds = now.tv_sec;
    hostruns->header.nanoseconds = now.tv_nsec;
}

static void update_index(struct hostruns *hostruns)
{
    if (hostruns->index.count == 0)
        load_cache(hostruns, HOSTRUNS_INDEX_CACHE_FILE, &hostruns->index);

    size_t listed_count = 0;
    bool has_changed = directory_index_update(hostruns->project_fd, &hostruns->list,
                                              &hostruns->index, &listed_count);

    /* Throw-away boxes get a state directory once their project turns out to be large. */
    bool is_large = listed_count > SMALL_PROJECT_ENTRIES_MAX;
    if (is_large && hostruns->state_dir < 0 && !hostruns->is_lasting) {
        hostruns->state_dir = hostruns_state_open(hostruns->places, hostruns->project, NULL, true);
        take_shared_lock(hostruns);
    }

    if (has_changed)
        save_cache(hostruns, HOSTRUNS_INDEX_CACHE_FILE, &hostruns->index);
}

/* Replaces `hostruns->look`. Files that are unchanged since `known` are not read again. */
static void take_look(struct hostruns *hostruns, const struct catalog *known, bool is_live)
{
    hostruns_findings_free(&hostruns->findings);
    hostruns_look_free(&hostruns->look);

    /* Open the project anew each time, since its directory may have been replaced. */
    fd_close(&hostruns->project_fd);
    hostruns->project_fd = file_open(AT_FDCWD, hostruns->project, O_PATH | O_DIRECTORY, 0);

    update_index(hostruns);

    hostruns->copies.state_dir = hostruns->state_dir;
    hostruns->look = (struct hostruns_look){
        .project = hostruns->project,
        .project_fd = hostruns->project_fd,
        .copies = &hostruns->copies,
        .is_live = is_live,
    };
    hostruns_look_take(&hostruns->look, &hostruns->list, &hostruns->index, known);
}

/* Moves the files of the latest look into the baseline, in memory. */
static void make_look_the_baseline(struct hostruns *hostruns)
{
    /* The findings point into the old baseline. */
    hostruns_findings_free(&hostruns->findings);

    catalog_free(&hostruns->baseline);
    hostruns->baseline = hostruns->look.files;
    hostruns->look.files = (struct catalog){0};
}

static int refuse_newer_format(const struct hostruns *hostruns, struct error *err)
{
    static const char *const names[] = {HOSTRUNS_BASELINE_FILE, HOSTRUNS_INDEX_CACHE_FILE};

    for (size_t i = 0; i < COUNT(names); i++) {
        struct hostruns_header header;
        hostruns_state_load(hostruns->state_dir, names[i], &header, NULL);

        if (header.version > HOSTRUNS_VERSION)
            return fail(err, "a newer box has watched %s (format %u); upgrade box",
                        hostruns->project, header.version);
    }
    return 0;
}

/* A lasting box waits for the exclusive lock. A throw-away box settles for the shared one. */
static void lock_for_start(struct hostruns *hostruns)
{
    int timeout_ms = hostruns->is_lasting ? LOCK_NO_TIMEOUT : 0;

    hostruns->is_alone = lock_wait(hostruns->state_dir, LOCK_EX, timeout_ms) == 0;
    if (!hostruns->is_alone)
        take_shared_lock(hostruns);
}

/* Saves the list for hostruns_resume, so that a box is checked against the list that it started
 * with, even if the user edits it meanwhile. */
static void save_list(const struct hostruns *hostruns, const char *text)
{
    autobuf struct buf saved = {0};
    bool is_saved = file_read(hostruns->state_dir, HOSTRUNS_LIST_FILE, LIST_SIZE_MAX, &saved) == 0;
    if (is_saved && text_is(buf_text(&saved), text))
        return;

    file_replace(hostruns->state_dir, HOSTRUNS_LIST_FILE, text, strlen(text), false);
}

/* Returns false, and leaves the header as it is, if there is no baseline on disk. */
static bool load_baseline(struct hostruns *hostruns)
{
    struct hostruns_header header;
    if (!hostruns_state_load(hostruns->state_dir, HOSTRUNS_BASELINE_FILE, &header,
                             &hostruns->baseline))
        return false;

    hostruns->header = header;
    return true;
}

int hostruns_open(const struct places *places, const char *project, const char *id,
                  struct hostruns *hostruns, struct error *err)
{
    if (hostruns_list_load(places, &hostruns->list, err) < 0)
        return -1;

    hostruns->project = xstrdup(project);
    hostruns->places = places;
    hostruns->is_lasting = id != NULL;
    hostruns->state_dir = hostruns_state_open(places, project, id, hostruns->is_lasting);

    lock_for_start(hostruns);
    if (refuse_newer_format(hostruns, err) < 0)
        return -1;

    autofree char *list_text = json_print(hostruns->list.json, false);
    if (hostruns->is_lasting)
        save_list(hostruns, list_text);

    /* While another throw-away box is running, the baseline on disk is still that box's. */
    bool has_old_baseline = false;
    if (hostruns->is_alone)
        has_old_baseline = load_baseline(hostruns);
    hostruns->header.list = digest_of(list_text, strlen(list_text));

    /* The box is about to write again, so how it last left things no longer limits a report. */
    if (hostruns->is_lasting)
        delete_state(hostruns, HOSTRUNS_FINAL_FILE);

    return has_old_baseline ? 1 : 0;
}

static bool save_first_baseline(const struct hostruns *hostruns)
{
    /* Keep the baseline of a throw-away box that is still running: it is older, and covers both. */
    if (!hostruns->is_alone && faccessat(hostruns->state_dir, HOSTRUNS_BASELINE_FILE, F_OK, 0) == 0)
        return true;

    return save_state(hostruns, HOSTRUNS_BASELINE_FILE, &hostruns->baseline);
}

bool hostruns_record_baseline(struct hostruns *hostruns)
{
    autocatalog struct catalog cached = {0};
    load_cache(hostruns, HOSTRUNS_DIGEST_CACHE_FILE, &cached);

    take_look(hostruns, &cached, false);
    set_header_time_to_now(hostruns);
    make_look_the_baseline(hostruns);

    if (hostruns->look.differs_from_known) {
        save_cache(hostruns, HOSTRUNS_DIGEST_CACHE_FILE, &hostruns->baseline);

        /* Another running box may need copies that this baseline does not. */
        if (hostruns->is_alone)
            hostruns_copies_prune(&hostruns->copies, &hostruns->baseline);
    }

    bool is_saved = save_first_baseline(hostruns);

    /* Let other throw-away boxes start while this one runs. */
    if (!hostruns->is_lasting)
        take_shared_lock(hostruns);
    return is_saved;
}

static bool index_is_larger_than(const struct hostruns *hostruns, size_t count)
{
    struct hostruns_header header;
    if (!hostruns_state_load(hostruns->state_dir, HOSTRUNS_INDEX_CACHE_FILE, &header, NULL))
        return false;

    return header.count > count;
}

static bool load_saved_list(struct hostruns *hostruns)
{
    autobuf struct buf text = {0};
    if (file_read(hostruns->state_dir, HOSTRUNS_LIST_FILE, LIST_SIZE_MAX, &text) < 0)
        return false;

    /* Damaged JSON gives a list without rules, with which git's files are still checked. */
    struct error ignored;
    cJSON *json = json_parse(buf_text(&text), text.len, &ignored);
    hostruns_list_adopt(json, &hostruns->list);

    hostruns->header.list = digest_of(buf_text(&text), text.len);
    return true;
}

bool hostruns_resume(const struct places *places, const char *project, const char *id,
                     size_t dirs_max, struct hostruns *hostruns)
{
    hostruns->project = xstrdup(project);
    hostruns->is_lasting = true;
    hostruns->is_alone = true;

    hostruns->state_dir = hostruns_state_open(places, project, id, false);
    if (hostruns->state_dir < 0)
        return false;
    if (index_is_larger_than(hostruns, dirs_max))
        return false;

    if (lock_wait(hostruns->state_dir, LOCK_EX, LOCK_NO_TIMEOUT) < 0)
        return false;
    if (!load_baseline(hostruns))
        return false;
    if (!load_saved_list(hostruns))
        return false;

    return access(project, F_OK) == 0;
}

void hostruns_check(struct hostruns *hostruns, bool is_live)
{
    struct hostruns_period period = {
        .baseline = &hostruns->baseline,
        .start = {.tv_sec = hostruns->header.seconds, .tv_nsec = hostruns->header.nanoseconds},
    };

    if (hostruns->is_lasting) {
        struct hostruns_header ignored;
        if (hostruns_state_load(hostruns->state_dir, HOSTRUNS_FINAL_FILE, &ignored,
                                &hostruns->final))
            period.final = &hostruns->final;
    }

    /* This look may become the next baseline, whose period then starts here. */
    set_header_time_to_now(hostruns);
    take_look(hostruns, &hostruns->baseline, is_live);

    if (hostruns->project_fd >= 0)
        hostruns_compare(&hostruns->list, &period, &hostruns->look, &hostruns->findings);
}

/* Keeps only the findings for files that have changed since the catalog `earlier`. */
static void keep_findings_changed_since(struct hostruns *hostruns, const struct catalog *earlier)
{
    struct hostruns_findings *findings = &hostruns->findings;
    size_t kept = 0;

    for (size_t i = 0; i < findings->count; i++) {
        if (hostruns_differs_at(earlier, &hostruns->look.files, findings->items[i].path))
            findings->items[kept++] = findings->items[i];
    }
    findings->count = kept;
}

void hostruns_drop_already_mentioned(struct hostruns *hostruns)
{
    if (hostruns->findings.count == 0)
        return;

    struct hostruns_header ignored;
    autocatalog struct catalog mentioned = {0};
    if (hostruns_state_load(hostruns->state_dir, HOSTRUNS_MENTIONED_FILE, &ignored, &mentioned))
        keep_findings_changed_since(hostruns, &mentioned);

    if (hostruns->findings.count > 0)
        save_state(hostruns, HOSTRUNS_MENTIONED_FILE, &hostruns->look.files);
}

void hostruns_acknowledge(struct hostruns *hostruns, bool is_live)
{
    bool has_changed = hostruns->look.differs_from_known || hostruns->findings.count > 0;
    make_look_the_baseline(hostruns);
    if (hostruns->is_lasting)
        delete_state(hostruns, HOSTRUNS_MENTIONED_FILE);

    if (is_live) {
        if (has_changed)
            save_state(hostruns, HOSTRUNS_BASELINE_FILE, &hostruns->baseline);
        return;
    }

    /* Of several throw-away boxes, the last one to end removes the baseline. */
    hostruns->is_alone = lock_wait(hostruns->state_dir, LOCK_EX, 0) == 0;
    if (hostruns->is_alone)
        delete_state(hostruns, HOSTRUNS_BASELINE_FILE);
    if (hostruns->is_lasting)
        delete_state(hostruns, HOSTRUNS_FINAL_FILE);
}

int hostruns_box_starting(const struct places *places, const char *project, const char *id,
                          struct strv *notices, struct error *err)
{
    autohostruns struct hostruns hostruns = HOSTRUNS_NONE;
    int has_old_baseline = hostruns_open(places, project, id, &hostruns, err);
    if (has_old_baseline < 0)
        return -1;
    if (has_old_baseline)
        return 0;

    if (!hostruns_record_baseline(&hostruns)) {
        char *notice =
            xformat("cannot write to %s, so changes to files that the host runs will not be named",
                    places->data);
        strv_add_owned(notices, notice);
    }
    return 0;
}

void hostruns_box_ended(const struct places *places, const char *project, const char *id)
{
    autohostruns struct hostruns hostruns = HOSTRUNS_NONE;
    if (!hostruns_resume(places, project, id, SIZE_MAX, &hostruns))
        return;

    hostruns_check(&hostruns, false);

    bool needs_report = hostruns.findings.count > 0 || hostruns.look.found.is_cut;
    if (needs_report)
        save_state(&hostruns, HOSTRUNS_FINAL_FILE, &hostruns.look.files);
    else
        hostruns_acknowledge(&hostruns, false);
}

void hostruns_close(struct hostruns *hostruns)
{
    hostruns_findings_free(&hostruns->findings);
    hostruns_look_free(&hostruns->look);
    catalog_free(&hostruns->final);
    catalog_free(&hostruns->baseline);
    catalog_free(&hostruns->index);
    hostruns_copies_free(&hostruns->copies);
    hostruns_list_free(&hostruns->list);

    fd_close(&hostruns->project_fd);
    fd_close(&hostruns->state_dir);
    free(hostruns->project);
}
