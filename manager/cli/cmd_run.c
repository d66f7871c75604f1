/* box run: one command in a box that needs no record and no supervisor. */
#include "cli/cli.h"

#include "base/spawn.h"
#include "registry/project.h"
#include "session/sandbox.h"
#include "session/start.h"

#include <errno.h>

int cmd_run(struct cli *cli)
{
    const struct places *places = &cli->places;
    struct error *err = &cli->err;
    if (policy_last(&cli->policy, OPT_AGENT))
        return misuse(cli, "`box run` has no agent; leave --agent out, or use `box -p`");
    autofree char *here = places_folder(places, ".", err);
    if (!here)
        return FAILED;
    autofree char *found = project_search(places, here);
    const char *refusal = found ? NULL : places_refusal(places, here);
    const char *project = found ? found : refusal ? NULL : here;
    if (refusal)
        say("%s %s, so /work is empty", here, refusal);
    policy_anchor(&cli->policy, here, project);
    if (cli->flags[FLAG_DRY_RUN])
        return dry_run(cli, project, NULL);

    struct layers_input input = {places, project, NULL, &cli->policy};
    autolayers struct layers layers = {0};
    autoplan struct plan plan = {0};
    autolaunch struct launch launch = {0};
    struct sandbox sandbox;
    if (layers_load(&input, &layers, err) < 0 || plan_build(&input, &layers, &plan, err) < 0 ||
        sandbox_prepare(&plan, true, &launch, err) < 0 || sandbox_start(&launch, &sandbox, err) < 0)
        return FAILED;
    say_all(&plan.notices);
    autoclient struct client client = {sandbox.control,
                                       .box = start_describe(&input, &layers, &plan)};
    autospec struct job_spec spec = {0};
    autopolicy struct policy policy = {0};
    strv_extend(&spec.argv, &cli->words);
    if (job_prepare(cli, client.box, true, &spec, &policy) < 0)
        return FAILED;
    int status = job_run(cli, &client, &spec, &policy, INPUT_AS_IS);
    if (status < 0)
        return err->code == ECONNRESET ? sandbox_failure(&sandbox, err) : status;
    client_close(&client);
    /* Left to itself, it would stay a zombie in a container whose init reaps nothing. */
    spawn_wait(sandbox.helper);
    return status;
}
