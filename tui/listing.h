/* The menu's rows: the boxes that the filter lets through, the folders where one could be created,
 * and which row is selected. */
#pragma once

#include "session/client/overview.h"

enum {
    FILTER_MAX = 4096
};

enum choice {
    CHOICE_UNSET,
    CHOICE_ON,
    CHOICE_OFF
};

/* A folder without a registered box. */
struct offer {
    char *path;          /* NULL: there is no such offer */
    const char *refusal; /* why it cannot be a project, or NULL */
    bool foreign;        /* it has a .box: a moved, copied or cloned one */
    enum choice home, x11;
    char *agent; /* or NULL */
};

/* One of the two is set. */
struct row {
    const struct box_summary *box;
    struct offer *offer;
};

struct listing {
    const struct places *places;
    struct overview overview;
    struct buf filter;
    struct offer here, typed; /* the current folder, and the one that the filter names */
    struct row *rows;
    size_t count, selected;
    size_t top, page; /* the rows on the screen */
};

/* Takes a newer overview over. The selection stays with its box. */
void listing_update(struct listing *listing, struct overview *overview);

/* Each change of the filter selects the best match. */
void listing_type(struct listing *listing, uint32_t character);
void listing_erase(struct listing *listing);
void listing_clear_filter(struct listing *listing);

void listing_move(struct listing *listing, long rows);
void listing_select_path(struct listing *listing, const char *path);

/* Selects the current folder's box; else its offer if `create`; else the first box. */
void listing_select_start(struct listing *listing, bool create);

/* Brings the selection into a window of `page` rows. */
void listing_scroll(struct listing *listing, size_t page);

/* Both members are NULL if there are no rows. */
struct row listing_selected(const struct listing *listing);
const struct box_summary *listing_find(const struct listing *listing, const char *id);
