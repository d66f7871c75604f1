/* box send: types to the agent, or writes to a background job. */
#include "cli/call.h"

#include "base/io.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    TEXT_MAX = 4 << 20,
    BEFORE_ENTER_US = 100000
};

static int deliver(struct cli *cli, struct client *client, cJSON *request, const char *bytes,
                   size_t len)
{
    autobuf struct buf encoded = {0};
    text_base64(bytes, len, &encoded);
    json_set_string(request, "base64", buf_text(&encoded));
    return client_ask(client, MSG_SEND, request, CLIENT_PATIENCE_MS, &cli->err) ? 0 : FAILED;
}

/* What is typed to a shell is as good as a command. */
static int check_text(struct cli *cli, const struct buf *text, int64_t job)
{
    autorecord struct record record = {0};
    autojson cJSON *arguments = cJSON_CreateObject();
    if (target_find(cli, false, &record) < 0)
        return -1;
    if (cli->flags[FLAG_JOB])
        json_set_int(arguments, "job", job);
    if (cli->flags[FLAG_EOF])
        json_set_bool(arguments, "eof", true);
    json_set_bytes(arguments, "input", buf_text(text), text->len);
    return call_check(cli,
                      &(struct guard_call){{&cli->op.places, record.path, &record, &cli->op.policy},
                                           "send",
                                           .arguments = arguments});
}

int cmd_send(struct cli *cli)
{
    autojson cJSON *request = cJSON_CreateObject();
    autoclient struct client client = CLIENT_NONE;
    autobuf struct buf text = {0};
    autofree char *words = strv_join(&cli->words, " ");
    bool from_input = text_is(words, "-"), to_job = cli->flags[FLAG_JOB];
    int64_t job = 0;
    if (to_job && job_parse_id(cli, cli->flags[FLAG_JOB], &job) < 0)
        return MISUSED;
    if (cli->flags[FLAG_EOF] ? !to_job : !cli->words.count)
        return misuse(
            cli, "usage: box send [--job JOB [--eof]] TEXT; with - for TEXT it reads its input");
    if (!from_input)
        buf_add_text(&text, words);
    else if (io_read_all(STDIN_FILENO, TEXT_MAX, &text) < 0)
        return errno == EFBIG ? fail(&cli->err, "the input is over 4 MiB; send it in parts")
                              : fail_errno(&cli->err, "cannot read the input");
    bool enter = !cli->flags[FLAG_NO_ENTER] && cli->words.count;
    if (enter && from_input && text.len && text.data[text.len - 1] == '\n')
        buf_truncate(&text, text.len - 1);
    if (target_connect(cli, &client) < 0 || check_text(cli, &text, job) < 0)
        return FAILED;
    if (to_job)
        json_set_int(request, "job", job);
    /* Several lines are one message, not one each. */
    json_set_bool(request, "paste", memchr(buf_text(&text), '\n', text.len));
    if (text.len && deliver(cli, &client, request, text.data, text.len) < 0)
        return FAILED;
    /* Agents take an Enter that comes together with text for a part of it. */
    if (enter && !to_job && text.len)
        usleep(BEFORE_ENTER_US);
    json_set_bool(request, "paste", false);
    json_set_bool(request, "close", cli->flags[FLAG_EOF]);
    return deliver(cli, &client, request, to_job ? "\n" : "\r", enter);
}
