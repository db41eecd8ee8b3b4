/* The actions `pause` and `resume`, which are runsc's commands of those names. An operator's `resume` also
 * ends an isolation. */
#include "base/pidfd.h"
#include "supervisor/actions/action.h"
#include "supervisor/network/network.h"

static void on_runsc_done(void *context, const char *failure, int output)
{
    struct action_run *run = context;
    run->runsc = NULL;
    if (pidfd_has_ended(run->sandbox->pidfd)) {
        action_sandbox_ended(run);
        return;
    }
    if (failure)
        action_explain(run, "runsc failed: %s", failure);
    else
        supervised_set_paused(run->sandbox, run->action == ACTION_PAUSE && run->requester == BY_RULE);
    action_finish(run, failure ? STATUS_FAILED : STATUS_DONE);
}

static void start(struct action_run *run)
{
    const struct identity *identity = &run->sandbox->identity;
    bool paused;
    int r = identity_confirm(identity, &paused);
    if (r < 0)
        action_explain(run, "its state file does not name it now");
    else
        r = action_run_runsc(run, (const char *[]){action_names[run->action], identity->id, NULL},
                             on_runsc_done);
    if (r < 0)
        action_finish(run, STATUS_FAILED);
}

static bool is_paused(const struct supervised *sandbox)
{
    bool paused;
    return identity_confirm(&sandbox->identity, &paused) == 0 && paused;
}

static bool is_not_paused(const struct supervised *sandbox)
{
    bool paused;
    return identity_confirm(&sandbox->identity, &paused) == 0 && !paused;
}

static bool is_free(const struct supervised *sandbox)
{
    return !sandbox->network.is_isolated && is_not_paused(sandbox);
}

static void start_resume(struct action_run *run)
{
    int r = run->requester == BY_OPERATOR ? network_end_isolation(run->sandbox) : 0;
    if (r < 0) {
        action_explain(run, "cannot restore its network: %s", strerror(-r));
        action_finish(run, STATUS_FAILED);
    } else if (is_not_paused(run->sandbox)) {
        str_copy(run->outcome.method, sizeof run->outcome.method, str_of(isolate_method.means));
        action_finish(run, STATUS_DONE);
    } else {
        start(run);
    }
}

const struct action_method pause_method = {
    .start = start, .is_in_effect = is_paused, .cuts_network = true, .participle = "paused"};
const struct action_method resume_method = {.start = start_resume, .is_in_effect = is_free};
