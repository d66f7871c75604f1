#include "programs/proxy/box_socket.h"

#include "base/wire.h"
#include "session/protocol/messages.h"

#include <errno.h>
#include <pthread.h>
#include <sys/socket.h>

enum {
    ANSWER_TIMEOUT_MS = 5000
};

static struct message *request_socket(int family, int type)
{
    static struct wire_reader reader;
    int32_t request[] = {family, type};

    if (wire_send(PROXY_FACTORY_FD, MSG_SOCKET, request, sizeof(request)) < 0)
        return NULL;
    return wire_receive(&reader, PROXY_FACTORY_FD, ANSWER_TIMEOUT_MS);
}

int box_socket(int family, int type)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int fd = -1;

    pthread_mutex_lock(&lock);
    struct message *answer = request_socket(family, type);
    if (answer) {
        fd = fd_take(&answer->fds[0]);
    } else {
        /* Give up for good: a late answer would be taken for that of the next request. */
        shutdown(PROXY_FACTORY_FD, SHUT_RDWR);
    }
    pthread_mutex_unlock(&lock);

    /* An answer without a socket means that the box lacks the address family. */
    if (fd < 0)
        errno = answer ? EAFNOSUPPORT : EPIPE;
    return fd;
}
