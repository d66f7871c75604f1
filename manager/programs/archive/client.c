#include "programs/archive/client.h"

#include "base/spawn.h"

#include <signal.h>
#include <sys/socket.h>

int archiver_start(struct archiver *archiver, bool writes, int fd, struct error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(err, "cannot make a socket");
    autoclose int ours = pair[0], theirs = pair[1];
    autofree char *path = spawn_program_path("box-archive");
    char *argv[] = {path, writes ? "write" : "read", NULL};
    const int fds[] = {writes ? -1 : fd, writes ? fd : -1, -1, [ARCHIVE_SOCKET] = theirs};
    pid_t pid = spawn_start(
        &(struct spawn){.path = path, .argv = argv, .fds = fds, .fd_count = COUNT(fds)}, err);
    if (pid < 0)
        return -1;
    *archiver = (struct archiver){.pid = pid, .socket = fd_take(&ours)};
    return 0;
}

struct message *archiver_receive(struct archiver *archiver, struct error *err)
{
    struct message *message = wire_receive(&archiver->reader, archiver->socket, -1);
    if (message && message->type != ARCHIVE_ERROR)
        return message;
    if (message)
        error_set(err, "%.*s", (int)message->len, message->data);
    else
        error_set(err, "box-archive ended before the archive did");
    return NULL;
}

void archiver_end(struct archiver *archiver)
{
    if (!archiver->pid)
        return;
    /* After a refusal it may still be waiting for input. */
    kill(archiver->pid, SIGKILL);
    spawn_wait(archiver->pid);
    fd_close(&archiver->socket);
    wire_reader_free(&archiver->reader);
    archiver->pid = 0;
}
