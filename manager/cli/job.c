/* What `run`, `exec`, `shell` and `-p` share: from flags to a job, and from its end to a status. */
#include "cli/net.h"
#include "cli/status.h"

#include "base/path.h"
#include "base/text.h"
#include "sandbox/backend/backend.h"
#include "sandbox/backend/cgroup.h"
#include "sandbox/policy/environment.h"
#include "session/protocol/limits.h"
#include "session/redact/known.h"

#include <stdio.h>
#include <unistd.h>

/* The place inside that answers to the caller's folder. */
static char *start_folder(const struct cli *cli, const struct running_box *box, bool from_here)
{
    const char *project = box->path, *cwd = cli->op.places.cwd;
    const char *rest = from_here && project && cwd ? path_below(cwd, project) : NULL;
    return path_join(box->work, rest && !path_within(rest, ".box") ? rest : "");
}

static void set_limits(const struct policy *policy, struct job_spec *spec)
{
    struct job_settings *settings = &spec->settings;
    autostrv struct strv unused = {0};
    settings->timeout_ms = policy_ms(policy, OPT_TIMEOUT);
    settings->cpu_ms = policy_ms(policy, OPT_CPU_SECONDS);
    settings->memory_mb = policy_number(policy, OPT_MEMORY_MB);
    settings->pids = policy_number(policy, OPT_PIDS);
    settings->confined = backend_for_policy(policy)->isolates_processes;
    settings->strict = policy_is_on(policy, OPT_STRICT_SANDBOX);
    if (settings->memory_mb)
        limits_list_tmpfs(&spec->host_tmpfs, &unused);
}

int job_prepare(struct cli *cli, const struct running_box *box, bool from_here,
                struct job_spec *spec, struct policy *policy)
{
    policy_extend(policy, &box->policy);
    policy_extend(policy, &cli->op.policy);
    environment_build(policy, &box->env, environ, &spec->env);
    /* Said again, so that they also win over what a session has kept. */
    policy_each (rule, &cli->op.policy, OPT_ENV)
        if (strv_has(&spec->env, rule->value))
            strv_add(&spec->env_over, rule->value);
    spec->cwd = start_folder(cli, box, from_here);
    const char *cwd = policy_text(policy, OPT_CWD);
    if (cwd)
        spec->cwd_over = path_within(cwd, "~") ? path_expand(cwd, "/box", "/") : xstrdup(cwd);
    set_limits(policy, spec);
    redact_rules_for_job(policy, &(struct redact_login){box->login, &box->login_files}, &spec->env,
                         &spec->output);
    return 0;
}

void job_say_limit(const struct job_ending *ending)
{
    status_note_ending(ending);
    if (limits_key(ending->limit))
        say("ended the command and all that it started: it reached %s (%s)",
            limits_phrase(ending->limit), limits_key(ending->limit));
    else if (ending->box_stopped)
        say("the box was stopped");
}

/* Cutting at the cap must not turn text into bytes. */
static void set_stream(cJSON *json, const char *key, struct buf *bytes)
{
    for (size_t cut = 1; bytes->len == CAPTURE_MAX && cut < 4; cut++)
        if (!text_is_utf8(bytes->data, bytes->len) && text_is_utf8(bytes->data, bytes->len - cut))
            buf_truncate(bytes, bytes->len - cut);
    json_set_bytes(json, key, buf_text(bytes), bytes->len);
}

static void print_result(struct foreground_result *result, bool watched,
                         const struct policy *policy)
{
    autojson cJSON *json = cJSON_CreateObject(), *values = policy_to_json(policy);
    set_stream(json, "stdout", &result->out);
    set_stream(json, "stderr", &result->err);
    json_set_int(json, "exit_code", result->ending.code);
    json_set_bool(json, "timed_out", result->ending.limit == LIMIT_TIMEOUT);
    json_set_int(json, "duration_ms", result->duration_ms);
    json_set_bool(json, "truncated", result->truncated);
    cJSON *limits = cJSON_AddObjectToObject(json, "limits_applied");
    for (int id = 0; id < OPT_COUNT; id++)
        if ((option_table[id].traits & LIMITS) && policy_ms(policy, id))
            json_set(limits, option_table[id].key,
                     cJSON_Duplicate(json_get(values, option_table[id].key), false));
    const char *method = result->ending.in_cgroup ? "cgroup" : "watcher";
    json_set_string(json, "limits_method", watched ? method : NULL);
    json_set_string(json, "limit_reached", limits_key(result->ending.limit));
    print_json(json);
}

/* A throw-away box has no supervisor to do this. Returns as cgroup_make does. */
static int send_cgroup(struct client *client, const struct job_spec *spec, struct error *err)
{
    int files[CGROUP_FILES];
    int made = client->box->id ? 0 : cgroup_make(0, &spec->settings, files, err);
    if (made > 0) {
        wire_send_fds(client->socket, MSG_CGROUP, NULL, 0, files, CGROUP_FILES);
        cgroup_close(files);
    }
    return made;
}

int job_run(struct cli *cli, struct client *client, struct job_spec *spec,
            const struct policy *policy, enum input_mode input)
{
    struct foreground_result result = {0};
    int has_cgroup = send_cgroup(client, spec, &cli->err);
    if (has_cgroup < 0)
        return FAILED;
    cli->aside.question = net_announce;
    int status =
        foreground_run(client, spec, input, cli->flags[FLAG_JSON], &cli->aside, &result, &cli->err);
    if (has_cgroup)
        cgroup_remove(0);
    if (status == 0 && cli->flags[FLAG_JSON])
        print_result(&result, job_is_watched(&spec->settings), policy);
    if (status == 0)
        job_say_limit(&result.ending);
    if (*result.not_run.text)
        status_note_failure(&result.not_run);
    buf_free(&result.out);
    buf_free(&result.err);
    return status < 0 ? FAILED : result.ending.code & 255;
}
