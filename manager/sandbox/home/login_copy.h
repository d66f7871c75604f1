/* A box's copy of the shared login. sandbox/agent/login_paths.h shows its folders.
 *
 * Beside them lies copy.json, which each start writes. It holds all that a sync needs to know, so
 * that a supervisor can sync the copy of a box that was killed. */
#pragma once

#include "registry/registry.h"
#include "sandbox/agent/agent.h"

struct login_copy {
    const struct places *places;
    struct record box;
    char *agent;
    char *path;

    cJSON *json;        /* copy.json */
    const cJSON *login; /* in it: the "login" of the agent's profile */
    struct strv files;  /* the names of the login files */

    int dir;
    int files_dir;
    int seen_dir;
    int common_dir;
    int link_dir; /* where the agent looks for the files; -1 if that is gone */
};

#define LOGIN_COPY_NONE \
    { \
        .dir = -1, .files_dir = -1, .seen_dir = -1, .common_dir = -1, .link_dir = -1 \
    }
#define autologincopy CLEANUP(login_copy_close)

/* Creates the copy's folder, and writes copy.json. `owner` is for login_cipher.h. */
int login_copy_describe(const struct places *places, const char *box_id, const struct agent *agent,
                        const char *owner, struct error *err);

/* Fails with the code ENOENT if the box or its copy is gone. The caller closes the copy even if
 * this fails. */
int login_copy_open(const struct places *places, const char *box_id, const char *agent,
                    struct login_copy *copy, struct error *err);
void login_copy_close(struct login_copy *copy);

/* Writes `copy->json`. */
int login_copy_save(const struct login_copy *copy, struct error *err);

/* Returns the profile's description of one of the files, or NULL. */
const cJSON *login_copy_format(const struct login_copy *copy, const char *file);

NEVER_NULL const char *login_copy_owner(const struct login_copy *copy);

/* Returns the folder in the box's home where the agent looks for its login files, as ~/PATH; or
 * NULL if it looks in its profile folder. */
const char *login_link_folder(const struct agent *agent);

/* Opens that folder, which has links to the files. `open_below` is dir_open or dir_ensure. */
int login_open_link_folder(const struct places *places, const struct record *box, const char *agent,
                           const char *in_home, int (*open_below)(int dir, const char *path));

/* An agent that saves by renaming puts a file in place of its link. This moves each such file to
 * `storage_dir`, and restores the link. */
void login_adopt_saved_files(int link_dir, const struct strv *files, int storage_dir);
