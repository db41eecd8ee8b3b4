#include "detect/detector.h"

#include <sodium.h>
#include <stdio.h>

#include "track/descriptors.h"
#include "track/marks.h"

#define EXPIRY_INTERVAL (10 * SECOND)
#define SCRATCH_KEPT (64 * KIB)

void uuid_generate(char uuid[static UUID_SIZE])
{
    uint16_t words[8];
    randombytes_buf(words, sizeof words);
    snprintf(uuid, UUID_SIZE, "%04x%04x-%04x-4%03x-%04x-%04x%04x%04x", words[0], words[1], words[2],
             words[3] & 0xfff, (words[4] & 0x3fff) | 0x8000, words[5], words[6], words[7]);
}

static bool spend_budget(struct firing *firing, int64_t now)
{
    const int64_t cost = SECOND / ALERTS_PER_SECOND;
    int64_t spent_until = MAX(firing->budget_spent_until, now) + cost;
    if (spent_until - now > ALERT_BURST * cost)
        return false;
    firing->budget_spent_until = spent_until;
    return true;
}

/* NULL if memory runs out. */
static struct firing *find_firing(struct detection *detection, uint64_t key)
{
    struct firing *firing = map_get_or_add(&detection->firings, key, sizeof *firing, SIZE_MAX);
    if (firing)
        firing->key = key;
    return firing;
}

static bool rule_acts_each_time(const struct rule *rule)
{
    return (rule->action || rule->withhold) && !rule->within;
}

static bool policy_acts_on_anomalies(const struct ruleset *rules, const struct policy *policy)
{
    struct trigger_walk walk = trigger_walk_of(rules, policy, EVT_ANOMALY);
    for (const struct rule *rule; trigger_walk_next(&walk, &rule);)
        if (rule_acts_each_time(rule))
            return true;
    return false;
}

bool rules_act_on_anomalies(const struct ruleset *rules)
{
    for (size_t i = 0; policy_at(rules, i); i++)
        if (policy_acts_on_anomalies(rules, policy_at(rules, i)))
            return true;
    return policy_acts_on_anomalies(rules, NULL);
}

/* All values draw on the rule's one budget, and once that is spent they share its one cooldown. */
static struct firing *firing_for(const struct detector *detector, struct detection *detection,
                                 const struct rule *rule, const struct evaluation *evaluation)
{
    int64_t now = evaluation->event->steady;
    struct firing *shared = find_firing(detection, rule->name_key);
    const struct event *event = evaluation->event;
    /* So that a repeat is counted on the alert for that very thing. */
    if (event->type == EVT_ANOMALY && event->args[3] && rule_acts_each_time(rule) && !rule->cooldown &&
        detection->firings.count < FIRING_LIMIT)
        return find_firing(detection, hash_join(rule->name_key, (uint64_t)event->args[3]));
    /* Each call has a cooldown of its own, and so its own evidence. */
    const struct call *call =
        rule->cooldown && event_call(event) && !call_is_probe(event_call(event)) ? event_call(event) : NULL;
    if (!shared || (!rule->cooldown_by.count && !call))
        return shared;
    uint64_t key = hash_join(hash_join(rule->name_key, call ? (uint64_t)call->key : 0),
                             hash_fields(&rule->cooldown_by, evaluation));
    struct firing *own = map_get(&detection->firings, key);
    if (own && now < own->quiet_until)
        return own;
    if ((!own && detection->firings.count >= FIRING_LIMIT) ||
        (detector->limits_alerts && !spend_budget(shared, now)))
        return shared;
    own = find_firing(detection, key);
    if (own)
        own->is_for_a_value = true;
    return own;
}

static bool discard_if_over(void *value, void *now)
{
    struct firing *firing = value;
    bool is_over = firing->is_for_a_value && firing->quiet_until < *(int64_t *)now &&
                   firing->count == firing->stored_count;
    if (is_over)
        free(firing);
    return is_over;
}

static void fire(struct detector *detector, struct detection *detection, const struct rule *rule,
                 const struct evaluation *evaluation, void *context)
{
    int64_t now = evaluation->event->steady;
    struct firing unremembered = {0}, *firing = firing_for(detector, detection, rule, evaluation);
    firing = firing ? firing : &unremembered;
    /* After a reload that changes a rule's action, its last alert no longer speaks for it. */
    bool is_like_last = firing->count && firing->action == rule->action;
    if (is_like_last && (now < firing->quiet_until || event_is_repeat(evaluation->event) ||
                         (detector->limits_alerts && !spend_budget(firing, now)))) {
        firing->count++;
    } else {
        memcpy(firing->superseded_uuid, firing->uuid, UUID_SIZE);
        firing->superseded_count = firing->count > firing->stored_count ? firing->count : 0;
        uuid_generate(firing->uuid);
        firing->count = firing->stored_count = 1;
        firing->quiet_until = now + rule->cooldown;
        firing->action = rule->action;
    }
    detector->on_match(context, rule, evaluation, firing);
}

static bool is_first_sight_of_file(const struct rule *rule, const struct event *event)
{
    if (!(event->traits & EVENT_READS_FILE) || !(rule->flags & FIELD_FILE_READ) || !event->file ||
        rule->step_count > 1)
        return true;
    return file_note_match(event->sandbox, event->file, rule->name_key);
}

/* A rule that lists what may be read holds for any other name, and so says nothing of this one. */
static bool is_for_listed_path(const struct trigger *trigger, const struct evaluation *evaluation)
{
    struct event unlisted = *evaluation->event;
    struct evaluation afresh = *evaluation;
    unlisted.listed_path = STR("/\n");
    afresh.event = &unlisted;
    afresh.memo = NULL;
    return trigger->rule->flags & FIELD_FILE_READ && !condition_holds(trigger->condition, &afresh);
}

static void change_marks(struct detector *detector, struct event *event)
{
    for (size_t i = 0; i < BUF_COUNT(&detector->marking, struct rule *); i++) {
        const struct rule *rule = BUF_ITEMS(&detector->marking, const struct rule *)[i];
        for (const struct mark_change *change = rule->marks; change < rule->marks + rule->mark_count;
             change++)
            event->traits |= marks_apply(event, change) ? EVENT_MARKS : 0;
    }
    buf_clear(&detector->marking);
}

static struct budget budget_for(const struct event *event)
{
    size_t bytes = 0;
    for (size_t i = 0; i < event->argv.count; i++)
        bytes += event->argv.items[i].len + 1;
    return (struct budget){.extra = (int64_t)(bytes / BUDGET_ARGUMENT_BYTES) * BUDGET_TIME};
}

bool detect_event(struct detector *detector, const struct ruleset *rules, const struct policy *policy,
                  struct detection *detection, struct event *event, void *context)
{
    struct trigger_walk walk = trigger_walk_of(rules, policy, event->type);
    bool alerted = false;
    struct memo memo = {0};
    struct evaluation evaluation = {.event = event,
                                    .scratch = &detector->scratch,
                                    .names = detector->names,
                                    .budget = &detector->budget,
                                    .memo = &memo};
    const struct rule *rule, *fired = NULL;
    detector->budget = budget_for(event);
    if (detector->scratch.total > SCRATCH_KEPT)
        arena_reset(&detector->scratch);
    struct shortlist shortlist = shortlist_for(&detector->shortlists, rules, policy, &evaluation);
    const struct trigger *trigger;
    for (size_t place = 0; !shortlist.is_empty && (trigger = trigger_walk_next(&walk, &rule)); place++) {
        if (shortlist_omits(&shortlist, place) || memo.results[trigger->guard] == MEMO_FAILS ||
            rule == fired || !trigger_suits(trigger, event) ||
            (event_is_repeat(event) && !rule_acts_each_time(rule)))
            continue;
        uint64_t refusals = detector->budget.refusals;
        if (detector->scratch.total > SCRATCH_KEPT)
            arena_reset(&detector->scratch);
        if (!condition_holds(trigger->condition, &evaluation) ||
            (event->listed_path.ptr && !is_for_listed_path(trigger, &evaluation)) ||
            !is_first_sight_of_file(rule, event))
            continue;
        /* A later action could rest on a count or a mark, and would not know of the doubt. */
        detector->is_undecided = detector->budget.refusals > refusals;
        if (rule->within && (detector->is_undecided ||
                             !windows_advance(&detection->windows, rule, trigger->step, &evaluation)))
            continue;
        if (rule->mark_count && !detector->is_undecided)
            BUF_PUSH(&detector->marking, rule);
        if (rule->alerts)
            fire(detector, detection, rule, &evaluation, context);
        else if (detector->on_quiet_match)
            detector->on_quiet_match(context, rule);
        alerted |= rule->alerts;
        detection->learner.is_suspect |= rule->alerts && (rule->priority <= PRIORITY_WARNING || rule->action);
        fired = rule;
    }
    detection->windows.evicted += detector->budget.refusals > 0;
    if (detector->marking.len)
        change_marks(detector, event);
    return alerted;
}

void detect_follow_up(struct detector *detector, struct detection *detection, const struct event *event)
{
    if (event->type == EVT_GAP)
        return;
    const struct profiles *profiles = detector->judges.profiles;
    if (profiles && profiles->count && !event_type_is_ours(event->type))
        profiles_check(profiles, &detection->conformance, event, detector->acts_on_anomalies);
    if (profiles && event->type != EVT_ANOMALY)
        learner_observe(&detection->learner, &detector->judges, event, detector->acts_on_anomalies);
    if (detection->windows.evicted || event->sandbox->marks.evicted) {
        int64_t evicted = (int64_t)(detection->windows.evicted + event->sandbox->marks.evicted);
        detection->windows.evicted = event->sandbox->marks.evicted = 0;
        sandbox_gap(event->sandbox, NULL, GAP_EVICTED, 0, evicted);
    }
    if (event->steady >= detection->next_expiry) {
        windows_expire(&detection->windows, event->steady);
        map_prune(&detection->firings, discard_if_over, &(int64_t){event->steady});
        detection->next_expiry = event->steady + EXPIRY_INTERVAL;
    }
}

void detection_done(struct detection *detection)
{
    windows_expire(&detection->windows, INT64_MAX);
    map_free_values(&detection->firings);
    conformance_done(&detection->conformance);
    learner_done(&detection->learner);
}
