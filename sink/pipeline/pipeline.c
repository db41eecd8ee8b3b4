#include "pipeline/pipeline.h"

#define REPLAY_TICK (250 * MILLISECOND)
/* The year 2116: far enough, and safe to add durations to. */
#define LATEST_TIME (INT64_MAX / 2)

_Static_assert(GAP_CAUSE_COUNT <= VITALS_KINDS && PRIORITY_COUNT <= VITALS_KINDS,
               "vitals must have room for each kind");

struct raised {
    json_t *alert;
    enum action action;
};

static void on_match(void *context, const struct rule *rule, const struct evaluation *evaluation,
                     struct firing *firing)
{
    struct feed *feed = context;
    struct pipeline *pipeline = feed->pipeline;
    const struct policy *policy = pipeline->policy;
    if (firing->count > 1) {
        feed->has_repeats = true;
        if (pipeline->on_repeat)
            pipeline->on_repeat(feed, firing->uuid, firing->count);
        return;
    }
    if (firing->superseded_count)
        recorder_alert_count(&feed->recorder, firing->superseded_uuid, firing->superseded_count);
    struct raised raised = {
        alert_new(rule, evaluation, &policy->privacy, policy->config.hostname, firing->uuid), rule->action};
    counter_add(&pipeline->vitals->alerts[rule->priority], 1);
    BUF_PUSH(&pipeline->raised, raised);
    if (pipeline->raised.failed)
        json_decref(raised.alert);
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
    struct feed *feed = context;
    struct pipeline *pipeline = feed->pipeline;
    if (pipeline->on_event)
        pipeline->on_event(feed, event);
    bool alerted = detect_event(&pipeline->detector, &feed->detection, event, feed);
    enum fate fate = recorder_add(&feed->recorder, event, alerted, &pipeline->policy->privacy);
    if (!event_type_is_ours(event->type))
        feed->fate = MAX(feed->fate, fate);
    else
        count_event(pipeline->vitals, event);
    if (alerted) {
        for (size_t i = 0; i < BUF_COUNT(&pipeline->raised, struct raised); i++) {
            struct raised *raised = &BUF_ITEMS(&pipeline->raised, struct raised)[i];
            pipeline->on_alert(feed, raised->alert, raised->action);
        }
        buf_clear(&pipeline->raised);
    }
    detect_follow_up(&pipeline->detector, &feed->detection, event);
}

static void on_forget(void *feed, const struct process *process)
{
    recorder_forget(&((struct feed *)feed)->recorder, process);
}

void pipeline_use(struct pipeline *pipeline, const struct policy *policy)
{
    pipeline->policy = policy;
    pipeline->detector.rules = policy->rules;
    pipeline->detector.profiles = &policy->profiles;
    pipeline->detector.on_match = on_match;
    pipeline->packet_memory.limit = POINT_MEMORY_LIMIT;
}

void pipeline_done(struct pipeline *pipeline)
{
    arena_done(&pipeline->detector.scratch);
    arena_done(&pipeline->packet_memory);
    buf_done(&pipeline->raised);
}

void feed_init(struct feed *feed, struct pipeline *pipeline, int64_t token)
{
    *feed = (struct feed){pipeline};
    sandbox_init(&feed->sandbox, on_event, feed);
    feed->sandbox.on_forget = on_forget;
    recorder_init(&feed->recorder, pipeline->store, pipeline->vitals, &feed->sandbox, token);
}

void feed_begin(struct feed *feed, int64_t time)
{
    feed->sandbox.now = MAX(feed->sandbox.now, time);
    if (feed->begun)
        return;
    feed->begun = true;
    sandbox_emit(&feed->sandbox, &(struct event){.type = EVT_SANDBOX_START});
}

static void count_packet(struct feed *feed, enum fate fate)
{
    feed->recorder.fates[fate]++;
    feed->recorder.changed = true;
}

static void reject(struct feed *feed, enum violation kind, int64_t arrival)
{
    feed_begin(feed, arrival - CLOCK_SLACK / 100);
    count_packet(feed, FATE_REJECTED);
    counter_add(&feed->pipeline->vitals->rejected, 1);
    sandbox_violation(&feed->sandbox, kind);
}

enum track_want feed_packet(struct feed *feed, struct str packet, int64_t arrival)
{
    struct pipeline *pipeline = feed->pipeline;
    struct sandbox *sandbox = &feed->sandbox;
    struct point point;
    arena_reset(&pipeline->packet_memory);
    if (!packet.ptr || point_decode(packet, &pipeline->packet_memory, &sandbox->arch, &point) < 0) {
        reject(feed, packet.ptr ? VIOLATION_MALFORMED : VIOLATION_OVERSIZED, arrival);
        return WANT_NOTHING;
    }
    int64_t time = !arrival      ? MIN(point.time, LATEST_TIME)
                   : !point.time ? arrival
                                 : MAX(MIN(point.time, arrival), arrival - CLOCK_SLACK);
    if (!arrival && time / REPLAY_TICK > sandbox->now / REPLAY_TICK && feed->begun)
        track_tick(sandbox, time);
    if (!feed->begun)
        feed_begin(feed, time);
    sandbox->keeps_environment = pipeline->policy->rules->needs.environment;
    enum track_want want = feed->asks_questions ? track_wants(sandbox, &point) : WANT_NOTHING;
    if (want != WANT_NOTHING) {
        feed->wanted_container = str_head(point.container, CONTAINER_ID_LIMIT);
        return want;
    }
    feed->fate = FATE_CONSUMED;
    track_point(sandbox, &point, time);
    count_packet(feed, feed->fate);
    return WANT_NOTHING;
}

static void save(struct feed *feed)
{
    struct firing *firing;
    if (feed->has_repeats)
        MAP_FOREACH (firing, &feed->detection.firings)
            if (firing->count > firing->stored_count)
                recorder_alert_count(&feed->recorder, firing->uuid, firing->stored_count = firing->count);
    feed->has_repeats = false;
    recorder_flush(&feed->recorder);
}

void feed_tick(struct feed *feed, int64_t time)
{
    /* Points that are on their way were stamped a moment ago, and must keep their times. */
    track_tick(&feed->sandbox, time - CLOCK_SLACK);
    save(feed);
}

void feed_end(struct feed *feed, int64_t time)
{
    feed_begin(feed, time);
    track_finish(&feed->sandbox);
    feed->recorder.ended = MAX(feed->sandbox.now, 1);
    sandbox_emit(&feed->sandbox, &(struct event){.type = EVT_SANDBOX_END});
}

void feed_done(struct feed *feed)
{
    if (!feed->pipeline)
        return;
    save(feed);
    recorder_done(&feed->recorder);
    detection_done(&feed->detection);
    sandbox_done(&feed->sandbox);
}
