#include "supervisor/worker_process.h"

#include <sys/socket.h>

#include "link/start.h"
#include "supervisor/actions/action.h"
#include "supervisor/requests.h"

/* A worker has its rules to compile and its state to restore. */
#define START_TIMEOUT MINUTE
#define STOP_TIMEOUT (10 * SECOND)
/* A thread that is waiting for a stalled disk keeps its process from ending, even by SIGKILL. */
#define DEATH_TIMEOUT SECOND
#define LONGEST_BACKOFF (2 * SECOND)
#define CRASH_LIMIT 3
/* A worker can die for other reasons while it reads a sandbox, so old crashes are forgiven. */
#define CRASH_MEMORY (10 * MINUTE)
#define SHORT_LIFE (5 * SECOND)
/* An ordinary restart takes less, and is not reported as ill health. */
#define TOLERABLE_ABSENCE SECOND

static void become_ready(struct supervisor *supervisor)
{
    struct supervised *sandbox;
    supervisor->worker.state = WORKER_READY;
    supervisor->worker.excused_until = clock_steady();
    counter_set(&supervisor->counters->worker_missing, false);
    final_outcomes_repeat(supervisor);
    MAP_FOREACH (sandbox, &supervisor->sandboxes)
        supervised_introduce(sandbox);
    supervisor->worker.on_ready(supervisor);
}

static void on_message(void *context, struct message *message)
{
    struct supervisor *supervisor = context;
    /* A worker that has lost the channel stops beating, and is dealt with as a stuck one. */
    if (!message)
        return;
    if (message->type == TO_SUPERVISOR_READY && supervisor->worker.state == WORKER_STARTING)
        become_ready(supervisor);
    else if (message->type == TO_SUPERVISOR_FLUSHED)
        supervisor->worker.on_flushed(supervisor);
    else if (worker_channel(supervisor))
        requests_handle(supervisor, message);
}

static void on_dialling_message(void *context, struct message *message)
{
    if (message)
        requests_handle_dialling(context, message);
}

static void blame(struct supervisor *supervisor)
{
    struct supervised *sandbox = supervised_find(supervisor, supervisor->counters->busy_with);
    /* One that only the store knows of cannot be cut off, but it can be left unrestored. */
    bool repeats = !sandbox;
    if (sandbox) {
        sandbox->crashes = clock_steady() - sandbox->last_crash < CRASH_MEMORY ? sandbox->crashes + 1 : 1;
        sandbox->last_crash = clock_steady();
        repeats = sandbox->crashes > 1;
    }
    if (repeats && supervisor->counters->busy_with)
        counter_set(&supervisor->counters->suspect, supervisor->counters->busy_with);
    if (sandbox && sandbox->crashes >= CRASH_LIMIT)
        supervised_cut_off(sandbox);
}

static void describe_end(struct supervisor *supervisor, int status, int signal)
{
    char *said = supervisor->counters->worker_failure;
    struct str cause = {said, strnlen(said, sizeof supervisor->counters->worker_failure)};
    if (cause.len)
        error_format(&supervisor->worker.last_end, "%.*s", STR_ARG(cause));
    else
        error_format(&supervisor->worker.last_end, "the worker ended with %s %d",
                     signal ? "signal" : "status", signal ? signal : status);
    said[0] = '\0';
}

static void note_end(struct supervisor *supervisor, int status, int signal)
{
    int64_t now = clock_steady();
    bool cleanly = !status && !signal, was_ready = supervisor->worker.state >= WORKER_READY;
    bool expected = supervisor->phase == PHASE_STOPPING || (supervisor->phase == PHASE_UPGRADING && cleanly);
    supervisor->worker.process = NULL;
    supervisor->worker.state = WORKER_ABSENT;
    channel_close(STEAL(supervisor->worker.channel));
    channel_close(STEAL(supervisor->worker.dialling));
    describe_end(supervisor, status, signal);
    if (!expected && supervisor->listener >= 0) {
        log_error("%s; starting another worker", supervisor->worker.last_end.text);
        counter_add(&supervisor->counters->worker_restarts, 1);
        supervisor->worker.short_lives++;
        blame(supervisor);
    }
    /* One that cannot even start must not be retried in a tight loop; one that was working is replaced at
     * once. */
    supervisor->worker.backoff =
        was_ready ? 0 : MIN(supervisor->worker.backoff * 2 + 100 * MILLISECOND, LONGEST_BACKOFF);
    supervisor->worker.due = now + supervisor->worker.backoff;
    if (was_ready)
        supervisor->worker.absent_since = now;
    supervisor->worker.absence = expected ? GAP_UPGRADE : GAP_WORKER_RESTART;
    counter_set(&supervisor->counters->busy_with, 0);
    supervisor->worker.on_gone(supervisor, cleanly);
}

static void free_process(uv_handle_t *process)
{
    free(process);
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal)
{
    struct supervisor *supervisor = process->data;
    uv_close((uv_handle_t *)process, free_process);
    if (process != supervisor->worker.process)
        return; /* it was given up on */
    note_end(supervisor, (int)status, signal);
    worker_process_tick(supervisor);
}

static int spawn(struct supervisor *supervisor, int channel, int dialling)
{
    CLEANUP(freep)
    char **argv = arguments_repeat(supervisor->arguments, supervisor->arguments->raw[0], WORKER_COMMAND);
    const int inherited[WORKER_FD_END] = {[STDIN_FILENO] = -1,
                                          [STDOUT_FILENO] = STDOUT_FILENO,
                                          [STDERR_FILENO] = STDERR_FILENO,
                                          [CHILD_FD_FILES] = supervisor->snapshot->exported,
                                          [WORKER_FD_CHANNEL] = channel,
                                          [WORKER_FD_DIALLING] = dialling,
                                          [WORKER_FD_COUNTERS] = supervisor->counters_fd,
                                          [WORKER_FD_LEDGER] = supervisor->ledger_fd,
                                          [WORKER_FD_STORE_LOCK] = supervisor->store_lock,
                                          [WORKER_FD_HTTP] = supervisor->http_fd,
                                          [WORKER_FD_CALLS] = supervisor->calls_fd,
                                          [WORKER_FD_VAULT] = supervisor->vault_fd};
    uv_stdio_container_t stdio[WORKER_FD_END];
    for (size_t i = 0; i < COUNT(stdio); i++)
        stdio[i] = (uv_stdio_container_t){.flags = inherited[i] < 0 ? UV_IGNORE : UV_INHERIT_FD,
                                          .data.fd = inherited[i]};
    uv_process_options_t options = {.exit_cb = on_process_exit,
                                    .file = supervisor->program.text,
                                    .args = argv,
                                    .stdio_count = COUNT(stdio),
                                    .stdio = stdio};
    uv_process_t *process = argv ? calloc(1, sizeof *process) : NULL;
    if (!process)
        return -ENOMEM;
    int r = uv_spawn(&supervisor->loop, process, &options);
    if (r < 0) {
        uv_close((uv_handle_t *)process, free_process);
        return r;
    }
    process->data = supervisor;
    supervisor->worker.process = process;
    return 0;
}

/* Returns our end. */
static int make_pair(int *ret_theirs)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;
    *ret_theirs = pair[1];
    return pair[0];
}

int worker_process_start(struct supervisor *supervisor, struct error *error)
{
    CLEANUP(closep) int their_channel = -1, their_dialling = -1;
    CLEANUP(closep) int channel = make_pair(&their_channel), dialling = make_pair(&their_dialling);
    assert(!supervisor->worker.process);
    int r = MIN(channel, dialling);
    if (r >= 0)
        r = spawn(supervisor, their_channel, their_dialling);
    if (r < 0)
        return error_errno(error, r, "cannot start a worker");
    supervisor->worker.state = WORKER_STARTING;
    supervisor->worker.started = supervisor->worker.excused_until = clock_steady();
    supervisor->worker.killed = 0;
    /* Without the first, the worker finds its end closed, and exits. */
    (void)channel_open(&supervisor->loop, steal_fd(&channel), false, on_message, supervisor,
                       &supervisor->worker.channel);
    (void)channel_open(&supervisor->loop, steal_fd(&dialling), false, on_dialling_message, supervisor,
                       &supervisor->worker.dialling);
    return 0;
}

void worker_process_kill(struct supervisor *supervisor)
{
    if (supervisor->worker.killed)
        return;
    uv_process_kill(supervisor->worker.process, SIGKILL);
    supervisor->worker.killed = clock_steady();
}

static int64_t worker_timeout(const struct supervisor *supervisor)
{
    if (supervisor->worker.state == WORKER_STARTING)
        return START_TIMEOUT;
    return supervisor->phase >= PHASE_DRAINING ? STOP_TIMEOUT : supervisor->config->hang_deadline;
}

static void check_progress(struct supervisor *supervisor, int64_t now)
{
    int64_t timeout = worker_timeout(supervisor);
    if (supervisor->worker.killed && now - supervisor->worker.killed > DEATH_TIMEOUT) {
        uv_unref((uv_handle_t *)supervisor->worker.process);
        note_end(supervisor, 0, SIGKILL);
    } else if (!supervisor->worker.killed &&
               now - timeout > MAX(supervisor->counters->worker_beat, supervisor->worker.excused_until)) {
        log_error("the worker has been stuck for %s", duration_format(timeout).text);
        worker_process_kill(supervisor);
    }
}

void worker_process_tick(struct supervisor *supervisor)
{
    int64_t now = clock_steady();
    /* If we were stopped or starved ourselves, so may the worker have been. */
    if (now - supervisor->worker.last_tick > SECOND)
        supervisor->worker.excused_until = now;
    supervisor->worker.last_tick = now;
    if (supervisor->worker.process)
        check_progress(supervisor, now);
    bool is_wanted = supervisor->phase != PHASE_STOPPING && supervisor->phase != PHASE_UPGRADING;
    if (!supervisor->worker.process && is_wanted && now >= supervisor->worker.due &&
        worker_process_start(supervisor, &supervisor->worker.last_end) < 0) {
        log_failure(&supervisor->worker.last_end);
        supervisor->worker.due = now + LONGEST_BACKOFF;
    }
    bool is_ready = worker_channel(supervisor) != NULL;
    if (is_ready && now - supervisor->worker.started > SHORT_LIFE)
        supervisor->worker.short_lives = 0;
    counter_set(&supervisor->counters->worker_unstable, supervisor->worker.short_lives >= CRASH_LIMIT);
    counter_set(&supervisor->counters->worker_missing,
                !is_ready && now - supervisor->worker.absent_since > TOLERABLE_ABSENCE);
}
