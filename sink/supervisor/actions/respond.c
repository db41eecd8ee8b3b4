#include "supervisor/actions/respond.h"

#include <stdio.h>

#include "base/pidfd.h"
#include "supervisor/actions/action.h"
#include "supervisor/sandboxes/registry.h"
#include "supervisor/sandboxes/sweep.h"

/* An offender that cannot be identified must not keep us reading the roots. */
#define SEARCH_INTERVAL SECOND

const struct action_method no_method = {.start = NULL};

#define METHOD_OF_ROW(enumerator, number, name, method, ...) [number] = &(method),
static const struct action_method *const methods[ACTION_COUNT] = {ACTION_ROWS(METHOD_OF_ROW)};

/* Its state file may have appeared since it connected. Returns true if the action is to wait for a sweep. */
static bool search_for_identity(struct supervised *sandbox, enum action action)
{
    struct supervisor *supervisor = sandbox->supervisor;
    CLEANUP(identity_done) struct identity identity = {0};
    if (sandbox->pidfd < 0 || (!sandbox->deferred_actions && clock_steady() < sandbox->next_search))
        return false;
    int r = identity_of_pid(&supervisor->config->runsc_roots, sandbox->pid, &identity);
    /* The pinned pidfd vouches for the pid. */
    if (pidfd_has_ended(sandbox->pidfd))
        return false;
    if (r == 0) {
        registry_verify(sandbox, &identity);
        return false;
    }
    if (!sandbox->deferred_actions)
        sandbox->awaited_sweep = sweep_request(supervisor);
    sandbox->deferred_actions |= 1u << action;
    return true;
}

/* A sandbox outlives an action on a call, and counts only once a minute, or it could use up everyone's share.
 */
static bool is_within_limit(struct supervised *sandbox, enum action action)
{
    struct supervisor *supervisor = sandbox->supervisor;
    int64_t now = clock_steady();
    if (actions[action].on_call && now < sandbox->counted_until)
        return true;
    if (!rate_limit_admits(&supervisor->limits[action], supervisor->config->max_kills_per_minute, now))
        return false;
    if (actions[action].on_call)
        sandbox->counted_until = now + MINUTE;
    return true;
}

/* The outcome, if the action is not to be started; else one with no status. */
static struct outcome objection(struct supervised *sandbox, enum action action, enum requester requester)
{
    struct supervisor *supervisor = sandbox->supervisor;
    const struct action_method *method = methods[action];
    struct outcome outcome = {.status = STATUS_AUDIT};
    bool is_by_hand = requester == BY_OPERATOR || requester == BY_CALLER;
    if (supervisor->config->audit && !is_by_hand && action != ACTION_RESUME)
        return outcome;
    if (!sandbox->identity.id)
        return (struct outcome){.status = STATUS_REFUSED,
                                .detail =
                                    "no state file under the runsc roots names the process that sent this"};
    if (pidfd_has_ended(sandbox->pidfd))
        return (struct outcome){.status = STATUS_GONE};
    if (method->is_in_effect && method->is_in_effect(sandbox)) {
        outcome = action_new_outcome(method);
        outcome.status = STATUS_DONE;
        outcome.finished = outcome.started;
        return outcome;
    }
    const char *obstacle = method->obstacle ? method->obstacle(sandbox) : NULL;
    if (obstacle) {
        outcome.status = STATUS_REFUSED;
        str_copy(outcome.detail, sizeof outcome.detail, str_of(obstacle));
        return outcome;
    }
    if (is_by_hand || !actions[action].by_rule || is_within_limit(sandbox, action))
        return (struct outcome){.status = STATUS_NONE};
    snprintf(outcome.detail, sizeof outcome.detail, "not %s: the limit on %ss a minute has been reached",
             method->participle, action_names[action]);
    if (clock_steady() >= sandbox->next_limit_warning) {
        sandbox->next_limit_warning = clock_steady() + MINUTE;
        log_warning("sandbox %s was %s", sandbox->identity.id, outcome.detail);
    }
    return outcome;
}

static void decide(struct supervised *sandbox, enum action action, enum requester requester)
{
    if (sandbox->runs[action]) { /* its outcome answers this request too */
        sandbox->runs[action]->was_asked_again = true;
        return;
    }
    struct outcome outcome = objection(sandbox, action, requester);
    if (outcome.status == STATUS_NONE)
        action_start(sandbox, action, methods[action], requester);
    else if (requester != BY_PAUSE_TIMEOUT) /* which is tried again */
        action_report(sandbox, action, &outcome, requester);
}

/* Until now the worker had no facts by which to choose its policy, and that may spare it. */
static void decide_for_unverified(struct supervised *sandbox, enum action action, enum requester requester)
{
    struct outcome outcome = {.status = STATUS_REFUSED,
                              .detail = "its policy was not known yet; a later offence is acted on"};
    if (sandbox->identity.id && json_int_at(sandbox->supervisor->snapshot->verdict, "policies") &&
        requester == BY_RULE)
        action_report(sandbox, action, &outcome, requester);
    else
        decide(sandbox, action, requester);
}

void respond(struct supervised *sandbox, enum action action, enum requester requester)
{
    assert(methods[action]->start);
    if (sandbox->identity.id || sandbox->supervisor->config->audit)
        decide(sandbox, action, requester);
    else if (!search_for_identity(sandbox, action))
        decide_for_unverified(sandbox, action, requester);
}

void respond_to_long_pauses(struct supervisor *supervisor)
{
    const struct config *config = supervisor->config;
    struct supervised *sandbox;
    bool paused;
    MAP_FOREACH (sandbox, &supervisor->sandboxes) {
        if (!sandbox->paused_since || sandbox->ended || supervised_is_busy(sandbox) ||
            identity_confirm(&sandbox->identity, &paused) < 0)
            continue;
        if (!paused) /* its engine has resumed it */
            supervised_set_paused(sandbox, false);
        else if (config->pause_timeout && clock_steady() - sandbox->paused_since >= config->pause_timeout)
            decide(sandbox, strcmp(config->after_pause, "kill") == 0 ? ACTION_KILL : ACTION_RESUME,
                   BY_PAUSE_TIMEOUT);
    }
}

void respond_after_sweep(struct supervisor *supervisor)
{
    struct supervised *sandbox;
    MAP_FOREACH (sandbox, &supervisor->sandboxes) {
        unsigned deferred = sandbox->deferred_actions;
        if (!deferred || supervisor->sweeps.finished < sandbox->awaited_sweep)
            continue;
        sandbox->deferred_actions = 0;
        sandbox->next_search = clock_steady() + SEARCH_INTERVAL;
        for (enum action action = 0; action < ACTION_COUNT; action++)
            if (deferred & 1u << action)
                decide_for_unverified(sandbox, action, BY_RULE);
    }
}
