/* Classifies git's settings. A setting is "inert" if it cannot make git run a program that a box
 * has chosen. The functions work from lists of known keys, so an unknown key is never inert. */
#pragma once

#include "project/git/config.h"

/* The parts of the host's filesystem that boxes can change. It decides whether a remote with a
 * local path is inert, because git runs the hooks of a local repository that it pushes to. */
struct git_reach {
    const char *base;            /* the directory from which relative paths start */
    const struct strv *writable; /* directories that some box can write to */
    const struct strv *guarded;  /* repositories in those whose hooks and config are protected */
};

/* Whether the URL is a plain HTTPS or SSH address, or the path of an existing directory in which no
 * box can plant hooks or settings. */
bool git_url_is_inert(const char *url, const struct git_reach *reach);

/* Whether a setting may be copied from a box to the host: an inert value for a remote, an upstream
 * branch, a submodule's source, or sparse checkout. An upstream's remote must be defined in
 * `config`, because git would take any other name for a path. */
bool git_setting_travels(const char *key, const char *value, const struct git_config *config,
                         const struct git_reach *reach);

/* Whether the key is one that git_setting_travels accepts, given a suitable value. */
bool git_key_travels(const char *key);

/* Whether a setting of the user's may be copied into a box: their identity, or a preference that
 * holds no credential and needs nothing from the host. */
bool git_setting_is_preference(const char *key, const char *value);

/* Whether git or one of its tools sets the key by itself, and no value of it can run anything. */
bool git_key_is_structural(const char *key);

/* Whether a setting is safe in a repository on the host: it travels, is structural, turns signing
 * on or off, or is a preference other than an alias or a filter. */
bool git_setting_is_inert(const char *key, const char *value, const struct git_config *config,
                          const struct git_reach *reach);

/* Adds to `risky` each key that was set or changed to a value that is not inert, and each key whose
 * URL was changed. */
void git_risky_changes(const struct git_config *before, const struct git_config *now,
                       const struct git_reach *reach, struct strv *risky);
