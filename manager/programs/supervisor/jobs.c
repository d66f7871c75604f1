/* The jobs of a box. Each has a keeper inside, whose messages are not trusted to be in order. */
#include "programs/supervisor/supervisor.h"

#include "base/files.h"
#include "base/io.h"
#include "base/text.h"
#include "registry/registry.h"
#include "sandbox/backend/cgroup.h"
#include "session/log/job_log.h"
#include "session/protocol/job_spec.h"
#include "session/protocol/limits.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    COMMAND_SHOWN_MAX = 2048
};

struct job *jobs_find(const struct supervisor *supervisor, int64_t id)
{
    struct job *job = supervisor->jobs;
    while (job && job->id != id)
        job = job->next;
    return job;
}

void job_signal(struct job *job, unsigned type, int32_t number)
{
    if (job->keeper)
        link_send(job->keeper, type, &number, sizeof(number));
}

void jobs_recover(struct supervisor *supervisor)
{
    autojson cJSON *records = job_log_list(supervisor->logs);
    cJSON *record;
    cJSON_ArrayForEach (record, records) {
        supervisor->last_job = json_int(record, "id", supervisor->last_job);
        if (!text_is(json_string(record, "state", ""), "running"))
            continue;
        json_set_string(record, "state", "lost");
        job_log_save(supervisor->logs, record);
    }
}

static void tell(struct job *job, int interest, unsigned type, const void *data, size_t len)
{
    for (struct peer *peer = job->supervisor->peers; peer; peer = peer->next)
        if (peer->job == job && (int)peer->interest == interest)
            link_send(peer->link, type, data, len);
}

static void save_last_screen(void *data, const struct buf *plain, const struct buf *colored)
{
    struct supervisor *supervisor = data;
    file_replace(supervisor->logs, JOB_LOG_LAST_COLORS, buf_text(colored), colored->len, false);
    file_replace(supervisor->logs, JOB_LOG_LAST_SCREEN, buf_text(plain), plain->len, false);
    supervisor->finishing--;
    requests_resume(supervisor);
    life_review(supervisor);
}

static void end_agent(struct supervisor *supervisor, const struct job_ending *ending)
{
    supervisor->agent = NULL;
    if (limits_key(ending->limit))
        life_note(supervisor, "limit_reached", cJSON_CreateString(limits_key(ending->limit)));
    life_note(supervisor, "exit_code",
              supervisor->stop_was_asked ? cJSON_CreateNull() : cJSON_CreateNumber(ending->code));
    requests_resume(supervisor);
    if (!supervisor->terminal)
        return;
    supervisor->finishing++;
    life_review(supervisor);
    terminal_finish(TAKE(supervisor->terminal), ending, sizeof(*ending), save_last_screen,
                    supervisor);
}

/* The record of a job without a log is kept only to tell which limit has ended it. */
static void save_ending(struct job *job)
{
    const char *limit = limits_key(job->ending.limit);
    if (!job->record)
        return;
    json_set_string(job->record, "limit_reached", limit);
    if (!job->streams && !limit)
        return;
    job_log_save(job->supervisor->logs, job->record);
    job_log_prune(job->supervisor->logs, job->id);
}

static void log_job(const struct job *job, const char *kind, const char *key)
{
    cJSON *event = cJSON_CreateObject();
    json_set_int(event, "job", job->id);
    json_set(event, key, cJSON_Duplicate(json_get(job->record, key), true));
    network_log(job->supervisor, kind, event);
}

static void end_job(struct job *job, struct job_ending ending)
{
    struct supervisor *supervisor = job->supervisor;
    /* What a command leaves behind can still reach a limit. */
    if (job->ended && !job->ending.limit && limits_key(ending.limit)) {
        job->ending.limit = ending.limit;
        save_ending(job);
    }
    if (job->ended)
        return;
    ending.in_cgroup = job->ending.in_cgroup;
    job->ended = true;
    job->ending = ending;
    job->ending.box_stopped = supervisor->stop_was_asked;
    if (job->record) {
        json_set_string(job->record, "state", "exited");
        json_set_int(job->record, "exit_code", ending.code);
        if (ending.signal)
            json_set_int(job->record, "signal", ending.signal);
        if (job->ending.box_stopped)
            json_set_bool(job->record, "box_stopped", true);
        json_set_int(job->record, "ended", time(NULL));
        log_job(job, "exit", "exit_code");
    }
    if (job->streams && job_streams_drain(job->streams, !job->lingering))
        json_set_bool(job->record, "truncated", true);
    save_ending(job);
    /* Someone who runs commands will run more; someone who quits the agent is done. */
    if (job->kind == JOB_AGENT)
        supervisor->idle_until = 0;
    else if (job->kind != JOB_PROMPT)
        supervisor->idle_until = io_clock_ms() + supervisor->box.idle_ms;
    if (job == supervisor->agent)
        end_agent(supervisor, &job->ending);
    /* First, so that whoever hears of the end finds the box stopping if it is going to. */
    life_review(supervisor);
    tell(job, WANTS_ALL, MSG_EXITED, &job->ending, sizeof(job->ending));
    tell(job, WANTS_END, MSG_EXITED, &job->ending, sizeof(job->ending));
}

static void remove_job(struct job *job)
{
    struct supervisor *supervisor = job->supervisor;
    static const char failure[] = "cannot start the job: the box is stopping, or full of processes";
    tell(job, WANTS_START, MSG_ERROR, failure, strlen(failure));
    if (!job->started)
        tell(job, WANTS_ALL, MSG_ERROR, failure, strlen(failure));
    end_job(job, (struct job_ending){.code = 128 + SIGKILL, .signal = SIGKILL});
    if (job->ending.in_cgroup)
        cgroup_remove(job->id);
    tell(job, WANTS_NOTHING_LEFT, MSG_EXITED, &job->ending, sizeof(job->ending));
    for (struct peer *peer = supervisor->peers; peer; peer = peer->next)
        if (peer->job == job)
            peer->job = NULL;
    struct job **at = &supervisor->jobs;
    while (*at != job)
        at = &(*at)->next;
    *at = job->next;
    link_close(job->keeper);
    redactor_free(&job->redactor);
    job_streams_close(job->streams);
    cJSON_Delete(job->record);
    free(job);
}

void jobs_abandon(struct supervisor *supervisor)
{
    while (supervisor->jobs)
        remove_job(supervisor->jobs);
}

static void on_viewer_left(void *owner)
{
    life_review(owner);
}

static void on_resume(void *owner)
{
    struct supervisor *supervisor = owner;
    if (supervisor->agent)
        job_signal(supervisor->agent, MSG_SIGNAL, SIGCONT);
}

static void on_started(struct job *job, struct message *message)
{
    static const struct terminal_hooks hooks = {on_viewer_left, on_resume};
    struct supervisor *supervisor = job->supervisor;
    job->started = true;
    for (struct peer *peer = supervisor->peers; peer; peer = peer->next) {
        if (peer->job != job)
            continue;
        if (peer->interest == WANTS_ALL)
            link_send_fds(peer->link, MSG_STARTED, NULL, 0, message->fds, message->fd_count);
        if (peer->interest == WANTS_START) {
            peer_reply(peer, MSG_OK, job->record);
            peer->interest = WANTS_END;
        }
    }
    if (job != supervisor->agent || supervisor->terminal || message->fd_count != 1)
        return;
    supervisor->terminal =
        terminal_open(supervisor->base, fd_take(&message->fds[0]), &hooks, supervisor);
    terminal_redact(supervisor->terminal, TAKE(job->redactor));
    requests_resume(supervisor);
}

static void on_keeper_message(void *owner, struct link *link, struct message *message)
{
    struct job *job = owner;
    struct job_ending ending;
    (void)link;
    if (message->type == MSG_STARTED) {
        on_started(job, message);
    } else if (message->type == MSG_EXITED && message_read(message, &ending, sizeof(ending))) {
        end_job(job, ending);
    } else if (message->type == MSG_LINGERING) {
        job->lingering = true;
    } else if (message->type == MSG_ERROR) {
        tell(job, WANTS_START, MSG_ERROR, message->data, message->len);
        tell(job, WANTS_ALL, MSG_ERROR, message->data, message->len);
    } else if (message->type == MSG_NOT_RUN) {
        tell(job, WANTS_ALL, MSG_NOT_RUN, message->data, message->len);
    } else if (message->type == MSG_STOPPED) {
        tell(job, WANTS_ALL, MSG_STOPPED, NULL, 0);
        if (job == job->supervisor->agent && job->supervisor->terminal)
            terminal_program_stopped(job->supervisor->terminal);
    }
}

static void on_keeper_closed(void *owner, struct link *link)
{
    struct job *job = owner;
    struct supervisor *supervisor = job->supervisor;
    (void)link;
    job->keeper = NULL;
    remove_job(job);
    life_review(supervisor);
}

/* Before the command is cut short, which could leave half a secret. */
static void redact_command(struct redactor *redactor, struct strv *argv)
{
    if (!redactor)
        return;
    autojson cJSON *holder = cJSON_CreateObject();
    json_set_strings(holder, "command", argv);
    redact_json(redactor, json_get(holder, "command"));
    strv_free(argv);
    json_strings(holder, "command", argv);
}

static cJSON *describe(int64_t id, enum job_kind kind, const struct job_spec *spec)
{
    static const char *const kinds[] = {"agent", "prompt", "foreground", "background"};
    autostrv struct strv words = {0};
    size_t room = COMMAND_SHOWN_MAX;
    for (size_t i = 0; i < spec->argv.count && room; i++) {
        strv_add_owned(&words, xstrndup(spec->argv.items[i], room));
        size_t used = strlen(words.items[i]) + 1;
        room -= used < room ? used : room;
    }
    cJSON *record = cJSON_CreateObject();
    json_set_int(record, "id", id);
    json_set_string(record, "kind", kinds[kind]);
    json_set_string(record, "state", "running");
    json_set_strings(record, "command", &words);
    json_set_bool(record, "terminal", spec->settings.pty_streams == JOB_ALL_STREAMS);
    json_set_int(record, "started", time(NULL));
    json_set(record, "ended", cJSON_CreateNull());
    json_set(record, "exit_code", cJSON_CreateNull());
    json_set(record, "limit_reached", cJSON_CreateNull());
    return record;
}

static int launch(struct job *job, const struct job_settings *settings, struct message *spawn,
                  struct error *err)
{
    static const struct link_handler handler = {on_keeper_message, on_keeper_closed, NULL};
    struct supervisor *supervisor = job->supervisor;
    int pair[2], ends[2] = {-1, -1}, cgroup[CGROUP_FILES];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(err, "cannot start the job");
    autoclose int ours = pair[0], theirs = pair[1];
    if (job->kind == JOB_BACKGROUND)
        job->streams = job_streams_open(supervisor, job->id, ends);
    autoclose int input = ends[0], output = ends[1];
    /* Without its record, a job's status and output could not be found again. */
    if (job->kind == JOB_BACKGROUND &&
        (!job->streams || job_log_save(supervisor->logs, job->record) < 0))
        return registry_fail(&supervisor->places, err);
    job->ending.in_cgroup = cgroup_make(job->id, settings, cgroup, err);
    if (job->ending.in_cgroup < 0)
        return -1;
    job->keeper = link_open(supervisor->base, fd_take(&ours), &handler, job);
    if (job->ending.in_cgroup) {
        link_send_fds(job->keeper, MSG_CGROUP, NULL, 0, cgroup, CGROUP_FILES);
        cgroup_close(cgroup);
    }
    link_send_fds(job->keeper, MSG_SPAWN, spawn->data, spawn->len,
                  job->streams ? (int[]){input, output, output} : spawn->fds,
                  job->streams ? 3 : spawn->fd_count);
    link_send_fds(supervisor->init, MSG_NEW_JOB, NULL, 0, &theirs, 1);
    return 0;
}

static int check(const struct supervisor *supervisor, struct error *err)
{
    size_t count = 0;
    for (const struct job *job = supervisor->jobs; job; job = job->next)
        count++;
    if (count >= JOBS_MAX)
        return fail(err, "the box already runs %d jobs; `box kill` some", JOBS_MAX);
    return supervisor->phase == PHASE_RUNNING ? 0 : fail(err, "the box is stopping");
}

/* What the last agent has left is forgotten. */
static void make_agent(struct job *job, const struct policy *flags, struct redactor *redactor)
{
    struct supervisor *supervisor = job->supervisor;
    struct error err;
    supervisor->agent = job;
    job->redactor = redactor;
    policy_free(&supervisor->box.agent_flags);
    policy_extend(&supervisor->box.agent_flags, flags);
    unlinkat(supervisor->logs, JOB_LOG_LAST_SCREEN, 0);
    unlinkat(supervisor->logs, JOB_LOG_LAST_COLORS, 0);
    autojson cJSON *changes = cJSON_CreateObject();
    json_set(changes, "exit_code", cJSON_CreateNull());
    json_set(changes, "limit_reached", cJSON_CreateNull());
    json_set_string(changes, "last_agent", supervisor->box.agent);
    registry_update(&supervisor->places, supervisor->id, changes, &err);
}

void jobs_start(struct peer *owner, enum job_kind kind, struct message *spawn)
{
    struct supervisor *supervisor = owner->supervisor;
    autospec struct job_spec spec = {0};
    struct error err;
    if (!job_spec_unpack(spawn->data, spawn->len, &spec)) {
        peer_refuse(owner, "bad request: cannot read the job");
        return;
    }
    bool attaches = kind == JOB_AGENT && json_bool(owner->announced, "attach");
    /* Of several clients that start the agent at once, the later ones join the first. */
    if (kind == JOB_AGENT && supervisor->agent) {
        if (!attaches)
            peer_reply(owner, MSG_OK, NULL);
        return;
    }
    /* Later calls are guarded by these flags too, so none may be dropped. */
    autopolicy struct policy agent_flags = {0};
    const cJSON *flags = json_get(owner->announced, "flags");
    if (kind == JOB_AGENT && policy_add_json(&agent_flags, flags, "the agent's flags", &err) < 0) {
        peer_refuse(owner, "%s", err.text);
        return;
    }
    /* A job of `box fs` has no record, and so is in no list or log. Nor does it use up one of the
     * numbers that people type. */
    static int64_t last_unlisted = INT64_C(1) << 48;
    bool is_listed = kind != JOB_FOREGROUND || !json_bool(owner->announced, "files");
    struct job *job = xalloc(sizeof(*job));
    *job = (struct job){.next = supervisor->jobs,
                        .supervisor = supervisor,
                        .kind = kind,
                        .id = is_listed ? ++supervisor->last_job : ++last_unlisted};
    redact_rules_from_json(json_get(owner->announced, "output"), &spec.output);
    autoredactor struct redactor *redactor = redactor_new(&spec.output);
    redact_command(redactor, &spec.argv);
    job->record = is_listed ? describe(job->id, kind, &spec) : NULL;
    if (check(supervisor, &err) < 0 || launch(job, &spec.settings, spawn, &err) < 0) {
        peer_refuse(owner, "%s", err.text);
        job_streams_close(job->streams);
        job_log_remove(supervisor->logs, job->id);
        cJSON_Delete(job->record);
        free(job);
        return;
    }
    if (job->streams)
        job_streams_filter(job->streams, redact_filter_new(redactor, spec.output.max_output));
    network_redact(supervisor, &spec.output);
    supervisor->jobs = job;
    if (is_listed)
        log_job(job, "job", "command");
    owner->stage = PEER_SERVED;
    owner->job = attaches ? NULL : job;
    owner->interest = kind == JOB_AGENT || kind == JOB_BACKGROUND ? WANTS_START : WANTS_ALL;
    if (kind == JOB_AGENT)
        make_agent(job, &agent_flags, TAKE(redactor));
}
