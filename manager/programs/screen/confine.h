/* box-screen reads hostile bytes outside the sandbox, so it gives up all that it does not need. */
#pragma once

/* After this, the process can use only its memory and the sockets that it has, and it dies with its
 * parent. Other system calls fail with EPERM. Returns -1 with errno on failure. */
int screen_confine(void);
