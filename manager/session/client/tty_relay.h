/* Joins the user's terminal to the PTY of a job in the foreground.
 *
 * A job that has the terminal for input and output gets it raw. In a pipeline others use the
 * terminal too, so it stays as it is, and does the line editing, until the job asks for more. */
#pragma once

#include "session/protocol/job_spec.h"
#include "session/redact/redact.h"
#include "session/term/output.h"

#include <poll.h>

struct tty_relay {
    int input, output; /* the user's terminal; -1 if the job has no PTY */
    int master;
    bool reads_stdin; /* whether the terminal is the job's standard input */
    bool wants_raw, is_raw, master_hung_up;
    bool owes_eof;
    bool saw_interrupt; /* Ctrl-C was typed while raw, so only the job has had it */
    struct termios found;
    struct term_output *filter;
    struct buf typed;
    struct redact_filter *redaction; /* or NULL */
    struct buf last_keys;
    int64_t key_ms;    /* when a line was last edited; 0 once it is entered */
    int64_t let_go_ms; /* when to show what the redaction holds back, or 0 */
};

/* Looks at the terminal, and fills in what the job's PTY is to be like. Takes the filter over. */
void tty_relay_open(struct tty_relay *relay, struct job_settings *settings,
                    struct redact_filter *redaction);
void tty_relay_start(struct tty_relay *relay, int master);

/* Returns how long poll may wait, in ms, or -1. */
int tty_relay_watch(struct tty_relay *relay, struct pollfd watched[2]);
void tty_relay_move(struct tty_relay *relay, const struct pollfd watched[2]);
void tty_relay_resize(struct tty_relay *relay);

/* Gives the terminal back as it was found, and takes it again. */
void tty_relay_leave(struct tty_relay *relay);
void tty_relay_return(struct tty_relay *relay);

/* After SIGSTOP, which gives no chance to leave, the shell has reset the terminal. */
void tty_relay_continued(struct tty_relay *relay);

void tty_relay_close(struct tty_relay *relay);
