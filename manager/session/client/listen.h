/* Listening sockets in the runtime folder, which no box can see. */
#pragma once

#include "registry/places.h"

/* Listens on NAME.sock there, in place of any older socket of that name. Returns the socket, which
 * does not block, and replaces `*path` with where it is. The caller frees and unlinks that. */
int listen_in_runtime_folder(const struct places *places, const char *name, char **path,
                             struct error *err);
