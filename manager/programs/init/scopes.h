/* Landlock rules for what mounts cannot confine. A Unix socket can still be connected to through a
 * read-only bind mount, and an abstract one through a shared network namespace. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

/* Keeps this process and its descendants from signalling, or connecting to Unix sockets, outside
 * the box, as far as the kernel can. Sockets at or below the paths in `host_sockets` stay
 * reachable. With `nested`, the box may run a sandbox of its own, and sockets with a path are not
 * restricted. */
int scopes_apply(const struct strv *host_sockets, bool nested, struct error *err);
