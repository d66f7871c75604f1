/* box-screen: remembers one box's screen. The supervisor's socket is its standard input. */
#include "base/io.h"
#include "base/wire.h"
#include "programs/screen/confine.h"
#include "programs/screen/emulator.h"

#include <errno.h>
#include <locale.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SOCKET = STDIN_FILENO
};

static int reply(const struct emulator *emulator, const struct screen_request *request)
{
    struct buf out = {0};
    emulator_render(emulator, request, &out);
    int result = wire_send(SOCKET, MSG_SCREEN_REPLY, out.data, out.len);
    buf_free(&out);
    if (request->with_history)
        malloc_trim(0);
    return result;
}

static int serve(struct emulator *emulator, const struct message *message)
{
    struct screen_size size;
    struct screen_request request;
    int32_t row;
    if (message->type == MSG_SCREEN_FEED)
        emulator_feed(emulator, message->data, message->len);
    else if (message->type == MSG_SCREEN_SKIP)
        emulator_skip(emulator, message->data, message->len);
    else if (message->type == MSG_SCREEN_RESIZE && message_read(message, &size, sizeof(size)))
        emulator_resize(emulator, size);
    else if (message->type == MSG_SCREEN_ALIGN && message_read(message, &row, sizeof(row)))
        emulator_align(emulator, row);
    else if (message->type == MSG_SCREEN_RENDER && message_read(message, &request, sizeof(request)))
        return reply(emulator, &request);
    else
        return -1;
    return 0;
}

int main(void)
{
    struct stat input;
    if (fstat(SOCKET, &input) < 0 || !S_ISSOCK(input.st_mode)) {
        fputs("box-screen: box starts this program by itself; try `box screen`\n", stderr);
        return 2;
    }
    /* It is started through a descriptor, whose number would be its name. */
    prctl(PR_SET_NAME, "box-screen");
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "en_US.UTF-8");
    io_close_from(STDERR_FILENO + 1);
    if (screen_confine() < 0) {
        fprintf(stderr, "box-screen: cannot confine itself: %s\n", strerror(errno));
        return 1;
    }
    struct emulator *emulator = emulator_new((struct screen_size){24, 80});
    autoreader struct wire_reader reader = {0};
    const struct message *message;
    while ((message = wire_receive(&reader, SOCKET, -1)) && serve(emulator, message) == 0)
        continue;
    emulator_free(emulator);
    return message ? 1 : 0;
}
