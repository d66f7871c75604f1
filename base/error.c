#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void add_text(struct error *err, const char *text)
{
    size_t used = strlen(err->text), len = strnlen(text, sizeof(err->text) - used - 1);
    memcpy(err->text + used, text, len);
    err->text[used + len] = '\0';
}

void error_set(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof(err->text), format, args);
    va_end(args);
    err->code = 0;
}

void error_set_errno(struct error *err, const char *format, ...)
{
    int code = errno;
    va_list args;
    va_start(args, format);
    /* A very long name must not push the reason out. */
    vsnprintf(err->text, sizeof(err->text) - 256, format, args);
    va_end(args);
    add_text(err, ": ");
    add_text(err, strerror(code));
    err->code = errno = code;
}

void error_prefix(struct error *err, const char *format, ...)
{
    struct error inner = *err;
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof(err->text) / 2, format, args);
    va_end(args);
    add_text(err, ": ");
    add_text(err, inner.text);
}

void error_append(struct error *err, const char *format, ...)
{
    add_text(err, "; ");
    size_t used = strlen(err->text);
    va_list args;
    va_start(args, format);
    vsnprintf(err->text + used, sizeof(err->text) - used, format, args);
    va_end(args);
}
