#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A very long name must not push out the reason or the fix, so the middle gives way. */
static void store(struct error *err, const char *first, const char *separator, const char *second)
{
    autofree char *text = xformat("%s%s%s", first, separator, second);
    size_t len = strlen(text), part = (sizeof(err->text) - sizeof("...")) / 2;
    if (len < sizeof(err->text))
        memcpy(err->text, text, len + 1);
    else
        snprintf(err->text, sizeof(err->text), "%.*s...%s", (int)part, text, text + len - part);
}

static void start(struct error *err, enum error_kind kind, int code)
{
    err->kind = kind;
    err->code = code;
    err->has_hint = false;
}

void error_set(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    autofree char *text = xvformat(format, args);
    va_end(args);

    start(err, ERROR_FAILED, 0);
    store(err, text, "", "");
}

void error_set_kind(struct error *err, enum error_kind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    autofree char *text = xvformat(format, args);
    va_end(args);

    start(err, kind, 0);
    store(err, text, "", "");
}

void error_set_errno(struct error *err, const char *format, ...)
{
    int code = errno;
    va_list args;
    va_start(args, format);
    char *text = xvformat(format, args);
    va_end(args);

    start(err, ERROR_FAILED, code);
    store(err, text, ": ", strerror(code));
    mem_free(&text);
    errno = code;
}

void error_prefix(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    autofree char *text = xvformat(format, args);
    va_end(args);
    store(err, text, ": ", err->text);
}

void error_append(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    autofree char *text = xvformat(format, args);
    va_end(args);

    store(err, err->text, "; ", text);
    err->has_hint = true;
}

void error_explain_full_disk(struct error *err)
{
    bool is_full = err->code == ENOSPC || err->code == EDQUOT;
    if (is_full && !err->has_hint)
        error_append(err, "make room there, and try again");
}
