/* What a box's owner does for git while the box runs and when it ends: it carries inert settings
 * back, and disarms what no mount could cover. docs/git.md has the rules.
 *
 * The plan gives the orders, as JSON, since they travel to the supervisor:
 *   project    its path
 *   writable   the places that this box can write to
 *   hostile    those, and every other box's project
 *   known      the git folders that are protected; `guarded` has them as a remote would name them
 *   signposts  each `.git` that is a file or a link
 *   absent     paths that git would obey, but that do not exist; `absent_configs` likewise
 *   copies     per private config: its `name`, the git `dir`, the `base` of relative paths, the
 *              `host`'s text and the `copy`'s, and the `places` of the cover inside */
#pragma once

#include "base/json.h"
#include "project/git/inert.h"

#define INSIDE_GIT "/run/box/git"

struct git_guard {
    cJSON *orders;
    struct strv writable, hostile, guarded;
    int copies; /* INSIDE_GIT, or -1 */
    int root;   /* the box's, or -1 */
    int mounts; /* the box's mount namespace, or -1 */
    int note;   /* held while the box runs; left behind, it tells of an owner's death */
    char *note_path;
    bool busy;        /* the host's git holds a lock, so a check should follow soon */
    struct strv told; /* all that was said, so that nothing is said twice */
    struct strv news; /* for the caller to show and clear */
};

/* guard.c */

/* `data` is box's own folder. Returns NULL without orders, which the others accept. */
struct git_guard *git_guard_begin(const cJSON *orders, const char *data);

/* Takes the descriptors that init has sent on `socket`. */
void git_guard_connect(struct git_guard *guard, int socket);

void git_guard_check(struct git_guard *guard);

/* Adds each folder in which a change calls for a check to an inotify descriptor. */
bool git_guard_watch(const struct git_guard *guard, int inotify);

/* The last check, once the box is gone. Frees the guard. */
void git_guard_end(struct git_guard *guard, struct strv *notices);

/* The last check for each box whose owner was killed before it. */
void git_guard_recover(const char *data, struct strv *notices);

/* guard_news.c */
PRINTF(2, 3) void git_guard_tell(struct git_guard *guard, const char *format, ...);

/* carry.c. `last`: the box is gone. */
void git_carry(struct git_guard *guard, cJSON *copy, bool last);

/* cover.c: whether the config's cover is in place, or could be put back. */
bool git_cover_restore(const struct git_guard *guard, const cJSON *copy);

/* disarm.c */
void git_disarm_absent(struct git_guard *guard);
void git_disarm_new_repos(struct git_guard *guard);
