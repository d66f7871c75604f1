#include "project/hostruns/import.h"

#include "base/files.h"
#include "base/text.h"
#include "project/hostruns/compare.h"
#include "project/hostruns/exposure.h"
#include "project/hostruns/folder_link.h"
#include "project/hostruns/ledger.h"
#include "project/hostruns/state.h"
#include "registry/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* In a lasting box's directory of the registry. */
#define BOX_DIR "watch"
#define PATH_FILE "project"

/* Release 1 had these in BOX_DIR, and the first also in the state directory, for throw-away boxes.
 */
#define OLD_BASELINE_FILE "since" /* there while a box ran, or had left unreported changes */
#define OLD_FINAL_FILE "until"    /* the files as the box left them when it ended */
#define OLD_LIST_FILE "list"      /* the JSON of the list that the box started with */

enum {
    TEXT_MAX = 4 << 20,
    COPIES_MAX = 1 << 20,
};

/* State that is on its way to another directory. */
struct source {
    int dir; /* borrowed */
    struct hostruns_ledger ledger;
    bool is_exposed;
    bool stays;      /* another folder has taken the former path, and uses the state too */
    struct buf list; /* of the exposure; empty if that is not known */
};

static void source_free(struct source *source)
{
    hostruns_ledger_free(&source->ledger);
    buf_free(&source->list);
}

static int open_box_dir(const struct places *places, const char *id)
{
    if (!id)
        return -1;

    autofree char *path = registry_path(places, id, BOX_DIR);
    return dir_open(AT_FDCWD, path);
}

static bool has_old_baseline(int dir)
{
    return dir >= 0 && faccessat(dir, OLD_BASELINE_FILE, F_OK, 0) == 0;
}

/* Returns the path that a box's project had at its last start, if that is another. Or NULL. */
static char *find_former_path(int box_dir, const char *project)
{
    autobuf struct buf noted = {0};
    if (box_dir < 0 || file_read(box_dir, PATH_FILE, TEXT_MAX, &noted) < 0)
        return NULL;
    if (text_is(buf_text(&noted), project))
        return NULL;
    return xstrdup(buf_text(&noted));
}

bool hostruns_import_is_due(const struct places *places, const char *project, const char *id)
{
    autoclose int box_dir = open_box_dir(places, id);
    autofree char *former = find_former_path(box_dir, project);
    autofree char *moved_from = folder_link_former_path(places, project);

    return former || moved_from || has_old_baseline(box_dir);
}

static void bring_copies(const struct source *source, int to_dir)
{
    autoclose int from = dir_open(source->dir, HOSTRUNS_COPIES_DIR);
    autoclose int to = dir_ensure(to_dir, HOSTRUNS_COPIES_DIR);
    autostrv struct strv names = {0};
    if (from < 0 || to < 0 || dir_list(from, COPIES_MAX, &names) < 0)
        return;

    strv_each (name, &names) {
        if (!source->stays)
            renameat(from, name, to, name);
        else if (linkat(from, name, to, name, 0) < 0 && errno != EEXIST)
            return;
    }
}

/* The source's approved files replace those in `dir`, since they are older. Suspects add up. */
static bool merge_into(struct source *source, const char *project, int dir)
{
    autoledger struct hostruns_ledger present = {0};
    hostruns_ledger_load(dir, &present);
    for (size_t i = 0; i < present.suspects.count; i++)
        catalog_add(&source->ledger.suspects, &present.suspects.entries[i]);
    catalog_sort(&source->ledger.suspects);

    if (hostruns_ledger_save(dir, project, &source->ledger) < 0)
        return false;
    if (source->is_exposed && !exposure_begin(dir, buf_text(&source->list)))
        return false;

    bring_copies(source, dir);
    return true;
}

static void add_suspects(const struct catalog *files, const struct catalog *final,
                         struct hostruns_ledger *ledger)
{
    for (size_t i = 0; i < files->count; i++) {
        struct entry suspect = {.path = files->entries[i].path, .mode = files->entries[i].mode};
        if (hostruns_differs_at(&ledger->approved, final, suspect.path))
            catalog_add(&ledger->suspects, &suspect);
    }
}

static void load_release_1(struct source *source)
{
    struct hostruns_header header;
    struct hostruns_ledger *ledger = &source->ledger;
    source->is_exposed = true;
    if (!hostruns_state_load(source->dir, OLD_BASELINE_FILE, &header, &ledger->approved))
        return;

    autocatalog struct catalog final = {0};
    if (!hostruns_state_load(source->dir, OLD_FINAL_FILE, &header, &final)) {
        file_read(source->dir, OLD_LIST_FILE, TEXT_MAX, &source->list);
        return;
    }

    /* The box has ended, so only what differed then is its work. */
    source->is_exposed = false;
    add_suspects(&ledger->approved, &final, ledger);
    add_suspects(&final, &final, ledger);
}

static int refuse_newer_baseline(int dir, const char *project, struct error *err)
{
    struct hostruns_header header;
    hostruns_state_load(dir, OLD_BASELINE_FILE, &header, NULL);

    if (header.version > HOSTRUNS_VERSION)
        return fail(err, "a newer box has watched %s (format %u); upgrade box", project,
                    header.version);
    return 0;
}

static bool import_release_1(int from_dir, const char *project, int dir)
{
    if (!has_old_baseline(from_dir))
        return false;

    CLEANUP(source_free) struct source source = {.dir = from_dir};
    load_release_1(&source);
    if (!merge_into(&source, project, dir))
        return false;

    unlinkat(from_dir, OLD_BASELINE_FILE, 0);
    return true;
}

static int import_former_path(const struct places *places, const char *former, const char *project,
                              int dir, bool stays, struct error *err)
{
    autoclose int from_dir = hostruns_state_open(places, former, false);
    CLEANUP(source_free) struct source source = {.dir = from_dir, .stays = stays};

    enum ledger_status status = hostruns_ledger_load(from_dir, &source.ledger);
    if (status == LEDGER_NEWER)
        return fail(err, "a newer box has watched %s; upgrade box", former);
    if (status == LEDGER_MISSING)
        return 0;

    source.is_exposed = status == LEDGER_DAMAGED || exposure_exists(from_dir);
    if (status == LEDGER_LOADED)
        exposure_read_list(from_dir, &source.list);

    /* A box that is still running holds its lock on this very file. If that cannot be linked,
     * merging writes a new one. */
    if (source.list.len > 0 && !stays) {
        if (linkat(from_dir, HOSTRUNS_EXPOSURE_FILE, dir, HOSTRUNS_EXPOSURE_FILE, 0) == 0)
            source.is_exposed = false;
    }
    if (!merge_into(&source, project, dir))
        return fail(err, "cannot write to %s; make room there", places->data);

    if (!stays) {
        folder_link_remove_all(from_dir);
        hostruns_state_remove(places, former);
    }
    return 0;
}

/* Imports the state that the project's folder had under another path. */
static int follow_folder(const struct places *places, const char *project, int dir,
                         struct error *err)
{
    autofree char *former = folder_link_former_path(places, project);
    if (!former)
        return 0;

    struct stat info;
    bool is_taken = lstat(former, &info) == 0 && S_ISDIR(info.st_mode);
    if (import_former_path(places, former, project, dir, is_taken, err) < 0)
        return -1;

    folder_link_remove(dir, project);
    folder_link_add(dir, project);
    return 0;
}

int hostruns_import(const struct places *places, const char *project, const char *id, int dir,
                    struct error *err)
{
    autoclose int box_dir = open_box_dir(places, id);
    if (refuse_newer_baseline(dir, project, err) < 0)
        return -1;
    if (refuse_newer_baseline(box_dir, project, err) < 0)
        return -1;

    import_release_1(dir, project, dir);
    if (import_release_1(box_dir, project, dir)) {
        /* That release's supervisor may still be running. */
        exposure_set_box(dir, id);
        hostruns_import_note_path(places, project, id);
    }

    autofree char *former = find_former_path(box_dir, project);
    if (former) {
        if (import_former_path(places, former, project, dir, false, err) < 0)
            return -1;

        exposure_set_box(dir, id);
        hostruns_import_note_path(places, project, id);
    }
    return follow_folder(places, project, dir, err);
}

/* Deletes what release 1 has left in a box's directory, once its baseline has been imported. */
static void remove_old_files(int box_dir)
{
    static const char *const names[] = {
        OLD_FINAL_FILE, OLD_LIST_FILE, "mentioned", "files", "index", HOSTRUNS_COPIES_DIR,
    };

    if (has_old_baseline(box_dir))
        return;
    for (size_t i = 0; i < COUNT(names); i++)
        tree_remove(box_dir, names[i]);
}

void hostruns_import_note_path(const struct places *places, const char *project, const char *id)
{
    autofree char *path = registry_path(places, id, "");
    autoclose int parent = dir_open(AT_FDCWD, path);
    if (parent < 0)
        return;

    autoclose int box_dir = dir_ensure(parent, BOX_DIR);
    if (box_dir < 0)
        return;

    autobuf struct buf noted = {0};
    file_read(box_dir, PATH_FILE, TEXT_MAX, &noted);
    if (text_is(buf_text(&noted), project))
        return;

    file_replace(box_dir, PATH_FILE, project, strlen(project), false);
    remove_old_files(box_dir);
}
