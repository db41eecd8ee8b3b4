/* Keeps one worker running, and answers its requests. */
#include <sys/socket.h>

#include "daemon/supervisor.h"

/* A worker has its rules to compile and its state to restore. */
#define START_PATIENCE MINUTE
#define STOP_PATIENCE (10 * SECOND)
#define LONGEST_BACKOFF (2 * SECOND)
#define CRASH_LIMIT 3
/* A worker can die for other reasons while it reads a sandbox, so old crashes are forgiven. */
#define CRASH_MEMORY (10 * MINUTE)

static void handle_act(struct watch *watch, const struct message *message)
{
    if (message->number != ACTION_KILL && message->number != ACTION_PAUSE)
        return;
    if (message->type == TO_SUPERVISOR_ACT_AGAIN && message->number == ACTION_KILL &&
        watch->kill_outcome.status == STATUS_DONE)
        watch_report(watch, ACTION_KILL, &watch->kill_outcome);
    else
        watch_act(watch, (enum action)message->number, false);
}

static void handle_describe(struct watch *watch, const struct message *message)
{
    json_t *facts = watch->identity.id ? identity_container_facts(&watch->identity, message->text) : NULL;
    channel_send_json(
        watch->supervisor->channel, MESSAGE(TO_WORKER_CONTAINER, watch->token, 0),
        json_pack("{so,so*}", "id", json_text(str_head(message->text, CONTAINER_ID_LIMIT)), "facts", facts));
}

static void handle_list(struct watch *watch, const struct message *message)
{
    watch->wants_listing = watch->identity.id && !watch->ended;
    if (watch->wants_listing)
        errands_start(watch->supervisor);
    else
        channel_send(watch->supervisor->channel, &MESSAGE(TO_WORKER_LISTING, watch->token, 0));
}

static void handle_drained(struct watch *watch, const struct message *message)
{
    watch_drained(watch);
}

void keeper_handle(struct supervisor *supervisor, const struct message *message)
{
    static void (*const permitted[MESSAGE_TYPE_COUNT])(struct watch * watch,
                                                       const struct message *message) = {
        [TO_SUPERVISOR_ACT] = handle_act,           [TO_SUPERVISOR_ACT_AGAIN] = handle_act,
        [TO_SUPERVISOR_DESCRIBE] = handle_describe, [TO_SUPERVISOR_LIST] = handle_list,
        [TO_SUPERVISOR_DRAINED] = handle_drained,
    };
    struct watch *watch = watch_find(supervisor, message->token);
    if (message->type == TO_SUPERVISOR_READY && !supervisor->worker_ready) {
        supervisor->worker_ready = true;
        supervisor_worker_ready(supervisor);
    } else if (watch && permitted[message->type]) {
        permitted[message->type](watch, message);
    }
}

static void on_message(void *context, struct message *message)
{
    struct supervisor *supervisor = context;
    /* A worker that has lost the channel stops beating, and is dealt with as a hung one. */
    if (message)
        keeper_handle(supervisor, message);
    supervisor_advance(supervisor);
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void blame(struct supervisor *supervisor)
{
    struct watch *watch = watch_find(supervisor, supervisor->vitals->busy_with);
    if (!watch)
        return;
    watch->crashes = clock_steady() - watch->last_crash < CRASH_MEMORY ? watch->crashes + 1 : 1;
    watch->last_crash = clock_steady();
    if (watch->crashes >= CRASH_LIMIT)
        watch_cut_off(watch);
}

static void on_worker_exit(uv_process_t *process, int64_t status, int signal)
{
    struct supervisor *supervisor = process->data;
    int64_t now = clock_steady();
    bool cleanly = !status && !signal,
         expected = supervisor->phase == STOPPING || (supervisor->phase == UPGRADING && cleanly);
    channel_close(STEAL(supervisor->channel));
    uv_close((uv_handle_t *)STEAL(supervisor->worker), free_handle);
    if (!expected && (signal || supervisor->listener >= 0)) {
        log_error("the worker ended with %s %d; starting another", signal ? "signal" : "status",
                  signal ? signal : (int)status);
        counter_add(&supervisor->vitals->worker_restarts, 1);
        blame(supervisor);
    }
    /* One that cannot even start must not be retried in a tight loop; one that was working is replaced at
     * once. */
    supervisor->worker_backoff =
        supervisor->worker_ready ? 0
                                 : MIN(supervisor->worker_backoff * 2 + 100 * MILLISECOND, LONGEST_BACKOFF);
    supervisor->worker_due = now + supervisor->worker_backoff;
    supervisor->worker_ready = false;
    supervisor->absence = expected ? GAP_UPGRADE : GAP_WORKER_RESTART;
    counter_set(&supervisor->vitals->busy_with, 0);
    supervisor_worker_gone(supervisor, cleanly);
    keeper_tick(supervisor);
}

int keeper_start(struct supervisor *supervisor, struct error *error)
{
    CLEANUP(freep)
    char **argv = arguments_repeat(supervisor->arguments, supervisor->arguments->raw[0], "worker");
    int pair[2];
    if (!argv || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_errno(error, errno, "cannot start a worker");
    CLEANUP(closep) int ours = pair[0], theirs = pair[1];
    const int inherited[WORKER_FD_END] = {-1,
                                          STDOUT_FILENO,
                                          STDERR_FILENO,
                                          [WORKER_FD_CHANNEL] = theirs,
                                          [WORKER_FD_VITALS] = supervisor->vitals_fd,
                                          [WORKER_FD_POLICY] = supervisor->policy_fd,
                                          [WORKER_FD_STORE_LOCK] = supervisor->store_lock,
                                          [WORKER_FD_HTTP] = supervisor->http_fd};
    uv_stdio_container_t stdio[WORKER_FD_END];
    for (size_t i = 0; i < COUNT(stdio); i++)
        stdio[i] =
            (uv_stdio_container_t){inherited[i] < 0 ? UV_IGNORE : UV_INHERIT_FD, .data.fd = inherited[i]};
    /* This is our own program even after the file has been replaced. */
    uv_process_options_t options = {on_worker_exit, "/proc/self/exe", argv, .stdio_count = COUNT(stdio),
                                    .stdio = stdio};
    uv_process_t *worker = calloc(1, sizeof *worker);
    int r = worker ? uv_spawn(&supervisor->loop, worker, &options) : -ENOMEM;
    if (r < 0) {
        if (worker)
            uv_close((uv_handle_t *)worker, free_handle);
        return error_errno(error, r, "cannot start a worker");
    }
    worker->data = supervisor;
    supervisor->worker = worker;
    supervisor->worker_started = clock_steady();
    /* Without it, the worker finds its end closed, and exits. */
    (void)channel_open(&supervisor->loop, steal_fd(&ours), false, on_message, supervisor,
                       &supervisor->channel);
    return 0;
}

void keeper_tick(struct supervisor *supervisor)
{
    struct error error;
    int64_t now = clock_steady();
    /* If we were stopped or starved ourselves, so may the worker have been. */
    if (now - supervisor->last_keeper_tick > SECOND)
        supervisor->worker_started = now;
    supervisor->last_keeper_tick = now;
    if (supervisor->worker) {
        int64_t patience = !supervisor->worker_ready        ? START_PATIENCE
                           : supervisor->phase >= UPGRADING ? STOP_PATIENCE
                                                            : supervisor->config->hang_deadline;
        if (now - MAX(supervisor->vitals->worker_beat, supervisor->worker_started) > patience) {
            log_error("the worker has been stuck for %s", duration_format(patience).text);
            uv_process_kill(supervisor->worker, SIGKILL);
            supervisor->worker_started = now;
        }
    } else if (supervisor->phase != STOPPING && supervisor->phase != UPGRADING &&
               now >= supervisor->worker_due && keeper_start(supervisor, &error) < 0) {
        log_failure(&error);
        supervisor->worker_due = now + LONGEST_BACKOFF;
    }
}
