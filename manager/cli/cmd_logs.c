/* box logs and box screen: what the agent or a job has printed. */
#include "cli/cli.h"

#include "base/files.h"
#include "base/io.h"
#include "base/text.h"
#include "session/client/overview.h"
#include "session/log/job_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOOK_AGAIN_MS = 100,
    LOOK_AT_SCREEN_MS = 300
};

static void print_output(const struct cli *cli, const char *key, const struct buf *text)
{
    if (cli->flags[FLAG_JSON]) {
        autojson cJSON *json = cJSON_CreateObject();
        json_set_bytes(json, key, buf_text(text), text->len);
        print_json(json);
    } else if (isatty(STDOUT_FILENO)) {
        print_tamed(buf_text(text), text->len);
    } else {
        fwrite(buf_text(text), 1, text->len, stdout);
    }
    fflush(stdout);
}

static int job_logs(struct cli *cli, const struct record *record, int64_t job)
{
    autoclose int logs = job_log_folder(&cli->op.places, record->id, false), file = -1;
    autojson cJSON *known = job_log_load(logs, job), *request = cJSON_CreateObject();
    autoclient struct client client = CLIENT_NONE;
    if (!known && job_log_refuse_newer(&cli->op.places, record->id, &cli->err) < 0)
        return FAILED;
    if (!known)
        return fail(&cli->err,
                    "no background job has the number %" PRId64 "; `box ps` lists them, and "
                    "`box logs` alone shows the agent's output",
                    job);
    bool more = cli->flags[FLAG_FOLLOW] &&
                client_connect(&cli->op.places, record->id, &client, &cli->err) == 0;
    json_set_int(request, "job", job);
    if (more)
        client_send(&client, MSG_JOB_WAIT, request);
    if (job_log_is_cut(logs, job))
        say("the start of this output is gone: a job's log keeps its last %d to %d MiB",
            JOB_LOG_PART_MAX >> 20, 2 * JOB_LOG_PART_MAX >> 20);
    for (bool first = true;; first = false) {
        autobuf struct buf text = {0};
        autofree char *name = job_log_name(job, "log"), *older = job_log_name(job, "old");
        job_log_read_on(logs, name, older, &file, &text);
        if (text.len || first)
            print_output(cli, "output", &text);
        if (!more || ferror(stdout))
            return 0;
        more = io_wait(client.socket, POLLIN, text.len ? 0 : LOOK_AGAIN_MS) == 0;
    }
}

/* How much at the start of `now` was there in `before`, which may have lost lines at its top. */
static size_t already_shown(const struct buf *before, const struct buf *now)
{
    size_t best = 0;
    const char *old = buf_text(before), *fresh = buf_text(now);
    for (size_t start = 0; start + best < before->len; start += strcspn(old + start, "\n") + 1) {
        size_t same = 0;
        for (size_t i = 0; old[start + i] && old[start + i] == fresh[i]; i++)
            same = fresh[i] == '\n' ? i + 1 : same;
        best = same > best ? same : best;
    }
    return best;
}

static int capture(struct cli *cli, const struct record *record, struct buf *text, bool *live)
{
    autoclient struct client client = CLIENT_NONE;
    autojson cJSON *request = cJSON_CreateObject();
    json_set_bool(request, "scrollback", true);
    struct message *answer =
        client_connect(&cli->op.places, record->id, &client, &cli->err) < 0
            ? NULL
            : client_ask(&client, MSG_SCREEN, request, CLIENT_PATIENCE_MS, &cli->err);
    *live = answer != NULL;
    if (answer)
        buf_add(text, answer->data, answer->len);
    return answer ? 0
                  : overview_screen(&cli->op.places, record->id, false, CLIENT_PATIENCE_MS, text,
                                    &cli->err);
}

static int agent_logs(struct cli *cli, const struct record *record)
{
    autobuf struct buf before = {0};
    for (bool live = true, first = true; live; first = false) {
        autobuf struct buf now = {0}, added = {0};
        if (capture(cli, record, &now, &live) < 0)
            return FAILED;
        size_t shown = already_shown(&before, &now);
        buf_add(&added, buf_text(&now) + shown, now.len - shown);
        if (added.len || first)
            print_output(cli, "output", &added);
        buf_free(&before);
        buf_add(&before, now.data, now.len);
        if (!cli->flags[FLAG_FOLLOW] || ferror(stdout))
            break;
        usleep(live ? LOOK_AT_SCREEN_MS * 1000 : 0);
    }
    return 0;
}

int cmd_logs(struct cli *cli)
{
    autorecord struct record record = {0};
    int64_t job = 0;
    if (cli->words.count && job_parse_id(cli, cli->words.items[0], &job) < 0)
        return MISUSED;
    if (target_find(cli, false, &record) < 0)
        return FAILED;
    return cli->words.count ? job_logs(cli, &record, job) : agent_logs(cli, &record);
}

int cmd_screen(struct cli *cli)
{
    autorecord struct record record = {0};
    autoclient struct client client = CLIENT_NONE;
    autobuf struct buf text = {0};
    if (target_find(cli, false, &record) < 0)
        return FAILED;
    client_connect(&cli->op.places, record.id, &client,
                   &cli->err); /* waits while it starts or stops */
    bool color = cli->flags[FLAG_COLOR] || (wants_color() && !cli->flags[FLAG_JSON]);
    if (overview_screen(&cli->op.places, record.id, color, CLIENT_PATIENCE_MS, &text, &cli->err) <
        0)
        return FAILED;
    print_output(cli, "screen", &text);
    return 0;
}
