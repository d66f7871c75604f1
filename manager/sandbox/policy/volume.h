/* The value of the option `volumes`: SRC:DST[:ro|rw]. */
#pragma once

#include "base/error.h"

struct volume {
    char *source; /* on the host, as the user wrote it */
    char *target; /* inside the box, absolute and clean */
    bool writable;
};

#define autovolume CLEANUP(volume_free)

int volume_parse(const char *text, struct volume *volume, struct error *err);

/* Returns the standard form, SRC:DST:MODE, with `source` in place of the volume's own source. */
NEVER_NULL char *volume_print(const char *source, const struct volume *volume);

void volume_free(struct volume *volume);
