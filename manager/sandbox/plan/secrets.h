/* Where the user's secrets are on the host, under every name that can be found for them. */
#pragma once

#include "base/strv.h"
#include "registry/places.h"

#include <sys/types.h>

enum {
    SECRET_INODES_MAX = 64
};

struct secrets {
    struct strv paths;    /* without links in their folders; they need not exist */
    struct strv patterns; /* like them, with a glob as the last part */
    struct strv system;   /* outside the home, and readable by this user */
    struct strv links;    /* on the way to them: another in its place would lead elsewhere */
    struct {
        dev_t device;
        ino_t inode;
    } linked[SECRET_INODES_MAX]; /* secret files that have further hard links */
    size_t linked_count;
};

/* Links into `public` folders lead to programs and such, not to secrets. `thorough` also looks for
 * links inside browser profiles and other large stores. */
void secrets_find(const struct places *places, const struct strv *public, bool thorough,
                  struct secrets *secrets);

/* Looks below a folder for the further names of secret files. False if it is too large for that. */
bool secrets_find_hard_links(struct secrets *secrets, const char *folder);

/* The secret that `path` is or lies in, or NULL. */
const char *secrets_covering(const struct secrets *secrets, const char *path);

/* Whether a secret lies, or would lie, strictly below the folder. */
bool secrets_below(const struct secrets *secrets, const char *folder);

void secrets_free(struct secrets *secrets);

/* Adds the further places at which bind mounts show each of the paths. */
void secrets_add_aliases(struct strv *paths, const char *mountinfo);
