/* How the command line presents what an operation has to say or ask while it works. */
#include "cli/net.h"
#include "cli/workspace.h"

static void on_notice(void *data, const char *text)
{
    (void)data;
    say("%s", text);
}
static enum op_answer on_confirm(void *data, const char *question)
{
    (void)data;
    int answer = ask("%s", question);
    return answer < 0 ? OP_CANNOT_ASK : answer ? OP_YES : OP_NO;
}
static void on_approval_pending(void *data, const cJSON *question)
{
    (void)data;
    net_announce(question);
}
static struct progress *on_progress_begin(void *data)
{
    (void)data;
    return progress_begin();
}
static void on_progress_end(void *data)
{
    (void)data;
    progress_end();
}

const struct op_callbacks cli_callbacks = {
    .notice = on_notice,
    .confirm = on_confirm,
    .approval_pending = on_approval_pending,
    .progress_begin = on_progress_begin,
    .progress_end = on_progress_end,
};
