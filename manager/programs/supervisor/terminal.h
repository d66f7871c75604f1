/* The agent's terminal: one PTY, its remembered screen, and the clients that view it. */
#pragma once

#include "programs/supervisor/link.h"
#include "session/redact/redact.h"

#include <sys/ioctl.h>

struct terminal;

struct terminal_hooks {
    /* A viewer has gone. */
    void (*viewer_left)(void *owner);
    /* The stopped program is wanted again: send it SIGCONT. */
    void (*resume)(void *owner);
};

/* Takes over the PTY's master, whose size is already set. Nothing is read before the event loop
 * runs again, so a viewer that is attached right away sees the program from its first byte. */
struct terminal *terminal_open(struct event_base *base, int master,
                               const struct terminal_hooks *hooks, void *owner);

/* Has captures redacted, the last screen among them, but not what viewers get. Takes it over. */
void terminal_redact(struct terminal *terminal, struct redactor *redactor);

/* Takes over a client's link. `request` is the payload of its MSG_ATTACH. */
void terminal_attach(struct terminal *terminal, struct link *link, const char *request, size_t len);

/* The program has stopped. Whoever typed last returns to their shell until `fg`; with nobody to
 * do that, or once that client is gone, the `resume` hook runs. */
void terminal_program_stopped(struct terminal *terminal);

/* Types `len` bytes. With `paste`, they are bracketed if the program has asked for that. False
 * if the program has left too much earlier input unread. */
bool terminal_type(struct terminal *terminal, const char *bytes, size_t len, bool paste);

/* Sends each viewer's terminal a notification, which leaves the screen as it is. */
void terminal_notify(struct terminal *terminal, const char *text);

enum capture_flags {
    CAPTURE_COLOR = 1,      /* with SGR sequences, and no others */
    CAPTURE_SCROLLBACK = 2, /* the history first */
};

typedef void terminal_captured(void *data, const char *text, size_t len);

/* Renders the screen as lines of text. `done` runs exactly once, later, within a bounded time. */
void terminal_capture(struct terminal *terminal, unsigned flags, terminal_captured *done,
                      void *data);

struct terminal_state {
    unsigned viewers;
    enum {
        ACTIVITY_IDLE,
        ACTIVITY_WORKING,
        ACTIVITY_ATTENTION
    } activity;
    const char *title;         /* hostile; lasts until the event loop runs again */
    struct redactor *redactor; /* for the title, or NULL */
    struct winsize size;
};

struct terminal_state terminal_state(const struct terminal *terminal);

typedef void terminal_ended(void *data, const struct buf *plain, const struct buf *colored);

/* The program has ended. Passes on its last output, sends each viewer MSG_EXITED with the payload
 * `ending`, gives `done` the last screen as lines of text, and frees the terminal. Pending captures
 * finish first, and no hook runs after this call. */
void terminal_finish(struct terminal *terminal, const void *ending, size_t ending_len,
                     terminal_ended *done, void *data);
