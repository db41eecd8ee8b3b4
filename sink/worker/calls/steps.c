#include "worker/calls/steps.h"

#include "secrets/copies.h"
#include "track/groups.h"
#include "track/pairing.h"
#include "worker/calls/barrier.h"
#include "worker/calls/recent.h"
#include "worker/clock.h"
#include "worker/sandboxes/facts.h"
#include "worker/sandboxes/reader.h"

#define PIDS_PER_MESSAGE 8192

/* The result lies in `room`. */
static struct str_list list_of(const json_t *array, struct buf *room)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        struct str item = str_or(json_str(json_array_get(array, i)), STR(""));
        BUF_PUSH(room, item);
    }
    return (struct str_list){.items = BUF_ITEMS(room, struct str), .count = BUF_COUNT(room, struct str)};
}

static void describe(struct call *call, const json_t *request, const struct privacy *privacy)
{
    CLEANUP(buf_done) struct buf cmdline = {0};
    const struct program *program = call->first->program;
    privacy_mask_part(privacy, program, program->cmdline, &cmdline);
    call->key = json_int_at(request, "key");
    call->labels = json_incref(json_at(request, "labels"));
    call->container = json_incref(json_at(request, "container"));
    call->cmdline = json_text(buf_str(&cmdline));
}

/* Without a connection no exit is ever seen. */
static void forget_call(struct sandbox *tracked, const struct call *call)
{
    CLEANUP(buf_done) struct buf groups = {0};
    struct group *group;
    MAP_FOREACH (group, &tracked->groups)
        if (group->process->call == call)
            BUF_PUSH(&groups, group);
    for (size_t i = 0; i < BUF_COUNT(&groups, struct group *); i++)
        group_forget(tracked, BUF_ITEMS(&groups, struct group *)[i]);
}

/* NULL if there is no room. The worker keeps the reference. */
static struct call *add_call(struct worker_sandbox *sandbox, const json_t *request)
{
    CLEANUP(buf_done) struct buf args = {0}, env = {0};
    CLEANUP(call_unrefp) struct call *call = call_new(json_str_at(request, "id"));
    const struct rulebook *rulebook = sandbox->worker->pipeline.rulebook;
    struct sandbox *tracked = &sandbox->piped.tracked;
    struct point start = {.container = json_str_at(request, "container"),
                          .fd_path = json_str_at(request, "path"),
                          .path = json_str_at(request, "cwd"),
                          .uid = (uint32_t)json_int_at(request, "uid"),
                          .gid = (uint32_t)json_int_at(request, "gid"),
                          .args = {json_is_true(json_at(request, "terminal"))},
                          .argv = list_of(json_at(request, "args"), &args),
                          .env = list_of(json_at(request, "env"), &env)};
    pipeline_sandbox_begin(&sandbox->piped, worker_now(sandbox->worker));
    tracked->keeps_environment = rulebook->rules->needs.environment;
    if (!sandbox->reader && BUF_COUNT(&tracked->calls, struct call *) >= SANDBOX_CALL_LIMIT / 2)
        forget_call(tracked, sandbox_call_at(tracked, 0));
    if (!call || !call->id[0] || BUF_COUNT(&tracked->calls, struct call *) >= SANDBOX_CALL_LIMIT ||
        pairing_announce(tracked, call, &start) < 0)
        return NULL;
    describe(call, request, &rulebook->privacy);
    recorder_add_call(&sandbox->piped.recorder, call);
    if (recent_add(sandbox, call) < 0) {
        pairing_abandon(tracked, call);
        return NULL;
    }
    if (!sandbox->reader)
        call_note_gap(call, GAP_UNWATCHED);
    if (secrets_overflowed(tracked))
        call_note_gap(call, GAP_EVICTED);
    counter_add(&sandbox->worker->counters->calls, 1);
    return call;
}

static json_t *refusal_of(const struct call *call)
{
    CLEANUP(buf_done) struct buf text = {0};
    const json_t *match;
    size_t i;
    json_array_foreach (call->matches, i, match)
        if (!str_is(json_str_at(match, "action"), action_names[ACTION_ALERT])) {
            buf_separate(&text, "; ");
            buf_printf(&text, "rule %.*s: %.*s", STR_ARG(json_str_at(match, "rule")),
                       STR_ARG(json_str_at(match, "output")));
        }
    return json_pack("{so,si}", "refusal", json_text(buf_str(&text)), "exit_status",
                     call->stopped_by == ACTION_DENY ? EXIT_DENIED : EXIT_STOPPED);
}

static json_t *announce(struct worker_sandbox *sandbox, const json_t *request)
{
    CLEANUP(buf_done) struct buf args = {0};
    struct call *call = recent_find(sandbox, json_int_at(request, "key"));
    if (!call && (call = add_call(sandbox, request))) {
        sandbox->announcing = true;
        pairing_emit_exec(&sandbox->piped.tracked, call, list_of(json_at(request, "args"), &args));
        if (json_is_true(json_at(request, "args_are_cut")) && call->first)
            pairing_report_cut_args(&sandbox->piped.tracked, call);
        sandbox->announcing = false;
    }
    if (!call)
        return json_pack("{ss}", "error", "the sandbox has too many calls under way");
    if (!call->stopped_by || pipeline_sandbox_audits(&sandbox->piped))
        return json_object();
    call->stop_is_certain = true;
    if (call->state == CALL_ANNOUNCED)
        pairing_abandon(&sandbox->piped.tracked, call);
    return refusal_of(call);
}

/* The call may be unknown, if the worker that had it is gone. It is too late to refuse it then. */
static void pair(struct worker_sandbox *sandbox, const json_t *request)
{
    struct sandbox *tracked = &sandbox->piped.tracked;
    struct call *known = recent_find(sandbox, json_int_at(request, "key")),
                *call = known ? known : add_call(sandbox, request);
    int32_t pid = (int32_t)json_int_at(request, "pid");
    if (!call || call->state != CALL_ANNOUNCED || pid <= 0)
        return;
    if (!known) {
        call->overdue = true;
        call_note_gap(call, GAP_WORKER_RESTART);
    }
    recorder_set_pid(&sandbox->piped.recorder, call->first, pid);
    pairing_started(tracked, call, pid);
    const struct group *group = known ? NULL : group_find(tracked, pid);
    if (group)
        sandbox_emit(tracked, &(struct event){.type = EVT_EXECVE, .process = group->process, .tid = pid});
}

static bool conclude_step(struct barrier *barrier)
{
    struct worker_sandbox *sandbox = map_get(&barrier->worker->sandboxes, (uint64_t)barrier->token);
    if (!sandbox) {
        barrier_answer(barrier, json_pack("{ss}", "error", "the sandbox has ended"));
        return true;
    }
    struct call *call = recent_find(sandbox, json_int_at(barrier->request, "key"));
    bool is_announcement = json_int_at(barrier->request, "step") == STEP_ANNOUNCE;
    worker_sandbox_enter(sandbox);
    barrier_answer(barrier, is_announcement ? announce(sandbox, barrier->request) : json_object());
    if (!is_announcement && call && call->state == CALL_ANNOUNCED)
        pairing_abandon(&sandbox->piped.tracked, call);
    recorder_flush(&sandbox->piped.recorder);
    worker_sandbox_leave(sandbox);
    return true;
}

void calls_handle_step(struct worker_sandbox *sandbox, struct message *message, json_t *request)
{
    struct call *call = recent_find(sandbox, json_int_at(request, "key"));
    int64_t step = json_int_at(request, "step");
    if (step == STEP_STOP) { /* the supervisor answers, with the outcome */
        if (call && call_is_active(call)) {
            call->doomed = call->changed = true;
            call->stopped_by = call->stopped_by ? call->stopped_by : ACTION_KILL_CALL;
        }
        return;
    }
    if (step == STEP_STARTED) {
        pair(sandbox, request);
        channel_send_json(sandbox->worker->channel, MESSAGE(TO_SUPERVISOR_ANSWER, 0, message->number),
                          json_object());
        recorder_flush(&sandbox->piped.recorder);
    } else {
        /* Rules see a call after what came before it. And if one did start after all, its points are its gap.
         */
        struct barrier *barrier = barrier_new(sandbox->worker, message, request);
        if (!barrier)
            return;
        facts_need(sandbox, json_str_at(request, "container"));
        if (call && step == STEP_NEVER_STARTED)
            call->overdue = true;
        barrier_await_sandbox(barrier, sandbox);
        barrier_start(barrier, conclude_step);
    }
    if (step != STEP_ANNOUNCE)
        reader_answered(sandbox, WANT_CALL, 0);
}

static void send_victims(const struct barrier *pid_list, const struct call *call, struct buf *pids)
{
    CLEANUP(buf_done) struct buf text = {0};
    struct message message = MESSAGE(TO_SUPERVISOR_VICTIMS, pid_list->token, pid_list->client);
    buf_printf(&text, "%.*s%c", STR_ARG(json_str(call->container)), '\0');
    buf_add(&text, buf_str(pids));
    message.text = buf_str(&text);
    channel_send(pid_list->worker->channel, &message);
    buf_clear(pids);
}

/* Those named while the sandbox is frozen are signalled. Once that is so, one whose exit we may have missed
 * is not waited for. */
static void name_victims(const struct barrier *pid_list, struct worker_sandbox *sandbox, struct call *call)
{
    CLEANUP(buf_done) struct buf pids = {0};
    bool is_frozen = json_is_true(pid_list->request);
    struct group *group;
    MAP_FOREACH (group, &sandbox->piped.tracked.groups) {
        if (group->process->call != call || (!is_frozen && group->was_signalled && group->unsure))
            continue;
        group->was_signalled |= is_frozen;
        BUF_PUSH(&pids, group->process->pid);
        if (BUF_COUNT(&pids, int32_t) == PIDS_PER_MESSAGE)
            send_victims(pid_list, call, &pids);
    }
    send_victims(pid_list, call, &pids);
    if (is_frozen) {
        call->stopped_by = call->stopped_by ? call->stopped_by : ACTION_KILL_CALL;
        call->stop_is_certain = call->changed = true;
    }
    if (is_frozen && !sandbox->reader)
        forget_call(&sandbox->piped.tracked, call);
}

static bool conclude_pid_list(struct barrier *barrier)
{
    struct worker_sandbox *sandbox = map_get(&barrier->worker->sandboxes, (uint64_t)barrier->token);
    struct message end = MESSAGE(TO_SUPERVISOR_COUNTED, barrier->token, barrier->client);
    struct call *call;
    for (size_t i = 0; sandbox && (call = sandbox_call_at(&sandbox->piped.tracked, i)); i++) {
        if (call->doomed)
            name_victims(barrier, sandbox, call);
        if (call->doomed && call->has_strays)
            end.text = STR("strays");
    }
    channel_send(barrier->worker->channel, &end);
    return true;
}

void calls_handle_pid_list(struct worker_sandbox *sandbox, struct message *message, json_t *request)
{
    struct barrier *barrier = barrier_new(sandbox->worker, message, request);
    if (!barrier)
        return;
    barrier_await_sandbox(barrier, sandbox);
    barrier_start(barrier, conclude_pid_list);
}
