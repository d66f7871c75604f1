/* Which of git's settings cannot make it run a program. */
#pragma once

#include "project/git/config.h"

/* What decides about a remote on this machine, since git runs the hooks of one that it pushes to.
 */
struct git_reach {
    const char *base;            /* where relative paths start */
    const struct strv *writable; /* by some box */
    const struct strv *guarded;  /* repositories there whose hooks and settings are not */
};

bool git_url_is_inert(const char *url, const struct git_reach *reach);

/* A setting that may go from a box to the host: a remote, an upstream, or a submodule's source.
 * An upstream's remote must be in `config`, as git would take any other name for a path. */
bool git_setting_travels(const char *key, const char *value, const struct git_config *config,
                         const struct git_reach *reach);
bool git_key_travels(const char *key);

/* The user's identity and tastes, which hold no credential and need nothing from the host. */
bool git_setting_is_preference(const char *key, const char *value);

/* A key that git or one of its tools sets by itself, and that can run nothing. */
bool git_key_is_structural(const char *key);

/* Any of the above, or what git itself writes into a new repository. */
bool git_setting_is_inert(const char *key, const char *value, const struct git_config *config,
                          const struct git_reach *reach);

/* Adds the keys that were set or changed to something that is not inert, or to another URL. */
void git_risky_changes(const struct git_config *before, const struct git_config *now,
                       const struct git_reach *reach, struct strv *risky);
