/* A terminal without a window: it follows a program's output, to draw the result again later.
 * Widths come from wcwidth, so LC_CTYPE must be a UTF-8 locale. */
#pragma once

#include "programs/screen/cursor.h"

struct emulator {
    struct grid grid;
    struct modes modes;
    struct cursor *cursor;
    uint16_t link;
    uint32_t last_character; /* for REP */
    char partial[4];         /* the start of a character whose rest is still to come */
    size_t partial_len;
    struct scanner scanner;
};

/* Sizes are cut down to what is supported. */
NEVER_NULL struct emulator *emulator_new(struct screen_size size);
void emulator_free(struct emulator *emulator);
void emulator_resize(struct emulator *emulator, struct screen_size size);

void emulator_feed(struct emulator *emulator, const char *bytes, size_t len);

/* Goes on after a gap in the output. `bytes` set the modes that hold after it. */
void emulator_skip(struct emulator *emulator, const char *bytes, size_t len);

/* A program starts wherever the user's cursor is, while the emulator starts at the top. Once the
 * program has learned its real row, and may address it, this moves the picture down to match. */
void emulator_align(struct emulator *emulator, int row);

void emulator_render(const struct emulator *emulator, const struct screen_request *request,
                     struct buf *out);
