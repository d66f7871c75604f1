/* What the files that make up the terminal share. Everyone else uses terminal.h. */
#pragma once

#include "programs/supervisor/terminal.h"
#include "programs/supervisor/terminal_activity.h"
#include "programs/supervisor/terminal_screen.h"

#include <event2/event.h>

struct viewer;
struct question;

struct terminal {
    const struct terminal_hooks *hooks; /* NULL once the program has ended */
    void *owner;
    int master, slave;
    struct winsize size;
    struct term_output *output;
    struct screen *screen;
    struct redactor *redactor; /* or NULL */
    struct activity activity;
    struct event *readable, *writable, *repaint;
    bool reading, hung_up;
    bool has_output; /* before that, a viewer needs no drawing */
    bool stopped;

    /* The output that is being passed on: for the viewer that answers queries, and for others. */
    struct buf batch, without_queries;
    size_t batch_fed, batch_copied; /* how much is with the screen, and in `without_queries` */
    bool batch_is_text;             /* fit for MSG_VIEW_TEXT */
    struct viewer *answerer;
    bool awaits_cursor; /* that viewer has been asked where its cursor is */

    struct buf notification; /* box's own, until the output has a gap for it */
    bool in_character;

    struct buf input; /* that the program has not taken yet, from `input_taken` on */
    size_t input_taken;
    struct question *last_question; /* the newest cursor query that waits for box-screen */
    unsigned questions;

    TAILQ_HEAD(, viewer) viewers; /* the one that was used last comes first */
    struct viewer *typist;        /* who typed last; NULL if that was no viewer, or it is gone */
    struct event *stall;

    struct {
        struct buf payload, plain, colored;
        terminal_ended *done;
        void *data;
        struct event *ready;
        bool captured;
    } ending;
};

/* terminal.c */
void terminal_set_size(struct terminal *terminal, struct winsize size);
void terminal_resume(struct terminal *terminal);

/* Call it after anything that may let the output flow, hold it up, or let the terminal end. */
void terminal_review(struct terminal *terminal);

/* terminal_input.c */
void input_on_writable(evutil_socket_t fd, short what, void *data);
void input_from_viewer(struct terminal *terminal, const char *bytes, size_t len);
bool input_is_full(const struct terminal *terminal);

/* Answers a query in place of a terminal. The screen must have had the output up to it. */
void input_answer(struct terminal *terminal, const struct token *query);

/* viewers.c */
unsigned viewers_count(const struct terminal *terminal);
void viewers_send(struct terminal *terminal, const struct buf *for_answerer,
                  const struct buf *for_others);

/* Tells the one who typed last to stop. False if there is nobody to tell. */
bool viewers_suspend_typist(struct terminal *terminal);
void viewers_take_input(struct terminal *terminal);

/* Tells each viewer whether it may write plain keys to the PTY itself, if that has changed. */
void viewers_offer_pty(struct terminal *terminal);

/* Has the last screen drawn for those that have missed it; then sends all away. */
void viewers_catch_up(struct terminal *terminal);
void viewers_dismiss(struct terminal *terminal);

/* viewers_pace.c */

/* The viewer whose terminal should answer the next queries, or NULL. */
struct viewer *viewers_pick_answerer(const struct terminal *terminal);
void viewers_expect_reply(struct terminal *terminal, const struct token *query);

/* Whether there are viewers that have not stalled and all are behind: the program should wait. */
bool viewers_hold_back(const struct terminal *terminal);

/* Whether any viewer that still takes output has some to come. */
bool viewers_are_busy(const struct terminal *terminal);

/* While output or a query waits for a viewer, a timer finds those that have stalled. */
void viewers_watch(struct terminal *terminal, bool waiting);
void viewers_on_stall(evutil_socket_t fd, short what, void *data);
