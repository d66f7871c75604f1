/* Counts the changes of the boxes on the screen, one box at a time. */
#pragma once

#include "tui/inquiry.h"
#include "tui/listing.h"

enum {
    TALLY_EVERY_MS = 2000,
    TALLY_REST_FACTOR = 20 /* a recount waits this many times the processor time of the last */
};

struct tally {
    char id[ID_LENGTH + 1];
    bool is_known; /* false also if there is no snapshot */
    uint64_t files, in_git, marked;
    int64_t due;       /* 0: at once */
    int64_t last_used; /* the box's, when the count began */
    bool was_running;
};

struct tallies {
    struct tally *items;
    size_t count;
    struct inquiry inquiry;
    size_t asked;
    int64_t rest_until;
};

/* Takes a result in and starts what is due. */
void tally_step(struct tallies *tallies, const struct listing *listing);

/* Takes the counts from a summary that was fetched elsewhere. */
void tally_set(struct tallies *tallies, const char *id, const cJSON *summary);

/* Makes a box be counted again at once. */
void tally_forget(struct tallies *tallies, const char *id);

/* NULL while there is no count. */
const struct tally *tally_of(const struct tallies *tallies, const char *id);
