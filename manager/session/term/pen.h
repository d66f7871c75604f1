/* A pen: the colours and attributes of text, as SGR sequences (`ESC [ ... m`) set them. */
#pragma once

#include "session/term/scan.h"

/* A colour is 0 for the terminal's default, or one of these plus a value in the low 24 bits. */
enum {
    COLOR_BASIC = 1 << 24,   /* 0 to 15, as SGR 30-37 and 90-97 choose them */
    COLOR_INDEXED = 2 << 24, /* 0 to 255 */
    COLOR_RGB = 3 << 24,     /* 0xRRGGBB */
};

/* Zero is the terminal's default pen. */
struct pen {
    uint32_t foreground;
    uint32_t background;
    uint32_t underline_color;
    uint16_t attributes; /* bit N is what SGR N sets, except that bit 0 is overline */
    uint16_t underline;  /* its style, as in SGR 4:N */
};

/* Changes the pen as the SGR sequence says. */
void pen_apply(struct pen *pen, const struct token *sgr);

bool pen_equal(const struct pen *a, const struct pen *b);
bool pen_is_default(const struct pen *pen);

/* Appends the SGR sequences that set this pen, whatever was set before. */
void pen_write(const struct pen *pen, struct buf *out);
