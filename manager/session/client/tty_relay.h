/* Joins the user's terminal to the PTY of a job in the foreground.
 *
 * A job that has the terminal for both input and output gets it in raw mode. In a pipeline, other
 * programs use the terminal too. So there it keeps its modes and does the line editing, until the
 * job changes the modes of its own PTY. */
#pragma once

#include "session/protocol/job_spec.h"
#include "session/redact/redact.h"
#include "session/term/output.h"

#include <poll.h>

/* The relay's places in an array for poll(2). */
enum {
    TTY_POLL_USER,
    TTY_POLL_JOB,
    TTY_POLL_COUNT
};

struct tty_relay {
    /* The user's terminal. Both are -1 if the job has no PTY. */
    int input, output;
    struct termios original_modes;
    bool wants_raw;
    bool is_raw;

    /* The job's PTY. */
    int master;
    bool master_hung_up;
    struct term_output
        *filter; /* follows the modes that the job sets, so that they can be undone */

    /* Input on its way to the job. */
    bool job_reads_terminal; /* all that is typed is for the job */
    struct buf typed;
    bool eof_is_pending; /* the user has ended the input, and the job has yet to be told */
    bool saw_interrupt;  /* Ctrl-C was typed in raw mode, so only the job has had it */

    /* Redaction holds back what may be the start of a secret, but must not hide an edited line. */
    struct redact_filter *redaction; /* or NULL */
    struct buf last_keys;
    int64_t last_key_ms; /* when the line was last edited; 0 once it is entered */
    int64_t release_ms;  /* when to show what is held back, or 0 */
};

/* Looks at the terminal, and fills in the size and modes of the job's PTY. Takes the filter over.
 */
void tty_relay_open(struct tty_relay *relay, struct job_settings *settings,
                    struct redact_filter *redaction);

/* The job has started, and this is its PTY. Takes the descriptor over. */
void tty_relay_start(struct tty_relay *relay, int master);

/* One round of the relay: before poll(2), and after it. The first returns how long poll may wait,
 * in milliseconds, or -1. */
int tty_relay_prepare_poll(struct tty_relay *relay, struct pollfd polled[TTY_POLL_COUNT]);
void tty_relay_handle_poll(struct tty_relay *relay, const struct pollfd polled[TTY_POLL_COUNT]);

/* Gives the job's PTY the terminal's current size. */
void tty_relay_resize(struct tty_relay *relay);

/* Around Ctrl-Z: gives the terminal back as it was found, and takes it again. */
void tty_relay_leave(struct tty_relay *relay);
void tty_relay_return(struct tty_relay *relay);

/* Call it on SIGCONT. After SIGSTOP, which gives no chance to leave, the shell has reset the
 * terminal, so the relay must make it raw again. */
void tty_relay_continued(struct tty_relay *relay);

void tty_relay_close(struct tty_relay *relay);
