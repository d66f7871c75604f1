/* Makes sockets for the proxy. A socket stays in the network that it was made in, so the proxy can
 * listen and connect in the box without ever entering it. */
#include "programs/init/init.h"

#include "base/wire.h"
#include "session/protocol/messages.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

void factory_run(int channel)
{
    struct wire_reader reader = {0};
    int32_t wanted[2];
    for (struct message *message; (message = wire_receive(&reader, channel, -1));) {
        autoclose int fd = message_read(message, wanted, sizeof(wanted))
                               ? socket(wanted[0], wanted[1] | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)
                               : -1;
        /* The hop is a loopback one, where a default such as BBR only paces and slows it. */
        if (fd >= 0)
            setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", 4);
        wire_send_fds(channel, MSG_SOCKET, NULL, 0, &fd, fd >= 0);
    }
    _exit(0);
}
