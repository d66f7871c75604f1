/* Notices from a supervisor. It has no terminal, so they wait in the box's file `news` until the
 * next command on that box shows them. */
#pragma once

#include "base/strv.h"
#include "registry/places.h"

/* Appends notices to the file. They are lost if it cannot be written. */
void news_add(const struct places *places, const char *id, const struct strv *notices);

/* Moves all waiting notices from the file to `notices`. */
void news_take(const struct places *places, const char *id, struct strv *notices);
