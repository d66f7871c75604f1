/* Collects what the guard has to tell the user, without repeats. */
#include "project/git/guard.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    TOLD_MAX = 200
};

void git_guard_tell(struct git_guard *guard, const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    if (guard->told.count > TOLD_MAX || strv_has(&guard->told, text))
        return;
    strv_add(&guard->told, text);
    strv_add(&guard->news, guard->told.count <= TOLD_MAX
                               ? text
                               : "git: too much has changed to list; check .git/config yourself");
}
