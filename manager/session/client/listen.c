#include "session/client/listen.h"

#include "base/path.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Returns a listening socket, or -1 with errno. */
static int listen_at(int folder, const char *file_name)
{
    /* An address holds only a short path, so it names the folder by its descriptor. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", folder, file_name);

    autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;

    int status = bind(fd, (struct sockaddr *)&address, sizeof(address));
    if (status == 0)
        status = listen(fd, SOMAXCONN);

    /* cppcheck-suppress resourceLeak ; autoclose closes it, or the caller takes it */
    return status < 0 ? -1 : fd_take(&fd);
}

int listen_in_runtime_folder(const struct places *places, const char *name, char **path,
                             struct error *err)
{
    autoclose int folder = places_open_runtime(places, err);
    if (folder < 0)
        return -1;

    autofree char *file_name = xformat("%s.sock", name);
    unlinkat(folder, file_name, 0);

    int listener = listen_at(folder, file_name);
    if (listener < 0)
        return fail_errno(err, "cannot make a socket in %s", places->runtime);

    free(*path);
    *path = path_join(places->runtime, file_name);
    return listener;
}
