/* The socket factory, a child of init that creates sockets for the proxy. A socket stays in the
 * network namespace where it was created, so the proxy can listen and connect in the box without
 * ever entering it. */
#pragma once

/* Answers each MSG_SOCKET on `channel`, and exits when that closes. */
_Noreturn void factory_run(int channel);
