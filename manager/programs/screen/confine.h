/* box-screen reads hostile bytes outside the sandbox, so it gives up all that it does not need. */
#pragma once

/* From here on the process can only use its memory and the sockets that it has, and it dies with
 * its parent. Other system calls fail with EPERM. Sets errno. */
int screen_confine(void);
