#include "worker/calls/stops.h"

#include "link/outcome.h"
#include "track/listing.h"
#include "worker/calls/recent.h"

#define PIDS_PER_MESSAGE 8192
#define UNCERTAIN "processes came and went unseen, and some of the call's may be left"

json_t *stops_answer_caller(struct barrier *barrier, struct worker_sandbox *sandbox)
{
    enum { ASKED, BEGUN };
    int64_t key = json_int_at(barrier->request, "key");
    struct call *call = recent_find(sandbox, key);
    enum stop_cause cause =
        json_is_true(json_at(barrier->request, "timed_out")) ? STOP_AT_TIMEOUT : STOP_BY_CALLER;
    /* What a call leaves behind when its first process ends by itself is meant to live on. */
    if (call && call->state == CALL_RUNNING && barrier->stage == ASKED) {
        call_advance(call, (struct call_change){.input = CALL_STOP_BEGINS, .cause = cause});
        sandbox->stops.asked++;
    }
    if (call && call->state == CALL_STOPPING) {
        barrier->stage = BEGUN;
        return NULL;
    }
    if (call && call->state == CALL_RUNNING)
        return json_pack("{ss,sb}", "error", "its processes could not be killed", "retry", true);
    struct message over = MESSAGE(TO_SUPERVISOR_CALL_OVER, sandbox->token, 0);
    over.text = (struct str){(const char *)&key, sizeof key};
    channel_send(sandbox->worker->channel, &over);
    return json_pack("{ss*}", "failure",
                     call && barrier->stage == BEGUN && call->state != CALL_STOPPED ? UNCERTAIN : NULL);
}

static bool is_victim(const struct group *group)
{
    return group->flags & GROUP_TARGETED ||
           (group->process->call && group->process->call->state == CALL_STOPPING);
}

/* When the earliest began, of the calls to be stopped whose processes the trace may not have shown; or 0. */
static int64_t earliest_in_doubt(const struct sandbox *tracked)
{
    const struct call *call;
    int64_t earliest = 0;
    for (size_t i = 0; (call = sandbox_call_at(tracked, i)); i++)
        if (call->state == CALL_STOPPING && call_may_have_unknown_processes(call) &&
            (!earliest || call->started < earliest))
            earliest = MAX(call->started, 1);
    return earliest;
}

static bool needs_listing(const struct sandbox *tracked)
{
    const struct group *group;
    MAP_FOREACH (group, &tracked->groups)
        if (group->flags & GROUP_TARGETED)
            return true;
    return earliest_in_doubt(tracked);
}

/* A process that left its session and lost its parent, all unseen, could be anyone's. It is not killed. */
static bool has_orphan_since(const struct sandbox *tracked, int64_t since)
{
    const struct group *group;
    MAP_FOREACH (group, &tracked->groups) {
        const struct process *process = group->process;
        if (group->flags & GROUP_ORIGIN_LOST && !process->call && !is_victim(group) &&
            process->started >= since && process->ppid == container_first_pid(process->container))
            return true;
    }
    return false;
}

static void send_victims(const struct barrier *list, struct str container, struct buf *pids)
{
    CLEANUP(buf_done) struct buf text = {0};
    struct message message = MESSAGE(TO_SUPERVISOR_VICTIMS, list->token, list->client);
    buf_printf(&text, "%.*s%c", STR_ARG(container), '\0');
    buf_add(&text, buf_str(pids));
    message.text = buf_str(&text);
    if (pids->len)
        channel_send(list->worker->channel, &message);
    buf_clear(pids);
}

/* Those named while the sandbox is frozen are signalled. After that, one whose exit nothing could show is not
 * waited for. */
static void name_victims(const struct barrier *list, struct worker_sandbox *sandbox)
{
    CLEANUP(buf_done) struct buf pids = {0};
    struct sandbox *tracked = &sandbox->piped.tracked;
    bool is_frozen = json_is_true(list->request);
    struct str container = STR_NONE;
    struct group *group;
    MAP_FOREACH (group, &tracked->groups) {
        const struct process *process = group->process;
        if (!is_victim(group) || (!is_frozen && group->was_signalled && group->unsure))
            continue;
        struct str its = process->call ? json_str(process->call->container)
                                       : container_true_id(tracked, process->container);
        if (!str_equal(its, container) || BUF_COUNT(&pids, int32_t) == PIDS_PER_MESSAGE)
            send_victims(list, container, &pids);
        container = its;
        group->was_signalled |= is_frozen;
        BUF_PUSH(&pids, process->pid);
    }
    send_victims(list, container, &pids);
}

void stops_note_listing(struct worker_sandbox *sandbox, int64_t began, bool has_worked)
{
    sandbox->stops.listing_began = began;
    sandbox->stops.has_listing = has_worked;
}

static void ask_for_listing(struct worker_sandbox *sandbox)
{
    struct group *group;
    MAP_FOREACH (group, &sandbox->piped.tracked.groups)
        group->unsure |= is_victim(group);
    channel_send(sandbox->worker->channel, &MESSAGE(TO_SUPERVISOR_LIST, sandbox->token, 0));
}

/* Where the trace has had a gap, runsc's own list of processes fills it. Returns false while that is awaited.
 */
static bool consult_listing(struct barrier *list, struct worker_sandbox *sandbox)
{
    enum { TRACE_ALONE, LISTING_ASKED, LISTING_CAME };
    struct sandbox *tracked = &sandbox->piped.tracked;
    if (list->stage == TRACE_ALONE && needs_listing(tracked)) {
        ask_for_listing(sandbox);
        list->stage = LISTING_ASKED;
        return false;
    }
    if (list->stage == LISTING_ASKED) {
        if (sandbox->stops.listing_began >= list->began) {
            barrier_await_sandbox(list, sandbox);
            list->stage = LISTING_CAME;
        }
        return false;
    }
    if (list->stage == LISTING_CAME && sandbox->stops.has_listing && tracked->listed_at)
        listing_expire(tracked);
    int64_t since = earliest_in_doubt(tracked);
    sandbox->stops.is_uncertain = since && (!sandbox->stops.has_listing || has_orphan_since(tracked, since));
    return true;
}

static bool conclude_pid_list(struct barrier *list)
{
    struct worker_sandbox *sandbox = barrier_sandbox(list);
    struct message end = MESSAGE(TO_SUPERVISOR_COUNTED, list->token, list->client);
    const struct call *call;
    if (sandbox) {
        worker_sandbox_enter(sandbox);
        bool is_ready = consult_listing(list, sandbox);
        worker_sandbox_leave(sandbox);
        if (!is_ready)
            return false;
        name_victims(list, sandbox);
        sandbox->stops.listed = sandbox->stops.asked;
    }
    for (size_t i = 0; sandbox && (call = sandbox_call_at(&sandbox->piped.tracked, i)); i++)
        if (call->state == CALL_STOPPING && call->charges & CHARGE_UNTRACKED)
            end.text = STR("untracked");
    channel_send(list->worker->channel, &end);
    return true;
}

void stops_handle_pid_list(struct worker_sandbox *sandbox, struct message *message, json_t *request)
{
    struct barrier *list;
    TAILQ_FOREACH (list, &sandbox->worker->barriers, link) /* the supervisor repeats its question */
        if (list->conclude == conclude_pid_list && list->client == message->number)
            return;
    if (!(list = barrier_new(sandbox->worker, message, request)))
        return;
    barrier_await_sandbox(list, sandbox);
    barrier_start(list, conclude_pid_list);
}

bool stops_are_owed(const struct worker_sandbox *sandbox)
{
    const struct group *group;
    const struct call *call;
    for (size_t i = 0; (call = sandbox_call_at(&sandbox->piped.tracked, i)); i++)
        if (call->state == CALL_STOPPING && call->stop_cause == STOP_BY_RULE)
            return true;
    MAP_FOREACH (group, &sandbox->piped.tracked.groups)
        if (group->flags & GROUP_TARGETED)
            return true;
    return false;
}

/* With a whole journal, the call is stopping or stopped already. */
bool stops_inherit(struct worker_sandbox *sandbox, const json_t *alert)
{
    const struct group *group = group_find(
        &sandbox->piped.tracked, (int32_t)json_int_at(json_array_get(json_at(alert, "ancestry"), 0), "pid"));
    struct call *call = group ? group->process->call : NULL;
    if (sandbox->past != PAST_LOST)
        return true;
    if (!call || !str_is(json_str_at(alert, "call"), call->id))
        return false;
    call_advance(call, (struct call_change){.input = CALL_STOP_BEGINS, .cause = STOP_BY_RULE});
    return true;
}

bool stops_settle(struct worker_sandbox *sandbox, struct outcome *outcome, stop_listener *listener)
{
    struct sandbox *tracked = &sandbox->piped.tracked;
    bool sandbox_lives = str_is(str_of(outcome->method), "signal");
    struct group *group;
    struct call *call;
    sandbox->stops.is_retry = !sandbox->stops.is_retry && str_is(str_of(outcome->detail), NO_PID_LIST);
    if (sandbox->stops.is_retry ||
        (outcome->status == STATUS_DONE && sandbox_lives && sandbox->stops.listed != sandbox->stops.asked))
        return false;
    if (outcome->status == STATUS_DONE && sandbox_lives && sandbox->stops.is_uncertain) {
        outcome->status = STATUS_FAILED;
        str_copy(outcome->detail, sizeof outcome->detail, STR(UNCERTAIN));
    }
    bool has_worked = outcome->status == STATUS_DONE || outcome->status == STATUS_GONE;
    for (size_t i = 0; (call = sandbox_call_at(tracked, i)); i++) {
        /* Audit mode and the limits apply only to rules. */
        if (call->state != CALL_STOPPING ||
            (outcome->status == STATUS_AUDIT && call->stop_cause != STOP_BY_RULE))
            continue;
        if (call->stop_cause != STOP_BY_RULE)
            listener(sandbox, call, outcome);
        call_advance(call, (struct call_change){.input = has_worked ? CALL_STOP_SUCCEEDS : CALL_STOP_FAILS,
                                                .time = tracked->now});
    }
    MAP_FOREACH (group, &tracked->groups)
        group_set_flags(tracked, group, 0, GROUP_TARGETED);
    return true;
}
