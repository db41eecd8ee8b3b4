#include "worker/alerts/outcomes.h"

#include <stdio.h>

#include "http/metrics.h"
#include "link/outcome.h"
#include "worker/alerts/offenders.h"
#include "worker/alerts/policy.h"
#include "worker/alerts/printer.h"
#include "worker/calls/stops.h"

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

static void settle(struct worker_sandbox *sandbox, enum action action, struct outcome *outcome);
static void settle_calls(struct worker_sandbox *sandbox, enum action action, bool was_taken);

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
    sandbox->stops.asked += action == ACTION_KILL_CALL;
    journal_file_flush(&sandbox->journal, &piped->tracked); /* the next worker must know what to stop */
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
        if (repeat->state == REPEAT_NONE && !is_awaited(sandbox, action) && !(sandbox->acting & 1u << action))
            settle_calls(sandbox, action, repeat->answered_through);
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

/* An action on the whole sandbox stops its innocent calls too. */
static void threaten_calls(const struct sandbox *tracked, enum action action)
{
    struct call *call;
    for (size_t i = 0; (call = sandbox_call_at(tracked, i)); i++)
        if (!call_has_ended(call))
            call_await_action(call, action);
    if (tracked->whole)
        call_await_action(tracked->whole, action);
}

static void settle_calls(struct worker_sandbox *sandbox, enum action action, bool was_taken)
{
    const struct sandbox *tracked = &sandbox->piped.tracked;
    for (size_t i = 0; sandbox_call_at(tracked, i); i++)
        call_settle_action(sandbox_call_at(tracked, i), action, was_taken);
    if (tracked->whole)
        call_settle_action(tracked->whole, action, was_taken);
}

void outcomes_acting(struct worker_sandbox *sandbox, enum action action)
{
    sandbox->acting |= 1u << action;
    if (actions[action].by_rule && !actions[action].on_call)
        threaten_calls(&sandbox->piped.tracked, action);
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

/* For one that no rule asked for. `call` may be NULL. */
static void record_own_action(struct worker_sandbox *sandbox, const char *name, const char *message,
                              const struct call *call, enum action action, const struct outcome *outcome)
{
    json_t *alert = alert_of_our_own(name, PRIORITY_INFORMATIONAL, action, message,
                                     worker_config(sandbox->worker)->hostname);
    alert_set_sandbox(alert, &sandbox->piped.tracked, NULL);
    alert_set_call(alert, call);
    conclude(sandbox, &(struct pending_alert){.alert = alert, .action = action, .seen = outcome->started},
             outcome, sandbox->piped.recorder.last_row);
}

static void record_callers_stop(struct worker_sandbox *sandbox, const struct call *call,
                                const struct outcome *outcome)
{
    bool has_timed_out = call->stop_cause == STOP_AT_TIMEOUT;
    struct error message;
    error_format(&message, "call %s %s", call->id,
                 has_timed_out ? "reached its time limit"
                               : "was interrupted, printed too much, or lost its caller");
    record_own_action(sandbox, has_timed_out ? "call-timeout" : "call-abandoned", message.text, call,
                      ACTION_KILL_CALL, outcome);
}

static void record_unasked_action(struct worker_sandbox *sandbox, enum action action,
                                  const struct outcome *outcome, const json_t *report)
{
    const char *id = sandbox->piped.tracked.id;
    struct error message;
    char name[32] = "pause-timeout";
    if (json_at(report, "operator")) {
        snprintf(name, sizeof name, "manual-%s", action_names[action]);
        error_format(&message, "user %" PRId64 " asked to %s sandbox %s", json_int_at(report, "operator"),
                     action_names[action], id);
    } else {
        error_format(&message, "sandbox %s had been paused for longer than pause_timeout", id);
    }
    record_own_action(sandbox, name, message.text, NULL, action, outcome);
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

static void settle(struct worker_sandbox *sandbox, enum action action, struct outcome *outcome)
{
    if (action == ACTION_KILL_CALL && !stops_settle(sandbox, outcome, record_callers_stop)) {
        ask(sandbox, action);
        return;
    }
    bool was_taken = outcome->status == STATUS_DONE || outcome->status == STATUS_GONE;
    sandbox->is_killed |= was_taken && (action == ACTION_KILL || str_is(str_of(outcome->method), "sigkill"));
    settle_calls(sandbox, action, was_taken);
    if (action == ACTION_KILL_CALL && str_is(str_of(outcome->method), "sigkill")) { /* it became a kill */
        sandbox->acting &= ~(1u << ACTION_KILL);
        settle_calls(sandbox, ACTION_KILL, was_taken);
    }
    conclude_all(sandbox, action, outcome);
    settle_repeat(&sandbox->repeats[action], outcome);
}

void outcomes_settle(struct worker_sandbox *sandbox, enum action action, const json_t *report)
{
    struct outcome outcome = outcome_from_json(report);
    sandbox->acting &= ~(1u << action);
    if (json_at(report, "operator") || json_at(report, "pause_timeout"))
        record_unasked_action(sandbox, action, &outcome, report);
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

/* A stop whose call is not known must not be reported as done. */
static void inherit_stops(struct worker_sandbox *sandbox)
{
    const struct pending_alert *pending;
    bool has_found_all = true;
    for (size_t i = 0; (pending = pending_at(sandbox, i)); i++)
        has_found_all &= pending->action != ACTION_KILL_CALL || stops_inherit(sandbox, pending->alert);
    if (!has_found_all)
        conclude_all(
            sandbox, ACTION_KILL_CALL,
            &(struct outcome){.status = STATUS_FAILED, .detail = "the call was lost with the last worker"});
}

void outcomes_ask_again(struct worker_sandbox *sandbox)
{
    inherit_stops(sandbox);
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        bool is_owed = is_awaited(sandbox, action) || (action == ACTION_KILL_CALL && stops_are_owed(sandbox));
        if (is_owed && !actions[action].on_call)
            threaten_calls(&sandbox->piped.tracked, action);
        struct outcome objection = is_owed ? ask_if_allowed(sandbox, action) : (struct outcome){0};
        if (objection.status)
            settle(sandbox, action, &objection);
    }
}

void outcomes_abandon(struct worker_sandbox *sandbox)
{
    struct outcome outcome = {.status = sandbox->piped.tracked.verified ? STATUS_GONE : STATUS_REFUSED};
    if (pipeline_sandbox_audits(&sandbox->piped))
        outcome.status = STATUS_AUDIT;
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        settle_calls(sandbox, action, outcome.status == STATUS_GONE);
        conclude_all(sandbox, action, &outcome);
    }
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
