/* The action `kill-call`. A call that forks can outrun any chase, and `runsc kill` takes tens of milliseconds
 * for each pid and refuses a paused sandbox. So we make runsc's own requests on the sandbox's control socket:
 * freeze it, have the worker list the call's processes, signal each, and thaw it. It is done when the worker
 * has seen them all exit, or once they have been signalled in a sandbox that is paused, where they cannot.
 *
 * The sandbox is killed if it is too slow about this. Only its own time counts: none that we spend waiting
 * for the worker, or that we are kept waiting ourselves. */
#include <sys/socket.h>

#include "base/pidfd.h"
#include "link/outcome.h"
#include "supervisor/actions/action.h"
#include "supervisor/sandboxes/freeze.h"

#define REQUESTS_LIMIT (16 * MIB)
#define FIRST_WAIT_MS 4
#define LONGEST_WAIT_MS 500
#define TICK_MS 10
#define TOO_MANY "the call has more processes than can be tracked"
/* A worker that is being replaced loses the question. */
#define PID_LIST_RETRY_MS 100
#define WORKER_TIMEOUT (20 * SECOND)
/* A caller's request, such as a timeout, need not mean that the sandbox has done anything wrong. It is killed
 * only if it may otherwise stay frozen. */
#define CALLER_TIMEOUT (10 * SECOND)

struct killing {
    struct action_run *run;
    uv_poll_t poll;
    uv_timer_t timer;
    int fd, open_handles;
    enum { FREEZING, LISTING, SIGNALLING, THAWING, WAITING, CHECKING } step;
    struct freeze_record *record; /* without one, the sandbox is not frozen */
    size_t sent;                  /* in this step: names of a freeze or a thaw, or bytes of the kills */
    struct buf kills;             /* each request ends in a NUL */
    int32_t pid_list;
    bool found_any, has_untracked;
    uint64_t wait_ms;
    int64_t sandbox_time_left, worker_time_left;
};

static void give_up(struct action_run *run, const char *why)
{
    struct supervisor *supervisor = run->sandbox->supervisor;
    struct killing *killing = run->state;
    /* A thaw must not overtake a freeze that has not been answered. */
    bool can_run_on = !killing || killing->step != FREEZING;
    if (can_run_on && run->requester != BY_RULE) {
        action_explain(run, "%s", why);
        action_finish(run, STATUS_FAILED);
    } else if (rate_limit_admits(&supervisor->limits[ACTION_KILL],
                                 can_run_on ? supervisor->config->max_kills_per_minute : 0, clock_steady())) {
        if (killing)
            killing->step = FREEZING; /* it is to die as it is */
        action_explain(run, "%s, so the sandbox was killed", why);
        kill_instead(run);
    } else {
        action_explain(run, "%s, and the limit on kills a minute has been reached", why);
        action_finish(run, STATUS_FAILED);
    }
}

static void ask_for_pid_list(uv_timer_t *timer)
{
    struct killing *killing = timer->data;
    const struct supervised *sandbox = killing->run->sandbox;
    if (killing->step == WAITING)
        killing->step = CHECKING;
    channel_send_json(worker_channel(sandbox->supervisor),
                      MESSAGE(TO_WORKER_PID_LIST, sandbox->token, killing->pid_list),
                      json_boolean(killing->step == LISTING));
}

static void start_pid_list(struct killing *killing, uint64_t after_ms)
{
    static int32_t count;
    killing->pid_list = count = count % INT32_MAX + 1;
    killing->found_any = killing->run->was_asked_again = false;
    killing->worker_time_left = WORKER_TIMEOUT;
    uv_timer_start(&killing->timer, ask_for_pid_list, after_ms, PID_LIST_RETRY_MS);
}

static void after_thaw(struct killing *killing)
{
    struct action_run *run = killing->run;
    killing->step = WAITING;
    killing->wait_ms = MIN(killing->wait_ms * 2, LONGEST_WAIT_MS);
    if (killing->has_untracked)
        give_up(run, TOO_MANY);
    else if (!run->was_asked_again && pause_method.is_in_effect(run->sandbox))
        action_finish(run, STATUS_DONE);
    else
        start_pid_list(killing, killing->wait_ms);
}

/* Returns 1, or 0 if the step has no more requests. */
static int send_request(struct killing *killing)
{
    if (killing->step != SIGNALLING) {
        if (!killing->record || killing->sent == FREEZING_NAMES)
            return 0;
        TRY(freeze_send(killing->record, killing->fd, killing->step == FREEZING ? FREEZE : THAW,
                        killing->sent++));
        return 1;
    }
    struct str request = str_of(buf_text(&killing->kills) + killing->sent);
    if (!request.len)
        return 0;
    killing->sent += request.len + 1;
    return send(killing->fd, request.ptr, request.len, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)request.len
               ? 1
               : -EIO;
}

static void send_next(struct killing *killing)
{
    int r = send_request(killing);
    if (r < 0)
        give_up(killing->run, "its control socket failed");
    if (r != 0)
        return;
    killing->sent = 0;
    if (killing->step == FREEZING) {
        killing->step = LISTING;
        buf_clear(&killing->kills);
        start_pid_list(killing, 0);
    } else if (killing->step == SIGNALLING) {
        killing->step = THAWING;
        send_next(killing);
    } else {
        after_thaw(killing);
    }
}

static void on_reply(uv_poll_t *poll, int status, int events)
{
    struct killing *killing = poll->data;
    char ignored[4 * KIB];
    ssize_t len = recv(killing->fd, ignored, sizeof ignored, MSG_DONTWAIT);
    if (len < 0 && errno == EAGAIN)
        return;
    if (len > 0 && (killing->step == FREEZING || killing->step == SIGNALLING || killing->step == THAWING))
        send_next(killing);
    else /* if the sandbox is ending, that will finish the run before the deadline does */
        uv_poll_stop(poll);
}

static void add_victims(struct killing *killing, struct str text)
{
    struct str container = STR_NONE;
    int32_t pid;
    str_split(&text, '\0', &container);
    for (; text.len >= sizeof pid && !killing->kills.failed; text = str_skip(text, sizeof pid)) {
        memcpy(&pid, text.ptr, sizeof pid);
        killing->found_any = true;
        if (killing->step == LISTING && pid > 0) {
            control_socket_add_kill(&killing->kills, container, pid);
            buf_add_char(&killing->kills, '\0');
        }
    }
}

void kill_call_hear(struct supervised *sandbox, const struct message *message)
{
    struct action_run *run = sandbox->runs[ACTION_KILL_CALL];
    struct killing *killing = run ? run->state : NULL;
    if (!killing || !killing->pid_list || message->number != killing->pid_list)
        return;
    if (message->type == TO_SUPERVISOR_VICTIMS) {
        add_victims(killing, message->text);
        return;
    }
    uv_timer_stop(&killing->timer);
    killing->pid_list = 0;
    killing->has_untracked = message->text.len > 0;
    if (killing->kills.failed || (killing->has_untracked && run->requester == BY_RULE)) {
        give_up(run, TOO_MANY);
    } else if (killing->step == LISTING || killing->found_any || run->was_asked_again) {
        killing->step = killing->step == LISTING ? SIGNALLING : FREEZING;
        send_next(killing);
    } else {
        action_finish(run, STATUS_DONE);
    }
}

static void on_tick(uv_timer_t *timer)
{
    struct action_run *run = timer->data;
    struct killing *killing = run->state;
    bool awaits_worker = killing->step == LISTING || killing->step == CHECKING;
    int64_t *left = awaits_worker ? &killing->worker_time_left : &killing->sandbox_time_left;
    *left -= TICK_MS * MILLISECOND;
    if (*left >= 0) {
        action_set_deadline(run, TICK_MS * MILLISECOND, on_tick);
    } else if (awaits_worker) {
        action_explain(run, NO_PID_LIST);
        action_finish(run, STATUS_FAILED);
    } else {
        give_up(run, "the call outlived the deadline");
    }
}

static void start(struct action_run *run)
{
    int64_t deadline = run->sandbox->supervisor->config->kill_deadline;
    CLEANUP(closep) int fd = identity_connect(&run->sandbox->identity);
    /* While the process lives, no other sandbox can have its address. */
    if (pidfd_has_ended(run->sandbox->pidfd)) {
        action_sandbox_ended(run);
        return;
    }
    struct killing *killing = fd < 0 ? NULL : malloc(sizeof *killing);
    if (killing)
        *killing = (struct killing){.run = run,
                                    .poll.data = killing,
                                    .timer.data = killing,
                                    .fd = fd,
                                    .open_handles = 2,
                                    .kills.limit = REQUESTS_LIMIT,
                                    .wait_ms = FIRST_WAIT_MS / 2,
                                    .sandbox_time_left =
                                        run->requester == BY_RULE ? deadline : MAX(deadline, CALLER_TIMEOUT)};
    if (!killing || uv_poll_init(run->timer.loop, &killing->poll, fd) < 0) {
        free(killing);
        give_up(run, "its control socket cannot be reached");
        return;
    }
    (void)steal_fd(&fd);
    run->state = killing;
    killing->record = freeze_record_new(run->sandbox);
    str_copy(run->outcome.method, sizeof run->outcome.method, STR("signal"));
    uv_timer_init(run->timer.loop, &killing->timer);
    uv_poll_start(&killing->poll, UV_READABLE, on_reply);
    action_set_deadline(run, TICK_MS * MILLISECOND, on_tick);
    send_next(killing);
}

static void on_closed(uv_handle_t *handle)
{
    struct killing *killing = handle->data;
    if (--killing->open_handles)
        return;
    close(killing->fd);
    buf_done(&killing->kills);
    free(killing);
}

static void release(struct action_run *run)
{
    struct killing *killing = STEAL(run->state);
    if (!killing)
        return;
    freeze_record_free(killing->record);
    if (killing->step != FREEZING)
        freeze_undo(run->sandbox);
    uv_close((uv_handle_t *)&killing->poll, on_closed);
    uv_close((uv_handle_t *)&killing->timer, on_closed);
}

const struct action_method kill_call_method = {.start = start, .release = release, .participle = "stopped"};
