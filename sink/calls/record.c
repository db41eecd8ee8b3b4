#include "calls/verdict.h"

/* By their names in a stored record. */
static const struct {
    const char *name;
    enum call_charge charge;
} charges[] = {
    {.name = "withheld", .charge = CHARGE_WITHHELD},
    {.name = "needs_screening", .charge = CHARGE_NEEDS_SCREENING},
    {.name = "knows_secret", .charge = CHARGE_TAINTED},
    {.name = "handles_secret", .charge = CHARGE_HANDLES_SECRET},
    {.name = "has_strays", .charge = CHARGE_UNTRACKED},
    {.name = "exposed", .charge = CHARGE_EXPOSED},
    {.name = "over_limit", .charge = CHARGE_OVER_LIMIT},
    {.name = "has_marker", .charge = CHARGE_HAS_MARKER},
    {.name = "spared", .charge = CHARGE_SPARED},
    {.name = "in_audit", .charge = CHARGE_IN_AUDIT},
    {.name = "is_probe", .charge = CHARGE_PROBE},
    {.name = "expired", .charge = CHARGE_EXPIRED},
};

json_t *gaps_to_json(uint32_t gaps)
{
    json_t *array = json_array();
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        if (gaps & 1u << cause)
            json_array_append_new(array, json_pack("{ss}", "cause", gap_cause_names[cause]));
    return array;
}

static uint32_t gaps_in(const json_t *array)
{
    uint32_t gaps = 0;
    for (size_t i = 0; i < json_array_size(array); i++)
        gaps |= 1u << MAX(str_index(json_str_at(json_array_get(array, i), "cause"), gap_cause_names,
                                    GAP_CAUSE_COUNT),
                          0);
    return gaps;
}

/* Of one that has not been screened, it is what its verdict says of its raw output. */
static enum output_status output_status_of(const struct call *call)
{
    if (call->output_status || !call_has_ended(call))
        return call->output_status;
    return call_withholding(call) ? OUTPUT_WITHHELD : OUTPUT_RELEASED;
}

static json_t *true_or_absent(bool value)
{
    return value ? json_true() : NULL;
}

json_t *call_to_record(const struct call *call)
{
    uint32_t minor_gaps = call->gaps & ~call->grave_gaps;
    json_t *record = json_pack("{ss,ss*,ss*}", "verdict", verdict_names[verdict_kind_of(call)], "ended_by",
                               call_ending_names[call_ending_of(call)], "output_status",
                               output_status_names[output_status_of(call)]);
    json_put(record, "alerts", json_incref(call->findings));
    json_put(record, "tainted", json_incref(call->tainted));
    json_put(record, "stopped_by", call->stopped_by ? json_string(action_names[call->stopped_by]) : NULL);
    json_put(record, "gaps", call->gaps ? gaps_to_json(call->gaps) : NULL);
    json_put(record, "minor_gaps", minor_gaps ? gaps_to_json(minor_gaps) : NULL);
    json_put(record, "is_audited", true_or_absent(call->is_audited));
    json_put(record, "is_declared", true_or_absent(call->is_declared));
    json_put(record, "was_screened", true_or_absent(call->output_status));
    for (size_t i = 0; i < COUNT(charges); i++)
        json_put(record, charges[i].name, true_or_absent(call->charges & charges[i].charge));
    return record;
}

static int choice_in(const json_t *record, const char *key, const char *const *names, size_t count)
{
    int choice = str_index(json_str_at(record, key), names, count);
    return MAX(choice, 0);
}

enum call_ending ending_in_record(const json_t *record)
{
    return choice_in(record, "ended_by", call_ending_names, ENDING_COUNT);
}

void call_read_record(struct call *call, const json_t *record)
{
    static const enum stop_cause causes[ENDING_COUNT] = {
        [ENDED_BY_TIMEOUT] = STOP_AT_TIMEOUT, [ENDED_BY_KILL_CALL] = STOP_BY_RULE};
    json_decref(call->findings);
    json_decref(call->tainted);
    call->findings = json_incref(json_at(record, "alerts"));
    call->tainted = json_incref(json_at(record, "tainted"));
    call->stopped_by = choice_in(record, "stopped_by", action_names, ACTION_COUNT);
    call->is_audited = json_is_true(json_at(record, "is_audited"));
    call->is_declared = json_is_true(json_at(record, "is_declared"));
    call->stop_cause = call->is_declared ? STOP_NONE : causes[ending_in_record(record)];
    if (call->stop_cause || ending_in_record(record) == ENDED_BY_DENY)
        call->state = CALL_STOPPED;
    else if (call->is_declared && call_awaits_pid(call))
        call->state = CALL_RUNNING;
    if (json_at(record, "was_screened"))
        call->output_status = choice_in(record, "output_status", output_status_names, OUTPUT_STATUS_COUNT);
    call->gaps |= gaps_in(json_at(record, "gaps"));
    call->grave_gaps |= call->gaps & ~gaps_in(json_at(record, "minor_gaps"));
    for (size_t i = 0; i < COUNT(charges); i++)
        call->charges |= json_is_true(json_at(record, charges[i].name)) ? charges[i].charge : 0;
}
