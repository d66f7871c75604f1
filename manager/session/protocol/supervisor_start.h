/* How `box` starts box-supervisor. The arguments are the command line that starts the sandbox. */
#pragma once

/* The supervisor's descriptors. */
enum {
    START_DESCRIPTION_FD = 3, /* a file that holds the struct running_box, as JSON */
    START_LOCK_FD,            /* the box's run lock, already taken */
    START_LISTENER_FD,        /* the box's socket, already listening */
    START_CLIENT_FD,          /* a connection to the client that has started the box */
    START_FIRST_FD            /* from here on, the descriptors that are for the helper */
};
