/* The supervisor's side of box-screen, the emulator that remembers the agent's screen. It starts
 * the process when there is work for it, feeds it the backlog once a flood is over, and replaces it
 * when it fails or hangs. */
#pragma once

#include "programs/supervisor/backlog.h"

struct event_base;
struct screen;

/* `on_lost` is called when the emulator has failed, so that the remembered text is gone. The modes
 * are never lost, because `output` tracks them. */
NEVER_NULL struct screen *screen_open(struct event_base *base, const struct term_output *output,
                                      struct screen_size size, void (*on_lost)(void *owner),
                                      void *owner);

/* No request may be waiting, and this must not be called from the handler of a reply. */
void screen_close(struct screen *screen);

/* To add output, call screen_note for each of its tokens, and then screen_feed with its bytes. */
void screen_note(struct screen *screen, const struct token *token);
void screen_feed(struct screen *screen, const char *bytes, size_t len);

void screen_resize(struct screen *screen, struct screen_size size);

/* Tells the emulator in which row, from 1, a real terminal has its cursor. */
void screen_align(struct screen *screen, int row);

/* Renders the screen as it is after the output so far. `on_reply` is called once, later, in the
 * order of the requests. If box-screen fails, a drawing holds only the modes, and any other reply
 * is empty. */
void screen_render(struct screen *screen, struct screen_request request,
                   screen_reply_handler *on_reply, void *data);
