/* An alert's way out. Its action starts at once; it is printed and queued once the outcome is known.
 * Meanwhile it is in the store, so that a worker's crash cannot leave a kill unexplained. */
#include <stdio.h>

#include "daemon/printer.h"
#include "daemon/worker.h"
#include "deliver/formats.h"
#include "http/metrics.h"

struct pending_alert {
    json_t *alert;
    enum action action;
    int64_t seen;
};

static struct pending_alert *pending_at(const struct session *session, size_t i)
{
    return i < BUF_COUNT(&session->pending, struct pending_alert)
               ? &BUF_ITEMS(&session->pending, struct pending_alert)[i]
               : NULL;
}

/* Takes the alert. */
static void publish(struct session *session, json_t *alert, bool is_new)
{
    recorder_flush(&session->feed.recorder); /* so that whoever hears of it finds what led up to it */
    printer_add(session->worker->printer, alert,
                recorder_alert(&session->feed.recorder, alert, is_new, true));
    json_decref(alert);
}

static void conclude(struct session *session, const struct pending_alert *pending,
                     const struct outcome *outcome, bool is_new)
{
    alert_set_outcome(pending->alert, outcome, pending->seen);
    if (session->feed.sandbox.verified && !json_is_true(json_at(pending->alert, "sandbox.verified")))
        alert_set_sandbox(pending->alert, &session->feed.sandbox, NULL);
    counter_add(&session->worker->vitals->actions[pending->action][outcome->status], 1);
    publish(session, pending->alert, is_new);
}

static bool is_awaited(const struct session *session, enum action action)
{
    const struct pending_alert *pending;
    for (size_t i = 0; (pending = pending_at(session, i)); i++)
        if (pending->action == action)
            return true;
    return false;
}

static struct outcome too_late(const struct session *session)
{
    return (struct outcome){session->worker->setup.policy->config.audit ? STATUS_AUDIT
                            : session->feed.sandbox.verified            ? STATUS_GONE
                                                                        : STATUS_REFUSED};
}

void outcomes_on_alert(struct feed *feed, json_t *alert, enum action action)
{
    struct session *session = (struct session *)feed;
    struct pending_alert pending = {alert, action, alert_time(alert)};
    if (action == ACTION_ALERT) {
        publish(session, alert, true);
        return;
    }
    if (!is_awaited(session, action))
        channel_send(session->worker->channel, &MESSAGE(TO_SUPERVISOR_ACT, session->token, action));
    BUF_PUSH(&session->pending, pending);
    if (session->pending.failed) {
        session->pending.failed = false;
        conclude(session, &pending,
                 &(struct outcome){STATUS_FAILED, .detail = "out of memory: the outcome is not known"}, true);
        return;
    }
    recorder_alert(&feed->recorder, alert, true, false);
}

void outcomes_on_repeat(struct feed *feed, const char *uuid, int64_t count)
{
    const struct session *session = (struct session *)feed;
    size_t waiting = BUF_COUNT(&session->pending, struct pending_alert);
    const struct pending_alert *latest = waiting ? pending_at(session, waiting - 1) : NULL;
    if (latest && str_is(json_str_at(latest->alert, "uuid"), uuid))
        json_put(latest->alert, "count", json_integer(count));
}

static void record_manual_action(struct session *session, enum action action, const struct outcome *outcome,
                                 int64_t uid)
{
    const struct sandbox *sandbox = &session->feed.sandbox;
    struct error message;
    char name[32];
    snprintf(name, sizeof name, "manual-%s", action_names[action]);
    error_format(&message, "user %" PRId64 " asked to %s sandbox %s", uid, action_names[action], sandbox->id);
    json_t *alert = alert_of_our_own(name, PRIORITY_INFORMATIONAL, action, message.text,
                                     session->worker->setup.policy->config.hostname);
    alert_set_sandbox(alert, sandbox, NULL);
    conclude(session, &(struct pending_alert){alert, action, outcome->started}, outcome, true);
}

/* Concludes those that wait for `action`. */
static void conclude_all(struct session *session, enum action action, const struct outcome *outcome)
{
    struct pending_alert *pending;
    size_t kept = 0;
    bool first = true;
    for (size_t i = 0; (pending = pending_at(session, i)); i++) {
        if (pending->action != action) {
            *pending_at(session, kept++) = *pending;
            continue;
        }
        if (first && outcome->status == STATUS_DONE)
            metrics_note_delay(session->worker->vitals, outcome->finished - pending->seen);
        first = false;
        conclude(session, pending, outcome, false);
    }
    buf_truncate(&session->pending, kept * sizeof *pending);
}

void outcomes_settle(struct session *session, enum action action, const json_t *report)
{
    struct outcome outcome = {(enum action_status)json_int_at(report, "status"),
                              json_int_at(report, "started"), json_int_at(report, "finished")};
    str_copy(outcome.method, sizeof outcome.method, json_str_at(report, "method"));
    str_copy(outcome.detail, sizeof outcome.detail, json_str_at(report, "detail"));
    conclude_all(session, action, &outcome);
    if (json_at(report, "operator"))
        record_manual_action(session, action, &outcome, json_int_at(report, "operator"));
    if (action == ACTION_RESUME || outcome.status == STATUS_FAILED)
        detection_rearm(&session->feed.detection, action == ACTION_RESUME ? 0 : clock_wall() + SECOND);
}

void outcomes_inherit(struct session *session, json_t *alert)
{
    int action = str_index(json_str_at(alert, "action.type"), action_names, ACTION_COUNT);
    struct pending_alert pending = {alert, action == ACTION_PAUSE ? ACTION_PAUSE : ACTION_KILL,
                                    alert_time(alert)};
    BUF_PUSH(&session->pending, pending);
}

void outcomes_ask_again(struct session *session)
{
    for (enum action action = ACTION_PAUSE; action <= ACTION_KILL; action++)
        if (is_awaited(session, action))
            channel_send(session->worker->channel, &MESSAGE(TO_SUPERVISOR_ACT_AGAIN, session->token, action));
}

void outcomes_abandon(struct session *session)
{
    struct outcome outcome = too_late(session);
    for (enum action action = ACTION_PAUSE; action <= ACTION_KILL; action++)
        conclude_all(session, action, &outcome);
}

void outcomes_done(struct session *session)
{
    const struct pending_alert *pending;
    for (size_t i = 0; (pending = pending_at(session, i)); i++)
        json_decref(pending->alert);
    buf_done(&session->pending);
}
