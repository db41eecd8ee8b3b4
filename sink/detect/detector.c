#include "detect/detector.h"

#include <sodium.h>
#include <stdio.h>

#include "track/descriptors.h"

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

static void fire(struct detector *detector, struct detection *detection, const struct rule *rule,
                 const struct evaluation *evaluation, void *context)
{
    int64_t now = evaluation->event->steady;
    struct firing unremembered = {0}, *firing = map_get(&detection->firings, rule->name_key);
    if (!firing) {
        firing = calloc(1, sizeof *firing);
        if (!firing || map_put(&detection->firings, rule->name_key, firing) < 0) {
            free(firing);
            firing = &unremembered;
        }
    }
    /* After a reload that changes a rule's action, its last alert no longer speaks for it. */
    bool is_like_last = firing->count && firing->action == rule->action;
    if (is_like_last &&
        (now < firing->quiet_until || (detector->limits_alerts && !spend_budget(firing, now)))) {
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

static bool is_its_turn(const struct trigger *trigger, const struct event *event)
{
    return (event->traits & (trigger->required_traits | trigger->excluded_traits)) ==
           trigger->required_traits;
}

static bool is_first_sight_of_file(const struct rule *rule, const struct event *event)
{
    if (!(event->traits & EVENT_READS_FILE) || !(rule->flags & FIELD_FILE_READ) || !event->file ||
        rule->step_count > 1)
        return true;
    return file_note_match(event->sandbox, event->file, rule->name_key);
}

bool detect_event(struct detector *detector, struct detection *detection, const struct event *event,
                  void *context)
{
    const struct buf *triggers = &detector->rules->triggers[event->type];
    const struct trigger *trigger = BUF_ITEMS(triggers, const struct trigger);
    struct evaluation evaluation = {.event = event,
                                    .scratch = &detector->scratch,
                                    .names = detector->names,
                                    .undecided = &detection->windows.evicted,
                                    .memo = &(struct memo){0}};
    const struct rule *fired = NULL;
    for (size_t left = BUF_COUNT(triggers, struct trigger); left; left--, trigger++) {
        const struct rule *rule = trigger->rule;
        if (rule == fired || !is_its_turn(trigger, event))
            continue;
        if (detector->scratch.total > SCRATCH_KEPT)
            arena_reset(&detector->scratch);
        if (!condition_holds(trigger->condition, &evaluation) || !is_first_sight_of_file(rule, event))
            continue;
        if (rule->within && !windows_advance(&detection->windows, rule, trigger->step, &evaluation))
            continue;
        fire(detector, detection, rule, &evaluation, context);
        fired = rule;
    }
    return fired != NULL;
}

void detect_follow_up(struct detector *detector, struct detection *detection, const struct event *event)
{
    if (event_type_is_ours(event->type))
        return;
    if (detector->profiles && detector->profiles->count)
        profiles_check(detector->profiles, &detection->conformance, event);
    if (detection->windows.evicted) {
        int64_t evicted = (int64_t)detection->windows.evicted;
        detection->windows.evicted = 0;
        sandbox_gap(event->sandbox, NULL, GAP_EVICTED, 0, evicted);
    }
    if (event->steady >= detection->next_expiry) {
        windows_expire(&detection->windows, event->steady);
        detection->next_expiry = event->steady + EXPIRY_INTERVAL;
    }
}

void detection_done(struct detection *detection)
{
    windows_expire(&detection->windows, INT64_MAX);
    map_free_values(&detection->firings);
    conformance_done(&detection->conformance);
}
