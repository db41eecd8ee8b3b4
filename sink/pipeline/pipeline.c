#include "pipeline/pipeline.h"

#include "secrets/copies.h"
#include "secrets/taint.h"
#include "track/declared.h"
#include "track/pairing.h"

#define REPLAY_TICK (250 * MILLISECOND)
/* The year 2116: far enough, and safe to add durations to. */
#define LATEST_TIME (INT64_MAX / 2)

_Static_assert(GAP_CAUSE_COUNT <= COUNTERS_KINDS && PRIORITY_COUNT <= COUNTERS_KINDS,
               "the counters must have room for each kind");

static void describe_policy(struct pipeline_sandbox *piped, struct sandbox *sandbox)
{
    CLEANUP(buf_done) struct buf match = {0};
    const struct policy *policy = piped->choice.policy;
    json_decref(sandbox->policy);
    if (policy)
        selector_describe(&policy->selector, &match);
    sandbox->policy = json_object();
    json_put(sandbox->policy, "name", json_text(str_of(policy ? policy->name : NULL)));
    json_put(sandbox->policy, "match", policy ? json_text(buf_str(&match)) : NULL);
}

/* In a backtest, `sandbox` is the store's and not the one that is piped. */
static const struct policy *choose_policy(struct pipeline_sandbox *piped, struct sandbox *sandbox,
                                          const struct container *container)
{
    struct workload *workload = container ? container->workload : piped->choice.workload;
    if (piped->choice.generation == piped->pipeline->generation && piped->choice.workload == workload &&
        piped->choice.pod == sandbox->workload)
        return piped->choice.policy;
    const struct policy *before = piped->choice.policy;
    bool is_stale = piped->choice.generation != piped->pipeline->generation;
    piped->tracked.reserved = &piped->pipeline->rulebook->rules->reserved; /* the last may have been freed */
    workload_ref(workload);
    workload_unref(piped->choice.workload);
    workload_unref(piped->choice.pod);
    piped->choice.workload = workload;
    piped->choice.pod = workload_ref(sandbox->workload);
    piped->choice.generation = piped->pipeline->generation;
    piped->choice.policy =
        policy_select(piped->pipeline->rulebook->rules, workload ? workload : sandbox_root_workload(sandbox),
                      sandbox_root_workload(sandbox));
    buf_clear(&piped->doubt.rivals);
    if (piped->holdings.can_ask)
        policy_add_rivals(piped->pipeline->rulebook->rules, piped->choice.policy,
                          workload ? workload : sandbox_root_workload(sandbox),
                          sandbox_root_workload(sandbox), &piped->doubt.rivals);
    if (is_stale || piped->choice.policy != before) {
        describe_policy(piped, sandbox);
        piped->recorder.changed |= piped->choice.policy || before;
    }
    return piped->choice.policy;
}

const struct policy *pipeline_sandbox_policy(struct pipeline_sandbox *piped)
{
    bool is_current = piped->choice.generation == piped->pipeline->generation;
    return is_current ? piped->choice.policy
                      : choose_policy(piped, &piped->tracked, piped->tracked.last_container);
}

static void turn_to(struct pipeline_sandbox *piped, struct sandbox *sandbox,
                    const struct container *container)
{
    sandbox->reserved =
        policy_reserved(piped->pipeline->rulebook->rules, choose_policy(piped, sandbox, container));
}

void pipeline_sandbox_turn_to(struct pipeline_sandbox *piped, const struct container *container)
{
    turn_to(piped, &piped->tracked, container);
}

enum audit pipeline_sandbox_audits(struct pipeline_sandbox *piped)
{
    const struct policy *policy = pipeline_sandbox_policy(piped);
    enum audit of_host = piped->pipeline->rulebook->config.audit;
    if (of_host == AUDIT_ALL || !policy || !policy->audit)
        return of_host;
    return doubt_allows_full_audit(&piped->doubt) ? policy->audit : AUDIT_ACTIONS;
}

struct privacy pipeline_sandbox_privacy(struct pipeline_sandbox *piped)
{
    struct privacy privacy = piped->pipeline->rulebook->privacy;
    privacy.holdings = &piped->holdings;
    return privacy;
}

void pipeline_sandbox_promote(struct pipeline_sandbox *piped, const struct match *repeat)
{
    struct firing *firing = map_get(&piped->detection.firings, repeat->firing);
    counter_add(&piped->pipeline->counters->alerts[alert_priority(repeat->alert)], 1);
    if (!firing)
        return;
    if (firing->count - 1 > firing->stored_count)
        recorder_alert_count(&piped->recorder, firing->uuid, firing->count - 1);
    str_copy(firing->uuid, sizeof firing->uuid, json_str_at(repeat->alert, "uuid"));
    firing->count = firing->stored_count = 1;
}

static bool is_unannounced_exec(const struct event *event)
{
    const struct process *process = event->process;
    return !process->ppid && process->container->first_pid && process->pid != process->container->first_pid &&
           process->started > event->sandbox->last_missed + CLOCK_SLACK;
}

static void count_event(struct counters *counters, const struct event *event)
{
    if (event->type == EVT_GAP && event->args[0] >= 0 && event->args[0] < GAP_CAUSE_COUNT) {
        counter_add(&counters->gaps[event->args[0]], 1);
        if (event->args[0] == GAP_UNKNOWN_PROCESS && event->process && is_unannounced_exec(event))
            counter_add(&counters->unannounced_execs, 1);
        counter_add(&counters->dropped, event->args[0] == GAP_DROPPED ? event->args[1] : 0);
    } else if (event->type == EVT_VIOLATION && event->args[0] >= 0 && event->args[0] < VIOLATION_COUNT) {
        counter_add(&counters->violations[event->args[0]], event->args[1]);
    }
}

static void observe_secrets(struct pipeline_sandbox *piped, struct event *event)
{
    struct sandbox *sandbox = event->sandbox;
    piped->file = sandbox->holdings ? holdings_observe(sandbox->holdings, event) : NULL;
    if (!event->process)
        return;
    if (event_call(event) || sandbox->copies.count || sandbox->may_have_tainted)
        copies_observe(event);
    if (sandbox->may_have_tainted)
        taint_observe(event);
}

/* A file that is listed under another of its names is judged under that too. */
static bool detect(struct pipeline_sandbox *piped, struct event *event)
{
    const struct ruleset *rules = piped->pipeline->rulebook->rules;
    struct detector *detector = &piped->pipeline->detector;
    bool alerted = detect_event(detector, rules, piped->choice.policy, &piped->detection, event, piped);
    if (!piped->file || !(event->traits & EVENT_READS_FILE))
        return alerted;
    for (struct str rest = buf_str(&piped->file->aliases); str_split(&rest, '\0', &event->listed_path);)
        alerted |= detect_event(detector, rules, piped->choice.policy, &piped->detection, event, piped);
    event->listed_path = STR_NONE;
    return alerted;
}

/* A container in audit must not release what another has done. */
static void note_audit(struct pipeline_sandbox *piped, const struct event *event)
{
    bool is_audited = piped->choice.policy && piped->choice.policy->audit == AUDIT_ALL &&
                      doubt_allows_full_audit(&piped->doubt);
    struct call *call = event_call(event), *whole = piped->tracked.whole;
    if (call)
        call_set_audited(call,
                         is_audited && (!call->is_declared || call->is_audited || call_awaits_pid(call)));
    if (whole)
        call_set_audited(whole, is_audited && (whole->is_audited || !whole->findings));
}

static void on_event(void *context, struct event *event)
{
    struct pipeline_sandbox *piped = context;
    struct pipeline *pipeline = piped->pipeline;
    turn_to(piped, event->sandbox, event->process ? event->process->container : NULL);
    if (event->sandbox->declared.len)
        declared_attribute(event);
    observe_secrets(piped, event);
    if (pipeline->on_event)
        pipeline->on_event(piped, event);
    if (event->type != EVT_SCREEN) /* whose policy is only that of the container that spoke last */
        note_audit(piped, event);
    bool alerted = detect(piped, event);
    if (piped->doubt.rivals.len)
        doubt_weigh_rivals(piped, event);
    struct privacy privacy = pipeline_sandbox_privacy(piped);
    enum disposition disposition = recorder_add(&piped->recorder, event, alerted, &privacy);
    if (!event_type_is_ours(event->type))
        piped->disposition = MAX(piped->disposition, disposition);
    else
        count_event(pipeline->counters, event);
    if (alerted)
        matches_pass_on(piped);
    detect_follow_up(&pipeline->detector, &piped->detection, event);
}

static void on_forget(void *piped, const struct process *process)
{
    recorder_forget(&((struct pipeline_sandbox *)piped)->recorder, process);
}

void pipeline_use(struct pipeline *pipeline, const struct rulebook *rulebook)
{
    pipeline->rulebook = rulebook;
    pipeline->generation++;
    (void)config_read_resolvers(&rulebook->config, &pipeline->resolvers,
                                &(struct error){0}); /* the daemon has checked them */
    pipeline->detector.judges.profiles = &rulebook->profiles;
    pipeline->detector.acts_on_anomalies = rules_act_on_anomalies(rulebook->rules);
    pipeline->detector.on_match = matches_note;
    pipeline->packet_memory.limit = POINT_MEMORY_LIMIT;
}

void pipeline_done(struct pipeline *pipeline)
{
    shortlists_done(&pipeline->detector.shortlists);
    arena_done(&pipeline->detector.scratch);
    arena_done(&pipeline->packet_memory);
    buf_done(&pipeline->matches);
    buf_done(&pipeline->detector.marking);
}

void pipeline_sandbox_init(struct pipeline_sandbox *piped, struct pipeline *pipeline, int64_t token)
{
    *piped = (struct pipeline_sandbox){.pipeline = pipeline};
    sandbox_init(&piped->tracked, on_event, piped);
    holdings_init(&piped->holdings, &piped->tracked);
    piped->tracked.on_forget = on_forget;
    piped->tracked.reserved = pipeline->rulebook ? &pipeline->rulebook->rules->reserved : NULL;
    piped->tracked.network.resolvers = &pipeline->resolvers;
    recorder_init(&piped->recorder, pipeline->store, pipeline->counters, &piped->tracked, token);
}

void pipeline_sandbox_begin(struct pipeline_sandbox *piped, int64_t time)
{
    piped->tracked.now = MAX(piped->tracked.now, time);
    if (piped->begun)
        return;
    piped->begun = true;
    piped->tracked.started = piped->tracked.now;
    sandbox_emit(&piped->tracked, &(struct event){.type = EVT_SANDBOX_START});
}

static void count_packet(struct pipeline_sandbox *piped, enum disposition disposition)
{
    piped->recorder.dispositions[disposition]++;
    piped->recorder.changed = true;
}

static void reject(struct pipeline_sandbox *piped, enum violation kind, int64_t arrival)
{
    pipeline_sandbox_begin(piped, arrival - CLOCK_SLACK / 100);
    count_packet(piped, PACKET_REJECTED);
    counter_add(&piped->pipeline->counters->rejected, 1);
    sandbox_violation(&piped->tracked, kind);
}

static int64_t time_of(const struct point *point, int64_t arrival)
{
    if (!arrival)
        return MIN(point->time, LATEST_TIME);
    return point->time ? MAX(MIN(point->time, arrival), arrival - CLOCK_SLACK) : arrival;
}

void pipeline_sandbox_step_clock(struct pipeline_sandbox *piped, int64_t step)
{
    recorder_flush(&piped->recorder); /* a chunk's events must be in order of time */
    sandbox_step_clock(&piped->tracked, step);
}

enum track_want pipeline_sandbox_packet(struct pipeline_sandbox *piped, struct str packet, int64_t arrival)
{
    struct pipeline *pipeline = piped->pipeline;
    struct sandbox *sandbox = &piped->tracked;
    struct point point;
    arena_reset(&pipeline->packet_memory);
    if (!packet.ptr || point_decode(packet, &pipeline->packet_memory, &sandbox->arch, &point) < 0) {
        reject(piped, packet.ptr ? VIOLATION_MALFORMED : VIOLATION_OVERSIZED, arrival);
        return WANT_NOTHING;
    }
    int64_t time = time_of(&point, arrival), step = arrival ? 0 : sandbox_guess_step(sandbox, time);
    if (step)
        pipeline_sandbox_step_clock(piped, step);
    if (!arrival && time / REPLAY_TICK > sandbox->now / REPLAY_TICK && piped->begun)
        track_tick(sandbox, time);
    if (!piped->begun)
        pipeline_sandbox_begin(piped, time);
    if (piped->choice.generation != pipeline->generation)
        sandbox->reserved = &pipeline->rulebook->rules->reserved;
    sandbox->keeps_environment = pipeline->rulebook->rules->needs.environment;
    if (pairing_holds_back(sandbox, &point))
        return WANT_CALL;
    enum track_want want = piped->asks_questions ? track_wants(sandbox, &point) : WANT_NOTHING;
    if (want != WANT_NOTHING) {
        piped->wanted_container = str_head(point.container, CONTAINER_ID_LIMIT);
        return want;
    }
    if (point.type == EVT_CONNECT && !point.is_exit && pipeline->before_connect)
        pipeline->before_connect(piped);
    piped->disposition = PACKET_CONSUMED;
    track_point(sandbox, &point, time);
    count_packet(piped, piped->disposition);
    return WANT_NOTHING;
}

static void save(struct pipeline_sandbox *piped)
{
    struct firing *firing;
    if (piped->has_repeats)
        MAP_FOREACH (firing, &piped->detection.firings)
            if (firing->count > firing->stored_count)
                recorder_alert_count(&piped->recorder, firing->uuid, firing->stored_count = firing->count);
    piped->has_repeats = false;
    recorder_flush(&piped->recorder);
}

void pipeline_sandbox_tick(struct pipeline_sandbox *piped, int64_t time)
{
    /* Points that are on their way were stamped a moment ago, and must keep their times. */
    track_tick(&piped->tracked, time - CLOCK_SLACK);
    save(piped);
}

void pipeline_sandbox_end(struct pipeline_sandbox *piped, int64_t time)
{
    pipeline_sandbox_begin(piped, time);
    costs_settle(&piped->tracked, &piped->deferred_costs);
    track_finish(&piped->tracked);
    pairing_end_all(&piped->tracked);
    piped->recorder.ended = MAX(piped->tracked.now, 1);
    sandbox_emit(&piped->tracked, &(struct event){.type = EVT_SANDBOX_END});
}

void pipeline_sandbox_done(struct pipeline_sandbox *piped)
{
    if (!piped->pipeline)
        return;
    costs_settle(&piped->tracked, &piped->deferred_costs);
    save(piped);
    recorder_done(&piped->recorder);
    detection_done(&piped->detection);
    doubt_done(&piped->doubt);
    workload_unref(piped->choice.workload);
    workload_unref(piped->choice.pod);
    holdings_done(&piped->holdings);
    sandbox_done(&piped->tracked);
}
