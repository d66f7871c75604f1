#include "ops/jobs/list.h"

#include "base/text.h"
#include "ops/lookup.h"
#include "session/log/job_log.h"
#include "session/protocol/limits.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static enum job_info_state parse_state(const char *name)
{
    if (text_is(name, "running"))
        return JOB_INFO_RUNNING;
    if (text_is(name, "exited"))
        return JOB_INFO_EXITED;
    return JOB_INFO_LOST;
}

void job_info_from_record(const cJSON *record, struct job_info *job)
{
    struct job_ending ending = {
        .code = (int32_t)json_int(record, "exit_code", -1),
        .signal = (int32_t)json_int(record, "signal", 0),
        .limit = (int32_t)limits_by_key(json_string(record, "limit_reached", NULL)),
        .box_stopped = json_bool(record, "box_stopped"),
    };

    *job = (struct job_info){
        .id = json_int(record, "id", 0),
        .kind = xstrdup(json_string(record, "kind", "")),
        .has_terminal = json_bool(record, "terminal"),
        .state = parse_state(json_string(record, "state", NULL)),
        .started = json_int(record, "started", 0),
        .ended = json_int(record, "ended", 0),
        .ending = ending,
        .truncated = json_bool(record, "truncated"),
    };
    json_strings(record, "command", &job->command);
}

void job_info_free(struct job_info *job)
{
    free(job->kind);
    strv_free(&job->command);
}

void job_list_free(struct job_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        job_info_free(&list->items[i]);
    free(list->items);
}

/* Adds a job in its place by id, unless the list has it already. Returns the list's entry. */
static struct job_info *add_job(struct job_list *list, const cJSON *record)
{
    int64_t id = json_int(record, "id", 0);
    size_t index = 0;
    while (index < list->count && list->items[index].id < id)
        index++;
    if (index < list->count && list->items[index].id == id)
        return &list->items[index];

    list->items = xresize(list->items, list->count + 1, sizeof(*list->items));
    struct job_info *job = &list->items[index];
    memmove(job + 1, job, (list->count - index) * sizeof(*job));
    list->count++;

    job_info_from_record(record, job);
    return job;
}

static void add_saved_jobs(const struct places *places, const char *box_id, bool box_is_running,
                           struct job_list *list)
{
    autoclose int logs = job_log_folder(places, box_id, false);
    autojson cJSON *records = job_log_list(logs);

    const cJSON *record;
    cJSON_ArrayForEach (record, records) {
        struct job_info *job = add_job(list, record);

        /* A supervisor that was killed could not update its records. */
        if (!box_is_running && job->state == JOB_INFO_RUNNING)
            job->state = JOB_INFO_LOST;
    }
}

/* Only the supervisor knows of the agent, of foreground jobs, and of processes that linger. */
static void add_live_jobs(const cJSON *status, struct job_list *list)
{
    const cJSON *record;
    const cJSON *running = json_get(status, "jobs");
    cJSON_ArrayForEach (record, running)
        add_job(list, record);

    const cJSON *lingering = json_get(status, "lingering");
    cJSON_ArrayForEach (record, lingering) {
        struct job_info *job = add_job(list, record);
        job->lingering = true;
    }
}

int op_list_jobs(struct op_context *op, const struct list_jobs_request *request,
                 struct job_list *result, struct error *err)
{
    autorecord struct record record = {0};
    if (lookup_box(op, request->box, &record, err) < 0)
        return -1;

    autoclient struct client client = CLIENT_NONE;
    bool is_running = client_connect(&op->places, record.id, &client, err) == 0;
    if (!is_running && err->code != ESRCH)
        return -1;

    autojson cJSON *status = NULL;
    if (is_running) {
        status = client_ask_json(&client, MSG_STATUS, NULL, err);
        if (!status)
            return -1;
    }

    if (job_log_refuse_newer(&op->places, record.id, err) < 0)
        return -1;

    add_saved_jobs(&op->places, record.id, is_running, result);
    add_live_jobs(status, result);
    return 0;
}
