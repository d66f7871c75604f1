#include "ops/context.h"

#include "session/log/news.h"

#include <stdarg.h>

void op_notice(const struct op_context *op, const char *format, ...)
{
    if (!op->callbacks->notice)
        return;

    va_list args;
    va_start(args, format);
    autofree char *text = xvformat(format, args);
    va_end(args);

    op->callbacks->notice(op->callback_data, text);
}

void op_activity(const struct op_context *op, const char *format, ...)
{
    if (!op->callbacks->activity)
        return;

    va_list args;
    va_start(args, format);
    autofree char *text = xvformat(format, args);
    va_end(args);

    op->callbacks->activity(op->callback_data, text);
}

void op_notices(const struct op_context *op, const struct strv *notices)
{
    strv_each (notice, notices)
        op_notice(op, "%s", notice);
}

void op_pass_on_news(const struct op_context *op, const char *box_id)
{
    autostrv struct strv news = {0};
    news_take(&op->places, box_id, &news);
    op_notices(op, &news);
}

enum op_answer op_confirm(const struct op_context *op, const char *format, ...)
{
    if (!op->callbacks->confirm)
        return OP_CANNOT_ASK;

    va_list args;
    va_start(args, format);
    autofree char *question = xvformat(format, args);
    va_end(args);

    return op->callbacks->confirm(op->callback_data, question);
}

struct progress *op_progress_begin(const struct op_context *op)
{
    if (!op->callbacks->progress_begin)
        return NULL;
    return op->callbacks->progress_begin(op->callback_data);
}

void op_progress_end(const struct op_context *op)
{
    if (op->callbacks->progress_end)
        op->callbacks->progress_end(op->callback_data);
}

struct layers_input op_layers_input(const struct op_context *op, const char *project,
                                    const struct record *record)
{
    return (struct layers_input){
        .places = &op->places,
        .project = project,
        .record = record,
        .flags = &op->policy,
    };
}

int op_refuse_restore(const struct op_context *op, struct error *err)
{
    if (!policy_is_on(&op->policy, OPT_RESTORE))
        return 0;
    return fail_usage(err, "--restore goes with `box run`; in a project's box, `box undo` takes "
                           "changes back");
}
