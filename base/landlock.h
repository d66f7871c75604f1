/* The parts of Landlock that box uses. They are defined here because older kernel headers lack
 * them. A function that returns an int gives -1 and sets errno on failure. */
#pragma once

#include <stdint.h>

/* The ABI versions from which Landlock can restrict these. */
enum {
    LANDLOCK_ABI_SCOPES = 6,  /* abstract sockets and signals */
    LANDLOCK_ABI_SOCKETS = 9, /* sockets with a path */
};

/* Access rights to the file system. */
enum {
    LANDLOCK_READ_FILE = 1 << 2,
    LANDLOCK_READ_DIR = 1 << 3,
    LANDLOCK_FIRST_RIGHTS = (1 << 13) - 1, /* all that ABI 1 knows */
    LANDLOCK_REFER = 1 << 13,              /* link or rename across directories */
    LANDLOCK_RESOLVE_UNIX = 1 << 16,       /* connect to a socket with a path */
};

/* Both scopes: abstract sockets (bit 0) and signals (bit 1) reach nothing outside the domain. */
enum {
    LANDLOCK_SCOPES = (1 << 0) | (1 << 1)
};

/* Returns the kernel's ABI version, or 0 if it has no Landlock. Returns -1 if the query fails for
 * another reason, which callers must not mistake for a kernel without Landlock. */
int landlock_abi(void);

/* Describes for the user what a box can still reach at this ABI. Returns NULL if nothing. */
const char *landlock_gap(int abi);

/* Returns a new ruleset that denies these rights, except where landlock_allow grants them. */
int landlock_ruleset(uint64_t rights, uint64_t scopes);

/* Grants rights to the open file or directory `beneath`, and everything below it. */
int landlock_allow(int ruleset, int beneath, uint64_t rights);

/* Restricts the calling thread, and all that it starts, for good. */
int landlock_enter(int ruleset);
