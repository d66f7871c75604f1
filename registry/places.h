/* Where the user's and box's own things are on the host. Looking them up creates nothing. */
#pragma once

#include "base/error.h"

/* All absolute, with links resolved. */
struct places {
    char *home;
    char *account_home; /* from the user database: the same, unless HOME was changed */
    char *user, *shell;
    char *data;        /* $BOX_HOME */
    char *config;      /* the folder of config.json */
    char *runtime;     /* sockets */
    char *runtimes[3]; /* that, and where the user's other sessions may have theirs */
    char *cwd;         /* NULL if it has been deleted */
};

#define autoplaces CLEANUP(places_free)

int places_find(struct places *places, struct error *err);
void places_free(struct places *places);

/* Creates the runtime folder if need be, checks that it is the user's alone, and opens it. */
int places_open_runtime(const struct places *places, struct error *err);

/* Why a folder cannot be a project, such as "is your home folder"; NULL if it can. */
const char *places_refusal(const struct places *places, const char *path);

/* The real path of an existing folder that the user names. */
char *places_folder(const struct places *places, const char *given, struct error *err);
