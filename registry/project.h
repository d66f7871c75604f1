/* A project's .box folder, and how it ties the project to its record.
 *
 * An agent may have made or changed any .box, so nothing in it is followed or believed. */
#pragma once

#include "base/files.h"
#include "registry/registry.h"

#include <errno.h>

/* The nearest folder at or above `start` that has a .box and may be a project, or NULL. */
char *project_search(const struct places *places, const char *start);

enum claim_flags {
    CLAIM_CREATE = 1, /* make a box where there is none */
    CLAIM_ADOPT = 2,  /* accept a .box that the registry does not know */
};

/* Finds the box of the project at `path`, following a move. Without the flag that it would need,
 * it fails with the code ENOENT (no box) or EEXIST (unknown .box). Another tenant's project gives
 * ERROR_REFUSED, whatever the flags. `notice` gets a line for the user, or stays NULL. */
int project_claim(const struct places *places, const char *path, unsigned flags,
                  struct record *record, char **notice, struct error *err);

/* The box of a project that cannot be claimed, since its record or its .box is damaged. That is
 * enough to look at the box, stop it or delete it, and not to start it. */
bool project_recall(const struct places *places, const char *path, struct record *record);

/* Whether the record's project still carries its id. */
bool project_is_present(const struct record *record);

/* Opens a folder in the project's .box, and creates it if need be. */
int project_open_folder(const char *path, const char *name, struct error *err);

/* The error for a file in .box that could not be used, from errno. */
int project_fail(const char *path, const char *name, struct error *err);

/* Deletes the agent's settings and history and the box's home: a box as good as new. */
int project_reset(const struct places *places, const struct record *record, struct error *err);

/* Deletes the box: its record, and its .box if the project still has that one. */
int project_remove(const struct places *places, const struct record *record, struct error *err);

/* What the box stores, and how many conversations. False if `deadline` came first. */
bool project_measure(const struct places *places, const char *id, const char *path,
                     int64_t deadline, uint64_t *bytes, uint64_t *sessions);
