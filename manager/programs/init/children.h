/* A descriptor to poll for SIGCHLD, which init and the keepers keep blocked like all signals. */
#pragma once

/* Returns a descriptor that is readable while a SIGCHLD is pending, or -1. */
int children_open_signalfd(void);

/* Consumes the pending SIGCHLD. Returns -1 with errno, which is EAGAIN if there was none. */
int children_clear_signal(int fd);
