/* Shows the probe's folder in every box, for init and for what else of ours runs there. */
#include "tests/probe/probe.h"

#include "base/text.h"
#include "sandbox/plan/plan.h"

void __real_plan_helper_args(const struct plan *plan, int first_data_fd, struct strv *args);
void __wrap_plan_helper_args(const struct plan *plan, int first_data_fd, struct strv *args);

void __wrap_plan_helper_args(const struct plan *plan, int first_data_fd, struct strv *args)
{
    autostrv struct strv planned = {0};
    __real_plan_helper_args(plan, first_data_fd, &planned);
    bool added = false;
    strv_each (word, &planned) {
        /* After the plan's mounts, and while a mount point can still be made. */
        if (!added && text_is(word, "--remount-ro")) {
            strv_add(args, "--bind");
            strv_add(args, probe_folder());
            strv_add(args, PROBE_INSIDE);
            added = true;
        }
        strv_add(args, word);
    }
}
