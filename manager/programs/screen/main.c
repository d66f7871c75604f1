/* box-screen: a terminal emulator that remembers one box's screen, so that it can be drawn again
 * when a client attaches. Its standard input is a socket to the supervisor, whose messages are in
 * session/protocol/screen.h. */
#include "base/io.h"
#include "base/wire.h"
#include "programs/screen/confine.h"
#include "programs/screen/emulator.h"

#include <errno.h>
#include <locale.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SUPERVISOR_SOCKET = STDIN_FILENO,
    EXIT_USAGE = 2,
};

/* Each of these returns -1 if the message is malformed, or if a reply cannot be sent. */

static int serve_resize(struct emulator *emulator, const struct message *message)
{
    struct screen_size size;
    if (!message_read(message, &size, sizeof(size)))
        return -1;

    emulator_resize(emulator, size);
    return 0;
}

static int serve_align(struct emulator *emulator, const struct message *message)
{
    int32_t row;
    if (!message_read(message, &row, sizeof(row)))
        return -1;

    emulator_align(emulator, row);
    return 0;
}

static int serve_render(const struct emulator *emulator, const struct message *message)
{
    struct screen_request request;
    if (!message_read(message, &request, sizeof(request)))
        return -1;

    struct buf out = {0};
    emulator_render(emulator, &request, &out);
    int result = wire_send(SUPERVISOR_SOCKET, MSG_SCREEN_REPLY, out.data, out.len);
    buf_free(&out);

    /* The history can take megabytes, which an idle box should not keep. */
    if (request.with_history)
        malloc_trim(0);
    return result;
}

static int serve_message(struct emulator *emulator, const struct message *message)
{
    switch (message->type) {
    case MSG_SCREEN_FEED:
        emulator_feed(emulator, message->data, message->len);
        return 0;
    case MSG_SCREEN_SKIP:
        emulator_skip(emulator, message->data, message->len);
        return 0;
    case MSG_SCREEN_RESIZE:
        return serve_resize(emulator, message);
    case MSG_SCREEN_ALIGN:
        return serve_align(emulator, message);
    case MSG_SCREEN_RENDER:
        return serve_render(emulator, message);
    default:
        return -1;
    }
}

/* Serves until the socket closes. Returns the exit status. */
static int serve(struct emulator *emulator)
{
    autoreader struct wire_reader reader = {0};

    for (;;) {
        const struct message *message = wire_receive(&reader, SUPERVISOR_SOCKET, -1);
        if (!message)
            return EXIT_SUCCESS;
        if (serve_message(emulator, message) < 0)
            return EXIT_FAILURE;
    }
}

static bool is_socket(int fd)
{
    struct stat info;

    if (fstat(fd, &info) < 0)
        return false;
    return S_ISSOCK(info.st_mode);
}

int main(void)
{
    if (!is_socket(SUPERVISOR_SOCKET)) {
        fputs("box-screen: box starts this program by itself; try `box screen`\n", stderr);
        return EXIT_USAGE;
    }

    /* The program is executed through a descriptor, whose number would otherwise be its name. */
    prctl(PR_SET_NAME, "box-screen");

    /* wcwidth needs a UTF-8 locale, and its files must be read before the confinement. */
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "en_US.UTF-8");

    io_close_from(STDERR_FILENO + 1);
    if (screen_confine() < 0) {
        fprintf(stderr, "box-screen: cannot confine itself: %s\n", strerror(errno));
        return EXIT_FAILURE;
    }

    struct emulator *emulator = emulator_new((struct screen_size){.rows = 24, .columns = 80});
    int status = serve(emulator);
    emulator_free(emulator);
    return status;
}
