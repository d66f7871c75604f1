/* What a plan means for one path. */
#pragma once

#include "sandbox/plan/plan.h"

struct verdict {
    char *host;   /* the path on the host, or NULL for one that only the box has */
    char *inside; /* where it shows, or NULL */
    bool readable, writable;
    char *why;
    char *change; /* how to get the other answer, or NULL */
};

#define autoverdict CLEANUP(verdict_free)

/* `path` is absolute: a host path, or else one in /work or /box. */
void explain_path(const struct places *places, const struct plan *plan, const char *path,
                  struct verdict *verdict);
void verdict_free(struct verdict *verdict);
