/* The replies that a terminal owes, so that someone else can give them when it cannot.
 *
 * Only the queries that every terminal answers count: device attributes, status and the cursor's
 * place. Programs wait for those without a limit, and silence to any other may be the answer. */
#pragma once

#include "session/term/scan.h"

enum {
    REPLIES_OWED_MAX = 64,
    REPLIES_KINDS = 3
};

/* Zero owes nothing. */
struct replies {
    unsigned count;
    uint8_t owed[REPLIES_OWED_MAX];  /* oldest first */
    unsigned settled[REPLIES_KINDS]; /* given in the terminal's place; its own may still come */
};

/* The terminal is being sent this query. */
void replies_expect(struct replies *replies, const struct token *query);

/* Appends the terminal's input, without the replies that were given in its place. */
void replies_filter(struct replies *replies, const char *bytes, size_t len, struct buf *out);

/* Gives the oldest query that is owed a reply, for the caller to answer. False if there is none. */
bool replies_settle(struct replies *replies, struct token *query);
