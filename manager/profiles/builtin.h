/* The JSON files of this folder, compiled in. box-agent(5) describes those in agents/, and
 * box-policy(5) the named policies. */
#pragma once

#include "base/json.h"
#include "registry/places.h"

/* Parses "system", "agents/pi" and so on. NULL if there is no such file. */
cJSON *builtin_load(const char *name);

/* Adds the names of the files in a folder, such as "agents". */
void builtin_list(const char *folder, struct strv *names);

/* Adds the places that a path in such a file stands for. It starts with `/`, `~`, a `$VARIABLE`
 * (nothing if that is no absolute path), or one of {config} {data} {state} {cache}: the XDG folder
 * that is in use, and then the default one if that differs. */
void builtin_expand(const char *path, const char *home, struct strv *out);
