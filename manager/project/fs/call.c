#include "project/fs/call.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

int fs_receive(struct fs_call *call, struct message **block)
{
    *block = wire_receive(&call->reader, STDIN_FILENO, -1);

    if (*block && (*block)->type == FS_DATA)
        return 1;
    if (*block && (*block)->type == FS_END)
        return 0;
    return fs_fail(&call->err, EPIPE, "the input broke off; nothing was changed");
}

void fs_send(enum fs_message type, const void *data, size_t len)
{
    if (wire_send(STDIN_FILENO, type, data, len) < 0)
        _exit(1);
}

static void add_with_nul(struct buf *payload, const char *text)
{
    buf_add(payload, text, strlen(text) + 1);
}

void fs_send_item(struct fs_item item, const char *name, const char *path, const char *other)
{
    autobuf struct buf payload = {0};

    buf_add(&payload, &item, sizeof(item));
    add_with_nul(&payload, name);
    add_with_nul(&payload, path);
    add_with_nul(&payload, other ? other : "");

    fs_send(FS_ITEM, payload.data, payload.len);
}

void fs_block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
}
