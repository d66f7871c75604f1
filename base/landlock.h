/* The parts of Landlock that box uses, which older kernel headers lack. */
#pragma once

#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LANDLOCK_ABI_SCOPES = 6,  /* abstract sockets and signals */
    LANDLOCK_ABI_SOCKETS = 9, /* sockets with a path */
};

/* The kernel's version of the interface, or 0 without it. */
static inline int landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, 1);
    return abi < 0 ? 0 : (int)abi;
}
