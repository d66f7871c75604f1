#include "tui/listing.h"

#include "base/path.h"
#include "base/text.h"
#include "registry/project.h"

#include <stdlib.h>
#include <string.h>
#include <wctype.h>

enum rank {
    RANK_EXACT,
    RANK_NAME_START,
    RANK_NAME,
    RANK_ELSEWHERE,
    RANK_NONE
};

/* The filter, prepared for matching. */
struct query {
    char *text;
    struct strv words;
    char *project; /* if it is a path: the project there */
};

static void add_utf8(struct buf *out, uint32_t c)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
    buf_add_char(out, (char)(leads[more] | c >> 6 * more));
    while (more--)
        buf_add_char(out, (char)(0x80 | (c >> 6 * more & 0x3f)));
}

static char *lowered(const char *text)
{
    struct buf out = {0};
    for (size_t at = 0, len = strlen(text); at < len;) {
        uint32_t character = '?';
        size_t size = text_decode(text + at, len - at, &character);
        add_utf8(&out, towlower(character));
        at += size ? size : 1;
    }
    return buf_take(&out);
}

static bool has_words(const char *text, const struct strv *words)
{
    strv_each (word, words)
        if (!strstr(text, word))
            return false;
    return true;
}

static enum rank rank_of(const struct listing *listing, const struct query *query, const char *name,
                         const char *path, const char *labels)
{
    /* With the home spelled out, the user's name would match every box. */
    autofree char *shown =
        query->text[0] == '/' ? xstrdup(path) : path_abbreviate(path, listing->places->home);
    autofree char *all = xformat("%s %s %s", name, shown, labels);
    autofree char *low_name = lowered(name), *low_all = lowered(all);
    if (text_is(low_name, query->text) || text_is(path, query->project))
        return RANK_EXACT;
    if (text_starts(low_name, query->text))
        return RANK_NAME_START;
    if (has_words(low_name, &query->words))
        return RANK_NAME;
    return has_words(low_all, &query->words) ? RANK_ELSEWHERE : RANK_NONE;
}

static void offer_free(struct offer *offer)
{
    free(offer->path);
    free(offer->agent);
    *offer = (struct offer){0};
}

static bool is_registered(const struct listing *listing, const char *path)
{
    for (size_t i = 0; i < listing->overview.count; i++)
        if (text_is(listing->overview.boxes[i].path, path))
            return true;
    return false;
}

/* Makes the offer for `folder`, which may be NULL, and returns the project that it lies in. The
 * user's choices last as long as the offer's path does. */
static char *offer_update(const struct listing *listing, struct offer *offer, const char *folder)
{
    char *project = folder ? project_search(listing->places, folder) : NULL;
    const char *path = !project ? folder : is_registered(listing, project) ? NULL : project;
    if (!text_is(offer->path, path)) {
        offer_free(offer);
        offer->path = path ? xstrdup(path) : NULL;
    }
    offer->refusal = path ? places_refusal(listing->places, path) : NULL;
    offer->foreign = project != NULL;
    return project;
}

static void add_matches(struct listing *listing, const struct query *query)
{
    const struct overview *all = &listing->overview;
    autofree enum rank *ranks = xresize(NULL, all->count + 1, sizeof(enum rank));
    for (size_t i = 0; i < all->count; i++) {
        const struct box_summary *box = &all->boxes[i];
        autofree char *state = overview_state_text(box);
        autofree char *labels = xformat("%s %s", box->agent, state);
        ranks[i] = rank_of(listing, query, box->name, box->path, labels);
    }
    for (enum rank rank = RANK_EXACT; rank < RANK_NONE; rank++)
        for (size_t i = 0; i < all->count; i++)
            if (ranks[i] == rank)
                listing->rows[listing->count++] = (struct row){.box = &all->boxes[i]};
}

/* Offers follow the matches, so that Enter after a few letters never creates a box unawares. */
static void add_filtered(struct listing *listing)
{
    const char *text = buf_text(&listing->filter);
    struct offer *here = &listing->here, *typed = &listing->typed;
    struct error ignored;
    autofree char *folder =
        strchr("/~.", text[0]) ? places_folder(listing->places, text, &ignored) : NULL;
    struct query query = {.text = lowered(text), .project = offer_update(listing, typed, folder)};
    strv_split(&query.words, query.text, ' ');
    add_matches(listing, &query);
    if (typed->path && !text_is(typed->path, here->path))
        listing->rows[listing->count++] = (struct row){.offer = typed};
    else if (here->path && (typed->path || rank_of(listing, &query, path_name(here->path),
                                                   here->path, "create here") != RANK_NONE))
        listing->rows[listing->count++] = (struct row){.offer = here};
    free(query.text);
    free(query.project);
    strv_free(&query.words);
}

static void rebuild(struct listing *listing)
{
    listing->rows = xresize(listing->rows, listing->overview.count + 1, sizeof(struct row));
    listing->count = listing->selected = 0;
    free(offer_update(listing, &listing->here, listing->places->cwd));
    if (listing->filter.len) {
        add_filtered(listing);
        return;
    }
    if (listing->here.path)
        listing->rows[listing->count++] = (struct row){.offer = &listing->here};
    for (size_t i = 0; i < listing->overview.count; i++)
        listing->rows[listing->count++] = (struct row){.box = &listing->overview.boxes[i]};
}

void listing_update(struct listing *listing, struct overview *overview)
{
    struct row before = listing_selected(listing);
    size_t place = listing->selected;
    autooverview struct overview old = listing->overview;
    listing->overview = *overview;
    *overview = (struct overview){0};
    rebuild(listing);
    listing_move(listing, (long)place);
    for (size_t i = 0; i < listing->count; i++) {
        struct row row = listing->rows[i];
        if (row.box ? before.box && text_is(row.box->id, before.box->id)
                    : row.offer == before.offer)
            listing->selected = i;
    }
}

void listing_type(struct listing *listing, uint32_t character)
{
    if (listing->filter.len >= FILTER_MAX)
        return;
    add_utf8(&listing->filter, character);
    rebuild(listing);
}

void listing_erase(struct listing *listing)
{
    size_t len = listing->filter.len;
    if (len == 0)
        return;
    while ((listing->filter.data[--len] & 0xc0) == 0x80)
        continue;
    buf_truncate(&listing->filter, len);
    rebuild(listing);
}

void listing_clear_filter(struct listing *listing)
{
    struct row before = listing_selected(listing);
    buf_truncate(&listing->filter, 0);
    rebuild(listing);
    for (size_t i = 0; before.box && i < listing->count; i++)
        if (listing->rows[i].box == before.box)
            listing->selected = i;
}

void listing_move(struct listing *listing, long rows)
{
    long place = (long)listing->selected + rows, last = (long)listing->count - 1;
    place = place > last ? last : place;
    listing->selected = place < 0 ? 0 : (size_t)place;
}

void listing_select_path(struct listing *listing, const char *path)
{
    for (size_t i = 0; i < listing->count; i++)
        if (listing->rows[i].box && text_is(listing->rows[i].box->path, path)) {
            listing->selected = i;
            return;
        }
}

void listing_select_start(struct listing *listing, bool create)
{
    autofree char *project = offer_update(listing, &listing->here, listing->places->cwd);
    listing->selected = 0;
    listing_move(listing, listing->here.path && !create);
    listing_select_path(listing, project);
}

void listing_scroll(struct listing *listing, size_t page)
{
    size_t last_top = listing->count > page ? listing->count - page : 0;
    listing->page = page;
    if (listing->top > listing->selected)
        listing->top = listing->selected;
    if (page && listing->selected >= listing->top + page)
        listing->top = listing->selected - page + 1;
    if (listing->top > last_top)
        listing->top = last_top;
}

struct row listing_selected(const struct listing *listing)
{
    return listing->count ? listing->rows[listing->selected] : (struct row){0};
}

const struct box_summary *listing_find(const struct listing *listing, const char *id)
{
    for (size_t i = 0; i < listing->overview.count; i++)
        if (text_is(listing->overview.boxes[i].id, id))
            return &listing->overview.boxes[i];
    return NULL;
}
