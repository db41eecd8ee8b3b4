#include "calls/charge.h"

#define TEXT_LIMIT 400

enum action call_possible_action(enum action action, const struct call *call, bool may_be_in_call)
{
    if (!actions[action].on_call)
        return action;
    if (!call && !may_be_in_call)
        return ACTION_KILL;
    return call && call_awaits_pid(call) ? action : ACTION_KILL_CALL;
}

json_t *finding_of_rule(const json_t *findings, struct str rule)
{
    for (size_t i = 0; i < json_array_size(findings); i++)
        if (str_equal(json_str_at(json_array_get(findings, i), "rule"), rule))
            return json_array_get(findings, i);
    return NULL;
}

void finding_add_to_count(const json_t *finding, int64_t more)
{
    json_integer_set(json_object_get(finding, "count"), json_int_at(finding, "count") + more);
}

static void charge_action(struct call *call, const struct offence *offence)
{
    bool is_exec = call->id[0] && !call->is_declared;
    call_charge(call, offence->is_enforced || call->stopped_by ? 0 : CHARGE_SPARED);
    if (!offence->is_enforced || call_awaits_pid(call)) /* there is no outcome to wait for */
        call->stopped_by = call->stopped_by ? call->stopped_by : offence->action;
    else if (offence->action == ACTION_KILL_CALL && is_exec)
        call_advance(call, (struct call_change){.input = CALL_STOP_BEGINS, .cause = STOP_BY_RULE});
    else if (offence->action == ACTION_DENY)
        call->stopped_by = call->stopped_by ? call->stopped_by : ACTION_DENY;
    else
        call_await_action(call, offence->action);
}

bool call_charge_offence(struct call *call, const struct offence *offence)
{
    const json_t *finding = finding_of_rule(call->findings, str_head(str_of(offence->rule), TEXT_LIMIT));
    bool is_graver = (offence->may_withhold && !(call->charges & CHARGE_WITHHELD) &&
                      json_array_size(call->findings) < 2 * FINDING_LIMIT) ||
                     (offence->action && !call->stopped_by && !call_awaits_outcome(call));
    call->outdated |= COPY_IN_STORE;

    if (offence->action)
        charge_action(call, offence);
    if (finding)
        finding_add_to_count(finding, 1);
    return !finding && (is_graver || json_array_size(call->findings) < FINDING_LIMIT);
}

void call_describe_offence(struct call *call, const struct offence *offence, struct str message)
{
    if (!call->findings)
        call->findings = json_array();
    json_array_append_new(call->findings,
                          json_pack("{so,so,ss,ss,sb,sb,si,so}", "rule",
                                    json_text(str_head(str_of(offence->rule), TEXT_LIMIT)), "desc",
                                    json_text(str_head(str_of(offence->description), TEXT_LIMIT)), "priority",
                                    priority_names[offence->priority], "action",
                                    action_names[offence->action], "withhold", false, "withhold_if_screened",
                                    false, "count", 1, "output", json_text(str_head(message, TEXT_LIMIT))));
}

void call_charge_withholding(struct call *call, const char *rule, enum withholding withholding)
{
    json_t *finding = finding_of_rule(call->findings, str_head(str_of(rule), TEXT_LIMIT));
    if (!withholding)
        return;
    call_charge(call, withholding == WITHHOLD_ALL ? CHARGE_WITHHELD : CHARGE_NEEDS_SCREENING);
    json_object_set(finding, "withhold", json_true());
    if (withholding == WITHHOLD_ALL)
        json_object_set(finding, "withhold_if_screened", json_true());
    call->outdated |= COPY_IN_STORE;
}

void call_charge_tainted_process(struct call *call, int32_t pid, struct str name)
{
    call_charge(call, CHARGE_EXPOSED);
    for (size_t i = 0; i < json_array_size(call->tainted); i++)
        if (i + 1 == TAINTED_LIMIT || json_int_at(json_array_get(call->tainted, i), "pid") == pid)
            return;
    if (!call->tainted)
        call->tainted = json_array();
    json_array_append_new(call->tainted, json_pack("{si,so}", "pid", pid, "name", json_text(name)));
    call_touch(call);
}

void call_note_redacting_rule(struct call *call, const char *rule)
{
    json_object_set(finding_of_rule(call->findings, str_head(str_of(rule), TEXT_LIMIT)), "redacted",
                    json_true());
}

void call_note_output(struct call *call, enum output_status status)
{
    if (status > call->output_status)
        call_touch(call);
    call->output_status = MAX(call->output_status, status);
}

void call_charge(struct call *call, unsigned charges)
{
    if (charges & ~call->charges)
        call_touch(call);
    call->charges |= charges;
}

void call_charge_gap(struct call *call, enum gap_cause cause)
{
    call_charge_minor_gap(call, cause);
    if (cause == GAP_UNENCODABLE || call->grave_gaps & 1u << cause)
        return;
    call->grave_gaps |= 1u << cause;
    call_touch(call);
}

void call_charge_minor_gap(struct call *call, enum gap_cause cause)
{
    if (!(call->gaps & 1u << cause))
        call_touch(call);
    call->gaps |= 1u << cause;
}

void call_set_audited(struct call *call, bool is_audited)
{
    call->is_audited = is_audited;
}

void call_await_action(struct call *call, enum action action)
{
    if (!call->stopped_by)
        call->awaited_actions |= 1u << action;
}

void call_settle_action(struct call *call, enum action action, bool was_taken)
{
    if (!(call->awaited_actions & 1u << action))
        return;
    call->awaited_actions &= ~(1u << action);
    if (was_taken && !call->stopped_by)
        call->stopped_by = action;
    call_touch(call);
}

bool call_may_have_unknown_processes(const struct call *call)
{
    const uint32_t harmless =
        1u << GAP_UNENCODABLE | 1u << GAP_EVICTED | 1u << GAP_INCOMPLETE_FACTS | 1u << GAP_WITNESS_DROPPED;
    return call->gaps & ~harmless;
}
