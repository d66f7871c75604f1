#include "session/client/overview.h"

#include "base/io.h"
#include "base/text.h"
#include "registry/project.h"
#include "sandbox/plan/layers.h"
#include "session/client/asks.h"
#include "session/client/client.h"
#include "session/log/job_log.h"
#include "session/protocol/limits.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    ANSWER_MS = 500,
    SCREEN_MAX = 16 << 20
};

static void replace(char **text, const char *fresh)
{
    free(*text);
    *text = xstrdup(fresh);
}

/* `general` is what the user's configuration says for every box. */
static void summarize(const struct record *record, const struct policy *general,
                      struct box_summary *box)
{
    const cJSON *settings = json_get(record->json, "settings");
    autopolicy struct policy saved = {0};
    struct error unused;
    policy_extend(&saved, general);
    policy_add_json(&saved, settings, "saved settings", &unused);
    *box = (struct box_summary){
        .name = xstrdup(record_name(record)),
        .path = xstrdup(record->path ? record->path : ""),
        .problem = record->problem ? xstrdup(record->problem) : NULL,
        .vanished = !record->problem && !project_is_present(record),
        .exit_code = (int)json_int(record->json, "exit_code", -1),
        .limit = limits_key(limits_by_key(json_string(record->json, "limit_reached", NULL))),
        .agent =
            xstrdup(json_string(settings, "agent", json_string(record->json, "last_agent", ""))),
        .title = xstrdup(""),
        .home = policy_is_on(&saved, OPT_HOME),
        .x11 = policy_is_on(&saved, OPT_X11),
        .modes = policy_modes(&saved),
        .last_used = json_int(record->json, "last_used", 0),
        .size = (uint64_t)json_int(record->json, "size", 0),
        .sessions = (uint64_t)json_int(record->json, "sessions", 0),
    };
    memcpy(box->id, record->id, sizeof(box->id));
    box->state = record->problem ? BOX_DAMAGED : box->exit_code >= 0 ? BOX_EXITED : BOX_STOPPED;
}

static void add_status(struct box_summary *box, const cJSON *status, cJSON *asks)
{
    const char *activity = json_string(status, "activity", NULL);
    box->state = !activity                        ? BOX_NO_AGENT
                 : text_is(activity, "working")   ? BOX_WORKING
                 : text_is(activity, "attention") ? BOX_ATTENTION
                                                  : BOX_IDLE;
    replace(&box->agent, json_string(status, "agent", ""));
    replace(&box->title, json_string(status, "title", ""));
    replace(&box->modes, json_string(status, "modes", ""));
    box->home = json_bool(status, "home");
    box->x11 = json_bool(status, "x11");
    box->started = json_int(status, "started", 0);
    asks_add_of_box(asks, json_get(status, "asks"), box->name, box->id, box->path);
    box->refusals = cJSON_Duplicate(json_get(status, "refusals"), true);
    box->viewers = (unsigned)json_int(status, "viewers", 0);
    const cJSON *jobs = json_get(status, "jobs"), *job;
    cJSON_ArrayForEach (job, jobs)
        box->jobs += !text_is(json_string(job, "kind", ""), "agent");
}

/* Sends the question without waiting for the answer. -1 if the box does not listen;
 * `supervisor` is set if it runs. */
static int ask(const struct places *places, const char *id, unsigned type, const char *request,
               pid_t *supervisor)
{
    struct run_holder holder;
    autoclose int socket = client_reach(places, id, &holder);
    if (socket >= 0 || errno != ESRCH)
        *supervisor = holder.supervisor;
    if (socket < 0 || wire_send(socket, type, request, strlen(request)) < 0)
        return -1;
    return fd_take(&socket);
}

static void hear(struct box_summary *box, int socket, int64_t deadline, cJSON *asks)
{
    autoreader struct wire_reader reader = {0};
    int64_t left = deadline - io_clock_ms();
    struct message *answer = wire_receive(&reader, socket, left > 0 ? (int)left : 0);
    struct error unused;
    if (!answer && errno == ETIMEDOUT)
        box->state = BOX_SILENT;
    autojson cJSON *status = answer ? json_parse(answer->data, answer->len, &unused) : NULL;
    if (status)
        add_status(box, status, asks);
}

static void mark_if_asking(struct box_summary *box, const cJSON *asks)
{
    const cJSON *question;
    cJSON_ArrayForEach (question, asks)
        if (box->state > BOX_SILENT && text_is(json_string(question, "box_id", NULL), box->id))
            box->state = BOX_ASKING;
}

static int by_interest(const void *a, const void *b)
{
    const struct box_summary *first = a, *second = b;
    if (box_is_running(first) != box_is_running(second))
        return box_is_running(first) ? -1 : 1;
    if (first->last_used != second->last_used)
        return first->last_used > second->last_used ? -1 : 1;
    return strcmp(first->path, second->path);
}

int overview_load(const struct places *places, struct overview *overview, struct error *err)
{
    enum {
        ASKED_AT_ONCE = 256
    }; /* within the usual limit of open files */
    autorecords struct records records = {0};
    if (registry_list(places, &records, err) < 0)
        return -1;
    /* A configuration that does not parse stops starts, but not the list. */
    autolayers struct layers general = {0};
    layers_load(&(struct layers_input){places, NULL, NULL, &(struct policy){0}}, &general, err);
    struct box_summary *boxes = xresize(NULL, records.count, sizeof(*boxes));
    cJSON *asks = cJSON_CreateArray();
    for (size_t next = 0; next < records.count;) {
        struct {
            struct box_summary *box;
            int socket;
        } asked[ASKED_AT_ONCE];
        size_t count = 0;
        for (; next < records.count && count < ASKED_AT_ONCE; next++) {
            struct box_summary *box = asked[count].box = &boxes[next];
            summarize(&records.items[next], &general.policy, box);
            asked[count].socket = ask(places, box->id, MSG_STATUS, "{}", &box->supervisor);
            if (asked[count].socket >= 0)
                count++;
            else if (box->supervisor)
                box->state = BOX_SILENT;
        }
        for (int64_t deadline = io_clock_ms() + ANSWER_MS; count--; fd_close(&asked[count].socket))
            hear(asked[count].box, asked[count].socket, deadline, asks);
    }
    asks_add_loose(asks, places, ANSWER_MS);
    for (size_t i = 0; i < records.count; i++)
        mark_if_asking(&boxes[i], asks);
    qsort(boxes, records.count, sizeof(*boxes), by_interest);
    *overview = (struct overview){boxes, records.count, asks};
    return 0;
}

void overview_free(struct overview *overview)
{
    for (struct box_summary *box = overview->boxes; box < overview->boxes + overview->count;
         box++) {
        char *texts[] = {box->name, box->path, box->problem, box->agent, box->title, box->modes};
        for (size_t i = 0; i < COUNT(texts); i++)
            free(texts[i]);
        cJSON_Delete(box->refusals);
    }
    free(overview->boxes);
    cJSON_Delete(overview->asks);
    *overview = (struct overview){0};
}

char *overview_state_text(const struct box_summary *box)
{
    static const char *const words[] = {
        [BOX_DAMAGED] = "damaged",     [BOX_STOPPED] = "stopped", [BOX_SILENT] = "not answering",
        [BOX_NO_AGENT] = "no agent",   [BOX_IDLE] = "idle",       [BOX_WORKING] = "working",
        [BOX_ATTENTION] = "attention", [BOX_ASKING] = "asking",
    };
    return box->state == BOX_EXITED ? xformat("exited %d", box->exit_code)
                                    : xstrdup(words[box->state]);
}

int overview_screen(const struct places *places, const char *id, bool color, int timeout_ms,
                    struct buf *out, struct error *err)
{
    pid_t supervisor;
    autoclient struct client client = {
        .socket = ask(places, id, MSG_SCREEN, color ? "{\"color\":true}" : "{}", &supervisor)};
    struct message *answer = client.socket < 0 ? NULL : client_receive(&client, timeout_ms, err);
    if (answer) {
        buf_add(out, answer->data, answer->len);
        return 0;
    }
    if (client.socket >= 0 && err->code == ETIMEDOUT)
        return -1;
    autoclose int logs = job_log_folder(places, id, false);
    if (logs >= 0 && color && file_read(logs, JOB_LOG_LAST_COLORS, SCREEN_MAX, out) == 0)
        return 0;
    if (logs < 0 || file_read(logs, JOB_LOG_LAST_SCREEN, SCREEN_MAX, out) < 0)
        return fail(err, "the agent has not run in this box, so there is no screen to show");
    return 0;
}

void overview_agents(const struct places *places, struct strv *known, struct strv *installed)
{
    agent_names(places, known);
    strv_each (name, known) {
        autoagent struct agent agent = {0};
        struct error unused;
        autofree char *program =
            agent_load(places, name, &agent, &unused) < 0 ? NULL : agent_find(&agent, places);
        if (program)
            strv_add(installed, name);
    }
}
