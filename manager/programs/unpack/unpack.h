/* The three ways in which box-unpack makes its result. */
#pragma once

#include "base/error.h"
#include "programs/unpack/protocol.h"
#include "programs/unpack/quota.h"

struct unpack {
    int folder; /* gets UNPACK_RESULT */
    struct quota quota;
    uint64_t special_files; /* devices, FIFOs and sockets that were left out */
    struct error err;       /* unless the quota is exceeded */
};

/* copy.c: a file or a folder, with its modes, times and links. */
int unpack_copy(struct unpack *job, const char *source);

/* archive.c: a tar or zip file, without the first `strip` parts of each name. */
int unpack_archive(struct unpack *job, int fd, uint64_t strip);

/* clone.c, which works in the current folder. Texts that do not apply are empty. */
struct clone_request {
    const char *origin; /* a URL; or the host path of what is at UNPACK_SOURCE */
    const char *ref, *depth, *token_variable;
};

int unpack_clone(struct unpack *job, const struct clone_request *request);
