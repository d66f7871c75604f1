/* The operations of `box fs`. Each sends its results to the client, and returns 0, or -1 with the
 * call's error set. */
#pragma once

#include "project/fs/call.h"

/* In inspect.c. */
int fs_read(struct fs_call *call);
int fs_stat(struct fs_call *call);
int fs_list(struct fs_call *call);

/* Sends an FS_EXISTS item that describes `path`. Most operations end with this. */
int fs_report_entry(struct fs_call *call, const char *path);

/* In change.c. */
int fs_write(struct fs_call *call);
int fs_mkdir(struct fs_call *call);
int fs_remove(struct fs_call *call);

/* In move.c, apply_patch.c and watch.c. */
int fs_move(struct fs_call *call);
int fs_patch(struct fs_call *call);
int fs_watch(struct fs_call *call);
