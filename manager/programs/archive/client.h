/* box's side of a running box-archive. */
#pragma once

#include "base/error.h"
#include "programs/archive/protocol.h"

struct archiver {
    pid_t pid;
    int socket;
    struct wire_reader reader;
};

#define autoarchiver CLEANUP(archiver_end)

/* It writes the tar file to `fd`, or reads it from there. */
int archiver_start(struct archiver *archiver, bool writes, int fd, struct error *err);

/* The next message. NULL if it reports an error, or is gone. */
struct message *archiver_receive(struct archiver *archiver, struct error *err);

void archiver_end(struct archiver *archiver);
