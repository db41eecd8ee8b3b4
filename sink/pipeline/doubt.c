/* While facts that choose a sandbox's policy are missing, several policies might apply. The mildest of their
 * actions is taken, and the strictest of their withholdings. What each would have done besides is owed, and
 * is done once the facts show which applies. */
#include "pipeline/pipeline.h"

#include "track/declared.h"
#include "track/groups.h"

#define OWED_LIMIT 1024

/* The gravest thing that one policy has had to leave undone in one container. */
struct owed {
    uint64_t container, policy;
    enum action action, earned; /* the rule's, and what that came to for its event */
    json_t *alert;
    struct call *call;
    int32_t pid;
    int64_t process_started;
};

static const struct policy *rival_at(const struct doubt *doubt, size_t i)
{
    return i < BUF_COUNT(&doubt->rivals, struct policy *)
               ? BUF_ITEMS(&doubt->rivals, const struct policy *)[i]
               : NULL;
}

static uint64_t key_of_policy(const struct policy *policy)
{
    return hash_text(str_of(policy ? policy->name : ""));
}

static enum action action_under(const struct policy *policy, const struct rule *rule)
{
    return (policy && policy->audit) || rule->audit || !rule->enabled ? ACTION_ALERT : rule->action;
}

static void owe(struct pipeline_sandbox *piped, const struct policy *policy, const struct rule *rule,
                const struct evaluation *evaluation)
{
    const struct process *process = evaluation->event->process;
    const struct container *container = process ? process->container : piped->tracked.last_container;
    enum action action = action_under(policy, rule);
    uint64_t place = hash_text(container ? container->id : STR(""));
    bool is_due = actions[action].harm > actions[piped->doubt.taken].harm &&
                  !matches_objection(rule, evaluation, false).status;
    struct owed *owed = is_due ? map_get_or_add(&piped->doubt.owed, hash_join(place, key_of_policy(policy)),
                                                sizeof *owed, OWED_LIMIT)
                               : NULL;
    char uuid[UUID_SIZE];
    if (!owed || actions[owed->action].harm >= actions[action].harm)
        return;
    uuid_generate(uuid);
    json_decref(owed->alert);
    call_unref(owed->call);
    *owed = (struct owed){.container = place,
                          .policy = key_of_policy(policy),
                          .action = action,
                          .earned = matches_possible_action(action, evaluation->event),
                          .alert = matches_make_alert(piped, rule, evaluation, uuid),
                          .call = call_ref(event_call(evaluation->event)),
                          .pid = process ? process->pid : 0,
                          .process_started = process ? process->started : 0};
}

/* NULL unless that one is sure to match too. */
static const struct rule *rivals_match(struct pipeline_sandbox *piped, const struct policy *rival,
                                       const struct rule *rule, const struct evaluation *evaluation)
{
    const struct ruleset *host = piped->pipeline->rulebook->rules;
    const struct rule *own = policy_rule(rival, &host->rules[rule->index]);
    struct evaluation afresh = *evaluation;
    afresh.memo = NULL;
    uint64_t refusals = afresh.budget->refusals;
    bool holds = own->enabled && condition_holds(own->steps[own->step_count - 1].condition, &afresh);
    return holds && afresh.budget->refusals == refusals ? own : NULL;
}

enum action doubt_soften(struct pipeline_sandbox *piped, const struct rule *rule,
                         const struct evaluation *evaluation)
{
    const struct policy *rival;
    enum action mildest = rule->action;
    for (size_t i = 0; (rival = rival_at(&piped->doubt, i)); i++) {
        const struct rule *own = rivals_match(piped, rival, rule, evaluation);
        enum action action = own ? action_under(rival, own) : ACTION_ALERT;
        mildest = actions[action].harm < actions[mildest].harm ? action : mildest;
    }
    if (!pipeline_sandbox_audits(piped) && actions[mildest].harm > actions[piped->doubt.taken].harm)
        piped->doubt.taken = mildest;
    owe(piped, piped->choice.policy, rule, evaluation);
    for (size_t i = 0; rule->within && (rival = rival_at(&piped->doubt, i)); i++) {
        const struct rule *own = rivals_match(piped, rival, rule, evaluation);
        if (own)
            owe(piped, rival, own, evaluation);
    }
    return mildest;
}

/* Counts and sequences are kept only for the chosen policy's rules. */
void doubt_weigh_rivals(struct pipeline_sandbox *piped, const struct event *event)
{
    struct detector *detector = &piped->pipeline->detector;
    struct evaluation evaluation = {
        .event = event, .scratch = &detector->scratch, .names = detector->names, .budget = &detector->budget};
    const struct policy *rival;
    for (size_t i = 0; (rival = rival_at(&piped->doubt, i)); i++) {
        struct trigger_walk walk = trigger_walk_of(piped->pipeline->rulebook->rules, rival, event->type);
        const struct rule *rule;
        for (const struct trigger *trigger;
             rival->audit != AUDIT_ALL && (trigger = trigger_walk_next(&walk, &rule));) {
            uint64_t refusals = detector->budget.refusals;
            if (rule->within || !(rule->action || rule->withhold) || !trigger_suits(trigger, event) ||
                !condition_holds(trigger->condition, &evaluation))
                continue;
            matches_charge_cost(piped, rule, event, action_under(rival, rule));
            if (detector->budget.refusals == refusals)
                owe(piped, rival, rule, &evaluation);
        }
        arena_reset(&detector->scratch);
    }
    piped->doubt.taken = ACTION_ALERT;
}

bool doubt_allows_full_audit(const struct doubt *doubt)
{
    for (size_t i = 0; rival_at(doubt, i); i++)
        if (rival_at(doubt, i)->audit != AUDIT_ALL)
            return false;
    return true;
}

/* Returns false if its target has ended meanwhile. */
static bool charge_owed(struct sandbox *sandbox, const struct owed *owed, enum action action)
{
    struct offence offence = {.rule = json_str_at(owed->alert, "rule").ptr,
                              .priority = alert_priority(owed->alert),
                              .action = action,
                              .is_enforced = true};
    struct group *group = group_find(sandbox, owed->pid);
    bool stops_exec = owed->call && !owed->call->is_declared && owed->call->live;
    if (action == ACTION_KILL_CALL && !stops_exec) {
        if (!group || group->process->started != owed->process_started)
            return false;
        group_target_tree(sandbox, group->process);
    }
    if (owed->call && call_is_active(owed->call) && call_charge_offence(owed->call, &offence))
        call_describe_offence(owed->call, &offence, json_str_at(owed->alert, "output"));
    return true;
}

static bool discard(void *value, void *context)
{
    struct owed *owed = value;
    json_decref(owed->alert);
    call_unref(owed->call);
    free(owed);
    return true;
}

static bool pay_if_settled(void *value, void *context)
{
    struct owed *owed = value;
    struct pipeline_sandbox *piped = context;
    const struct container *container = map_get(&piped->tracked.containers, owed->container);
    pipeline_sandbox_turn_to(piped, container);
    bool stops_call = actions[owed->earned].on_call;
    if (piped->doubt.rivals.len || (stops_call && owed->call && call_awaits_pid(owed->call)))
        return false;
    enum action action = stops_call ? ACTION_KILL_CALL : owed->earned; /* it is too late to deny */
    if (owed->alert && owed->policy == key_of_policy(piped->choice.policy) &&
        !pipeline_sandbox_audits(piped) && charge_owed(&piped->tracked, owed, action)) {
        alert_set_sandbox(owed->alert, &piped->tracked, container);
        json_put(owed->alert, "action.type", json_string(action_names[action]));
        counter_add(&piped->pipeline->counters->alerts[alert_priority(owed->alert)], 1);
        piped->pipeline->on_alert(piped, STEAL(owed->alert), action);
    }
    return discard(owed, NULL);
}

void doubt_settle(struct pipeline_sandbox *piped)
{
    map_prune(&piped->doubt.owed, pay_if_settled, piped);
}

void doubt_done(struct doubt *doubt)
{
    map_prune(&doubt->owed, discard, NULL);
    map_done(&doubt->owed);
    buf_done(&doubt->rivals);
}
