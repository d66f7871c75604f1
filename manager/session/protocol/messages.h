/* The messages between box's programs. docs/protocol.md tells who sends what, and when.
 *
 * A running box outlives an upgrade, so numbers and payloads never change their meaning: a new
 * need gets a new number or a new JSON key, and a higher PROTOCOL_VERSION. */
#pragma once

#include <stdint.h>

enum {
    PROTOCOL_VERSION = 1
};

enum message_type {
    /* A client and the supervisor. Payloads are JSON unless noted. */
    MSG_HELLO = 1,
    MSG_ERROR = 2, /* text */
    MSG_OK = 3,
    MSG_STOP = 4,
    MSG_STATUS = 5,
    MSG_AGENT_START = 6,
    MSG_ATTACH = 7, /* see protocol/view.h */
    MSG_SCREEN = 8,
    MSG_SEND = 9,
    MSG_JOB_START = 10,
    MSG_JOB_WAIT = 11,
    MSG_JOB_KILL = 12,
    MSG_DATA = 14,        /* bytes */
    MSG_NET_CONNECT = 15, /* answered, and passed to the proxy, with a socket */
    MSG_NET_READY = 16,
    MSG_OUTPUT_RULES =
        17,              /* before MSG_SPAWN, which goes on into the box and so cannot hold them */
    MSG_CALL_WAITS = 18, /* for approval; not answered */

    /* One job, between its owner and its keeper in the box. Payloads are binary. */
    MSG_SPAWN = 32,     /* see protocol/job_spec.h; with the streams that are not the PTY */
    MSG_STARTED = 33,   /* with the PTY's master, if there is one */
    MSG_SIGNAL = 34,    /* int32_t, for the job's process group */
    MSG_TERMINATE = 35, /* int32_t, for its whole tree; SIGKILL follows */
    MSG_STOPPED = 36,
    MSG_EXITED = 37,    /* struct job_ending */
    MSG_LINGERING = 38, /* before MSG_EXITED: the command has left processes behind */
    MSG_CGROUP = 39,    /* before MSG_SPAWN, with the files of enum cgroup_file */
    MSG_NOT_RUN = 40,   /* before MSG_EXITED, text: why box has not reached the command */

    /* The box's owner and box-init. */
    MSG_READY = 48,
    MSG_NEW_JOB = 49, /* with the job's socket */
    MSG_SHARED = 50,  /* on a socket of its own: with a folder, the root, and the mount namespace */
    MSG_NEW_FACTORY = 51, /* with the socket on which the proxy asks for sockets */

    /* box-proxy. */
    MSG_SOCKET = 56, /* family and type as int32_t; answered with the socket */
    MSG_NET_REQUEST = 57,
    MSG_NET_EVENT = 58,

    MSG_VIEW_FIRST = 64,   /* an attached client and the terminal: protocol/view.h */
    MSG_SCREEN_FIRST = 96, /* the terminal and box-screen */
};

enum {
    PROXY_OWNER_FD = 3,
    PROXY_FACTORY_FD
};

enum job_limit {
    LIMIT_NONE,
    LIMIT_TIMEOUT,
    LIMIT_CPU,
    LIMIT_MEMORY,
    LIMIT_PIDS
};

enum cgroup_file {
    CGROUP_PROCS,  /* cgroup.procs, to join */
    CGROUP_CPU,    /* cpu.stat */
    CGROUP_MEMORY, /* memory.events */
    CGROUP_PIDS,   /* pids.events */
    CGROUP_FILES
};

struct job_ending {
    int32_t code;        /* as a shell gives it */
    int32_t signal;      /* that ended it, or 0 */
    int32_t limit;       /* enum job_limit: why box ended it */
    int32_t box_stopped; /* whether `box stop` did */
    int32_t in_cgroup;   /* whether it had a cgroup of its own */
};
