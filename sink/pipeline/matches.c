/* What comes of a rule's match: its charge on a call, its alert, and the action that it asks for. */
#include "pipeline/pipeline.h"

#include "secrets/copies.h"

/* Counts it, and returns true if it is the cause of an action that is still to be taken. */
static bool count_repeat(struct pipeline_sandbox *piped, const struct firing *firing, enum action action,
                         int64_t time)
{
    struct pipeline *pipeline = piped->pipeline;
    piped->has_repeats = true;
    if (pipeline->on_repeat)
        pipeline->on_repeat(piped, firing->uuid, firing->count);
    return action != ACTION_ALERT && pipeline->wants_repeat && pipeline->wants_repeat(piped, action, time);
}

/* Makes the match an alert of its own, though its rule is in a cooldown. */
static void start_afresh(struct firing *firing)
{
    memcpy(firing->superseded_uuid, firing->uuid, UUID_SIZE);
    firing->superseded_count = firing->count - 1;
    uuid_generate(firing->uuid);
    firing->count = firing->stored_count = 1;
}

static unsigned flags_of(const struct event *event)
{
    const struct group *group = event->process ? group_find(event->sandbox, event->process->pid) : NULL;
    return group ? group->flags : 0;
}

/* Why the rule's action is not to be asked for at all; or an outcome with no status. */
static struct outcome objection_to(const struct rule *rule, const struct evaluation *evaluation)
{
    if (rule->action && rule->audit)
        return (struct outcome){.status = STATUS_AUDIT, .detail = "the rule has audit: true"};
    if (rule->action && flags_of(evaluation->event) & GROUP_HISTORY_LOST &&
        !condition_holds_whatever_was_lost(rule->steps[rule->step_count - 1].condition, evaluation))
        return (struct outcome){.status = STATUS_REFUSED,
                                .detail =
                                    "some of what the process did went unseen, and that might excuse it"};
    return (struct outcome){0};
}

/* Whether this offence is the first to earn its call, or its process, a stop. */
static bool earns_first_stop(const struct offence *offence, const struct event *event)
{
    const struct call *call = event_call(event);
    if (!actions[offence->action].on_call || !offence->is_enforced)
        return false;
    return call ? !call->stopped_by && call->state != CALL_STOPPING : !(flags_of(event) & GROUP_TARGETED);
}

/* What a rule's output says, after the time and the priority. */
static struct str message_of(const json_t *alert)
{
    struct str message = json_str_at(alert, "output"), word;
    str_split(&message, ' ', &word);
    str_split(&message, ' ', &word);
    return message;
}

void matches_note(void *context, const struct rule *rule, const struct evaluation *evaluation,
                  struct firing *firing)
{
    struct pipeline_sandbox *piped = context;
    struct pipeline *pipeline = piped->pipeline;
    const struct event *event = evaluation->event;
    struct call *call = event_call(event), *whole = piped->tracked.whole;
    struct outcome objection = objection_to(rule, evaluation);
    enum action earned = call_possible_action(rule->action, call, flags_of(event) & GROUP_ORIGIN_LOST);
    struct offence offence = {.rule = rule->name,
                              .description = rule->description,
                              .priority = rule->priority,
                              .action = objection.status ? ACTION_ALERT : earned,
                              .withholds = rule->withhold || objection.status == STATUS_REFUSED,
                              .is_enforced = !pipeline_sandbox_audits(piped)};
    bool is_first_stop = earns_first_stop(&offence, event);
    char uuid[UUID_SIZE];
    if (is_first_stop && firing->count > 1)
        start_afresh(firing);
    if (is_first_stop && !call)
        group_target_tree(event->sandbox, event->process);
    struct match match = {.action = offence.action, .is_repeat = firing->count > 1, .firing = firing->key};
    bool is_new_to_call = call && call_charge_offence(call, &offence);
    bool is_new_to_whole = whole && call_charge_offence(whole, &offence);
    bool is_passed_on = !match.is_repeat || count_repeat(piped, firing, match.action, event->time);
    if (call && rule->withhold)
        copies_note_offence(event, rule->taint);
    if (!is_passed_on && !is_new_to_call && !is_new_to_whole)
        return;
    if (match.is_repeat) {
        uuid_generate(uuid);
    } else {
        if (firing->superseded_count)
            recorder_alert_count(&piped->recorder, firing->superseded_uuid, firing->superseded_count);
        counter_add(&pipeline->counters->alerts[rule->priority], 1);
    }
    match.alert = alert_new(rule, evaluation, &pipeline->rulebook->privacy,
                            pipeline->rulebook->config.hostname, match.is_repeat ? uuid : firing->uuid);
    json_put(match.alert, "action.type", json_string(action_names[earned]));
    if (objection.status)
        alert_set_outcome(match.alert, &objection, 0);
    if (is_new_to_call)
        call_describe_offence(call, &offence, message_of(match.alert));
    if (is_new_to_whole)
        call_describe_offence(whole, &offence, message_of(match.alert));
    if (is_passed_on)
        BUF_PUSH(&pipeline->matches, match);
    if (!is_passed_on || pipeline->matches.failed)
        json_decref(match.alert);
}

void matches_pass_on(struct pipeline_sandbox *piped)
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
