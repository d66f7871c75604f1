/* Keeps track of the replies that a terminal still owes to a program, so that box can give them if
 * the terminal detaches or stalls.
 *
 * Only the queries that every terminal answers count: device attributes, status and the cursor's
 * position. Programs wait for those without a time limit. For any other query, silence may be the
 * answer. */
#pragma once

#include "session/term/scan.h"

enum {
    REPLIES_OWED_MAX = 64,
    REPLIES_KINDS = 3
};

/* Zero owes nothing. */
struct replies {
    unsigned count;
    uint8_t owed[REPLIES_OWED_MAX]; /* the kinds of the unanswered queries, oldest first */

    /* How many replies of each kind box has given in the terminal's place. The terminal's own may
     * still arrive, and must then be dropped. */
    unsigned given_by_box[REPLIES_KINDS];
};

/* Records that this query is being sent to the terminal. */
void replies_expect(struct replies *replies, const struct token *query);

/* Appends the terminal's input, without the replies that box has already given in its place. */
void replies_filter(struct replies *replies, const char *bytes, size_t len, struct buf *out);

/* Takes the oldest unanswered query, which the caller must answer. Returns false if there is none.
 */
bool replies_take_owed(struct replies *replies, struct token *query);
