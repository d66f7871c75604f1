/* The supervisor's side of box-screen: it starts the process when there is work, feeds it the
 * backlog once a flood is over, and replaces it when it fails or hangs. */
#pragma once

#include "programs/supervisor/backlog.h"
#include "programs/supervisor/link.h"

struct screen;

/* `lost` runs when the remembered text is gone. The modes never are. */
NEVER_NULL struct screen *screen_open(struct event_base *base, const struct term_output *output,
                                      struct screen_size size, void (*lost)(void *owner),
                                      void *owner);

/* No request may be waiting, and no `done` running. */
void screen_close(struct screen *screen);

/* As backlog_note and backlog_add. */
void screen_note(struct screen *screen, const struct token *token);
void screen_feed(struct screen *screen, const char *bytes, size_t len);

void screen_resize(struct screen *screen, struct screen_size size);
void screen_align(struct screen *screen, int row);

/* Renders the screen as it is after the output so far. Each `done` runs once, later, in order. If
 * box-screen fails, a drawing holds only the modes, and any other reply is empty. */
void screen_render(struct screen *screen, struct screen_request request,
                   void (*done)(void *data, const char *reply, size_t len), void *data);
