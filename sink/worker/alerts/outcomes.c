#include "worker/alerts/outcomes.h"

#include <stdio.h>

#include "http/metrics.h"
#include "link/outcome.h"
#include "worker/alerts/offenders.h"
#include "worker/alerts/policy.h"
#include "worker/alerts/printer.h"
#include "worker/calls/recent.h"

/* How long a sandbox waits to ask again, after an action that was not allowed, and after one that failed. */
#define REFUSAL_INTERVAL (100 * MILLISECOND)
#define FAILURE_INTERVAL SECOND

struct pending_alert {
    json_t *alert;
    enum action action;
    int64_t seen;
};

static struct pending_alert *pending_at(const struct worker_sandbox *sandbox, size_t i)
{
    return i < BUF_COUNT(&sandbox->pending, struct pending_alert)
               ? &BUF_ITEMS(&sandbox->pending, struct pending_alert)[i]
               : NULL;
}

/* Takes the alert. `row` is as for recorder_alert. */
static void publish(struct worker_sandbox *sandbox, json_t *alert, uint64_t row)
{
    recorder_flush(&sandbox->piped.recorder); /* so that whoever hears of it finds what led up to it */
    printer_add(sandbox->worker->printer, alert, recorder_alert(&sandbox->piped.recorder, alert, row, true));
    json_decref(alert);
}

static void conclude(struct worker_sandbox *sandbox, const struct pending_alert *pending,
                     const struct outcome *outcome, uint64_t row)
{
    alert_set_outcome(pending->alert, outcome, pending->seen);
    if (sandbox->piped.tracked.verified && !json_is_true(json_at(pending->alert, "sandbox.verified")))
        alert_set_sandbox(pending->alert, &sandbox->piped.tracked, NULL);
    if (pending->action == ACTION_KILL && outcome->status == STATUS_DONE)
        json_put(pending->alert, "action.kills", json_integer(offenders_count_kill(sandbox)));
    counter_add(&sandbox->worker->counters->actions[pending->action][outcome->status], 1);
    publish(sandbox, pending->alert, row);
}

static bool is_awaited(const struct worker_sandbox *sandbox, enum action action)
{
    const struct pending_alert *pending;
    for (size_t i = 0; (pending = pending_at(sandbox, i)); i++)
        if (pending->action == action)
            return true;
    return false;
}

static void ask(const struct worker_sandbox *sandbox, enum action action)
{
    assert(action_is_response(action));
    channel_send(sandbox->worker->channel, &MESSAGE(TO_SUPERVISOR_ACT, sandbox->token, action));
}

/* Returns the policy's objection, which has no status if there is none. */
static struct outcome ask_if_allowed(struct worker_sandbox *sandbox, enum action action)
{
    struct outcome objection = policy_objection(sandbox, action);
    if (!objection.status)
        ask(sandbox, action);
    return objection;
}

static void settle(struct worker_sandbox *sandbox, enum action action, const struct outcome *outcome);

/* Were we to die between asking for an action and storing its alert, nothing would say why it was taken. */
static void keep_for_successor(struct worker_sandbox *sandbox, json_t *alert, uint64_t row)
{
    ledger_keep_record(sandbox->worker->ledger,
                       json_pack("{sI,sI,sI,sO}", "token", (json_int_t)sandbox->token, "key",
                                 (json_int_t)recorder_key(&sandbox->piped.recorder), "row", (json_int_t)row,
                                 "alert", alert));
}

static void await_outcome(struct worker_sandbox *sandbox, json_t *alert, enum action action, uint64_t row)
{
    struct pending_alert pending = {.alert = alert, .action = action, .seen = alert_time(alert)};
    BUF_PUSH(&sandbox->pending, pending);
    if (sandbox->pending.failed) {
        sandbox->pending.failed = false;
        conclude(
            sandbox, &pending,
            &(struct outcome){.status = STATUS_FAILED, .detail = "out of memory: the outcome is not known"},
            row);
    } else if (row != ALREADY_STORED) {
        recorder_alert(&sandbox->piped.recorder, alert, row, false);
        ledger_hold_records(sandbox->worker->ledger, store_last_sequence(sandbox->worker->pipeline.store));
    }
}

static void on_alert(struct pipeline_sandbox *piped, json_t *alert, enum action action)
{
    struct worker_sandbox *sandbox = (struct worker_sandbox *)piped;
    if (action == ACTION_ALERT) {
        publish(sandbox, alert, piped->recorder.last_row);
        return;
    }
    if (sandbox->announcing && actions[action].on_call) { /* the answer to the announcement does it */
        struct outcome outcome = {.status =
                                      pipeline_sandbox_audits(&sandbox->piped) ? STATUS_AUDIT : STATUS_DONE};
        conclude(sandbox, &(struct pending_alert){.alert = alert, .action = action}, &outcome,
                 piped->recorder.last_row);
        return;
    }
    bool is_first = !is_awaited(sandbox, action);
    keep_for_successor(sandbox, alert, piped->recorder.last_row);
    struct outcome objection = is_first ? ask_if_allowed(sandbox, action) : (struct outcome){0};
    await_outcome(sandbox, alert, action, piped->recorder.last_row);
    if (objection.status)
        settle(sandbox, action, &objection);
}

static void on_repeat(struct pipeline_sandbox *piped, const char *uuid, int64_t count)
{
    const struct worker_sandbox *sandbox = (struct worker_sandbox *)piped;
    size_t waiting = BUF_COUNT(&sandbox->pending, struct pending_alert);
    const struct pending_alert *latest = waiting ? pending_at(sandbox, waiting - 1) : NULL;
    if (latest && str_is(json_str_at(latest->alert, "uuid"), uuid))
        json_put(latest->alert, "count", json_integer(count));
}

static bool wants_repeat(struct pipeline_sandbox *piped, enum action action, int64_t time)
{
    struct worker_sandbox *sandbox = (struct worker_sandbox *)piped;
    const struct repeat *repeat = &sandbox->repeats[action];
    return !(sandbox->announcing && actions[action].on_call) && repeat->state == REPEAT_NONE &&
           time > repeat->answered_through && !pipeline_sandbox_audits(&sandbox->piped) &&
           !is_awaited(sandbox, action);
}

void outcomes_tick(struct worker_sandbox *sandbox)
{
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        struct repeat *repeat = &sandbox->repeats[action];
        if (repeat->state == REPEAT_WAITING && clock_steady() >= repeat->not_before) {
            repeat->state = REPEAT_ASKED;
            struct outcome objection = ask_if_allowed(sandbox, action);
            if (objection.status)
                settle(sandbox, action, &objection);
        }
    }
}

static void on_wanted_repeat(struct pipeline_sandbox *piped, struct match match)
{
    struct worker_sandbox *sandbox = (struct worker_sandbox *)piped;
    struct repeat *repeat = &sandbox->repeats[match.action];
    if (repeat->state != REPEAT_NONE) { /* another rule matched the same event */
        json_decref(match.alert);
        return;
    }
    repeat->state = REPEAT_WAITING;
    repeat->match = match;
    outcomes_tick(sandbox);
}

void outcomes_connect(struct pipeline *pipeline)
{
    pipeline->on_alert = on_alert;
    pipeline->on_repeat = on_repeat;
    pipeline->wants_repeat = wants_repeat;
    pipeline->on_wanted_repeat = on_wanted_repeat;
}

static void mark_stopped(struct call *call, enum action action)
{
    call->stopped_by = call->stopped_by ? call->stopped_by : action;
    call->changed = true;
}

/* An action on the whole sandbox stops its innocent calls too. */
static void stop_running_calls(const struct sandbox *tracked, enum action action)
{
    struct call *call;
    for (size_t i = 0; (call = sandbox_call_at(tracked, i)); i++)
        if (call->state != CALL_ENDED)
            mark_stopped(call, action);
    if (tracked->whole)
        mark_stopped(tracked->whole, action);
}

static void settle_stop(struct call *call, enum action action, bool was_taken)
{
    if (!call || call->stopped_by != action || call->stop_is_certain)
        return;
    call->stop_is_certain = was_taken;
    call->stopped_by = was_taken ? action : ACTION_ALERT;
    call->changed = true;
}

/* A call is taken to be stopped from the moment that the action is asked for. */
static void settle_stops(struct worker_sandbox *sandbox, enum action action, enum action_status status)
{
    bool was_taken =
        status == STATUS_DONE || status == STATUS_GONE || pipeline_sandbox_audits(&sandbox->piped);
    const struct recent_call *recent;
    for (size_t i = 0; (recent = recent_at(sandbox->worker, i)); i++)
        if (recent->token == sandbox->token && recent->call->stopped_by == action) {
            settle_stop(recent->call, action, was_taken);
            if (recent->call->changed)
                (void)sandbox_add_call(&sandbox->piped.tracked, recent->call); /* to be stored again */
        }
    settle_stop(sandbox->piped.tracked.whole, action, was_taken);
}

static bool has_unsignalled_victims(const struct sandbox *tracked)
{
    const struct group *group;
    MAP_FOREACH (group, &tracked->groups)
        if (group->process->call && group->process->call->doomed && !group->was_signalled)
            return true;
    return false;
}

/* Or the next `kill-call` in the sandbox, whomever it is for, would end them too. */
static void reprieve_calls(const struct sandbox *tracked)
{
    struct call *call;
    for (size_t i = 0; (call = sandbox_call_at(tracked, i)); i++)
        if (call->doomed && !call->stopped_by)
            call->doomed = false;
}

void outcomes_acting(struct worker_sandbox *sandbox, enum action action)
{
    if (actions[action].by_rule && !actions[action].on_call)
        stop_running_calls(&sandbox->piped.tracked, action);
    struct repeat *repeat = &sandbox->repeats[action];
    if (repeat->state != REPEAT_ASKED)
        return;
    repeat->state = REPEAT_NONE;
    pipeline_sandbox_promote(&sandbox->piped, &repeat->match);
    keep_for_successor(sandbox, repeat->match.alert, repeat->match.row);
    await_outcome(sandbox, STEAL(repeat->match.alert), action, repeat->match.row);
}

static void settle_repeat(struct repeat *repeat, const struct outcome *outcome)
{
    if (repeat->state == REPEAT_ASKED || outcome->status == STATUS_DONE) {
        json_decref(STEAL(repeat->match.alert));
        repeat->state = REPEAT_NONE;
    }
    if (outcome->status == STATUS_DONE)
        repeat->answered_through = outcome->finished;
    else
        repeat->not_before =
            clock_steady() + (outcome->status == STATUS_FAILED ? FAILURE_INTERVAL : REFUSAL_INTERVAL);
}

/* For one that no rule asked for. */
static void record_own_action(struct worker_sandbox *sandbox, enum action action,
                              const struct outcome *outcome, const json_t *report)
{
    const struct sandbox *tracked = &sandbox->piped.tracked;
    struct error message;
    char name[32] = "pause-timeout";
    if (json_at(report, "operator")) {
        snprintf(name, sizeof name, "manual-%s", action_names[action]);
        error_format(&message, "user %" PRId64 " asked to %s sandbox %s", json_int_at(report, "operator"),
                     action == ACTION_KILL_CALL ? "kill a call in" : action_names[action], tracked->id);
    } else {
        error_format(&message, "sandbox %s had been paused for longer than pause_timeout", tracked->id);
    }
    json_t *alert = alert_of_our_own(name, PRIORITY_INFORMATIONAL, action, message.text,
                                     worker_config(sandbox->worker)->hostname);
    alert_set_sandbox(alert, tracked, NULL);
    conclude(sandbox, &(struct pending_alert){.alert = alert, .action = action, .seen = outcome->started},
             outcome, sandbox->piped.recorder.last_row);
}

/* Concludes those that wait for `action`. */
static void conclude_all(struct worker_sandbox *sandbox, enum action action, const struct outcome *outcome)
{
    struct pending_alert *pending;
    size_t kept = 0;
    bool first = true;
    for (size_t i = 0; (pending = pending_at(sandbox, i)); i++) {
        if (pending->action != action) {
            *pending_at(sandbox, kept++) = *pending;
            continue;
        }
        if (first && outcome->status == STATUS_DONE)
            metrics_note_delay(sandbox->worker->counters, outcome->finished - pending->seen);
        first = false;
        conclude(sandbox, pending, outcome, ALREADY_STORED);
    }
    buf_truncate(&sandbox->pending, kept * sizeof *pending);
}

static void settle(struct worker_sandbox *sandbox, enum action action, const struct outcome *outcome)
{
    settle_stops(sandbox, action, outcome->status);
    conclude_all(sandbox, action, outcome);
    settle_repeat(&sandbox->repeats[action], outcome);
    if (action == ACTION_KILL_CALL && sandbox->repeats[action].state == REPEAT_NONE)
        reprieve_calls(&sandbox->piped.tracked);
}

void outcomes_settle(struct worker_sandbox *sandbox, enum action action, const json_t *report)
{
    struct outcome outcome = outcome_from_json(report);
    if (json_at(report, "operator") || json_at(report, "pause_timeout"))
        record_own_action(sandbox, action, &outcome, report);
    /* Another call was doomed after the last pid list. */
    if (action == ACTION_KILL_CALL && outcome.status == STATUS_DONE &&
        str_is(str_of(outcome.method), "signal") && has_unsignalled_victims(&sandbox->piped.tracked)) {
        ask(sandbox, action);
        return;
    }
    settle(sandbox, action, &outcome);
}

void outcomes_inherit(struct worker_sandbox *sandbox, json_t *alert, uint64_t row)
{
    int action = str_index(json_str_at(alert, "action.type"), action_names, ACTION_COUNT);
    if (action_is_response(action)) {
        if (row != ALREADY_STORED)
            keep_for_successor(sandbox, alert, row);
        await_outcome(sandbox, alert, (enum action)action, row);
        return;
    }
    /* It is from another release, and no other action may be taken in its place. */
    alert_set_outcome(
        alert, &(struct outcome){.status = STATUS_FAILED, .detail = "this release cannot take that action"},
        0);
    publish(sandbox, alert, row);
}

void outcomes_ask_again(struct worker_sandbox *sandbox)
{
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        struct outcome objection =
            is_awaited(sandbox, action) ? ask_if_allowed(sandbox, action) : (struct outcome){0};
        if (objection.status)
            settle(sandbox, action, &objection);
    }
}

void outcomes_abandon(struct worker_sandbox *sandbox)
{
    struct outcome outcome = {.status = sandbox->piped.tracked.verified ? STATUS_GONE : STATUS_REFUSED};
    if (pipeline_sandbox_audits(&sandbox->piped))
        outcome.status = STATUS_AUDIT;
    for (enum action action = 0; action < ACTION_COUNT; action++)
        conclude_all(sandbox, action, &outcome);
}

void outcomes_done(struct worker_sandbox *sandbox)
{
    const struct pending_alert *pending;
    for (size_t i = 0; (pending = pending_at(sandbox, i)); i++)
        json_decref(pending->alert);
    buf_done(&sandbox->pending);
    for (enum action action = 0; action < ACTION_COUNT; action++)
        json_decref(sandbox->repeats[action].match.alert);
}
