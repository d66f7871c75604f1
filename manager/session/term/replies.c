#include "session/term/replies.h"

#include <string.h>

static const struct {
    const char *query;
    int id, param, reply_id;
} kinds[REPLIES_KINDS] = {
    {"\033[c", 'c', 0, SEQUENCE('?', 0, 'c')},
    {"\033[5n", 'n', 5, 'n'},
    {"\033[6n", 'n', 6, 'R'},
};

void replies_expect(struct replies *replies, const struct token *query)
{
    if (query->kind != TOKEN_CSI || replies->count == REPLIES_OWED_MAX)
        return;
    for (unsigned kind = 0; kind < REPLIES_KINDS; kind++)
        if (token_id(query) == kinds[kind].id && token_param(query, 0, 0) == kinds[kind].param)
            replies->owed[replies->count++] = (uint8_t)kind;
}

static void strike(struct replies *replies, size_t index)
{
    memmove(replies->owed + index, replies->owed + index + 1, --replies->count - index);
}

/* What is owed comes first, so that a reply that got lost does not cost each later one. */
static bool is_surplus(struct replies *replies, const struct token *reply)
{
    for (unsigned kind = 0; kind < REPLIES_KINDS; kind++) {
        if (token_id(reply) != kinds[kind].reply_id)
            continue;
        const uint8_t *owed = memchr(replies->owed, (int)kind, replies->count);
        if (owed) {
            strike(replies, (size_t)(owed - replies->owed));
        } else if (replies->settled[kind]) {
            replies->settled[kind]--;
            return true;
        }
    }
    return false;
}

void replies_filter(struct replies *replies, const char *bytes, size_t len, struct buf *out)
{
    const char *end = bytes + len;
    struct token reply;
    for (const char *at = bytes; (at = memchr(at, '\033', (size_t)(end - at)));) {
        if (scan_plain_csi(at, end, &reply) && is_surplus(replies, &reply)) {
            buf_add(out, bytes, (size_t)(at - bytes));
            bytes = at + reply.len;
        }
        at++;
    }
    buf_add(out, bytes, (size_t)(end - bytes));
}

bool replies_settle(struct replies *replies, struct token *query)
{
    if (!replies->count)
        return false;
    const char *text = kinds[replies->owed[0]].query;
    replies->settled[replies->owed[0]]++;
    strike(replies, 0);
    return scan_plain_csi(text, text + strlen(text), query);
}
