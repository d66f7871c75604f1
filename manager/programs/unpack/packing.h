/* Takes the compression off an archive, so that it can be read on to its checksum. libarchive's tar
 * reader stops short of that, and its gzip filter checks none, so gzip(1) does that work. */
#pragma once

#include "base/mem.h"

#include <archive.h>
#include <stdbool.h>

struct packing {
    struct archive *archive;
    const char *fault; /* why a read has failed */
    char block[1 << 16];
};

/* False if the file is not compressed; it is then at its start again. */
bool packing_open(struct packing *packing, int fd);

/* Fills `block`. Returns how much, 0 at a sound end, or -1. */
ssize_t packing_read(struct packing *packing);

void packing_close(struct packing *packing);
