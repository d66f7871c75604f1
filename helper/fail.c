/* Ends the process with one line on stderr, and status 1. */
#include "helper.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    DELETE_CHARACTER = 0x7f,

    /* In UTF-8, a C1 control character is this lead byte, followed by a byte in this range. */
    C1_LEAD = 0xc2,
    C1_FIRST = 0x80,
    C1_LAST = 0x9f,
};

int fail_channel = -1;

void fail_with(int error, const char *format, ...)
{
    char cause[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof(cause), format, args);
    va_end(args);

    /* A path can hold anything, and the line may go to a terminal: replace control characters. */
    for (unsigned char *c = (unsigned char *)cause; *c; c++) {
        if (c[0] == C1_LEAD && c[1] >= C1_FIRST && c[1] <= C1_LAST) {
            c[0] = '?';
            c[1] = '?';
        } else if (c[0] < ' ' || c[0] == DELETE_CHARACTER) {
            c[0] = '?';
        }
    }

    if (error)
        dprintf(STDERR_FILENO, "box-helper: %s: %s\n", cause, strerror(error));
    else
        dprintf(STDERR_FILENO, "box-helper: %s\n", cause);

    /* This lets the monitor tell a failed set-up from a command that exits with 1. */
    if (fail_channel >= 0) {
        int report = REPORT_FAILED;
        send(fail_channel, &report, sizeof(report), MSG_NOSIGNAL);
    }
    _exit(1);
}
