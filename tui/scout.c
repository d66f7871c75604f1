/* Each errand runs in a thread of its own, on data that nothing else touches until it is joined. */
#include "tui/scout.h"

#include "base/io.h"
#include "base/processes.h"
#include "base/text.h"
#include "registry/project.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    LIST_EVERY_MS = 1000,
    USAGE_EVERY_MS = 1000,
    SCREEN_EVERY_MS = 250,
    SCREEN_TIMEOUT_MS = 500,
    SIZE_EVERY_MS = 15000,
    SIZE_FIRST_BUDGET_MS = 200, /* so that one huge box does not hold up the others */
    SIZE_LAST_BUDGET_MS = 100000,
    REST_FACTOR = 20, /* slow errands rest this many times as long as they took */
};

enum errand_kind {
    ERRAND_LIST,
    ERRAND_SCREEN,
    ERRAND_USAGE,
    ERRAND_SIZE,
    ERRAND_KINDS
};

struct errand {
    struct scout *scout;
    void (*run)(struct scout *scout);
    pthread_t thread;
    bool busy;
    atomic_bool done;
    int64_t started, ended, due;
};

/* One for each box that has run or been on the screen. */
struct note {
    char id[ID_LENGTH + 1];
    struct process_tree usage;
    int64_t sampled;
    int cpu_percent;
    bool measured;
    uint64_t size, sessions;
    int64_t size_due, size_budget;
};

struct scout {
    struct listing *listing;
    const struct places *places;
    int wake;
    struct errand errands[ERRAND_KINDS];
    struct note *notes;
    size_t note_count;
    char *trouble;
    struct preview preview;
    char preview_id[ID_LENGTH + 1];

    /* What the errands work on. */
    struct {
        struct overview overview;
        struct error err;
        bool failed;
    } list;
    bool list_overtaken; /* by scout_reload */
    struct {
        char id[ID_LENGTH + 1];
        struct buf text;
        bool failed;
    } screen;
    struct {
        struct process_tree *trees;
        size_t count;
    } usage;
    struct {
        struct note note;
        char *path;
        bool finished;
    } size;
};

static struct note *find_note(const struct scout *scout, const char *id)
{
    for (size_t i = 0; i < scout->note_count; i++)
        if (text_is(scout->notes[i].id, id))
            return &scout->notes[i];
    return NULL;
}

/* Adding a note moves the others. */
static struct note *note_for(struct scout *scout, const char *id)
{
    struct note *note = find_note(scout, id);
    if (note)
        return note;
    scout->notes = xresize(scout->notes, scout->note_count + 1, sizeof(struct note));
    note = &scout->notes[scout->note_count++];
    *note = (struct note){.cpu_percent = -1, .size_budget = SIZE_FIRST_BUDGET_MS};
    memcpy(note->id, id, sizeof(note->id));
    return note;
}

static bool list_prepare(struct scout *scout, bool due)
{
    scout->list_overtaken = false;
    return due;
}

static void list_run(struct scout *scout)
{
    scout->list.failed = overview_load(scout->places, &scout->list.overview, &scout->list.err) < 0;
}

static void list_finish(struct scout *scout, const struct errand *errand)
{
    (void)errand;
    mem_free(&scout->trouble);
    if (scout->list.failed)
        scout->trouble = xstrdup(scout->list.err.text);
    else if (scout->list_overtaken)
        overview_free(&scout->list.overview);
    else
        listing_update(scout->listing, &scout->list.overview);
}

static bool screen_prepare(struct scout *scout, bool due)
{
    const struct box_summary *box = listing_selected(scout->listing).box;
    if (!box || box->state < BOX_EXITED || (!due && text_is(box->id, scout->preview_id)))
        return false;
    memcpy(scout->screen.id, box->id, sizeof(box->id));
    return true;
}

static void screen_run(struct scout *scout)
{
    struct error ignored;
    buf_truncate(&scout->screen.text, 0);
    scout->screen.failed = overview_screen(scout->places, scout->screen.id, true, SCREEN_TIMEOUT_MS,
                                           &scout->screen.text, &ignored) < 0;
}

static void screen_finish(struct scout *scout, const struct errand *errand)
{
    (void)errand;
    const struct buf *text = &scout->screen.text;
    /* A box that misses one answer keeps its picture. */
    if (scout->screen.failed && text_is(scout->preview_id, scout->screen.id))
        return;
    preview_parse(&scout->preview, buf_text(text), scout->screen.failed ? 0 : text->len);
    memcpy(scout->preview_id, scout->screen.id, sizeof(scout->preview_id));
}

static bool is_metered(const struct box_summary *box)
{
    return box_is_running(box) && box->supervisor > 0;
}

static bool usage_prepare(struct scout *scout, bool due)
{
    const struct overview *all = &scout->listing->overview;
    size_t count = 0;
    if (!due)
        return false;
    scout->usage.trees = xresize(scout->usage.trees, all->count + 1, sizeof(struct process_tree));
    for (size_t i = 0; i < all->count; i++)
        if (is_metered(&all->boxes[i]))
            scout->usage.trees[count++].root = all->boxes[i].supervisor;
    scout->usage.count = count;
    return count > 0;
}

static void usage_run(struct scout *scout)
{
    processes_measure(scout->usage.trees, scout->usage.count);
}

static void take_sample(struct note *note, const struct process_tree *tree, int64_t now)
{
    /* The sum falls when a process ends and nobody collects its time. */
    uint64_t used = tree->cpu_ms > note->usage.cpu_ms ? tree->cpu_ms - note->usage.cpu_ms : 0;
    bool comparable = note->usage.root == tree->root && now > note->sampled;
    note->cpu_percent = comparable ? (int)(used * 100 / (uint64_t)(now - note->sampled)) : -1;
    note->usage = *tree;
    note->sampled = now;
}

static void usage_finish(struct scout *scout, const struct errand *errand)
{
    const struct overview *all = &scout->listing->overview;
    for (const struct box_summary *box = all->boxes; box < all->boxes + all->count; box++)
        for (size_t i = 0; is_metered(box) && i < scout->usage.count; i++)
            if (scout->usage.trees[i].root == box->supervisor)
                take_sample(note_for(scout, box->id), &scout->usage.trees[i], errand->ended);
}

/* Of the boxes on the screen, the one that has waited longest. */
static bool size_prepare(struct scout *scout, bool due)
{
    (void)due;
    const struct listing *listing = scout->listing;
    const struct box_summary *next = NULL;
    int64_t earliest = io_clock_ms();
    for (size_t i = listing->top; i < listing->count && i < listing->top + listing->page; i++) {
        const struct box_summary *box = listing->rows[i].box;
        if (box && note_for(scout, box->id)->size_due < earliest) {
            earliest = note_for(scout, box->id)->size_due;
            next = box;
        }
    }
    if (!next)
        return false;
    free(scout->size.path);
    scout->size.path = next->vanished || !*next->path ? NULL : xstrdup(next->path);
    scout->size.note = *note_for(scout, next->id);
    return true;
}

static void size_run(struct scout *scout)
{
    struct note *note = &scout->size.note;
    scout->size.finished =
        project_measure(scout->places, note->id, scout->size.path,
                        io_clock_ms() + note->size_budget, &note->size, &note->sessions);
}

static void size_finish(struct scout *scout, const struct errand *errand)
{
    struct note *note = note_for(scout, scout->size.note.id);
    note->size_due =
        errand->ended + SIZE_EVERY_MS + REST_FACTOR * (errand->ended - errand->started);
    if (scout->size.finished) {
        note->measured = true;
        note->size = scout->size.note.size;
        note->sessions = scout->size.note.sessions;
    } else if (note->size_budget < SIZE_LAST_BUDGET_MS) {
        note->size_budget *= 8;
        note->size_due = errand->ended;
    }
}

static const struct {
    int every_ms;
    bool (*prepare)(struct scout *scout, bool due); /* false: nothing to do */
    void (*run)(struct scout *scout);
    void (*finish)(struct scout *scout, const struct errand *errand);
} kinds[ERRAND_KINDS] = {
    [ERRAND_LIST] = {LIST_EVERY_MS, list_prepare, list_run, list_finish},
    [ERRAND_SCREEN] = {SCREEN_EVERY_MS, screen_prepare, screen_run, screen_finish},
    [ERRAND_USAGE] = {USAGE_EVERY_MS, usage_prepare, usage_run, usage_finish},
    [ERRAND_SIZE] = {LIST_EVERY_MS, size_prepare, size_run, size_finish},
};

static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    errand->run(errand->scout);
    errand->ended = io_clock_ms();
    errand->done = true;
    eventfd_write(errand->scout->wake, 1);
    return NULL;
}

struct scout *scout_new(struct listing *listing, struct error *err)
{
    int wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake < 0) {
        error_set_errno(err, "cannot set up the menu's refresh");
        return NULL;
    }
    struct scout *scout = xalloc(sizeof(*scout));
    scout->listing = listing;
    scout->places = listing->places;
    scout->wake = wake;
    for (size_t i = 0; i < ERRAND_KINDS; i++) {
        scout->errands[i].scout = scout;
        scout->errands[i].run = kinds[i].run;
    }
    return scout;
}

int scout_fd(const struct scout *scout)
{
    return scout->wake;
}

int scout_step(struct scout *scout)
{
    eventfd_t ignored;
    eventfd_read(scout->wake, &ignored);
    int64_t now = io_clock_ms(), next = now + LIST_EVERY_MS;
    for (size_t i = 0; i < ERRAND_KINDS; i++) {
        struct errand *errand = &scout->errands[i];
        if (errand->busy && errand->done) {
            pthread_join(errand->thread, NULL);
            errand->busy = false;
            errand->done = false;
            kinds[i].finish(scout, errand);
        }
        if (!errand->busy && kinds[i].prepare(scout, now >= errand->due)) {
            errand->started = now;
            errand->due = now + kinds[i].every_ms;
            /* If no thread is to be had, the next step tries again. */
            errand->busy = pthread_create(&errand->thread, NULL, run_errand, errand) == 0;
        }
        if (errand->due > now && errand->due < next)
            next = errand->due;
    }
    return (int)(next - now);
}

int scout_reload(struct scout *scout, struct error *err)
{
    struct overview overview = {0};
    if (overview_load(scout->places, &overview, err) < 0)
        return -1;
    listing_update(scout->listing, &overview);
    scout->list_overtaken = true;
    scout->errands[ERRAND_LIST].due = io_clock_ms() + LIST_EVERY_MS;
    scout->errands[ERRAND_SCREEN].due = 0;
    return 0;
}

struct figures scout_figures(const struct scout *scout, const struct box_summary *box)
{
    const struct note *note = find_note(scout, box->id);
    struct figures figures = {.cpu_percent = -1, .size = box->size, .sessions = box->sessions};
    if (note && note->measured) {
        figures.size = note->size;
        figures.sessions = note->sessions;
    }
    if (note && is_metered(box) && note->usage.root == box->supervisor) {
        figures.cpu_percent = note->cpu_percent;
        figures.memory = note->usage.memory;
    }
    return figures;
}

const struct preview *scout_preview(const struct scout *scout, const struct box_summary *box)
{
    return text_is(box->id, scout->preview_id) ? &scout->preview : NULL;
}

const char *scout_trouble(const struct scout *scout)
{
    return scout->trouble;
}
