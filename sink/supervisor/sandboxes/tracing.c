#include "supervisor/sandboxes/tracing.h"

#include "supervisor/actions/action.h"

#define TASK_LIMIT 8
#define ATTACH_RETRY_INTERVAL (5 * SECOND)

void tracing_want_attach(struct supervised *sandbox)
{
    if (sandbox->tracing.task != TASK_ATTACH)
        sandbox->tracing.wants_attach = true;
}

static void conclude_listing(struct supervised *sandbox, int output)
{
    channel_send_json(worker_channel(sandbox->supervisor),
                      MESSAGE_WITH_FD(TO_WORKER_LISTING, sandbox->token, output),
                      json_integer(output < 0 ? clock_steady() : sandbox->tracing.listing_began));
}

void tracing_want_listing(struct supervised *sandbox)
{
    sandbox->tracing.wants_listing = sandbox->identity.id && !sandbox->ended;
    if (!sandbox->tracing.wants_listing)
        conclude_listing(sandbox, -1);
}

static void conclude_attach(struct supervised *sandbox, const char *failure)
{
    struct action_run *run = sandbox->runs[ACTION_ATTACH];
    bool failed = failure && !sandbox->ended;
    if (failed && !sandbox->tracing.attach_failed)
        log_warning("cannot attach to sandbox %s: %s", sandbox->identity.id, failure);
    /* It still streams, but without points that the rules need. Each new try extends the gap. */
    if (failed && sandbox->tracing.was_outdated && sandbox->stream_count) {
        sandbox->tracing.outdated = true;
        supervised_tell_gap(sandbox, GAP_RECONFIGURED, sandbox->tracing.attach_began);
    }
    sandbox->tracing.attach_failed = failure != NULL;
    sandbox->tracing.retry_after = failure ? clock_steady() + ATTACH_RETRY_INTERVAL : 0;
    if (!run)
        return;
    if (failure)
        action_explain(run, "%s", failure);
    if (failure && sandbox->ended)
        action_sandbox_ended(run);
    else
        action_finish(run, failure ? STATUS_FAILED : STATUS_DONE);
}

static void conclude(struct supervised *sandbox, enum trace_task task, const char *failure, int output)
{
    if (task == TASK_LIST)
        conclude_listing(sandbox, failure ? -1 : output);
    else
        conclude_attach(sandbox, failure);
}

static void end_task(struct supervised *sandbox, const char *failure, int output)
{
    enum trace_task task = sandbox->tracing.task;
    assert(task != TASK_NONE && sandbox->supervisor->trace_tasks > 0);
    sandbox->tracing.runsc = NULL;
    sandbox->tracing.task = TASK_NONE;
    sandbox->supervisor->trace_tasks--;
    conclude(sandbox, task, failure, output);
}

static void on_task_done(void *context, const char *failure, int output)
{
    struct supervised *sandbox = context;
    end_task(sandbox, failure, output);
    tracing_start_tasks(sandbox->supervisor);
}

void tracing_cancel(struct supervised *sandbox)
{
    const char *why = sandbox->ended ? "it has ended" : "the daemon is stopping or upgrading";
    if (sandbox->tracing.runsc) {
        command_cancel(sandbox->tracing.runsc);
        end_task(sandbox, why, -1);
    }
    if (sandbox->tracing.wants_attach)
        conclude_attach(sandbox, why);
    if (sandbox->tracing.wants_listing)
        conclude_listing(sandbox, -1);
    sandbox->tracing.wants_attach = sandbox->tracing.wants_listing = false;
}

static void start_task(struct supervised *sandbox, enum trace_task task)
{
    struct supervisor *supervisor = sandbox->supervisor;
    const struct identity *identity = &sandbox->identity;
    const char *argv[RUNSC_ARGV_SIZE];
    struct path session = beside_socket(supervisor->config, SESSION_SUFFIX);
    const char *attach[] = {"trace", "create", "--force", "--config", session.text, identity->id, NULL};
    const char *list[] = {"trace", "procfs", identity->id, NULL};
    identity_runsc_argv(identity, supervisor->config->runsc, task == TASK_ATTACH ? attach : list, argv);
    struct command_options options = {.argv = argv,
                                      .deadline = supervisor->config->runsc_deadline,
                                      .callback = on_task_done,
                                      .context = sandbox};
    bool paused;
    if (task == TASK_ATTACH) {
        options.deadline = config_long_deadline(supervisor->config);
        sandbox->tracing.was_outdated = sandbox->tracing.outdated;
        sandbox->tracing.wants_attach = sandbox->tracing.outdated = false;
        sandbox->tracing.attach_began = clock_wall();
    } else {
        sandbox->tracing.listing_began = clock_steady();
        sandbox->tracing.wants_listing = false;
    }
    int r = identity_confirm(identity, &paused);
    if (r == 0 || r == -EAGAIN)
        r = command_start(&supervisor->loop, &options, &sandbox->tracing.runsc);
    if (r < 0) {
        conclude(sandbox, task, strerror(-r), -1);
        return;
    }
    sandbox->tracing.task = task;
    supervisor->trace_tasks++;
}

void tracing_start_tasks(struct supervisor *supervisor)
{
    struct supervised *sandbox;
    MAP_FOREACH (sandbox, &supervisor->sandboxes) {
        if (supervisor->trace_tasks >= TASK_LIMIT)
            return;
        if (sandbox->tracing.task != TASK_NONE)
            continue;
        bool may_attach = supervisor->phase == PHASE_RUNNING ||
                          (supervisor->phase == PHASE_UPGRADING && sandbox->runs[ACTION_ATTACH]);
        if (sandbox->tracing.wants_attach && may_attach)
            start_task(sandbox, TASK_ATTACH);
        else if (sandbox->tracing.wants_attach && supervisor->phase >= PHASE_DRAINING)
            tracing_cancel(sandbox);
        else if (sandbox->tracing.wants_listing)
            start_task(sandbox, TASK_LIST);
    }
}

struct supervised *tracing_attacher_of(const struct supervisor *supervisor, pid_t peer)
{
    struct supervised *sandbox;
    if (supervisor->trace_tasks)
        MAP_FOREACH (sandbox, &supervisor->sandboxes)
            if (sandbox->tracing.task == TASK_ATTACH && command_pid(sandbox->tracing.runsc) == peer)
                return sandbox;
    return NULL;
}

static void start_attach(struct action_run *run)
{
    tracing_want_attach(run->sandbox);
    tracing_start_tasks(run->sandbox->supervisor);
}

const struct action_method attach_method = {.start = start_attach};
