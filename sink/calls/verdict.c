#include "calls/verdict.h"

#include "calls/charge.h"

const char *const verdict_names[] = {"clean", "alerted", "running", "incomplete", "stopped"};
const char *const call_ending_names[] = {NULL, "exit", "timeout", "deny", "kill-call", "sandbox"};
const char *const output_status_names[] = {NULL, "released", "redacted", "withheld"};

enum effect { WITHHOLDS_SCREENED = 1 << 0, WITHHOLDS_RAW = 1 << 1, ENDS_SANDBOX = 1 << 2 };

static const unsigned obstacle_effects[OBSTACLE_COUNT] = {
    [OBSTACLE_VALUES_UNREAD] = WITHHOLDS_SCREENED,
    [OBSTACLE_VALUES_OWED] = WITHHOLDS_SCREENED | WITHHOLDS_RAW,
    [OBSTACLE_VALUES_GONE] = WITHHOLDS_SCREENED,
    [OBSTACLE_TOO_MANY_VALUES] = WITHHOLDS_SCREENED | WITHHOLDS_RAW | ENDS_SANDBOX,
    [OBSTACLE_COPIES_LOST] = ENDS_SANDBOX,
    [OBSTACLE_FIRST_PROCESS_TAINTED] = ENDS_SANDBOX,
    [OBSTACLE_SANDBOX_GONE] = ENDS_SANDBOX,
    [OBSTACLE_UNWATCHED] = ENDS_SANDBOX,
    [OBSTACLE_UNSCREENABLE] = WITHHOLDS_SCREENED,
};

enum verdict_kind verdict_kind_of(const struct call *call)
{
    if (call->stopped_by && call->state != CALL_STOPPING)
        return VERDICT_STOPPED;
    if (call->gaps || call->charges & CHARGE_EXPIRED)
        return VERDICT_INCOMPLETE;
    if (call->state < CALL_ENDED || call->awaited_actions)
        return VERDICT_RUNNING;
    return json_array_size(call->findings) || call->charges & CHARGE_EXPOSED ? VERDICT_ALERTED
                                                                             : VERDICT_CLEAN;
}

static bool was_stopped(const struct call *call)
{
    return call->state == CALL_STOPPED ||
           (verdict_kind_of(call) == VERDICT_STOPPED && !(call->charges & CHARGE_SPARED));
}

static enum call_ending ending_of_declared(const struct call *call)
{
    if (was_stopped(call) && call->stopped_by == ACTION_KILL_CALL)
        return ENDED_BY_KILL_CALL;
    if ((was_stopped(call) && call->stopped_by == ACTION_KILL) || call->gaps & 1u << GAP_DETACHED)
        return ENDED_BY_SANDBOX;
    return call->charges & CHARGE_EXPIRED ? ENDED_BY_TIMEOUT : ENDED_BY_EXIT;
}

enum call_ending call_ending_of(const struct call *call)
{
    if (call->state < CALL_ENDED)
        return ENDED_NOT_YET;
    if (call->state == CALL_STOPPED && call->stop_cause)
        return call->stop_cause == STOP_AT_TIMEOUT ? ENDED_BY_TIMEOUT : ENDED_BY_KILL_CALL;
    if (call->state == CALL_STOPPED)
        return ENDED_BY_DENY;
    if (call->is_declared)
        return ending_of_declared(call);
    bool was_cut_short = call->exit_status == NO_EXIT_STATUS || call->exit_status == EXIT_STOPPED;
    return was_cut_short &&
                   ((was_stopped(call) && call->stopped_by == ACTION_KILL) || call->gaps & 1u << GAP_DETACHED)
               ? ENDED_BY_SANDBOX
               : ENDED_BY_EXIT;
}

enum withholding call_withholding(const struct call *call)
{
    const unsigned grave = CHARGE_WITHHELD | CHARGE_EXPOSED | CHARGE_OVER_LIMIT | CHARGE_EXPIRED;
    bool has_timed_out = call->state == CALL_STOPPED && call->stop_cause == STOP_AT_TIMEOUT;
    bool is_blameless = call->stopped_by == ACTION_KILL_CALL || call->charges & CHARGE_SPARED;
    if (call->charges & grave || call->grave_gaps || call_awaits_outcome(call) ||
        (was_stopped(call) && !(has_timed_out && is_blameless)))
        return WITHHOLD_ALL;
    bool needs_screening = call->charges & CHARGE_NEEDS_SCREENING || call->gaps || call->state != CALL_ENDED;
    return needs_screening ? WITHHOLD_SECRETS : WITHHOLD_NOTHING;
}

bool finding_is_grave(const json_t *finding)
{
    return json_is_true(json_at(finding, "withhold")) ||
           !str_is(json_str_at(finding, "action"), action_names[ACTION_ALERT]);
}

static void add_findings(struct verdict *verdict, const json_t *findings)
{
    static const char *const flags[] = {"withhold", "withhold_if_screened"};
    const json_t *finding;
    size_t i;
    if (!verdict->findings)
        verdict->findings = json_array();
    json_array_foreach (findings, i, finding) {
        json_t *known = finding_of_rule(verdict->findings, json_str_at(finding, "rule"));
        for (size_t flag = 0; known && flag < COUNT(flags); flag++)
            if (json_is_true(json_at(finding, flags[flag])))
                json_object_set(known, flags[flag], json_true());
        if (known)
            finding_add_to_count(known, json_int_at(finding, "count"));
        else if (json_array_size(verdict->findings) < FINDING_LIMIT + (finding_is_grave(finding) ? 2u : 0u))
            json_array_append_new(verdict->findings, json_deep_copy(finding));
    }
}

static void add(struct verdict *verdict, const struct call *call, enum verdict_kind kind,
                enum call_ending ending, enum withholding withholding)
{
    bool is_audited = verdict->audit == AUDIT_ALL || call->is_audited;
    verdict->calls++;
    verdict->audited_calls += is_audited;
    verdict->kind = MAX(verdict->kind, kind);
    verdict->ended_by = MAX(verdict->ended_by, ending);
    verdict->withholding = MAX(verdict->withholding, withholding);
    verdict->enforced = MAX(verdict->enforced, is_audited ? WITHHOLD_NOTHING : withholding);
    verdict->is_running |= kind == VERDICT_RUNNING;
    verdict->was_stopped |= was_stopped(call);
    verdict->charges |= call->charges;
    verdict->gaps |= call->gaps;
    add_findings(verdict, call->findings);
    if (call->tainted) {
        json_decref(verdict->tainted);
        verdict->tainted = json_deep_copy(call->tainted);
    }
}

void verdict_add_call(struct verdict *verdict, const struct call *call)
{
    add(verdict, call, verdict_kind_of(call), call_ending_of(call), call_withholding(call));
}

/* A call that is known only from the store cannot be followed, so one that was running is taken for the
 * worst. */
void verdict_add_record(struct verdict *verdict, const json_t *record)
{
    struct call call = {.state = CALL_ENDED};
    int kind = str_index(json_str_at(record, "verdict"), verdict_names, VERDICT_COUNT);
    call_read_record(&call, record);
    bool is_explained = kind == (int)verdict_kind_of(&call) || (kind >= 0 && kind <= VERDICT_ALERTED);
    add(verdict, &call, kind < 0 ? VERDICT_INCOMPLETE : (enum verdict_kind)kind, ending_in_record(record),
        is_explained ? call_withholding(&call) : WITHHOLD_ALL);
    json_decref(call.findings);
    json_decref(call.tainted);
}

void verdict_add_kind(struct verdict *verdict, enum verdict_kind kind)
{
    add(verdict, &(struct call){0}, kind, ENDED_NOT_YET, WITHHOLD_ALL);
}

bool verdict_is_audited(const struct verdict *verdict)
{
    return verdict->audit == AUDIT_ALL || (verdict->calls && verdict->audited_calls == verdict->calls);
}

static bool has_effect(const struct verdict *verdict, enum effect effect)
{
    for (enum obstacle obstacle = 0; obstacle < OBSTACLE_COUNT; obstacle++)
        if (verdict->obstacles & 1u << obstacle && obstacle_effects[obstacle] & effect)
            return true;
    return false;
}

void verdict_add_obstacle(struct verdict *verdict, enum obstacle obstacle)
{
    verdict->obstacles |= 1u << obstacle;
}

enum output_status verdict_output_status(const struct verdict *verdict)
{
    bool withholds =
        !verdict->calls || verdict->withholding == WITHHOLD_ALL || has_effect(verdict, WITHHOLDS_SCREENED);
    return withholds ? OUTPUT_WITHHELD : OUTPUT_RELEASED;
}

json_t *verdict_to_json(const struct verdict *verdict)
{
    CLEANUP(buf_done) struct buf reason = {0};
    bool is_audited = verdict_is_audited(verdict), is_known = verdict->calls;
    bool release = !verdict->is_running &&
                   (is_audited || (is_known && !verdict->enforced && !has_effect(verdict, WITHHOLDS_RAW)));
    bool release_if_screened = is_audited || (is_known && verdict->enforced < WITHHOLD_ALL &&
                                              !has_effect(verdict, WITHHOLDS_SCREENED));
    if (!is_known)
        buf_puts(&reason, "The monitor knows of no such call or sandbox.");
    else if (!release || !release_if_screened)
        verdict_add_reason(verdict, &reason);
    json_t *json = json_pack(
        "{ss,sb,sb,sb,so,so,so,ss*,ss*}", "verdict",
        verdict_names[is_known ? verdict->kind : VERDICT_INCOMPLETE], "release", release,
        "release_if_screened", release_if_screened, "replace_sandbox", has_effect(verdict, ENDS_SANDBOX),
        "alerts", verdict->findings ? json_incref(verdict->findings) : json_array(), "gaps",
        gaps_to_json(verdict->gaps), "tainted",
        verdict->tainted ? json_incref(verdict->tainted) : json_array(), "ended_by",
        call_ending_names[verdict->ended_by], "reason", reason.len ? buf_text(&reason) : NULL);
    if (is_audited || (verdict->charges & CHARGE_SPARED && !verdict->was_stopped))
        json_put(json, "audit", is_audited ? json_true() : json_string("actions"));
    return json;
}

void verdict_done(struct verdict *verdict)
{
    json_decref(verdict->findings);
    json_decref(verdict->tainted);
}
