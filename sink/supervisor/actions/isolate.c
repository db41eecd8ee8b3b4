/* The action `isolate`. It lasts until an operator's `resume`, or the sandbox's end. */
#include "supervisor/actions/action.h"
#include "supervisor/network/network.h"

static void start(struct action_run *run)
{
    int r = network_isolate(run->sandbox);
    if (r == -ESRCH) {
        action_sandbox_ended(run);
        return;
    }
    if (r < 0)
        action_explain(run, "cannot filter its links: %s", strerror(-r));
    action_finish(run, r < 0 ? STATUS_FAILED : STATUS_DONE);
}

static bool is_isolated(const struct supervised *sandbox)
{
    return sandbox->network.is_isolated;
}

const struct action_method isolate_method = {.start = start,
                                             .is_in_effect = is_isolated,
                                             .obstacle = network_obstacle,
                                             .means = "filter",
                                             .participle = "isolated"};
