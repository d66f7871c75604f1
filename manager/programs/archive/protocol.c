#include "programs/archive/protocol.h"

#include <string.h>

int member_send(int socket, const struct member *member)
{
    autobuf struct buf bytes = {0};
    const char *strings[] = {member->path, member->link, member->note};
    buf_add(&bytes, &member->facts, sizeof(member->facts));
    for (size_t i = 0; i < COUNT(strings); i++)
        buf_add(&bytes, strings[i], strlen(strings[i]) + 1);
    return wire_send(socket, ARCHIVE_MEMBER, bytes.data, bytes.len);
}

bool member_read(const struct message *message, struct member *member)
{
    if (message->type != ARCHIVE_MEMBER || message->len < sizeof(member->facts))
        return false;
    memcpy(&member->facts, message->data, sizeof(member->facts));
    const char **strings[] = {&member->path, &member->link, &member->note};
    const char *at = message->data + sizeof(member->facts), *end = message->data + message->len;
    for (size_t i = 0; i < COUNT(strings); i++) {
        const char *nul = memchr(at, '\0', (size_t)(end - at));
        if (!nul)
            return false;
        *strings[i] = at;
        at = nul + 1;
    }
    return at == end;
}
