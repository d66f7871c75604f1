/* Finds the lines to remove and to add to turn one text into another, with Myers' algorithm. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Some of the lines of one text, in order. */
struct myers_sequence {
    int count;
    const uint32_t *symbols;      /* for each of them; equal lines have equal symbols */
    const uint32_t *line_numbers; /* for each of them, its index in `changed` */
    bool *changed;
};

/* Sets `changed` for each line that is removed from `old` or added to `new`. */
void myers_mark_changes(struct myers_sequence old, struct myers_sequence new);
