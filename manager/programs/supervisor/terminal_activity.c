#include "programs/supervisor/terminal_activity.h"

#include "base/text.h"
#include "session/term/notify.h"

#include <string.h>

enum {
    WORKING_MS = 2000,
    ECHO_MS = 250
};

/* OSC 7501 holds pairs with colons between them, such as `state=working:app=pi`. */
static void on_status(struct activity *activity, const char *pairs)
{
    const char *state = text_starts(pairs, "state=") ? pairs : strstr(pairs, ":state=");
    if (!state)
        return;
    state = strchr(state, '=') + 1;
    activity->says_working = text_starts(state, "working");
    activity->attention =
        text_starts(state, "blocked") || text_starts(state, "done") || text_starts(state, "error");
}

void activity_on_token(struct activity *activity, const struct token *token)
{
    if (token->kind == TOKEN_STRING && token->command == 7501)
        on_status(activity, token->text);
    else if (token->kind == TOKEN_STRING)
        activity->attention = activity->attention || term_is_notification(token);
    else if (token->kind == TOKEN_TEXT)
        activity->attention = activity->attention || memchr(token->bytes, '\a', token->len);
}

void activity_on_output(struct activity *activity, int64_t now)
{
    if (now >= activity->echo_until)
        activity->working_until = now + WORKING_MS;
}

void activity_on_prompting(struct activity *activity, int64_t now)
{
    activity->echo_until = now + ECHO_MS;
}

bool activity_is_working(const struct activity *activity, int64_t now)
{
    return activity->says_working || now < activity->working_until;
}
