/* box run: one command in a box that needs no record and no supervisor. */
#include "cli/call.h"
#include "cli/host_runs.h"
#include "cli/net.h"
#include "cli/undo.h"

#include "base/io.h"
#include "base/path.h"
#include "base/spawn.h"
#include "project/git/guard.h"
#include "registry/project.h"
#include "sandbox/backend/backend.h"
#include "sandbox/backend/sandbox.h"
#include "sandbox/policy/trust.h"
#include "session/client/start.h"

#include <errno.h>
#include <unistd.h>

/* Ends the box on return. */
static int run_job(struct cli *cli, const struct sandbox *sandbox, struct running_box *box,
                   cJSON *proxy, struct hostruns *watch)
{
    autoclient struct client client = {sandbox->control, .box = box};
    autospec struct job_spec spec = {0};
    autopolicy struct policy policy = {0};
    strv_extend(&spec.argv, &cli->words);
    /* Meanwhile the helper builds the box. */
    if (host_runs_begin(cli, box->path, watch) < 0 ||
        job_prepare(cli, client.box, true, &spec, &policy) < 0)
        return FAILED;
    CLEANUP(run_network_end) struct run_network network = {.proxy = CLIENT_NONE};
    if (proxy && run_network_start(cli, &client, proxy, &policy, &network) < 0)
        return io_wait(sandbox->stderr_fd, POLLIN, 0) > 0 ? sandbox_failure(sandbox, &cli->err)
                                                          : FAILED;
    int status = job_run(cli, &client, &spec, &policy, INPUT_AS_IS);
    return status < 0 && cli->err.code == ECONNRESET ? sandbox_failure(sandbox, &cli->err) : status;
}

/* Without a box nothing marks the project's root, and taking a wider folder would be no safer. */
static void say_if_rules_lie_above(const struct places *places, const char *here)
{
    for (autofree char *folder = path_parent(here); !path_within(places->home, folder);) {
        autofree char *rules = path_join(folder, PROJECT_POLICY), *below = folder;
        folder = path_parent(below);
        if (access(rules, F_OK) == 0)
            say("%s does not apply to this folder alone; `box create %s` makes that the project",
                rules, below);
    }
}

static bool lends_runtime(const struct layers_input *input, const struct policy *policy)
{
    const struct places *places = input->places;
    bool lends = policy_is_on(policy, OPT_ALLOW_ALL);
    for (const struct rule *rule = policy->rules; rule < policy->rules + policy->count; rule++) {
        autovolume struct volume volume = {0};
        struct error unused;
        const char *given = rule->option == OPT_ALLOW_WRITE ? rule->value : NULL;
        if (rule->option == OPT_VOLUMES && volume_parse(rule->value, &volume, &unused) == 0)
            given = volume.source;
        autofree char *path =
            given ? path_expand(given, places->home, input->project ? input->project : "/") : NULL;
        autofree char *real = path ? path_resolve(path, NULL) : NULL;
        lends |= real && path_within(places->runtime, real);
    }
    return lends;
}

static void reap(pid_t *helper)
{
    if (*helper > 0)
        spawn_wait(*helper);
    *helper = 0;
}

/* May leave the helper to the caller, when the box is empty and the kernel still takes it apart. */
static int run_box(struct cli *cli, const struct layers_input *input, const struct layers *layers,
                   int busy, struct hostruns *watch, pid_t *helper)
{
    struct error *err = &cli->err;
    autoplan struct plan plan = {0};
    autolaunch struct launch launch = {0};
    autostrv struct strv notices = {0}, writable = {0};
    autojson cJSON *proxy = NULL;
    struct sandbox sandbox;
    /* Questions are answered there, and only a folder that exists can be kept out of the box. */
    bool hides_runtime = lends_runtime(input, &layers->policy);
    autoclose int runtime = hides_runtime ? places_open_runtime(input->places, err) : -1;
    if ((hides_runtime && runtime < 0) || backend_make_plan(input, layers, &plan, err) < 0)
        return FAILED;
    running_box_list_writable(input->project, plan.git, &writable);
    boxes_await_restore(cli, busy, BUSY_BOX, &writable);
    if (network_prepare(input, layers, &plan, &proxy, err) < 0 ||
        plan.backend->prepare_launch(&plan, BOX_THROWAWAY, &launch, err) < 0 ||
        sandbox_start(&launch, &sandbox, err) < 0)
        return FAILED;
    *helper = sandbox.helper;
    say_all(&plan.notices);
    struct git_guard *guard = git_guard_begin(plan.git, cli->op.places.data);
    struct running_box *box = xalloc(sizeof(*box));
    start_describe(input, layers, &plan, box);
    int status = run_job(cli, &sandbox, box, proxy, watch);
    /* The last checks must come after the last process of the box. As PID 1, init reports a job's
     * end only when no other is left. */
    if (status < 0 || !plan.backend->isolates_processes ||
        policy_is_on(&layers->policy, OPT_RESTORE))
        reap(helper);
    git_guard_connect(guard, sandbox.outbox);
    git_guard_end(guard, &notices);
    say_all(&notices);
    return status;
}

static int run_in(struct cli *cli, const char *project)
{
    struct layers_input input = {&cli->op.places, project, NULL, &cli->op.policy};
    autolayers struct layers layers = {0};
    autostrv struct strv notices = {0}, writable = {0};
    struct run_snapshot snapshot = {0};
    /* The policy and the plan must not come from a project that is half restored. */
    autoclose int busy = busy_open_existing(&cli->op.places);
    running_box_list_writable(project, NULL, &writable);
    boxes_await_restore(cli, busy, BUSY_BOX, &writable);
    git_guard_recover(cli->op.places.data, &notices);
    say_all(&notices);
    if (layers_load(&input, &layers, &cli->err) < 0 ||
        call_check(cli, &(struct guard_call){input, "run", .command = &cli->words,
                                             .reads_input = true, .loaded = &layers}) < 0 ||
        run_snapshot_begin(cli, project, &layers.policy, &busy, &snapshot) < 0)
        return FAILED;
    CLEANUP(reap) pid_t helper = 0;
    autohostruns struct hostruns watch = HOSTRUNS_NONE;
    int status = run_box(cli, &input, &layers, busy, &watch, &helper);
    status = run_snapshot_end(cli, project, &snapshot, status);
    host_runs_end(cli, &watch);
    return status;
}

int cmd_run(struct cli *cli)
{
    const struct places *places = &cli->op.places;
    struct error *err = &cli->err;
    if (policy_last(&cli->op.policy, OPT_AGENT))
        return misuse(cli, "`box run` has no agent; leave --agent out, or use `box -p`");
    autofree char *here = places_folder(places, ".", err);
    if (!here)
        return FAILED;
    autofree char *found = project_search(places, here);
    const char *refusal = found ? NULL : places_refusal(places, here);
    const char *project = found ? found : refusal ? NULL : here;
    if (refusal)
        say("%s %s, so /work is empty", here, refusal);
    else if (!found)
        say_if_rules_lie_above(places, here);
    policy_anchor(&cli->op.policy, here, project);
    if (cli->flags[FLAG_DRY_RUN])
        return dry_run(cli, project, NULL);
    return run_in(cli, project);
}
