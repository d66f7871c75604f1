/* The parts of Landlock that box uses, which older kernel headers lack. Failures set errno. */
#pragma once

#include <stdint.h>

enum {
    LANDLOCK_ABI_SCOPES = 6,  /* abstract sockets and signals */
    LANDLOCK_ABI_SOCKETS = 9, /* sockets with a path */
};

enum {
    LANDLOCK_READ_FILE = 1 << 2,
    LANDLOCK_READ_DIR = 1 << 3,
    LANDLOCK_FIRST_RIGHTS = (1 << 13) - 1, /* all that ABI 1 knows */
    LANDLOCK_REFER = 1 << 13,
    LANDLOCK_RESOLVE_UNIX = 1 << 16,
    LANDLOCK_SCOPES = 3,
};

/* 0 if the kernel has no Landlock, and -1 if it gives no answer, which must not pass for that. */
int landlock_abi(void);

/* For people: what stays open at this ABI, or NULL if nothing does. */
const char *landlock_gap(int abi);

/* A set of rules that denies these rights, except where landlock_allow gives them. */
int landlock_ruleset(uint64_t rights, uint64_t scopes);
int landlock_allow(int ruleset, int beneath, uint64_t rights);
int landlock_enter(int ruleset);
