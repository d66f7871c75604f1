#include "session/client/start.h"

#include "base/io.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "project/git/guard.h"
#include "project/hostruns/hostruns.h"
#include "registry/busy.h"
#include "registry/project.h"
#include "registry/run_lock.h"
#include "sandbox/agent/sealed.h"
#include "sandbox/backend/backend.h"
#include "sandbox/backend/sandbox.h"
#include "sandbox/home/agent_home.h"
#include "sandbox/plan/briefing.h"
#include "sandbox/policy/given.h"
#include "session/client/listen.h"
#include "session/client/network.h"
#include "session/log/job_log.h"
#include "session/protocol/supervisor_start.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    RESTORE_PATIENCE_MS = CLIENT_PATIENCE_MS / 2 /* other clients wait for this start */
};

/* Tells a folder from a later one of the same name. NULL if there is none. */
static char *identify(const char *folder)
{
    struct stat info;
    if (!folder || stat(folder, &info) < 0)
        return NULL;
    return xformat("%ju:%ju", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino);
}

static char *copy(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

void start_describe(const struct layers_input *input, const struct layers *layers,
                    const struct plan *plan, struct running_box *box)
{
    /* Flags for one job must not become part of a box that the job happens to start. */
    autopolicy struct policy lasting = {0};
    for (size_t i = 0; i < layers->policy.count; i++) {
        const struct rule *rule = &layers->policy.rules[i];
        if (!text_is(rule->layer, "flag") || !(option_table[rule->option].traits & PER_JOB))
            policy_add_rule(&lasting, rule);
    }
    if (sealed_is_planned(plan))
        sealed_narrow_policy(&layers->agent, &lasting);
    strv_each (name, &plan->withheld)
        policy_add_rule(&lasting, &(struct rule){OPT_DENY_ENV, (char *)name, "a secret"});
    *box = (struct running_box){.protocol = PROTOCOL_VERSION,
                                .id = input->record ? xstrdup(input->record->id) : NULL,
                                .path = copy(input->project),
                                .work = xstrdup(plan->work),
                                .policy = lasting,
                                .modes = policy_modes(&layers->policy),
                                .secret_marks = given_marks(),
                                .has_proxy = plan->has_proxy,
                                .takes_output_rules = true,
                                .idle_ms = (int64_t)policy_ms(&layers->policy, OPT_IDLE_TIMEOUT),
                                .agent = copy(layers->agent.name),
                                .program = copy(plan->program),
                                .briefing = copy(briefing_find(plan)),
                                .login = copy(plan->login),
                                .agent_is_stand_in = layers->agent_is_stand_in,
                                .agent_left_out = other_agents_are_left_out(input->flags)};
    lasting = (struct policy){0};
    strv_extend(&box->env, &plan->env);
    json_strings(json_get(layers->agent.json, "login"), "files", &box->login_files);
}

static int start_check_agent(const struct start_request *request, const struct running_box *box,
                             struct error *err)
{
    const struct places *places = request->input.places;
    autoagent struct agent agent = {0};
    bool stand_in = request->for_prompt && box->agent_is_stand_in;
    if (!request->needs_agent || (!stand_in && box->program))
        return 0;
    autostrv struct strv names = {0};
    agent_names(places, &names);
    if (agent_load(places, stand_in ? names.items[0] : box->agent, &agent, err) < 0)
        return -1;
    autofree char *found = agent_find(&agent, places);
    if (found && box->started)
        return fail(err, "the box was started without %s; `box stop` it first", agent.name);
    if (found)
        return fail(err,
                    "%s cannot be shown in the box: it lies in a secret or denied folder, or "
                    "behind a link in a project",
                    found);
    if (stand_in)
        error_set(err, "no agent is installed, so there is nothing to answer the prompt");
    else
        error_set(err, "the agent %s is not on your PATH", agent.name);
    const char *install = json_string(agent.json, "install", NULL);
    const char *which = stand_in ? agent.name : "it";
    if (!install)
        return fail_hint(err, "install %s, or choose another with --agent", which);
    return fail_hint(err, "install %s with `%s`, or choose another with --agent", which, install);
}

static int check_same_options(const struct policy *flags, const struct running_box *box,
                              bool joins_agent, struct error *err)
{
    unsigned free_to_differ = joins_agent ? PER_CLIENT : PER_CLIENT | PER_JOB;
    autopolicy struct policy running = {0};
    policy_extend(&running, &box->policy);
    if (joins_agent)
        policy_extend(&running, &box->agent_flags);
    for (const struct rule *rule = flags->rules; rule < flags->rules + flags->count; rule++) {
        bool counts = option_is_list(rule->option) || rule == policy_last(flags, rule->option);
        if (!counts || (option_table[rule->option].traits & free_to_differ) ||
            policy_has(&running, rule->option, rule->value))
            continue;
        autofree char *flag = policy_flag(rule);
        return fail(err,
                    "the box is already running, and not with %s; `box stop` it first, or "
                    "leave that option out",
                    flag);
    }
    return given_check_marks(box->secret_marks, err);
}

/* Returns a connection to the new supervisor. */
static int spawn_supervisor(const struct places *places, struct running_box *box, int lock,
                            const struct launch *launch, struct error *err)
{
    autoclose int listener = listen_in_runtime_folder(places, box->id, &box->socket, err);
    if (listener < 0)
        return -1;
    box->helper_fds = launch->fd_count;
    autojson cJSON *json = running_box_to_json(box);
    autofree char *text = json_print(json, false);
    autoclose int description = io_memory_file(text, strlen(text));
    int pair[2];
    if (description < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(err, "cannot prepare the box's supervisor");
    autoclose int ours = pair[0], theirs = pair[1];

    size_t count = START_FIRST_FD + launch->fd_count;
    autofree int *fds = xresize(NULL, count, sizeof(int));
    int own[START_FIRST_FD] = {-1, -1, -1, description, lock, listener, theirs};
    memcpy(fds, own, sizeof(own));
    for (size_t i = 0; i < launch->fd_count; i++)
        fds[START_FIRST_FD + i] = launch->fds[i];
    autostrv struct strv argv = {0}, env = {0};
    strv_add_owned(&argv, spawn_program_path("box-supervisor"));
    strv_extend(&argv, &launch->argv);
    strv_set(&env, "HOME", places->home);
    strv_set(&env, "BOX_HOME", places->state);
    if (places->tenant)
        strv_set(&env, "BOX_TENANT", places->tenant);
    if (getenv("XDG_RUNTIME_DIR"))
        strv_set(&env, "XDG_RUNTIME_DIR", getenv("XDG_RUNTIME_DIR"));
    pid_t pid =
        spawn_start(&(struct spawn){argv.items[0], argv.items, env.items, fds, count, true}, err);
    if (pid < 0)
        return -1;
    spawn_wait(pid); /* it goes on in a child */
    return fd_take(&ours);
}

/* A box remembers the agent that it was given, or that it has run; not one that stood in. */
static int remember_agent(const struct start_request *request, const struct layers *layers,
                          struct error *err)
{
    const struct layers_input *input = &request->input;
    const cJSON *saved = json_get(input->record->json, "settings");
    bool runs = request->needs_agent && !layers->agent_is_stand_in;
    if (!(runs || policy_last(input->flags, OPT_AGENT)) ||
        other_agents_are_left_out(input->flags) ||
        text_is(json_string(saved, "agent", NULL), layers->agent.name))
        return 0;
    autojson cJSON *changes = cJSON_CreateObject();
    cJSON *settings = saved ? cJSON_Duplicate(saved, true) : cJSON_CreateObject();
    json_set_string(settings, "agent", layers->agent.name);
    json_set(changes, "settings", settings);
    return registry_update(input->places, input->record->id, changes, err);
}

/* Other clients wait for their greeting until this is done; if it fails, the box stops. */
static int open_network(struct client *box, cJSON *config, const struct policy *policy,
                        struct strv *notices, struct error *err)
{
    autoclient struct client proxy = CLIENT_NONE;
    if (network_connect(box, &proxy, err) < 0 ||
        network_configure(&proxy, config, -1, policy, notices, err) < 0)
        return -1;
    client_send(box, MSG_NET_READY, NULL);
    return 0;
}

/* The marks last until the supervisor has made its own. */
static int await_restore(int busy, const char *project, const cJSON *git, struct error *err)
{
    autostrv struct strv writable = {0};
    running_box_list_writable(project, git, &writable);
    pid_t restore = busy_enter(busy, BUSY_BOX, &writable, RESTORE_PATIENCE_MS);
    if (restore <= 0)
        return 0;
    return fail(err,
                "a restore or a `box run --restore` (process %d) is at work on these files; try "
                "again when it has ended",
                restore);
}

static int start_stopped(const struct start_request *request, int lock, struct client *client,
                         struct strv *notices, struct error *err)
{
    const struct layers_input *input = &request->input;
    autolayers struct layers layers = {0};
    autoplan struct plan plan = {0};
    autolaunch struct launch launch = {0};
    autoclose int busy = busy_open(input->places);
    if (await_restore(busy, input->project, NULL, err) < 0)
        return -1;
    git_guard_recover(input->places->data, notices);
    autojson cJSON *proxy = NULL;
    /* First, as only a folder that exists can be kept out of a box that sees everything. */
    autoclose int runtime = places_open_runtime(input->places, err);
    if (runtime < 0 || layers_load(input, &layers, err) < 0 ||
        backend_make_plan(input, &layers, &plan, err) < 0 ||
        await_restore(busy, input->project, plan.git, err) < 0 ||
        network_prepare(input, &layers, &plan, &proxy, err) < 0)
        return -1;
    autorunningbox struct running_box described = {0};
    struct running_box *box = &described;
    start_describe(input, &layers, &plan, box);
    box->git = cJSON_Duplicate(plan.git, true);
    box->folder_id = plan.backend->isolates_files ? identify(input->project) : NULL;
    strv_extend(notices, &plan.notices);
    if (start_check_agent(request, box, err) < 0 ||
        job_log_refuse_newer(input->places, input->record->id, err) < 0 ||
        (request->fresh && project_reset(input->places, input->record, err) < 0) ||
        plan.backend->prepare_home(input, &layers, &plan, notices, err) < 0 ||
        remember_agent(request, &layers, err) < 0 ||
        plan.backend->prepare_launch(&plan, BOX_LASTING, &launch, err) < 0 ||
        hostruns_note_start(input->places, input->project, input->record->id, notices, err) < 0)
        return -1;
    client->socket = spawn_supervisor(input->places, box, lock, &launch, err);
    if (client->socket < 0 || client_greet(client, err) < 0)
        return -1;
    return proxy && open_network(client, proxy, &layers.policy, notices, err) < 0 ? -1 : 1;
}

/* An MCP client and an agent share a box only if the user has named that agent to both. */
static int check_same_agent(const struct start_request *request, const struct running_box *box,
                            struct error *err)
{
    const char *running = box->agent;
    autolayers struct layers layers = {0};
    if (other_agents_are_left_out(request->input.flags) && !text_is(running, "shell"))
        return fail(err,
                    "the box is running for %s, whose keys and login the client would get; "
                    "`box stop` it first, or give `box mcp` --agent %s",
                    running, running);
    if (other_agents_are_left_out(request->input.flags) && !box->agent_left_out &&
        other_agents_have_run(request->input.places, request->input.record))
        return fail(err, "the box is running with an agent's settings in sight, which may hold "
                         "keys; `box stop` it first, or give `box mcp` --agent shell");
    if (!request->needs_agent || !box->agent_left_out)
        return 0;
    if (layers_load(&request->input, &layers, err) < 0)
        return -1;
    if (!text_is(layers.agent.name, running))
        return fail(err, "`box mcp` has started the box without %s; `box stop` it first",
                    layers.agent.name);
    return 0;
}

/* A box keeps the folder that it was started on, wherever that goes. */
static int check_same_folder(const char *project, const struct running_box *box,
                             struct strv *notices, struct error *err)
{
    const char *mounted = box->folder_id;
    autofree char *now = mounted ? identify(project) : NULL;
    if (now && !text_is(now, mounted))
        return fail(err,
                    "%s has been replaced, and the running box still has the old folder; "
                    "`box stop` it first",
                    project);
    if (mounted && !now)
        strv_add_owned(notices,
                       xformat("%s has been moved or deleted since the box started", project));
    return 0;
}

int start_box(const struct start_request *request, struct client *client, struct strv *notices,
              struct error *err)
{
    const struct layers_input *input = &request->input;
    while (client->socket < 0 &&
           client_connect(input->places, input->record->id, client, err) < 0) {
        if (err->code != ESRCH)
            return -1;
        autoclose int lock = run_lock_take(input->places, input->record->id, err);
        if (lock >= 0)
            return start_stopped(request, lock, client, notices, err);
        if (err->code != EAGAIN)
            return -1;
    }
    if (request->fresh)
        return fail(err, "--new is refused while the box runs; `box stop` it first");
    bool joins_agent = request->needs_agent && !request->for_prompt && client->box->agent_running;
    if (check_same_folder(input->project, client->box, notices, err) < 0 ||
        check_same_agent(request, client->box, err) < 0 ||
        check_same_options(input->flags, client->box, joins_agent, err) < 0)
        return -1;
    /* A job may have started the box with options that this command has not asked for. */
    const char *modes = client->box->modes;
    if (request->needs_agent && !joins_agent && !input->flags->count && *modes)
        strv_add_owned(notices, xformat("the box is already running, with: %s", modes));
    return start_check_agent(request, client->box, err);
}
