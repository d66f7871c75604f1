/* box send: types to the agent, or writes to a background job. */
#include "cli/commands/jobs.h"

#include "base/io.h"
#include "base/text.h"
#include "ops/jobs/send.h"

#include <errno.h>
#include <unistd.h>

enum {
    INPUT_MAX = 4 << 20
};

/* There must be text, unless the command only closes an input. Only a job's input can be closed. */
static bool is_valid_usage(const struct cli *cli)
{
    if (cli->flags[FLAG_EOF])
        return cli->flags[FLAG_JOB] != NULL;
    return cli->words.count > 0;
}

/* The text is the operands, or standard input if those are just "-". */
static int read_text(struct cli *cli, bool enter_follows, struct buf *text)
{
    autofree char *operands = strv_join(&cli->words, " ");
    if (!text_is(operands, "-")) {
        buf_add_text(text, operands);
        return 0;
    }

    if (io_read_all(STDIN_FILENO, INPUT_MAX, text) < 0) {
        if (errno == EFBIG)
            return fail(&cli->err, "the input is over 4 MiB; send it in parts");
        return fail_errno(&cli->err, "cannot read the input");
    }

    /* Enter takes the place of the input's last newline. */
    bool ends_with_newline = text->len > 0 && text->data[text->len - 1] == '\n';
    if (enter_follows && ends_with_newline)
        buf_truncate(text, text->len - 1);
    return 0;
}

int cmd_send(struct cli *cli)
{
    autobuf struct buf text = {0};
    struct send_request request = {
        .box = cli->flags[FLAG_BOX],
        .to_job = cli->flags[FLAG_JOB] != NULL,
        .text = &text,
        .press_enter = cli->words.count > 0 && !cli->flags[FLAG_NO_ENTER],
        .close_input = cli->flags[FLAG_EOF] != NULL,
    };

    if (request.to_job && parse_job_number(cli->flags[FLAG_JOB], &request.job, &cli->err) < 0)
        return -1;
    if (!is_valid_usage(cli))
        return fail_usage(&cli->err, "usage: box send [--job JOB [--eof]] TEXT; with - for TEXT it "
                                     "reads its input");
    if (read_text(cli, request.press_enter, &text) < 0)
        return -1;

    return op_send(&cli->op, &request, &cli->err);
}
