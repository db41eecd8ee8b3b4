#include "supervisor/lifecycle.h"

#include <sys/stat.h>

#include "ingest/socket.h"
#include "supervisor/actions/action.h"
#include "supervisor/actions/respond.h"
#include "supervisor/claims.h"
#include "supervisor/control/clients.h"
#include "supervisor/control/control.h"
#include "supervisor/control/leases.h"
#include "supervisor/control/status.h"
#include "supervisor/notify.h"
#include "supervisor/reload/reload.h"
#include "supervisor/sandboxes/admission.h"
#include "supervisor/sandboxes/describing.h"
#include "supervisor/sandboxes/registry.h"
#include "supervisor/sandboxes/sweep.h"
#include "supervisor/upgrade/handover.h"
#include "supervisor/upgrade/upgrade.h"
#include "supervisor/worker_process.h"

#define TICK_MS 100
#define DRAIN_TIMEOUT (8 * SECOND)
#define STOP_TIMEOUT (10 * SECOND)

static bool is_quiet(const struct supervisor *supervisor)
{
    const struct supervised *sandbox;
    MAP_FOREACH (sandbox, &supervisor->sandboxes)
        if (supervised_is_busy(sandbox) || (supervisor->phase == PHASE_DRAINING && sandbox->stream_count))
            return false;
    return true;
}

static void advance_upgrade(struct supervisor *supervisor)
{
    struct error error;
    if (supervisor->worker.process) {
        channel_send(supervisor->worker.channel, &MESSAGE(TO_WORKER_STOP, 0, false));
    } else if (handover_exec(supervisor, &error) < 0) {
        log_failure(&error);
        supervisor_enter(supervisor, PHASE_RUNNING, 0);
        notify_systemd("READY=1");
    }
}

/* Moves a stop or an upgrade on, if what it was waiting for has happened. */
static void advance(struct supervisor *supervisor)
{
    bool overdue = clock_steady() > supervisor->phase_deadline;
    if (supervisor->phase == PHASE_UPGRADING && (overdue || is_quiet(supervisor)))
        advance_upgrade(supervisor);
    if (supervisor->phase == PHASE_DRAINING && (overdue || is_quiet(supervisor))) {
        channel_send(supervisor->worker.channel, &MESSAGE(TO_WORKER_STOP, 0, true));
        supervisor_enter(supervisor, PHASE_STOPPING, STOP_TIMEOUT);
    } else if (supervisor->phase == PHASE_STOPPING && supervisor->worker.process && overdue) {
        worker_process_kill(supervisor);
    }
    if (supervisor->phase == PHASE_STOPPING && !supervisor->worker.process)
        uv_stop(&supervisor->loop);
}

static void begin_stop(struct supervisor *supervisor)
{
    const struct supervised *sandbox;
    notify_systemd("STOPPING=1");
    load_cancel(STEAL(supervisor->load));
    upgrade_cancel(supervisor);
    if (supervisor->phase == PHASE_LOADING)
        supervisor_enter(supervisor, PHASE_STOPPING, 0);
    else
        supervisor_enter(supervisor, PHASE_DRAINING, DRAIN_TIMEOUT + supervisor->config->kill_deadline);
    if (supervisor->counters->listening)
        unlink(supervisor->config->socket);
    counter_set(&supervisor->counters->listening, false);
    admission_stop(supervisor);
    /* What is queued can still be read, and then each stream ends. */
    MAP_FOREACH (sandbox, &supervisor->sandboxes)
        for (size_t i = 0; i < sandbox->stream_count; i++)
            shutdown(sandbox->streams[i].fd, SHUT_RD);
    advance(supervisor);
}

static void fail(struct supervisor *supervisor, const struct error *why)
{
    supervisor->failure = *why;
    begin_stop(supervisor);
}

static int start_listening(struct supervisor *supervisor, struct error *error)
{
    const struct config *config = supervisor->config;
    struct stat status;
    if (supervisor->control_listener < 0) {
        TRY(supervisor->control_listener = socket_listen(beside_socket(config, CONTROL_SUFFIX).text, error));
        control_start(supervisor);
    }
    if (supervisor->listener < 0)
        TRY(supervisor->listener = socket_listen(config->socket, error));
    supervisor->socket_inode = stat(config->socket, &status) == 0 ? status.st_ino : 0;
    counter_set(&supervisor->counters->listening, true);
    admission_start(supervisor);
    return 0;
}

/* Only after the first sweep do we know every sandbox that still exists. */
static void sync_worker(struct supervisor *supervisor)
{
    if (supervisor->worker.state != WORKER_READY || supervisor->phase == PHASE_STARTING)
        return;
    supervisor->worker.state = WORKER_SYNCED;
    channel_send(supervisor->worker.channel, &MESSAGE(TO_WORKER_SYNCED, 0, supervisor->worker.absence));
}

static void on_worker_ready(struct supervisor *supervisor)
{
    struct error error;
    if (supervisor->phase == PHASE_STARTING && !supervisor->listener_poll.data) {
        if (start_listening(supervisor, &error) < 0) {
            fail(supervisor, &error);
            return;
        }
        sweep_request_eagerly(supervisor);
    }
    sync_worker(supervisor);
}

static void on_swept(struct supervisor *supervisor)
{
    if (supervisor->phase == PHASE_STARTING && supervisor->listener_poll.data) {
        supervisor_enter(supervisor, PHASE_RUNNING, 0);
        unlink(beside_socket(supervisor->config, FAILURE_SUFFIX).text);
        notify_systemd("READY=1");
        log_info("version " SANDWATCH_VERSION " is listening on %s with %" PRId64 " rules%s",
                 supervisor->config->socket, (int64_t)supervisor->counters->rules,
                 supervisor->config->audit ? ", in audit mode" : "");
        sync_worker(supervisor);
    }
    respond_after_sweep(supervisor);
    control_after_sweep(supervisor);
}

static void on_worker_gone(struct supervisor *supervisor, bool cleanly)
{
    clients_worker_gone(supervisor);
    describing_cancel_all(supervisor);
    /* After an upgrade there are connections to keep, so then we try again and again. */
    bool never_started = supervisor->phase == PHASE_STARTING && supervisor->listener < 0;
    if (!supervisor->failure.text[0] && (never_started || (supervisor->phase == PHASE_STOPPING && !cleanly)))
        supervisor->failure = supervisor->worker.last_end;
    if (never_started) {
        error_prefix(&supervisor->failure, "the worker cannot start");
        supervisor_enter(supervisor, PHASE_STOPPING, 0);
    }
    advance(supervisor);
}

static int start(struct supervisor *supervisor, struct error *error)
{
    char runsc[PATH_MAX];
    if (!find_program(supervisor->config->runsc, runsc))
        log_warning("cannot find %s, so sandboxes can be killed but not paused, attached or listed",
                    supervisor->config->runsc);
    if (supervisor->config->check) {
        const json_t *verdict = supervisor->snapshot->verdict;
        log_info("ok: %" PRId64 " rules, %" PRId64 " profiles, %" PRId64 " outputs",
                 json_int_at(verdict, "rules"), json_int_at(verdict, "profiles"),
                 json_int_at(verdict, "outputs"));
        begin_stop(supervisor);
        return 0;
    }
    if (!supervisor->inheritance) {
        TRY(claim_paths(supervisor, error));
        TRY(reload_publish_session(supervisor, supervisor->snapshot, error));
    } else {
        handover_take_sandboxes(supervisor);
        json_decref(STEAL(supervisor->inheritance));
        if (supervisor->control_listener >= 0) /* so that operators are heard even if no worker can start */
            control_start(supervisor);
        if (reload_publish_session(supervisor, supervisor->snapshot, error) < 0) {
            log_error("%s; sandboxes keep the old trace configuration until it can be written", error->text);
            counter_set(&supervisor->counters->session_stale, true);
        }
    }
    TRY(claim_calls_listener(supervisor, error));
    log_never_block();
    supervisor_enter(supervisor, PHASE_STARTING, 0);
    worker_process_tick(supervisor);
    if (!supervisor->worker.process && supervisor->listener < 0)
        return error_set(error, "%s", supervisor->worker.last_end.text);
    return 0;
}

static void on_first_load(void *context, struct snapshot *snapshot, const struct error *failure)
{
    struct supervisor *supervisor = context;
    struct error error = *failure;
    supervisor->load = NULL;
    if (snapshot)
        reload_adopt(supervisor, snapshot);
    if (!snapshot && supervisor->inheritance)
        log_failure(&error); /* there are connections to keep, so each_second tries again */
    else if (!snapshot || start(supervisor, &error) < 0)
        fail(supervisor, &error);
}

static void load_first(struct supervisor *supervisor)
{
    if (reload_read_files(supervisor, on_first_load) < 0)
        fail(supervisor, &(struct error){.text = "out of memory"});
}

static void each_second(struct supervisor *supervisor)
{
    notify_systemd("WATCHDOG=1");
    if (supervisor->phase == PHASE_LOADING && !supervisor->load)
        load_first(supervisor);
    if (supervisor->phase == PHASE_STARTING || supervisor->phase == PHASE_RUNNING) {
        reload_tick(supervisor);
        upgrade_tick(supervisor);
    }
    if (supervisor->phase == PHASE_RUNNING)
        claims_check(supervisor);
    if (supervisor->phase == PHASE_RUNNING && worker_channel(supervisor))
        respond_to_long_pauses(supervisor);
    final_outcomes_expire(supervisor);
    control_tick(supervisor);
}

static void on_tick(uv_timer_t *timer)
{
    struct supervisor *supervisor = timer->data;
    int64_t now = clock_steady();
    if (now / SECOND != supervisor->counters->supervisor_beat / SECOND)
        each_second(supervisor);
    counter_set(&supervisor->counters->supervisor_beat, now);
    if (supervisor->phase != PHASE_LOADING && supervisor->config) {
        worker_process_tick(supervisor);
        admission_tick(supervisor);
        sweep_tick(supervisor);
        registry_tick(supervisor);
        describing_tick(supervisor);
        leases_tick(supervisor);
    } else if (now - supervisor->worker.absent_since > SECOND) {
        counter_set(&supervisor->counters->worker_missing, true);
    }
    if (supervisor->counters->worker_missing && !worker_channel(supervisor) && supervisor->http_fd >= 0)
        status_answer_for_worker(supervisor);
    advance(supervisor);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct supervisor *supervisor = handle->data;
    if (supervisor->phase >= PHASE_DRAINING)
        return;
    if (number == SIGHUP)
        reload_request(supervisor);
    else if (number == SIGUSR2)
        upgrade_request(supervisor);
    else
        begin_stop(supervisor);
}

static void handle_signals(struct supervisor *supervisor)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR2};
    sigset_t handled;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&handled);
    for (size_t i = 0; i < COUNT(numbers); i++) {
        uv_signal_init(&supervisor->loop, &supervisor->signals[i]);
        supervisor->signals[i].data = supervisor;
        uv_signal_start(&supervisor->signals[i], on_signal, numbers[i]);
        sigaddset(&handled, numbers[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &handled, NULL); /* an upgrade blocks them on the way here */
}

void lifecycle_begin(struct supervisor *supervisor)
{
    TAILQ_INIT(&supervisor->describings);
    supervisor->sweeps.on_found = admission_after_sweep;
    supervisor->sweeps.on_finished = on_swept;
    supervisor->worker.on_ready = on_worker_ready;
    supervisor->worker.on_flushed = upgrade_store_flushed;
    supervisor->worker.on_gone = on_worker_gone;
    supervisor->worker.absent_since = clock_steady();
    if (supervisor->inheritance)
        handover_take_descriptors(supervisor);
    handle_signals(supervisor);
    uv_timer_init(&supervisor->loop, &supervisor->tick);
    uv_timer_init(&supervisor->loop, &supervisor->retry_timer);
    supervisor->tick.data = supervisor->retry_timer.data = supervisor;
    uv_timer_start(&supervisor->tick, on_tick, 0, TICK_MS);
    load_first(supervisor);
}
