#include "worker/calls/steps.h"

#include "track/groups.h"
#include "track/pairing.h"
#include "worker/calls/admitting.h"
#include "worker/calls/barrier.h"
#include "worker/calls/probes.h"
#include "worker/calls/recent.h"
#include "worker/calls/stops.h"
#include "worker/clock.h"
#include "worker/sandboxes/facts.h"
#include "worker/sandboxes/reader.h"

/* The result lies in `room`. */
static struct str_list list_of(const json_t *array, struct buf *room)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        struct str item = str_or(json_str(json_array_get(array, i)), STR(""));
        BUF_PUSH(room, item);
    }
    return (struct str_list){.items = BUF_ITEMS(room, struct str), .count = BUF_COUNT(room, struct str)};
}

/* Its variables come first, so that their values are hidden in what is kept of its arguments. */
static void take_input(struct worker_sandbox *sandbox, struct call *call, const struct point *start)
{
    CLEANUP(buf_done) struct buf cmdline = {0};
    const struct process *first = pairing_first_process(&sandbox->piped.tracked, call);
    struct privacy privacy = pipeline_sandbox_privacy(&sandbox->piped);
    pipeline_sandbox_turn_to(&sandbox->piped, first->container);
    for (size_t i = 0; i < start->env.count; i++)
        holdings_take_variable(&sandbox->piped.holdings, start->container, start->env.items[i]);
    surveys_advance(sandbox);
    for (size_t i = 0; i < start->argv.count; i++)
        admitting_check_input(sandbox, call, start->argv.items[i]);
    privacy_mask_part(&privacy, first->program, first->program->cmdline, &cmdline);
    call_set_input(call, json_text(buf_str(&cmdline)), privacy_mask_arguments(&privacy, start->argv));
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
    CLEANUP(call_unrefp)
    struct call *call =
        call_new(json_str_at(request, "id"),
                 &(struct call){.key = json_int_at(request, "key"),
                                .labels = json_at(request, "labels"),
                                .container = json_at(request, "container"),
                                .charges = probes_include(sandbox, request) ? CHARGE_PROBE : 0,
                                .started = tracked->now});
    tracked->keeps_environment = rulebook->rules->needs.environment;
    if (!sandbox->reader && BUF_COUNT(&tracked->calls, struct call *) >= SANDBOX_CALL_LIMIT / 2)
        forget_call(tracked, sandbox_call_at(tracked, 0));
    if (!call || !call->id[0] || BUF_COUNT(&tracked->calls, struct call *) >= SANDBOX_CALL_LIMIT ||
        pairing_announce(tracked, call, &start) < 0)
        return NULL;
    take_input(sandbox, call, &start);
    if (admitting_add(sandbox, call) == 0)
        return call;
    pairing_abandon(tracked, call, CALL_NEVER_STARTS);
    return NULL;
}

static json_t *announce(struct worker_sandbox *sandbox, const json_t *request)
{
    CLEANUP(buf_done) struct buf args = {0};
    struct call *call = recent_find(sandbox, json_int_at(request, "key"));
    if (!call && (call = add_call(sandbox, request))) {
        sandbox->announcing = true;
        pairing_emit_exec(&sandbox->piped.tracked, call, list_of(json_at(request, "args"), &args));

        sandbox->announcing = false;
    }
    if (!call)
        return json_pack("{ss}", "error", "the sandbox has too many calls under way");
    if (!admitting_refuses(sandbox, call))
        return json_object();
    pairing_abandon(&sandbox->piped.tracked, call, CALL_IS_REFUSED);
    return admitting_refusal(sandbox, call);
}

/* The call may be unknown, if a worker has lost it. It is too late to refuse it then. */
static void pair(struct worker_sandbox *sandbox, const json_t *request, bool may_be_lost)
{
    struct sandbox *tracked = &sandbox->piped.tracked;
    int32_t pid = (int32_t)json_int_at(request, "pid");
    struct call *known = recent_find(sandbox, json_int_at(request, "key")), *call = known;
    if (!known && may_be_lost && pid > 0 && (call = add_call(sandbox, request))) {
        call_advance(call, (struct call_change){.input = CALL_IS_LATE});
        call_charge_gap(call, GAP_WORKER_RESTART);
    }
    if (!call || !call_awaits_pid(call) || pid <= 0)
        return;
    recorder_set_pid(&sandbox->piped.recorder, pairing_first_process(tracked, call), pid);
    pairing_started(tracked, call, pid);
    const struct group *group = known ? NULL : group_find(tracked, pid);
    if (group)
        sandbox_emit(tracked, &(struct event){.type = EVT_EXECVE, .process = group->process, .tid = pid});
    doubt_settle(&sandbox->piped);
}

static json_t *abandon(struct worker_sandbox *sandbox, const json_t *request)
{
    struct call *call = recent_find(sandbox, json_int_at(request, "key"));
    if (call)
        pairing_abandon(&sandbox->piped.tracked, call, CALL_NEVER_STARTS);
    return json_object();
}

/* NULL while there is no answer yet. */
static json_t *answer_step(struct barrier *barrier, struct worker_sandbox *sandbox)
{
    int64_t step = json_int_at(barrier->request, "step");
    if (step == STEP_ANNOUNCE)
        return announce(sandbox, barrier->request);
    JSON_AUTO json_t *answer = abandon(sandbox, barrier->request);
    return step == STEP_STOP ? stops_answer_caller(barrier, sandbox) : STEAL(answer);
}

static bool conclude_step(struct barrier *barrier)
{
    struct worker_sandbox *sandbox = barrier_sandbox(barrier);
    if (!sandbox) {
        barrier_answer(barrier, json_pack("{ss}", "error", SANDBOX_HAS_ENDED));
        return true;
    }
    worker_sandbox_enter(sandbox);
    json_t *answer = answer_step(barrier, sandbox);
    worker_sandbox_leave(sandbox); /* so that the journal has whatever the answer says */
    if (!answer)
        return false;
    barrier_answer(barrier, answer);
    recorder_flush(&sandbox->piped.recorder);
    return true;
}

void steps_handle(struct worker_sandbox *sandbox, struct message *message, json_t *request)
{
    int64_t step = json_int_at(request, "step");
    /* A lease can outlast its call, and the pid may be another's by then. */
    if (step == STEP_STARTED || step == STEP_STOP)
        pair(sandbox, request, step == STEP_STARTED || sandbox->past == PAST_LOST);
    if (step == STEP_STARTED) {
        journal_file_flush(&sandbox->journal, &sandbox->piped.tracked);
        channel_send_json(sandbox->worker->channel, MESSAGE(TO_SUPERVISOR_ANSWER, 0, message->number),
                          json_object());
        recorder_flush(&sandbox->piped.recorder);
    } else {
        /* Rules see a call after what came before it. And if one did start after all, its points are its gap.
         */
        struct call *call = recent_find(sandbox, json_int_at(request, "key"));
        struct barrier *barrier = barrier_new(sandbox->worker, message, request);
        if (!barrier)
            return;
        facts_need(sandbox, json_str_at(request, "container"));
        if (call && step != STEP_ANNOUNCE)
            call_advance(call, (struct call_change){.input = CALL_IS_LATE});
        barrier_await_sandbox(barrier, sandbox);
        barrier_start(barrier, conclude_step);
    }
    if (step != STEP_ANNOUNCE)
        reader_answered(sandbox, WANT_CALL, 0);
}
