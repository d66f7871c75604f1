/* box ps, wait and kill. A job that has ended is known from its record, also in a stopped box. */
#include "cli/cli.h"

#include "base/text.h"
#include "session/log/job_log.h"
#include "session/protocol/limits.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <time.h>

int job_parse_id(struct cli *cli, const char *word, int64_t *id)
{
    uint64_t number;
    if (!text_number(word, INT32_MAX, &number))
        return misuse(cli, "'%s' is not a job's number; `box ps` lists them", word);
    *id = (int64_t)number;
    return 0;
}

static char *state_text(const cJSON *job)
{
    int64_t code = json_int(job, "exit_code", -1);
    const char *limit = json_string(job, "limit_reached", NULL);
    if (code < 0)
        return xstrdup(json_string(job, "state", ""));
    if (limit)
        return xformat("exited %" PRId64 " (%s)", code, limit);
    return xformat("exited %" PRId64 "%s", code,
                   json_bool(job, "lingering") ? ", processes left" : "");
}

static void add_row(const cJSON *job, struct strv *cells)
{
    autostrv struct strv words = {0}, quoted = {0};
    int64_t started = json_int(job, "started", 0), ended = json_int(job, "ended", time(NULL));
    json_strings(job, "command", &words);
    strv_each (word, &words)
        strv_add_owned(&quoted, text_quote(word));
    strv_add_owned(cells, xformat("%" PRId64, json_int(job, "id", 0)));
    strv_add(cells, json_string(job, "kind", ""));
    strv_add_owned(cells, state_text(job));
    struct short_text taken = text_duration(ended > started ? (uint64_t)(ended - started) : 0);
    strv_add(cells, text_is(json_string(job, "state", ""), "lost") ? "-" : taken.text);
    strv_add_owned(cells, strv_join(&quoted, " "));
}

/* Returns the entry with that job's id, which is added in its place if there is none. */
static cJSON *insert_by_id(cJSON *jobs, const cJSON *job)
{
    int64_t id = json_int(job, "id", 0);
    cJSON *later = cJSON_GetArrayItem(jobs, 0);
    while (later && json_int(later, "id", 0) < id)
        later = later->next;
    if (later && json_int(later, "id", 0) == id)
        return later;
    /* In some releases cJSON_InsertItemInArray refuses every place but the first. */
    cJSON *entry = cJSON_Duplicate(job, true);
    cJSON_AddItemToArray(jobs, entry);
    for (cJSON *next; later && later != entry; later = next) {
        next = later->next;
        cJSON_AddItemToArray(jobs, cJSON_DetachItemViaPointer(jobs, later));
    }
    return entry;
}

int cmd_ps(struct cli *cli)
{
    autorecord struct record record = {0};
    autoclient struct client client = CLIENT_NONE;
    if (target_find(cli, false, &record) < 0)
        return FAILED;
    bool running = client_connect(&cli->op.places, record.id, &client, &cli->err) == 0;
    autojson cJSON *status = running ? client_ask_json(&client, MSG_STATUS, NULL, &cli->err) : NULL;
    if ((!status && cli->err.code != ESRCH) ||
        job_log_refuse_newer(&cli->op.places, record.id, &cli->err) < 0)
        return FAILED;
    autoclose int logs = job_log_folder(&cli->op.places, record.id, false);
    autojson cJSON *jobs = job_log_list(logs);
    cJSON *job, *live = json_get(status, "jobs"), *lingering = json_get(status, "lingering");
    cJSON_ArrayForEach (job, jobs)
        if (!running && text_is(json_string(job, "state", ""), "running"))
            json_set_string(job, "state", "lost");
    cJSON_ArrayForEach (job, live)
        insert_by_id(jobs, job);
    cJSON_ArrayForEach (job, jobs)
        json_set_bool(job, "lingering", false);
    cJSON_ArrayForEach (job, lingering)
        json_set_bool(insert_by_id(jobs, job), "lingering", true);
    autostrv struct strv cells = {0};
    strv_split(&cells, "JOB KIND STATE TIME COMMAND", ' ');
    size_t columns = cells.count;
    cJSON_ArrayForEach (job, jobs)
        add_row(job, &cells);
    if (cli->flags[FLAG_JSON])
        print_json(jobs);
    else
        print_table(&cells, columns);
    return 0;
}

/* Sends MSG_JOB_WAIT or MSG_JOB_KILL for the job that the operand names, and waits for its end. */
static int await_job(struct cli *cli, unsigned type, cJSON *request, struct job_ending *ending)
{
    autorecord struct record record = {0};
    autoclient struct client client = CLIENT_NONE;
    int64_t id;
    if (job_parse_id(cli, cli->words.items[0], &id) < 0)
        return MISUSED;
    if (target_find(cli, false, &record) < 0)
        return FAILED;
    json_set_int(request, "job", id);
    if (client_connect(&cli->op.places, record.id, &client, &cli->err) == 0) {
        struct message *answer = client_ask(&client, type, request, -1, &cli->err);
        if (answer && message_read(answer, ending, sizeof(*ending)))
            return 0;
    } else if (cli->err.code != ESRCH) {
        return FAILED;
    }
    autoclose int logs = job_log_folder(&cli->op.places, record.id, false);
    autojson cJSON *job = job_log_load(logs, id);
    if (!job && job_log_refuse_newer(&cli->op.places, record.id, &cli->err) < 0)
        return FAILED;
    if (!job)
        return fail(&cli->err, "there is no job %" PRId64 "; `box ps` lists them", id);
    *ending = (struct job_ending){
        .code = (int32_t)json_int(job, "exit_code", -1),
        .signal = (int32_t)json_int(job, "signal", 0),
        .box_stopped = json_bool(job, "box_stopped"),
        .limit = (int32_t)limits_by_key(json_string(job, "limit_reached", NULL))};
    if (ending->code < 0 && type == MSG_JOB_WAIT)
        return fail(&cli->err, "job %" PRId64 " was lost when its box was killed", id);
    return 0;
}

int cmd_wait(struct cli *cli)
{
    autojson cJSON *request = cJSON_CreateObject(), *result = cJSON_CreateObject();
    struct job_ending ending;
    int found = await_job(cli, MSG_JOB_WAIT, request, &ending);
    if (found < 0)
        return found;
    job_say_limit(&ending);
    json_set_int(result, "id", json_int(request, "job", 0));
    json_set_int(result, "exit_code", ending.code);
    if (limits_key(ending.limit))
        json_set_string(result, "limit_reached", limits_key(ending.limit));
    if (cli->flags[FLAG_JSON])
        print_json(result);
    return ending.code & 255;
}

static int parse_signal(const char *name)
{
    static const struct {
        const char *name;
        int number;
    } known[] = {
        {"HUP", SIGHUP}, {"INT", SIGINT}, {"QUIT", SIGQUIT}, {"KILL", SIGKILL}, {"TERM", SIGTERM}};
    uint64_t number = 0;
    text_number(name, NSIG, &number);
    name += strncasecmp(name, "SIG", 3) == 0 ? 3 : 0;
    for (size_t i = 0; i < COUNT(known); i++)
        if (strcasecmp(name, known[i].name) == 0 || (int)number == known[i].number)
            return known[i].number;
    return -1;
}

int cmd_kill(struct cli *cli)
{
    autojson cJSON *request = cJSON_CreateObject();
    struct job_ending ending;
    const char *name = cli->flags[FLAG_SIGNAL];
    if (name && parse_signal(name) < 0)
        return misuse(cli, "'%s' is not a signal that ends a job; use TERM, INT, HUP, QUIT or KILL",
                      name);
    if (name)
        json_set_int(request, "signal", parse_signal(name));
    return await_job(cli, MSG_JOB_KILL, request, &ending);
}
