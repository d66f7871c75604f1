#include "programs/archive/client.h"

#include "base/spawn.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

int archiver_start(struct archiver *archiver, enum archiver_mode mode, int fd, struct error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(err, "cannot make a socket");
    autoclose int our_end = pair[0];
    autoclose int child_end = pair[1];

    /* The child gets /dev/null in place of each -1. */
    int fds[] = {-1, -1, -1, [ARCHIVE_SOCKET] = child_end};
    char *command;
    if (mode == ARCHIVER_WRITE) {
        command = "write";
        fds[STDOUT_FILENO] = fd;
    } else {
        command = "read";
        fds[STDIN_FILENO] = fd;
    }

    autofree char *path = spawn_program_path("box-archive");
    char *argv[] = {path, command, NULL};
    struct spawn spawn = {.path = path, .argv = argv, .fds = fds, .fd_count = COUNT(fds)};
    pid_t pid = spawn_start(&spawn, err);
    if (pid < 0)
        return -1;

    *archiver = (struct archiver){.pid = pid, .socket = fd_take(&our_end)};
    return 0;
}

struct message *archiver_receive(struct archiver *archiver, struct error *err)
{
    struct message *message = wire_receive(&archiver->reader, archiver->socket, -1);
    if (!message) {
        error_set(err, "box-archive ended before the archive did");
        return NULL;
    }

    if (message->type == ARCHIVE_ERROR) {
        error_set(err, "%.*s", (int)message->len, message->data);
        return NULL;
    }
    return message;
}

void archiver_end(struct archiver *archiver)
{
    if (archiver->pid == 0)
        return;

    /* If box has refused a member, box-archive may still be waiting for more input. */
    kill(archiver->pid, SIGKILL);
    spawn_wait(archiver->pid);
    archiver->pid = 0;

    fd_close(&archiver->socket);
    wire_reader_free(&archiver->reader);
}
