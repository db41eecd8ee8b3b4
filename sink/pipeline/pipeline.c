#include "pipeline/pipeline.h"

#define REPLAY_TICK (250 * MILLISECOND)
/* The year 2116: far enough, and safe to add durations to. */
#define LATEST_TIME (INT64_MAX / 2)

_Static_assert(GAP_CAUSE_COUNT <= VITALS_KINDS && PRIORITY_COUNT <= VITALS_KINDS,
               "vitals must have room for each kind");

static void on_match(void *context, const struct rule *rule, const struct evaluation *evaluation,
                     struct firing *firing)
{
    struct pipeline_sandbox *piped = context;
    struct pipeline *pipeline = piped->pipeline;
    const struct rulebook *rulebook = pipeline->rulebook;
    struct match match = {.action = rule->action, .is_repeat = firing->count > 1, .rule = rule->name_key};
    char uuid[UUID_SIZE];
    if (match.is_repeat) {
        piped->has_repeats = true;
        if (pipeline->on_repeat)
            pipeline->on_repeat(piped, firing->uuid, firing->count);
        if (rule->action == ACTION_ALERT || !pipeline->wants_repeat ||
            !pipeline->wants_repeat(piped, rule->action, evaluation->event->time))
            return;
        uuid_generate(uuid);
    } else {
        if (firing->superseded_count)
            recorder_alert_count(&piped->recorder, firing->superseded_uuid, firing->superseded_count);
        counter_add(&pipeline->vitals->alerts[rule->priority], 1);
    }
    match.alert = alert_new(rule, evaluation, &rulebook->privacy, rulebook->config.hostname,
                            match.is_repeat ? uuid : firing->uuid);
    BUF_PUSH(&pipeline->matches, match);
    if (pipeline->matches.failed)
        json_decref(match.alert);
}

static void pass_on_matches(struct pipeline_sandbox *piped)
{
    struct pipeline *pipeline = piped->pipeline;
    for (size_t i = 0; i < BUF_COUNT(&pipeline->matches, struct match); i++) {
        struct match match = BUF_ITEMS(&pipeline->matches, struct match)[i];
        match.row = piped->recorder.last_row;
        if (match.is_repeat)
            pipeline->on_wanted_repeat(piped, match);
        else
            pipeline->on_alert(piped, match.alert, match.action);
    }
    buf_clear(&pipeline->matches);
}

void pipeline_sandbox_promote(struct pipeline_sandbox *piped, const struct match *repeat)
{
    struct firing *firing = map_get(&piped->detection.firings, repeat->rule);
    counter_add(&piped->pipeline->vitals->alerts[alert_priority(repeat->alert)], 1);
    if (!firing)
        return;
    if (firing->count - 1 > firing->stored_count)
        recorder_alert_count(&piped->recorder, firing->uuid, firing->count - 1);
    str_copy(firing->uuid, sizeof firing->uuid, json_str_at(repeat->alert, "uuid"));
    firing->count = firing->stored_count = 1;
}

static void count_event(struct vitals *vitals, const struct event *event)
{
    if (event->type == EVT_GAP && event->args[0] >= 0 && event->args[0] < GAP_CAUSE_COUNT) {
        counter_add(&vitals->gaps[event->args[0]], 1);
        counter_add(&vitals->dropped, event->args[0] == GAP_DROPPED ? event->args[1] : 0);
    } else if (event->type == EVT_VIOLATION && event->args[0] >= 0 && event->args[0] < VIOLATION_COUNT) {
        counter_add(&vitals->violations[event->args[0]], event->args[1]);
    }
}

static void on_event(void *context, struct event *event)
{
    struct pipeline_sandbox *piped = context;
    struct pipeline *pipeline = piped->pipeline;
    if (pipeline->on_event)
        pipeline->on_event(piped, event);
    bool alerted = detect_event(&pipeline->detector, &piped->detection, event, piped);
    enum fate fate = recorder_add(&piped->recorder, event, alerted, &pipeline->rulebook->privacy);
    if (!event_type_is_ours(event->type))
        piped->fate = MAX(piped->fate, fate);
    else
        count_event(pipeline->vitals, event);
    if (alerted)
        pass_on_matches(piped);
    detect_follow_up(&pipeline->detector, &piped->detection, event);
}

static void on_forget(void *piped, const struct process *process)
{
    recorder_forget(&((struct pipeline_sandbox *)piped)->recorder, process);
}

void pipeline_use(struct pipeline *pipeline, const struct rulebook *rulebook)
{
    pipeline->rulebook = rulebook;
    pipeline->detector.rules = rulebook->rules;
    pipeline->detector.profiles = &rulebook->profiles;
    pipeline->detector.on_match = on_match;
    pipeline->packet_memory.limit = POINT_MEMORY_LIMIT;
}

void pipeline_done(struct pipeline *pipeline)
{
    arena_done(&pipeline->detector.scratch);
    arena_done(&pipeline->packet_memory);
    buf_done(&pipeline->matches);
}

void pipeline_sandbox_init(struct pipeline_sandbox *piped, struct pipeline *pipeline, int64_t token)
{
    *piped = (struct pipeline_sandbox){.pipeline = pipeline};
    sandbox_init(&piped->tracked, on_event, piped);
    piped->tracked.on_forget = on_forget;
    recorder_init(&piped->recorder, pipeline->store, pipeline->vitals, &piped->tracked, token);
}

void pipeline_sandbox_begin(struct pipeline_sandbox *piped, int64_t time)
{
    piped->tracked.now = MAX(piped->tracked.now, time);
    if (piped->begun)
        return;
    piped->begun = true;
    sandbox_emit(&piped->tracked, &(struct event){.type = EVT_SANDBOX_START});
}

static void count_packet(struct pipeline_sandbox *piped, enum fate fate)
{
    piped->recorder.fates[fate]++;
    piped->recorder.changed = true;
}

static void reject(struct pipeline_sandbox *piped, enum violation kind, int64_t arrival)
{
    pipeline_sandbox_begin(piped, arrival - CLOCK_SLACK / 100);
    count_packet(piped, FATE_REJECTED);
    counter_add(&piped->pipeline->vitals->rejected, 1);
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
    sandbox->keeps_environment = pipeline->rulebook->rules->needs.environment;
    enum track_want want = piped->asks_questions ? track_wants(sandbox, &point) : WANT_NOTHING;
    if (want != WANT_NOTHING) {
        piped->wanted_container = str_head(point.container, CONTAINER_ID_LIMIT);
        return want;
    }
    piped->fate = FATE_CONSUMED;
    track_point(sandbox, &point, time);
    count_packet(piped, piped->fate);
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
    track_finish(&piped->tracked);
    piped->recorder.ended = MAX(piped->tracked.now, 1);
    sandbox_emit(&piped->tracked, &(struct event){.type = EVT_SANDBOX_END});
}

void pipeline_sandbox_done(struct pipeline_sandbox *piped)
{
    if (!piped->pipeline)
        return;
    save(piped);
    recorder_done(&piped->recorder);
    detection_done(&piped->detection);
    sandbox_done(&piped->tracked);
}
