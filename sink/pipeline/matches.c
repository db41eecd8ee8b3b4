/* What comes of a rule's match: its charge on a call, its alert, and the action that it asks for. */
#include "pipeline/pipeline.h"

#include "track/declared.h"
#include "track/groups.h"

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

/* Only a verified sandbox's are ever asked for. A pod's labels are its root container's. */
static bool lacks_facts(const struct event *event)
{
    const struct workload *own = sandbox_workload(event->sandbox,
                                                  event->process ? event->process->container : NULL),
                          *root = sandbox_root_workload(event->sandbox);
    return (event->sandbox->verified || own->facts) && !(own->described && root->described);
}

static unsigned flags_of(const struct event *event)
{
    const struct group *group = event->process ? group_find(event->sandbox, event->process->pid) : NULL;
    return group ? group->flags : 0;
}

struct outcome matches_objection(const struct rule *rule, const struct evaluation *evaluation,
                                 bool is_undecided)
{
    if (rule->action && rule->audit)
        return (struct outcome){.status = STATUS_AUDIT, .detail = "the rule has audit: true"};
    if (rule->action && is_undecided)
        return (struct outcome){.status = STATUS_REFUSED,
                                .detail = "part of the rule ran out of time, and that might excuse it"};
    if (rule->action && flags_of(evaluation->event) & GROUP_HISTORY_LOST &&
        !condition_holds_whatever_was_lost(rule->steps[rule->step_count - 1].condition, evaluation))
        return (struct outcome){.status = STATUS_REFUSED,
                                .detail =
                                    "some of what the process did went unseen, and that might excuse it"};
    if (rule->action && rule->flags & FIELD_FROM_ENGINE && lacks_facts(evaluation->event))
        return (struct outcome){.status = STATUS_REFUSED,
                                .detail = "its labels are not known yet, and they might excuse it"};
    return (struct outcome){0};
}

/* A declared call has no processes of its own to kill, so the offender and its descendants stand for it. */
static struct call *call_to_stop(const struct event *event)
{
    struct call *call = event_call(event);
    return call && call->is_declared && !call_awaits_pid(call) ? NULL : call;
}

enum action matches_possible_action(enum action action, const struct event *event)
{
    const struct process *process = event->process;
    bool can_stop_tree =
        process && !process_is_first(process) && (event_call(event) || flags_of(event) & GROUP_ORIGIN_LOST);
    return call_possible_action(action, call_to_stop(event), can_stop_tree);
}

/* Whether this offence is the first to earn its call, or its process, a stop. */
static bool earns_first_stop(const struct offence *offence, const struct event *event)
{
    const struct call *call = call_to_stop(event);
    if (!actions[offence->action].on_call || !offence->is_enforced)
        return false;
    return call ? !call->stopped_by && call->state != CALL_STOPPING : !(flags_of(event) & GROUP_TARGETED);
}

/* Leaves in `charged` the calls to which the rule is new. An exec that only hosts the offender lives on. */
static void charge_calls(const struct event *event, const struct offence *offence, struct charged *charged)
{
    struct offence without_action = *offence;
    size_t kept = 0;
    without_action.action = ACTION_ALERT;
    declared_find_charged(event->sandbox, event_call(event), event->process ? event->process->call : NULL,
                          charged);
    for (size_t i = 0; i < charged->count; i++) {
        struct call *call = charged->calls[i];
        bool is_host = call != event_call(event) && call->id[0] && !call->is_declared;
        if (call_charge_offence(call, is_host ? &without_action : offence))
            charged->calls[kept++] = call;
    }
    charged->count = kept;
}

enum withholding matches_charge_cost(struct pipeline_sandbox *piped, const struct rule *rule,
                                     const struct event *event, bool is_put_off)
{
    struct cost cost = {.rule = rule->name,
                        .withholding = is_put_off ? WITHHOLD_ALL : rule->withhold,
                        .taint = rule->withhold ? rule->taint : TAINT_NONE,
                        .is_about_file = rule->flags & FIELD_FILE_READ};
    return cost.withholding ? costs_charge(event, piped->file, &cost, &piped->deferred_costs)
                            : WITHHOLD_NOTHING;
}

static void hold_output(struct pipeline_sandbox *piped, const struct rule *rule, const struct event *event,
                        bool is_put_off, const char *uuid)
{
    enum output_status status = event->type == EVT_SCREEN ? OUTPUT_REDACTED : OUTPUT_RELEASED;
    if (matches_charge_cost(piped, rule, event, is_put_off) == WITHHOLD_ALL)
        status = OUTPUT_WITHHELD;
    if (event->type == EVT_SCREEN && event_call(event))
        call_note_redacting_rule(event_call(event), rule->name);
    if (status > OUTPUT_RELEASED && event_call(event) && piped->pipeline->on_held_output)
        piped->pipeline->on_held_output(piped, uuid, event_call(event), status);
}

/* What a rule's output says, after the time and the priority. */
static struct str message_of(const json_t *alert)
{
    struct str message = json_str_at(alert, "output"), word;
    str_split(&message, ' ', &word);
    str_split(&message, ' ', &word);
    return message;
}

json_t *matches_make_alert(struct pipeline_sandbox *piped, const struct rule *rule,
                           const struct evaluation *evaluation, const char *uuid)
{
    /* A tenant chooses its values, and must not hide its alerts' rule or its own name with one. */
    static const char *const sandboxes_own[] = {"output", "output_fields", "ancestry", "baseline",
                                                "call_labels"};
    struct privacy privacy = pipeline_sandbox_privacy(piped);
    json_t *alert = alert_new(rule, evaluation, &privacy, piped->pipeline->rulebook->config.hostname, uuid);
    for (size_t i = 0; i < COUNT(sandboxes_own); i++)
        holdings_hide_in_json(&piped->holdings, json_at(alert, sandboxes_own[i]));
    return alert;
}

void matches_note(void *context, const struct rule *rule, const struct evaluation *evaluation,
                  struct firing *firing)
{
    struct pipeline_sandbox *piped = context;
    struct pipeline *pipeline = piped->pipeline;
    const struct event *event = evaluation->event;
    struct outcome objection = matches_objection(rule, evaluation, pipeline->detector.is_undecided);
    enum action allowed =
        piped->doubt.rivals.len && !objection.status ? doubt_soften(piped, rule, evaluation) : rule->action;
    if (rule->action && !allowed)
        objection = (struct outcome){.status = STATUS_REFUSED,
                                     .detail = "its policy is not known yet, and might spare it"};
    enum action earned = matches_possible_action(allowed ? allowed : rule->action, event);
    struct offence offence = {.rule = rule->name,
                              .description = rule->description,
                              .priority = rule->priority,
                              .action = objection.status ? ACTION_ALERT : earned,
                              .may_withhold = rule->withhold || objection.status == STATUS_REFUSED,
                              .is_enforced = !pipeline_sandbox_audits(piped)};
    bool is_first_stop = earns_first_stop(&offence, event);
    struct charged charged;
    char uuid[UUID_SIZE];
    if (is_first_stop && firing->count > 1)
        start_afresh(firing);
    if (is_first_stop && !call_to_stop(event))
        group_target_tree(event->sandbox, event->process);
    struct match match = {.action = offence.action, .is_repeat = firing->count > 1, .firing = firing->key};
    charge_calls(event, &offence, &charged);
    bool is_passed_on = !match.is_repeat || count_repeat(piped, firing, match.action, event->time);
    if (!match.is_repeat && firing->superseded_count)
        recorder_alert_count(&piped->recorder, firing->superseded_uuid, firing->superseded_count);
    if (!match.is_repeat)
        counter_add(&pipeline->counters->alerts[rule->priority], 1);
    if (is_passed_on || charged.count) {
        uuid_generate(uuid);
        match.alert = matches_make_alert(piped, rule, evaluation, match.is_repeat ? uuid : firing->uuid);
        json_put(match.alert, "action.type", json_string(action_names[earned]));
        if (objection.status)
            alert_set_outcome(match.alert, &objection, 0);
    }
    for (size_t i = 0; i < charged.count; i++)
        call_describe_offence(charged.calls[i], &offence, message_of(match.alert));
    hold_output(piped, rule, event, objection.status == STATUS_REFUSED, firing->uuid);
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
