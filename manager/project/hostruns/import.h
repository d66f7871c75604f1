/* Brings state into a project's state directory from where it used to be: from the files of release
 * 1, and from the directory of the project's former path, which its lasting box or folder_link.h
 * knows.
 */
#pragma once

#include "registry/places.h"

/* Returns true if a project or its lasting box has something to import. `id` may be NULL. */
bool hostruns_import_is_due(const struct places *places, const char *project, const char *id);

/* Imports into the locked directory `dir`. The source is deleted only once that has succeeded.
 * Fails, and changes nothing, if a newer release has written the source. */
int hostruns_import(const struct places *places, const char *project, const char *id, int dir,
                    struct error *err);

/* Notes under which path a lasting box's state is kept, so that it can be found after a move. */
void hostruns_import_note_path(const struct places *places, const char *project, const char *id);
