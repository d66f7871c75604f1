/* Ends the process with one line on standard error and status 1. */
#include "helper.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int fail_channel = -1;

void fail_with(int error, const char *format, ...)
{
    char cause[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    /* A path can hold anything, and the line goes to a terminal. */
    for (unsigned char *c = (unsigned char *)cause; *c; c++) {
        if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0)
            c[0] = c[1] = '?';
        else if (*c < ' ' || *c == 0x7f)
            *c = '?';
    }
    dprintf(STDERR_FILENO, "box-helper: %s%s%s\n", cause, error ? ": " : "",
            error ? strerror(error) : "");
    if (fail_channel >= 0)
        send(fail_channel, &(int){REPORT_FAILED}, sizeof(int), MSG_NOSIGNAL);
    _exit(1);
}
