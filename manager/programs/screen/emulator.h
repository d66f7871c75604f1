/* A terminal without a window. It follows a program's output (emulator.c), so that the result can
 * be drawn again later (render.c). Widths come from wcwidth, so LC_CTYPE must be a UTF-8 locale. */
#pragma once

#include "programs/screen/cursor.h"

struct emulator {
    struct grid grid;
    struct modes modes;
    struct cursor *cursor;
    struct scanner scanner;

    uint16_t link;           /* the hyperlink that new text belongs to, or 0 */
    uint32_t last_character; /* what `CSI N b` repeats */

    /* The first bytes of a UTF-8 character whose rest is still to come. */
    char partial[4];
    size_t partial_len;
};

/* A size is clamped to the range that is supported. */
NEVER_NULL struct emulator *emulator_new(struct screen_size size);
void emulator_free(struct emulator *emulator);
void emulator_resize(struct emulator *emulator, struct screen_size size);

/* Takes more of the program's output. */
void emulator_feed(struct emulator *emulator, const char *bytes, size_t len);

/* Resumes after a gap in the output. `bytes` are the sequences that set the modes after the gap. */
void emulator_skip(struct emulator *emulator, const char *bytes, size_t len);

/* A program starts wherever the user's cursor is, but the emulator starts at the top. Once the
 * program has learned its real `row`, counted from 1, it may address rows by that. This moves the
 * content down to match. */
void emulator_align(struct emulator *emulator, int row);

/* Appends the screen in the form that the request asks for. */
void emulator_render(const struct emulator *emulator, const struct screen_request *request,
                     struct buf *out);
