/* Which lines differ between two texts, in a time that no input can make more than n log n. */
#pragma once

#include "base/mem.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    LINES_MAX = 1 << 22
};

/* A line includes its newline, which the last may lack. */
struct lines {
    const char *text; /* borrowed */
    size_t count;
    uint32_t *starts; /* one more than `count` */
    bool *changed;
};

#define autolines CLEANUP(lines_free)

/* False if there are more than LINES_MAX lines. The text is shorter than 4 GB. */
bool lines_split(const char *text, size_t len, struct lines *lines);

/* Marks lines as changed, so that the others are the same on both sides. It marks as few as can be,
 * unless thousands of lines have moved. */
void lines_compare(struct lines *before, struct lines *after);

void lines_free(struct lines *lines);
