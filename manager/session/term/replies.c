#include "session/term/replies.h"

#include "session/term/codes.h"

#include <string.h>

static const struct {
    const char *query;
    int query_id;
    int query_param;
    int reply_id;
} kinds[REPLIES_KINDS] = {
    {"\033[c", 'c', 0, SEQUENCE('?', 0, 'c')}, /* device attributes */
    {"\033[5n", 'n', 5, 'n'},                  /* status */
    {"\033[6n", 'n', 6, 'R'},                  /* the cursor's position */
};

/* These two return an index into `kinds`, or -1. */

static int kind_of_query(const struct token *query)
{
    for (int kind = 0; kind < REPLIES_KINDS; kind++)
        if (token_id(query) == kinds[kind].query_id &&
            token_param(query, 0, 0) == kinds[kind].query_param)
            return kind;
    return -1;
}

static int kind_of_reply(const struct token *reply)
{
    for (int kind = 0; kind < REPLIES_KINDS; kind++)
        if (token_id(reply) == kinds[kind].reply_id)
            return kind;
    return -1;
}

void replies_expect(struct replies *replies, const struct token *query)
{
    if (query->kind != TOKEN_CSI || replies->count == REPLIES_OWED_MAX)
        return;

    int kind = kind_of_query(query);
    if (kind >= 0)
        replies->owed[replies->count++] = (uint8_t)kind;
}

static void remove_owed(struct replies *replies, size_t index)
{
    replies->count--;
    memmove(replies->owed + index, replies->owed + index + 1, replies->count - index);
}

/* Accounts for a CSI from the terminal. Returns whether it is a reply that box has given already.
 */
static bool account_for_reply(struct replies *replies, const struct token *reply)
{
    int kind = kind_of_reply(reply);
    if (kind < 0)
        return false;

    /* An owed reply is matched first. Otherwise one reply that got lost would make every later one
     * look like a duplicate. */
    const uint8_t *owed = memchr(replies->owed, kind, replies->count);
    if (owed) {
        remove_owed(replies, (size_t)(owed - replies->owed));
        return false;
    }

    if (replies->given_by_box[kind] == 0)
        return false;
    replies->given_by_box[kind]--;
    return true;
}

void replies_filter(struct replies *replies, const char *bytes, size_t len, struct buf *out)
{
    const char *end = bytes + len;
    const char *uncopied = bytes;
    const char *at = bytes;

    for (;;) {
        const char *escape = memchr(at, ASCII_ESC, (size_t)(end - at));
        if (!escape)
            break;
        at = escape + 1;

        struct token csi;
        if (!scan_plain_csi(escape, end, &csi))
            continue;

        bool is_duplicate = account_for_reply(replies, &csi);
        if (is_duplicate) {
            buf_add(out, uncopied, (size_t)(escape - uncopied));
            uncopied = escape + csi.len;
        }
    }

    buf_add(out, uncopied, (size_t)(end - uncopied));
}

bool replies_take_owed(struct replies *replies, struct token *query)
{
    if (replies->count == 0)
        return false;

    unsigned kind = replies->owed[0];
    remove_owed(replies, 0);
    replies->given_by_box[kind]++;

    const char *text = kinds[kind].query;
    return scan_plain_csi(text, text + strlen(text), query);
}
