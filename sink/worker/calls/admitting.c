#include "worker/calls/admitting.h"

#include "calls/verdict.h"
#include "secrets/taint.h"
#include "worker/calls/recent.h"
#include "worker/sandboxes/legacies.h"

static void hide_labels(struct worker_sandbox *sandbox, struct call *call)
{
    JSON_AUTO json_t *hidden = json_deep_copy(call->labels);
    holdings_hide_in_json(&sandbox->piped.holdings, hidden);
    if (call->labels && !json_equal(hidden, call->labels))
        call_show_labels_as(call, STEAL(hidden));
}

int admitting_add(struct worker_sandbox *sandbox, struct call *call)
{
    struct sandbox *tracked = &sandbox->piped.tracked;
    hide_labels(sandbox, call);
    recorder_add_call(&sandbox->piped.recorder, call);
    TRY(recent_add(sandbox, call));
    if (!sandbox->reader)
        call_charge_gap(call, GAP_UNWATCHED);
    if (tracked->milestones & MILESTONE_LOST_COPIES || legacies_may_be_missed(sandbox))
        call_charge_gap(call, GAP_EVICTED);
    if (tracked->milestones & MILESTONE_LOST_SCREENABLE_COPIES)
        call_charge_withholding(call, NULL, WITHHOLD_SECRETS);
    if (sandbox->acting & 1u << ACTION_KILL)
        call_await_action(call, ACTION_KILL);
    call_charge(call, pipeline_sandbox_audits(&sandbox->piped) == AUDIT_ALL ? CHARGE_IN_AUDIT : 0);
    taint_charge_calls(tracked);
    counter_add(&sandbox->worker->counters->calls, !call_is_probe(call));
    return 0;
}

void admitting_check_input(struct worker_sandbox *sandbox, struct call *call, struct str input)
{
    const struct values *values = sandbox->piped.holdings.values;
    call_charge(call, values && values_have_marker_in(values, input) ? CHARGE_HAS_MARKER : 0);
}

bool admitting_refuses(struct worker_sandbox *sandbox, const struct call *call)
{
    return call->stopped_by && !pipeline_sandbox_audits(&sandbox->piped);
}

json_t *admitting_refusal(struct worker_sandbox *sandbox, const struct call *call)
{
    CLEANUP(verdict_done) struct verdict verdict = {0};
    CLEANUP(buf_done) struct buf text = {0};
    const json_t *finding;
    size_t i;
    json_array_foreach (call->findings, i, finding)
        if (!str_is(json_str_at(finding, "action"), action_names[ACTION_ALERT])) {
            buf_separate(&text, "; ");
            buf_printf(&text, "rule %.*s: %.*s", STR_ARG(json_str_at(finding, "rule")),
                       STR_ARG(json_str_at(finding, "output")));
        }
    verdict_add_call(&verdict, call);
    if (call->stopped_by == ACTION_KILL)
        verdict_add_obstacle(&verdict, OBSTACLE_SANDBOX_GONE);
    json_t *answer = verdict_to_json(&verdict);
    json_put(answer, "refusal", json_text(buf_str(&text)));
    json_put(answer, "exit_status",
             json_integer(call->stopped_by == ACTION_DENY ? EXIT_DENIED : EXIT_STOPPED));
    return answer;
}
