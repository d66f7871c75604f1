/* Starts box-archive, receives its messages, and ends it. See protocol.h. */
#pragma once

#include "base/error.h"
#include "programs/archive/protocol.h"

/* A running box-archive. Zero is one that has not been started. */
struct archiver {
    pid_t pid;
    int socket;
    struct wire_reader reader;
};

enum archiver_mode {
    ARCHIVER_READ,
    ARCHIVER_WRITE,
};

#define autoarchiver CLEANUP(archiver_end)

/* Starts box-archive, which reads a tar file from `fd` or writes one to it. */
int archiver_start(struct archiver *archiver, enum archiver_mode mode, int fd, struct error *err);

/* Waits for the next message, which is valid until the next call. Returns NULL if box-archive has
 * reported an error or has exited. */
struct message *archiver_receive(struct archiver *archiver, struct error *err);

/* Kills and reaps box-archive, if it was started. */
void archiver_end(struct archiver *archiver);
