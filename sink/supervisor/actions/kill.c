/* The action `kill`: through runsc, which lets the engine see an ordinary end, and by SIGKILL if that will
 * not do. It is done when the sandbox's process has ended, and not before. */
#include "base/pidfd.h"
#include "supervisor/actions/action.h"
#include "supervisor/network/network.h"

#define SIGKILL_TIMEOUT (5 * SECOND)

static void on_sigkill_deadline(uv_timer_t *timer)
{
    action_finish(timer->data, STATUS_FAILED);
}

/* This is safe whatever has happened to the id. */
static void send_sigkill(struct action_run *run)
{
    command_cancel(STEAL(run->runsc));
    str_copy(run->outcome.method, sizeof run->outcome.method, STR("sigkill"));
    int r = pidfd_kill(run->sandbox->pidfd);
    if (r < 0)
        action_explain(run, "cannot send SIGKILL: %s", strerror(-r));
    action_set_deadline(run, r < 0 ? 0 : SIGKILL_TIMEOUT, on_sigkill_deadline);
}

void kill_instead(struct action_run *run)
{
    if (run->method->release)
        run->method->release(run);
    run->method = &kill_method;
    network_hold(run->sandbox);
    channel_send(worker_channel(run->sandbox->supervisor),
                 &MESSAGE(TO_WORKER_ACTING, run->sandbox->token, ACTION_KILL));
    send_sigkill(run);
}

static void on_kill_deadline(uv_timer_t *timer)
{
    action_explain(timer->data, "it outlived the deadline for runsc kill");
    send_sigkill(timer->data);
}

static void on_runsc_done(void *context, const char *failure, int output)
{
    struct action_run *run = context;
    run->runsc = NULL;
    if (pidfd_has_ended(run->sandbox->pidfd)) {
        action_sandbox_ended(run);
    } else if (failure) {
        action_explain(run, "runsc failed: %s", failure);
        send_sigkill(run);
    }
}

static const char *obstacle_to_runsc(const struct identity *identity)
{
    bool paused;
    if (identity_confirm(identity, &paused) < 0)
        return "its state file does not name it now";
    if (paused)
        return "runsc cannot kill a paused sandbox";
    return identity_is_ambiguous(identity) ? "runsc could take its id for another's" : NULL;
}

static void start(struct action_run *run)
{
    const struct config *config = run->sandbox->supervisor->config;
    const struct identity *identity = &run->sandbox->identity;
    const char *obstacle = config->sigkill_first ? "" : obstacle_to_runsc(identity);
    if (obstacle)
        action_explain(run, "%s", obstacle);
    if (obstacle || action_run_runsc(run, (const char *[]){"kill", "--all", identity->id, "KILL", NULL},
                                     on_runsc_done) < 0)
        send_sigkill(run);
    else
        action_set_deadline(run, config->kill_deadline, on_kill_deadline);
}

const struct action_method kill_method = {
    .start = start, .ends_sandbox = true, .cuts_network = true, .participle = "killed"};
