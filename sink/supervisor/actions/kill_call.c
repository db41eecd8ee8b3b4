/* The action `kill-call`. A call that forks can outrun any chase, and `runsc kill` takes tens of milliseconds
 * for each pid and refuses a paused sandbox. So we make runsc's own requests on the sandbox's control socket:
 * freeze it, have the worker list the call's processes, signal each, and thaw it. It is done when the worker
 * has seen them all exit, or once they have been signalled in a sandbox that is paused, where they cannot.
 *
 * The socket takes one request at a time. Its replies come from the sandbox, and are never parsed. */
#include "base/pidfd.h"
#include "supervisor/actions/action.h"

#include <sys/socket.h>

#define REQUESTS_LIMIT (16 * MIB)
#define FIRST_WAIT_MS 4
#define TOO_MANY "the call has more processes than can be tracked"
/* A worker that is being replaced loses the question. */
#define PID_LIST_RETRY_MS 100
/* An operator's request, such as a timeout, need not mean that the sandbox has done anything wrong. It is
 * killed only if it may otherwise stay frozen. */
#define OPERATOR_TIMEOUT (10 * SECOND)

/* Older and newer runsc name these differently, and an unknown name is only an error. Freezes nest, and a
 * thaw too many crashes the sandbox. */
static const char *const freezes[] = {"Lifecycle.Pause", "containerManager.Pause"};
static const char *const thaws[] = {"Lifecycle.Resume", "containerManager.Resume"};

struct killing {
    struct action_run *run;
    uv_poll_t poll;
    uv_timer_t timer;
    int fd, open_handles;
    enum { FREEZING, LISTING, SIGNALLING, CHECKING } step;
    struct buf requests; /* each ends in a NUL */
    size_t sent, thaws_at;
    int32_t pid_list;
    bool found_any, has_strays;
    bool is_frozen; /* for certain, and no thaw has been sent */
    uint64_t wait_ms;
};

static void add_request(struct buf *out, const char *method, json_t *argument)
{
    JSON_AUTO json_t *request = json_pack("{ss,so}", "method", method, "arg", argument);
    json_add(out, request);
    buf_add_char(out, '\0');
}

static void add_requests(struct killing *killing, const char *const methods[static 2])
{
    add_request(&killing->requests, methods[0], json_object());
    add_request(&killing->requests, methods[1], json_object());
}

void kill_call_thaw(const struct supervised *sandbox)
{
    marker_set_frozen(sandbox, false);
    for (size_t i = 0; i < COUNT(thaws); i++) {
        CLEANUP(closep) int fd = identity_connect(&sandbox->identity);
        CLEANUP(buf_done) struct buf request = {0};
        add_request(&request, thaws[i], json_object());
        if (fd >= 0 && !pidfd_has_ended(sandbox->pidfd))
            send(fd, buf_text(&request), strlen(buf_text(&request)), MSG_DONTWAIT | MSG_NOSIGNAL);
    }
}

static void set_frozen(struct killing *killing, bool is_frozen)
{
    killing->is_frozen = is_frozen;
    marker_set_frozen(killing->run->sandbox, is_frozen);
}

static void give_up(struct action_run *run, const char *why)
{
    struct supervisor *supervisor = run->sandbox->supervisor;
    struct killing *killing = run->state;
    bool can_run_on = !killing || killing->step == CHECKING || killing->is_frozen;
    if (can_run_on && run->requester != BY_RULE) {
        action_explain(run, "%s", why);
        action_finish(run, STATUS_FAILED);
    } else if (rate_limit_admits(&supervisor->limits[ACTION_KILL],
                                 can_run_on ? supervisor->config->max_kills_per_minute : 0, clock_steady())) {
        if (killing)
            killing->is_frozen = false; /* it is to die as it is */
        action_explain(run, "%s, so the sandbox was killed", why);
        kill_instead(run);
    } else {
        action_explain(run, "%s, and the limit on kills a minute has been reached", why);
        action_finish(run, STATUS_FAILED);
    }
}

static void ask_for_pid_list(uv_timer_t *timer)
{
    const struct killing *killing = timer->data;
    const struct supervised *sandbox = killing->run->sandbox;
    channel_send_json(worker_channel(sandbox->supervisor),
                      MESSAGE(TO_WORKER_PID_LIST, sandbox->token, killing->pid_list),
                      json_boolean(killing->is_frozen));
}

static void start_pid_list(struct killing *killing, uint64_t after_ms)
{
    static int32_t count;
    killing->pid_list = count = count % INT32_MAX + 1;
    killing->found_any = killing->run->was_asked_again = false;
    uv_timer_start(&killing->timer, ask_for_pid_list, after_ms, PID_LIST_RETRY_MS);
}

static void after_thaw(struct killing *killing)
{
    struct action_run *run = killing->run;
    killing->step = CHECKING;
    if (killing->has_strays)
        give_up(run, TOO_MANY);
    else if (!run->was_asked_again && pause_method.is_in_effect(run->sandbox))
        action_finish(run, STATUS_DONE);
    else
        start_pid_list(killing, killing->wait_ms *= 2);
}

static void send_next(struct killing *killing)
{
    struct str request = str_of(buf_text(&killing->requests) + killing->sent);
    if (killing->step == SIGNALLING && killing->sent == killing->thaws_at)
        set_frozen(killing, false);
    if (request.len) {
        killing->sent += request.len + 1;
        if (send(killing->fd, request.ptr, request.len, MSG_DONTWAIT | MSG_NOSIGNAL) != (ssize_t)request.len)
            give_up(killing->run, "its control socket failed");
        return;
    }
    buf_clear(&killing->requests);
    killing->sent = 0;
    if (killing->step == SIGNALLING) {
        after_thaw(killing);
        return;
    }
    killing->step = LISTING;
    set_frozen(killing, true);
    start_pid_list(killing, 0);
}

static void freeze(struct killing *killing)
{
    buf_clear(&killing->requests);
    add_requests(killing, freezes);
    killing->step = FREEZING;
    send_next(killing);
}

static void on_reply(uv_poll_t *poll, int status, int events)
{
    struct killing *killing = poll->data;
    char ignored[4 * KIB];
    ssize_t len = recv(killing->fd, ignored, sizeof ignored, MSG_DONTWAIT);
    if (len < 0 && errno == EAGAIN)
        return;
    if (len > 0 && (killing->step == FREEZING || killing->step == SIGNALLING))
        send_next(killing);
    else /* if the sandbox is ending, that will finish the run before the deadline does */
        uv_poll_stop(poll);
}

static void add_victims(struct killing *killing, struct str text)
{
    struct str container = STR_NONE;
    int32_t pid;
    str_split(&text, '\0', &container);
    for (; text.len >= sizeof pid && !killing->requests.failed; text = str_skip(text, sizeof pid)) {
        memcpy(&pid, text.ptr, sizeof pid);
        killing->found_any = true;
        if (killing->step == LISTING && pid > 0) /* 0 would mean the container's first process */
            add_request(&killing->requests, "containerManager.Signal",
                        json_pack("{so,si,si}", "CID", json_text(str_head(container, NAME_MAX)), "Signo",
                                  SIGKILL, "PID", pid));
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
    killing->has_strays = message->text.len > 0;
    killing->thaws_at = killing->requests.len;
    if (killing->step == LISTING)
        add_requests(killing, thaws);
    if (killing->requests.failed || (killing->has_strays && run->requester == BY_RULE)) {
        give_up(run, TOO_MANY);
    } else if (killing->step == LISTING) {
        killing->step = SIGNALLING;
        send_next(killing);
    } else if (killing->found_any || run->was_asked_again) {
        freeze(killing);
    } else {
        action_finish(run, STATUS_DONE);
    }
}

static void on_deadline(uv_timer_t *timer)
{
    give_up(timer->data, "the call outlived the deadline");
}

static void start(struct action_run *run)
{
    int64_t timeout = run->sandbox->supervisor->config->kill_deadline;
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
                                    .requests.limit = REQUESTS_LIMIT,
                                    .wait_ms = FIRST_WAIT_MS / 2};
    if (!killing || uv_poll_init(run->timer.loop, &killing->poll, fd) < 0) {
        free(killing);
        give_up(run, "its control socket cannot be reached");
        return;
    }
    (void)steal_fd(&fd);
    run->state = killing;
    str_copy(run->outcome.method, sizeof run->outcome.method, STR("signal"));
    uv_timer_init(run->timer.loop, &killing->timer);
    uv_poll_start(&killing->poll, UV_READABLE, on_reply);
    action_set_deadline(run, run->requester == BY_RULE ? timeout : MAX(timeout, OPERATOR_TIMEOUT),
                        on_deadline);
    freeze(killing);
}

static void on_closed(uv_handle_t *handle)
{
    struct killing *killing = handle->data;
    if (--killing->open_handles)
        return;
    close(killing->fd);
    buf_done(&killing->requests);
    free(killing);
}

static void release(struct action_run *run)
{
    struct killing *killing = STEAL(run->state);
    if (!killing)
        return;
    if (killing->is_frozen)
        kill_call_thaw(run->sandbox);
    uv_close((uv_handle_t *)&killing->poll, on_closed);
    uv_close((uv_handle_t *)&killing->timer, on_closed);
}

const struct action_method kill_call_method = {.start = start, .release = release, .participle = "stopped"};
