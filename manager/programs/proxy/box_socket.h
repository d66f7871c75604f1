/* Sockets in the box's network namespace. The proxy itself runs in the host's, so it asks a process
 * inside the box to create each one and to pass it back over PROXY_FACTORY_FD. */
#pragma once

/* Any thread may call this. Returns the socket, or -1 with errno. */
int box_socket(int family, int type);
