/* Notices from a supervisor, which has no terminal: they wait for the next command on its box. */
#pragma once

#include "base/strv.h"
#include "registry/places.h"

void news_add(const struct places *places, const char *id, const struct strv *notices);
void news_take(const struct places *places, const char *id, struct strv *notices);
