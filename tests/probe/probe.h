/* What `make sanitize` links into every program, and no other build has.
 * See docs/internals/testing.md. */
#pragma once

/* The folder that takes this process's reports and counters: on the host, and in a box. */
#define PROBE_OUTSIDE "/tmp/.box-probe"
#define PROBE_INSIDE "/run/box/probe"

const char *probe_folder(void);
