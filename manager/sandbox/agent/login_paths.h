/* Where logins are stored. sandbox/home/login.h describes how the parts work together.
 *
 *     logins/AGENT/                  the shared login, which no box mounts
 *     logins/.sync/AGENT/            its locks and its history; see login_store.h
 *     boxes/ID/login/AGENT/          a private login
 *     boxes/ID/login/.shared/AGENT/  a box's copy of the shared login, with these subfolders: */
#pragma once

#include "registry/places.h"

#define LOGIN_COPY_FILES "files"   /* what the box mounts, and can write */
#define LOGIN_COPY_SEEN "seen"     /* those files, as they were after the last sync */
#define LOGIN_COPY_COMMON "common" /* the shared login's files, as they were then */

/* The folder with all of a box's copies, relative to the box's folder in the registry. */
#define LOGIN_COPIES "login/.shared"

/* The key that is true in the record of a box which `box login` has made. */
#define RECORD_FOR_LOGIN "for_login"

enum {
    LOGIN_VERSION = 1 /* of history.json and copy.json */
};

NEVER_NULL char *login_shared_path(const struct places *places, const char *agent);
NEVER_NULL char *login_sync_path(const struct places *places, const char *agent);
NEVER_NULL char *login_private_path(const struct places *places, const char *box_id,
                                    const char *agent);

/* `part` is one of the subfolders above, or "" for the copy's own folder. */
NEVER_NULL char *login_copy_path(const struct places *places, const char *box_id, const char *agent,
                                 const char *part);
