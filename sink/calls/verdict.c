#include "calls/verdict.h"

#include "calls/charge.h"

const char *const verdict_names[] = {"clean", "alerted", "running", "incomplete", "stopped"};
const char *const call_ending_names[] = {NULL, "exit", "timeout", "deny", "kill-call", "sandbox"};

/* By their names in a stored record. */
static const struct {
    const char *name;
    enum call_charge charge;
} charges[] = {
    {.name = "withheld", .charge = CHARGE_WITHHELD},
    {.name = "knows_secret", .charge = CHARGE_TAINTED},
    {.name = "has_strays", .charge = CHARGE_UNTRACKED},
};

enum verdict_kind verdict_kind_of(const struct call *call)
{
    if (call->stopped_by && call->state != CALL_STOPPING)
        return VERDICT_STOPPED;
    if (call->gaps)
        return VERDICT_INCOMPLETE;
    if (call->state < CALL_ENDED || call->awaited_actions)
        return VERDICT_RUNNING;
    return json_array_size(call->findings) ? VERDICT_ALERTED : VERDICT_CLEAN;
}

enum call_ending call_ending_of(const struct call *call)
{
    if (call->state < CALL_ENDED)
        return ENDED_NOT_YET;
    if (call->state == CALL_STOPPED && call->stop_cause)
        return call->stop_cause == STOP_AT_TIMEOUT ? ENDED_BY_TIMEOUT : ENDED_BY_KILL_CALL;
    if (call->state == CALL_STOPPED)
        return ENDED_BY_DENY;
    bool was_cut_short =
        call->pid && (call->exit_status == NO_EXIT_STATUS || call->exit_status == EXIT_STOPPED);
    return was_cut_short && (call->stopped_by == ACTION_KILL || call->gaps & 1u << GAP_DETACHED)
               ? ENDED_BY_SANDBOX
               : ENDED_BY_EXIT;
}

static json_t *gaps_to_json(uint32_t gaps)
{
    json_t *array = json_array();
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        if (gaps & 1u << cause)
            json_array_append_new(array, json_pack("{ss}", "cause", gap_cause_names[cause]));
    return array;
}

json_t *call_to_record(const struct call *call)
{
    json_t *record = json_pack("{ss,ss*}", "verdict", verdict_names[verdict_kind_of(call)], "ended_by",
                               call_ending_names[call_ending_of(call)]);
    json_put(record, "alerts", json_incref(call->findings));
    json_put(record, "stopped_by", call->stopped_by ? json_string(action_names[call->stopped_by]) : NULL);
    json_put(record, "gaps", call->gaps ? gaps_to_json(call->gaps) : NULL);
    json_put(record, "is_audited", call->is_audited ? json_true() : NULL);
    for (size_t i = 0; i < COUNT(charges); i++)
        if (call->charges & charges[i].charge)
            json_put(record, charges[i].name, json_true());
    return record;
}

static enum call_ending ending_in(const json_t *record)
{
    return MAX(str_index(json_str_at(record, "ended_by"), call_ending_names, ENDING_COUNT), ENDED_NOT_YET);
}

void call_read_record(struct call *call, const json_t *record)
{
    static const enum stop_cause causes[ENDING_COUNT] = {
        [ENDED_BY_TIMEOUT] = STOP_AT_TIMEOUT, [ENDED_BY_KILL_CALL] = STOP_BY_RULE};
    const json_t *gap;
    size_t i;
    json_decref(call->findings);
    call->findings = json_incref(json_at(record, "alerts"));
    call->stopped_by =
        MAX(str_index(json_str_at(record, "stopped_by"), action_names, ACTION_COUNT), ACTION_ALERT);
    call->is_audited = json_is_true(json_at(record, "is_audited"));
    call->stop_cause = causes[ending_in(record)];
    if (call->stop_cause || ending_in(record) == ENDED_BY_DENY)
        call->state = CALL_STOPPED;
    json_array_foreach (json_at(record, "gaps"), i, gap)
        call->gaps |= 1u << MAX(str_index(json_str_at(gap, "cause"), gap_cause_names, GAP_CAUSE_COUNT), 0);
    for (i = 0; i < COUNT(charges); i++)
        call->charges |= json_is_true(json_at(record, charges[i].name)) ? charges[i].charge : 0;
}

static bool is_grave(const json_t *finding)
{
    return json_is_true(json_at(finding, "withhold")) ||
           !str_is(json_str_at(finding, "action"), action_names[ACTION_ALERT]);
}

static void add_findings(struct verdict *verdict, const json_t *findings)
{
    const json_t *finding;
    size_t i;
    if (!verdict->findings)
        verdict->findings = json_array();
    json_array_foreach (findings, i, finding) {
        const json_t *known = finding_of_rule(verdict->findings, json_str_at(finding, "rule"));
        if (known)
            finding_add_to_count(known, json_int_at(finding, "count"));
        else if (json_array_size(verdict->findings) < FINDING_LIMIT + (is_grave(finding) ? 2u : 0u))
            json_array_append_new(verdict->findings, json_deep_copy(finding));
    }
}

static void add(struct verdict *verdict, const struct call *call, enum verdict_kind kind,
                enum call_ending ending, bool audit)
{
    verdict->calls++;
    verdict->kind = MAX(verdict->kind, kind);
    verdict->ended_by = MAX(verdict->ended_by, ending);
    verdict->gaps |= call->gaps;
    if (audit || call->is_audited)
        verdict->withholds |= kind == VERDICT_RUNNING;
    else
        verdict->withholds |= kind > VERDICT_ALERTED || call->charges & CHARGE_WITHHELD;
    add_findings(verdict, call->findings);
}

void verdict_add_call(struct verdict *verdict, const struct call *call, bool audit)
{
    add(verdict, call, verdict_kind_of(call), call_ending_of(call), audit);
}

void verdict_add_record(struct verdict *verdict, const json_t *record, bool audit)
{
    struct call call = {0};
    int kind = str_index(json_str_at(record, "verdict"), verdict_names, VERDICT_COUNT);
    call_read_record(&call, record);
    add(verdict, &call, kind < 0 ? VERDICT_INCOMPLETE : (enum verdict_kind)kind, ending_in(record), audit);
    json_decref(call.findings);
}

void verdict_add_kind(struct verdict *verdict, enum verdict_kind kind, bool audit)
{
    add(verdict, &(struct call){0}, kind, ENDED_NOT_YET, audit);
}

/* A model will read this, so it quotes only the operator's words: a rule's output could hold the secret. */
static void add_reason(struct buf *out, const struct verdict *verdict)
{
    static const char *const openings[VERDICT_COUNT] = {
        [VERDICT_ALERTED] = "The call ran, but its output is withheld because it broke a rule.",
        [VERDICT_RUNNING] = "The call is still running.",
        [VERDICT_INCOMPLETE] =
            "The monitor did not see all of this call, so its output is withheld. It may have run.",
        [VERDICT_STOPPED] = "The call was stopped.",
    };
    const json_t *finding;
    size_t i, rules = 0;
    buf_puts(out, openings[MAX(verdict->kind, VERDICT_ALERTED)]);
    json_array_foreach (verdict->findings, i, finding)
        if (is_grave(finding)) {
            buf_printf(out, " Rule %.*s: %.*s", STR_ARG(json_str_at(finding, "rule")),
                       STR_ARG(json_str_at(finding, "desc")));
            buf_puts(out, str_ends(buf_str(out), STR(".")) ? "" : ".");
            rules++;
        }
    if (rules)
        buf_puts(out, " Do not repeat this; do the task without it.");
    else if (verdict->kind == VERDICT_STOPPED)
        buf_puts(out, " It broke no rule itself: it ran out of time, or its sandbox was stopped.");
    else if (verdict->kind == VERDICT_INCOMPLETE)
        buf_puts(
            out,
            " Try it again if that is safe, with no huge arguments, and no file names that are not UTF-8.");
}

json_t *verdict_to_json(const struct verdict *verdict, bool audit)
{
    CLEANUP(buf_done) struct buf reason = {0};
    bool release = verdict->calls ? !verdict->withholds : audit;
    if (!verdict->calls)
        buf_puts(&reason, "The monitor knows of no such call or sandbox.");
    else if (!release)
        add_reason(&reason, verdict);
    return json_pack("{ss,sb,so,so,ss*,ss*}", "verdict",
                     verdict_names[verdict->calls ? verdict->kind : VERDICT_INCOMPLETE], "release", release,
                     "alerts", verdict->findings ? json_incref(verdict->findings) : json_array(), "gaps",
                     gaps_to_json(verdict->gaps), "ended_by", call_ending_names[verdict->ended_by], "reason",
                     reason.len ? buf_text(&reason) : NULL);
}

void verdict_done(struct verdict *verdict)
{
    json_decref(verdict->findings);
}
