/* Where the user's and box's own things are on the host. Looking them up creates nothing. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

#define PLACES_TENANTS "tenants" /* in $BOX_HOME */

/* All absolute, with links resolved. */
struct places {
    char *home;
    char *account_home; /* from the user database: the same, unless HOME was changed */
    char *user, *shell;
    char *tenant;      /* a name, or NULL */
    char *state;       /* $BOX_HOME, with all tenants' data: what to hide and to lock */
    char *data;        /* the tenant's part of it; without a tenant, the same */
    char *config;      /* the folder of config.json */
    char *runtime;     /* the tenant's sockets */
    char *runtimes[3]; /* with all tenants' sockets; the last is this session's */
    char *cwd;         /* NULL if it has been deleted */
};

#define autoplaces CLEANUP(places_free)

/* For the tenant that BOX_TENANT names. */
int places_find(struct places *places, struct error *err);
int places_set_tenant(struct places *places, const char *name, struct error *err);
void places_free(struct places *places);

/* Creates the runtime folder if need be, checks that it is the user's alone, and opens it. */
int places_open_runtime(const struct places *places, struct error *err);

/* Adds each folder in which one of the user's sessions may have sockets of this tenant. */
void places_socket_folders(const struct places *places, struct strv *folders);

/* Why a folder cannot be a project, such as "is your home folder"; NULL if it can. */
const char *places_refusal(const struct places *places, const char *path);

/* The real path of an existing folder that the user names. */
char *places_folder(const struct places *places, const char *given, struct error *err);
