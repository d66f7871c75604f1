/* The throw-away box in which box-unpack fetches one entry of a manifest. */
#include "cli/create.h"

#include "base/io.h"
#include "base/path.h"
#include "base/spawn.h"
#include "cli/net.h"
#include "programs/unpack/protocol.h"
#include "sandbox/backend/backend.h"
#include "session/client/start.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static int show_program(struct plan *plan, struct error *err)
{
    autofree char *path = spawn_program_path("box-unpack"), *real = path_resolve(path, NULL);
    if (!real || access(real, X_OK) < 0)
        return fail(err, "cannot find %s; install box again", path);
    plan_add(plan,
             (struct mount){MOUNT_BIND, .source = real, .target = UNPACK_PROGRAM, .own = true});
    plan_sort(plan);
    return 0;
}

/* Ends the box on return. */
static int run_captured(struct cli *job, const struct sandbox *sandbox, struct running_box *box,
                        cJSON *proxy, struct foreground_result *result)
{
    autoclient struct client client = {sandbox->control, .box = box};
    CLEANUP(run_network_end) struct run_network network = {.proxy = CLIENT_NONE};
    autopolicy struct policy policy = {0};
    autospec struct job_spec spec = {0};
    strv_extend(&spec.argv, &job->words);
    bool is_ready = job_prepare(job, box, false, &spec, &policy) == 0 &&
                    (!proxy || run_network_start(job, &client, proxy, &policy, &network) == 0);
    if (is_ready &&
        foreground_run(&client, &spec, INPUT_NONE, true, &job->aside, result, &job->err) == 0)
        return 0;
    bool has_died =
        job->err.code == ECONNRESET || (!is_ready && io_wait(sandbox->stderr_fd, POLLIN, 0) > 0);
    return has_died ? sandbox_failure(sandbox, &job->err) : -1;
}

/* While a job runs, the signals that would end box go to the job. */
static void take_signals_back(const sigset_t *before, const struct job_ending *ending)
{
    int number = ending->limit == LIMIT_NONE ? ending->signal : 0;
    sigprocmask(SIG_SETMASK, before, NULL);
    if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT)
        raise(number);
}

int create_run_unpack(void *data, const char *project, const struct policy *policy,
                      const struct strv *argv, struct foreground_result *result, struct error *err)
{
    /* None of the caller's flags and layers apply. */
    struct cli job = {.op.callbacks = &cli_callbacks,
                      .op.places = ((struct cli *)data)->op.places,
                      .words = *argv};
    struct layers_input input = {&job.op.places, project, NULL, &job.op.policy};
    struct layers layers = {.policy = *policy};
    autoplan struct plan plan = {0};
    autolaunch struct launch launch = {0};
    autojson cJSON *proxy = NULL;
    struct sandbox sandbox;
    sigset_t before;
    if (backend_make_plan(&input, &layers, &plan, err) < 0 || show_program(&plan, err) < 0 ||
        network_prepare(&input, &layers, &plan, &proxy, err) < 0 ||
        plan.backend->prepare_launch(&plan, BOX_THROWAWAY, &launch, err) < 0 ||
        sandbox_start(&launch, &sandbox, err) < 0)
        return -1;
    if (plan.filtered && isatty(STDERR_FILENO))
        say("cloning from %s", policy_text(policy, OPT_ALLOW_NET));
    sigprocmask(SIG_SETMASK, NULL, &before);
    struct running_box *box = xalloc(sizeof(*box));
    start_describe(&input, &layers, &plan, box);
    int ran = run_captured(&job, &sandbox, box, proxy, result);
    spawn_wait(sandbox.helper);
    fd_close(&sandbox.stderr_fd);
    fd_close(&sandbox.outbox);
    take_signals_back(&before, &result->ending);
    *err = job.err;
    return ran;
}
