/* Viewers from attaching (see terminal_attach) to leaving, and the messages that they send. */
#pragma once

#include "programs/supervisor/terminal_private.h"

unsigned viewers_count(const struct terminal *terminal);

/* Tells the viewer that typed last to suspend itself. Returns false if there is none to tell. */
bool viewers_suspend_typist(struct terminal *terminal);

/* The callback for the terminal's `stall_timer`. */
void viewers_on_stall_timer(evutil_socket_t fd, short what, void *data);

/* Sends MSG_EXITED to every viewer, and frees them all. No drawing may be pending. */
void viewers_dismiss(struct terminal *terminal);
