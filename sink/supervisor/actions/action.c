#include "supervisor/actions/action.h"

#include <stdarg.h>
#include <stdio.h>

#include "link/outcome.h"
#include "supervisor/control/clients.h"
#include "supervisor/network/network.h"

/* Far longer than a worker can be stuck, or take to store an outcome. */
#define FINAL_OUTCOME_LIFE (2 * MINUTE)

void action_report(struct supervised *sandbox, enum action action, const struct outcome *outcome,
                   enum requester requester)
{
    json_t *report = outcome_to_json(outcome);
    json_put(report, "pause_timeout", requester == BY_PAUSE_TIMEOUT ? json_true() : NULL);
    int64_t uid = clients_report(sandbox, action, outcome);
    json_put(report, "operator", uid < 0 ? NULL : json_integer(uid));
    channel_send_json(worker_channel(sandbox->supervisor), MESSAGE(TO_WORKER_OUTCOME, sandbox->token, action),
                      report);
}

struct outcome action_new_outcome(const struct action_method *method)
{
    struct outcome outcome = {.started = clock_wall()};
    str_copy(outcome.method, sizeof outcome.method, str_or(str_of(method->means), STR("runsc")));
    return outcome;
}

void action_start(struct supervised *sandbox, enum action action, const struct action_method *method,
                  enum requester requester)
{
    assert(!sandbox->runs[action] && sandbox->identity.id);
    struct action_run *run = malloc(sizeof *run);
    if (!run) {
        action_report(sandbox, action, &(struct outcome){.status = STATUS_FAILED, .detail = "out of memory"},
                      requester);
        return;
    }
    *run = (struct action_run){.timer.data = run,
                               .sandbox = sandbox,
                               .action = action,
                               .method = method,
                               .requester = requester,
                               .outcome = action_new_outcome(method)};
    if (method->cuts_network)
        network_hold(sandbox);
    uv_timer_init(&sandbox->supervisor->loop, &run->timer);
    sandbox->runs[action] = run;
    channel_send(worker_channel(sandbox->supervisor), &MESSAGE(TO_WORKER_ACTING, sandbox->token, action));
    method->start(run);
}

static bool needs_network_cut(const struct supervised *sandbox)
{
    for (enum action action = 0; action < ACTION_COUNT; action++)
        if (sandbox->runs[action] && sandbox->runs[action]->method->cuts_network)
            return true;
    return false;
}

void action_finish(struct action_run *run, enum action_status status)
{
    struct supervised *sandbox = run->sandbox;
    struct outcome *outcome = &run->outcome;
    assert(sandbox->runs[run->action] == run);
    /* A runsc that outlived its target could find a new sandbox under the same id. */
    command_cancel(STEAL(run->runsc));
    if (run->method->release)
        run->method->release(run);
    sandbox->runs[run->action] = NULL;
    outcome->status = status;
    outcome->finished = MAX(clock_wall(), outcome->started);
    if (!needs_network_cut(sandbox))
        network_release(sandbox);
    log_info("%s of sandbox %s: %s after %s%s%s", action_names[run->action], sandbox->identity.id,
             status_names[status], duration_format(outcome->finished - outcome->started).text,
             outcome->detail[0] ? "; " : "", outcome->detail);
    if (run->method->ends_sandbox && status == STATUS_DONE)
        final_outcomes_add(sandbox->supervisor, sandbox->token, run->action, outcome);
    action_report(sandbox, run->action, outcome, run->requester);
    uv_close((uv_handle_t *)&run->timer, free_handle_data);
}

void action_sandbox_ended(struct action_run *run)
{
    action_finish(run, run->method->ends_sandbox ? STATUS_DONE : STATUS_GONE);
}

void action_explain(struct action_run *run, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(run->outcome.detail, sizeof run->outcome.detail, format, args);
    va_end(args);
}

int action_run_runsc(struct action_run *run, const char *const *words, command_callback *callback)
{
    const struct config *config = run->sandbox->supervisor->config;
    const char *argv[RUNSC_ARGV_SIZE];
    identity_runsc_argv(&run->sandbox->identity, config->runsc, words, argv);
    struct command_options options = {.argv = argv,
                                      .deadline = config->kill_deadline + config_long_deadline(config),
                                      .callback = callback,
                                      .context = run};
    int r = command_start(run->timer.loop, &options, &run->runsc);
    if (r < 0)
        action_explain(run, "cannot run runsc: %s", strerror(-r));
    return r;
}

void action_set_deadline(struct action_run *run, int64_t delay, uv_timer_cb callback)
{
    uv_timer_start(&run->timer, callback, (uint64_t)(delay / MILLISECOND), 0);
}

void final_outcomes_add(struct supervisor *supervisor, int64_t token, enum action action,
                        const struct outcome *outcome)
{
    struct final_outcome final = {.token = token,
                                  .expires = clock_steady() + FINAL_OUTCOME_LIFE,
                                  .action = action,
                                  .outcome = *outcome};
    BUF_PUSH(&supervisor->final_outcomes, final);
}

void final_outcomes_repeat(const struct supervisor *supervisor)
{
    const struct final_outcome *finals = BUF_ITEMS(&supervisor->final_outcomes, struct final_outcome);
    for (size_t i = 0; i < BUF_COUNT(&supervisor->final_outcomes, struct final_outcome); i++)
        channel_send_json(worker_channel(supervisor),
                          MESSAGE(TO_WORKER_OUTCOME, finals[i].token, finals[i].action),
                          outcome_to_json(&finals[i].outcome));
}

void final_outcomes_expire(struct supervisor *supervisor)
{
    struct final_outcome *finals = BUF_ITEMS(&supervisor->final_outcomes, struct final_outcome);
    size_t count = BUF_COUNT(&supervisor->final_outcomes, struct final_outcome), expired = 0;
    while (worker_channel(supervisor) && expired < count && finals[expired].expires < clock_steady())
        expired++;
    if (!expired)
        return;
    memmove(finals, finals + expired, (count - expired) * sizeof *finals);
    buf_truncate(&supervisor->final_outcomes, (count - expired) * sizeof *finals);
    supervisor->final_outcomes.failed = false;
}
