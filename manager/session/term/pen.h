/* The colours and attributes that SGR sequences set. Zero is the terminal's default. */
#pragma once

#include "session/term/scan.h"

/* A colour is 0, or one of these plus its value. */
enum {
    COLOR_BASIC = 1 << 24, /* 0 to 15, as SGR 30-37 and 90-97 choose them */
    COLOR_INDEXED = 2 << 24,
    COLOR_RGB = 3 << 24,
};

struct pen {
    uint32_t foreground, background, underline_color;
    uint16_t attributes;
    uint16_t underline; /* its style, as in SGR 4:N */
};

void pen_apply(struct pen *pen, const struct token *sgr);
bool pen_equal(const struct pen *a, const struct pen *b);
bool pen_is_default(const struct pen *pen);

/* Appends the SGR sequences that set this pen, whatever was set before. */
void pen_write(const struct pen *pen, struct buf *out);
