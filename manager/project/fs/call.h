/* One call of `box fs`, as its job in the box sees it. The job's standard input is a socket to the
 * client, and carries messages in both directions. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "base/wire.h"
#include "project/fs/protocol.h"

#include <sys/stat.h>

enum {
    FS_DIRECTORY_ENTRIES_MAX = 1 << 22
};

struct fs_call {
    struct fs_request request;
    struct strv paths; /* the operation's arguments, with `~` expanded */
    struct wire_reader reader;
    struct error err;
};

/* Like `fail`, but with an errno value as the error's code, which the client reports by name. */
#define fs_fail(err, number, ...) (error_set(err, __VA_ARGS__), (err)->code = (number), -1)

/* Waits for the next block of input. Returns 1 with a block, 0 at the end of the input, and -1 if
 * the input breaks off. */
int fs_receive(struct fs_call *call, struct message **block);

/* The functions that send end the process if the client has gone. So an operation reports a change
 * only after it has finished making it. */
void fs_send(enum fs_message type, const void *data, size_t len);

/* `name` is the path as it is shown, and `path` the full one. `other` is the target of a link,
 * the source of a rename or a copy, or NULL. */
void fs_send_item(struct fs_item item, const char *name, const char *path, const char *other);

/* Blocks all signals for good. Neither the client's exit nor `box stop` can then interrupt a change
 * that is half made. */
void fs_block_signals(void);
