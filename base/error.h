/* An error with its context. Functions fill one in and return -1; only a top level prints. */
#pragma once

#include "base/mem.h"

struct error {
    int code;           /* errno, or 0 when no system call failed */
    int retry_after_ms; /* only of a call that rate_limit has refused */
    char text[2048];    /* may hold hostile names: escape it before it reaches a terminal */
};

PRINTF(2, 3) void error_set(struct error *err, const char *format, ...);
PRINTF(2, 3) void error_set_errno(struct error *err, const char *format, ...);
PRINTF(2, 3) void error_prefix(struct error *err, const char *format, ...);
PRINTF(2, 3) void error_append(struct error *err, const char *format, ...);

/* Each evaluates to -1: `return fail(err, "...")`. */
#define fail(err, ...) (error_set(err, __VA_ARGS__), -1)
#define fail_errno(err, ...) (error_set_errno(err, __VA_ARGS__), -1) /* "text: strerror" */
#define fail_in(err, ...) (error_prefix(err, __VA_ARGS__), -1)       /* "text: earlier text" */
#define fail_hint(err, ...) (error_append(err, __VA_ARGS__), -1)     /* "earlier text; text" */
